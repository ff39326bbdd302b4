"""Fetched records on their way from the consumer to their partitions."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition

from loopwatch.processor.partition import Partition
from loopwatch.processor.time_slice import TimeSlice


@dataclass(frozen=True)
class Batch:
    """What a fetch brought for one partition of one topic."""

    partition: Partition
    source: TopicPartition
    records: list[ConsumerRecord]
    # Beyond the last record when transaction markers or aborted records follow it.
    next_offset: int


@dataclass(frozen=True)
class Fetch:
    """The value of one Faust event: the batches of one topic."""

    batches: list[Batch]
    _done: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def by_topic(cls, batches: Iterable[Batch]) -> list["Fetch"]:
        grouped = defaultdict(list)
        for batch in batches:
            grouped[batch.source.topic].append(batch)
        return [cls(own) for own in grouped.values()]

    @property
    def is_wanted(self) -> bool:
        return any(batch.partition.is_open for batch in self.batches)

    async def process(self) -> None:
        time_slice = TimeSlice()
        for batch in self.batches:
            await batch.partition.process(batch.source.topic, batch.records, batch.next_offset, time_slice)
        self._done.set()

    async def wait_until_processed(self) -> None:
        """Faust drops the events it holds at a rebalance; their partitions are closed by then."""
        while self.is_wanted and not self._done.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    await self._done.wait()
