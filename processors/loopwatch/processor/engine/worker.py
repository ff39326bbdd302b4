"""Keeps each assigned partition open: fence, restore, run, and after a fault the same again."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from loopwatch.pipeline import Pipeline
from loopwatch.processor.engine.changelog import Changelog
from loopwatch.processor.engine.cluster import KAFKA_FAULTS, Cluster, Throttle, describe, started
from loopwatch.processor.engine.handler import Handler
from loopwatch.processor.engine.isolation import Isolation
from loopwatch.processor.engine.outbox import Outbox
from loopwatch.processor.engine.partition import MAX_UNCOMMITTED_OFFSETS, Partition, Services
from loopwatch.processor.engine.store import BufferedStore, DamagedCopyError, LocalCopy
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.settings import ProcessorSettings

log = logging.getLogger(__name__)

# Longer than a heartbeat, so that a worker which was fenced hears of the rebalance before it tries again.
_RETRY_S = 2.0
_LAST_CHECKPOINT_TIMEOUT_S = 5.0


class Copies(Protocol):
    def opened(self, number: int) -> AbstractContextManager[LocalCopy]: ...

    def delete(self, number: int) -> None: ...


class Worker:
    def __init__(
        self, cluster: Cluster, pipeline: Pipeline, settings: ProcessorSettings, metrics: Metrics
    ) -> None:
        self.cluster = cluster
        self.settings = settings
        self.outbox = Outbox(cluster, metrics)
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        handler = Handler(pipeline, cluster, self.outbox, metrics)
        isolation = Isolation(handler, settings.record_timeout_s)
        self._services = Services(handler, isolation, self.outbox, metrics, settings, pipeline.retention)
        self._owners: dict[int, asyncio.Task[None]] = {}
        self._progress_at_s: dict[int, float] = {}
        self._has_stopped = False
        # None until the group is joined, and during a rebalance.
        self.assigned: frozenset[int] | None = None
        self.open: dict[int, Partition] = {}

    async def take(self, numbers: Iterable[int], copies: Copies) -> None:
        await self.give_up()
        if self._has_stopped:
            return
        self.assigned, self._progress_at_s = frozenset(numbers), {}
        log.info("Assigned partitions: %s", ", ".join(map(str, sorted(self.assigned))) or "none")
        self._owners = {number: asyncio.create_task(self._own(number, copies)) for number in self.assigned}

    async def stop(self) -> None:
        """For good: workers that stop together set off rebalances in each other."""
        self._has_stopped = True
        await self.give_up()

    async def give_up(self) -> None:
        """Give open partitions a moment for a last checkpoint. It only saves their next owner work."""
        self.assigned = None
        owners = self._owners
        for number, owner in owners.items():
            if number in self.open:
                self.open[number].close()
            else:
                owner.cancel()
        timeout_s = _LAST_CHECKPOINT_TIMEOUT_S
        while running := [owner for owner in owners.values() if not owner.done()]:
            _, late = await asyncio.wait(running, timeout=timeout_s)
            for owner in late:
                owner.cancel()
            # aiokafka swallows a cancellation now and then.
            timeout_s = 0.2

    def fail(self, error: Exception) -> None:
        """End the worker, so that its partitions go to one that can serve them."""
        if not self.failure.done():
            self.failure.set_exception(error)

    def report_missed(self, source: TopicPartition, wanted: int, first: int) -> None:
        self._services.metrics.missed_offsets.inc(first - wanted)
        log.error("Kafka deleted offsets %d to %d of %s[%d] unread", wanted, first - 1, *source)

    async def _own(self, number: int, copies: Copies) -> None:
        warnings = Throttle()
        try:
            while self.assigned is not None:
                try:
                    await self._open_and_run(number, copies)
                    return
                except DamagedCopyError as damage:
                    log.warning("Restoring partition %d from the changelog: %s", number, damage)
                    copies.delete(number)
                except KAFKA_FAULTS as fault:
                    self._services.metrics.kafka_faults.labels("checkpoint").inc()
                    if warnings.allows():
                        log.warning(
                            "Partition %d goes back to its last checkpoint: %s", number, describe(fault)
                        )
                if self.assigned is not None:
                    await asyncio.sleep(_RETRY_S)
        except Exception as error:
            self.fail(error)

    async def _open_and_run(self, number: int, copies: Copies) -> None:
        with copies.opened(number) as copy:
            async with Changelog.owned(self.cluster, number) as changelog:
                reader = self.cluster.consumer(group_id=self.cluster.topics.processor_group)
                async with started(reader):
                    end = await changelog.end_offset(reader)
                    await changelog.restore(reader, copy, end)
                    offsets, ends = await self._starting_offsets(reader, number)
                    if await changelog.end_offset(reader) != end:
                        # After a freeze in between, these offsets would not belong to this state.
                        raise KafkaError("another worker committed during the restore")
                if changelog.was_closed:
                    # From here on, the next owner can tell that this one did not end in good order.
                    copy.apply(
                        {}, await changelog.commit({}, defaultdict(list), {}, copy.bookkeeping.bookmark)
                    )
                reach = 0 if changelog.was_closed else MAX_UNCOMMITTED_OFFSETS
                suspects_end = {topic: min(ends[topic], at + reach) for topic, at in offsets.items()}
                if self.assigned is None:
                    return
                partition = self.open[number] = Partition(
                    self._services, changelog, BufferedStore(copy), offsets, suspects_end
                )
                # Opening again after a fault is no progress.
                partition.progress_at_s = self._progress_at_s.get(number, partition.progress_at_s)
                log.debug("Partition %d is open with %d values", number, copy.bookkeeping.key_count)
                try:
                    await partition.run()
                finally:
                    self._progress_at_s[number] = self.open.pop(number).progress_at_s

    async def _starting_offsets(
        self, reader: AIOKafkaConsumer, number: int
    ) -> tuple[dict[str, int], dict[str, int]]:
        """By topic, where to go on and where it ends now."""
        sources = [TopicPartition(topic, number) for topic in self.cluster.topics.sources]
        async with asyncio.timeout(60):
            firsts, ends, *commits = await asyncio.gather(
                reader.beginning_offsets(sources),
                reader.end_offsets(sources),
                *(reader.committed(source) for source in sources),
            )
        offsets = {}
        for source, committed in zip(sources, commits, strict=True):
            first = firsts[source]
            if committed is not None and committed < first:
                self.report_missed(source, committed, first)
            is_in_log = committed is not None and first <= committed <= ends[source]
            offsets[source.topic] = committed if is_in_log else first
        return offsets, {source.topic: end for source, end in ends.items()}
