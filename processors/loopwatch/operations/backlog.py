"""How far the processors are, as Kafka sees it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient

from loopwatch.kafka.connection import connection_options, kafka_errors
from loopwatch.kafka.settings import KafkaSettings

T = TypeVar("T")

_COORDINATOR_TIMEOUT_S = 20
_COORDINATOR_NOT_READY = (
    errors.GroupCoordinatorNotAvailableError,
    errors.GroupLoadInProgressError,
    errors.NotCoordinatorForGroupError,
)


@dataclass(frozen=True)
class Span:
    """Of one partition: its first offset, and the one after its last."""

    first: int
    end: int

    def left_after(self, committed: int) -> int:
        return max(0, self.end - max(self.first, committed))


async def spans(kafka: KafkaSettings, counts: Mapping[str, int]) -> dict[TopicPartition, Span]:
    partitions = [TopicPartition(topic, number) for topic, count in counts.items() for number in range(count)]
    consumer = AIOKafkaConsumer(isolation_level="read_committed", **connection_options(kafka))
    with kafka_errors(kafka):
        async with consumer:
            firsts = await consumer.beginning_offsets(partitions)
            ends = await consumer.end_offsets(partitions)
    return {partition: Span(firsts[partition], ends[partition]) for partition in partitions}


async def committed_offsets(admin: AIOKafkaAdminClient, group: str) -> dict[TopicPartition, int]:
    # aiokafka takes a refusal of the next request for "no offsets"; this one raises.
    await member_count(admin, group)
    committed = await _from_coordinator(lambda: admin.list_consumer_group_offsets(group))
    return {partition: commit.offset for partition, commit in committed.items()}


async def member_count(admin: AIOKafkaAdminClient, group: str) -> int:
    async def count() -> int:
        [response] = await admin.describe_consumer_groups([group])
        error_code, _, _, _, _, members, *_ = response.groups[0]
        if error_code not in (0, errors.GroupIdNotFound.errno):
            raise errors.for_code(error_code)(group)
        return len(members)

    return await _from_coordinator(count)


async def _from_coordinator(ask: Callable[[], Awaitable[T]]) -> T:
    """A new cluster sets up its group coordinator only when it is first asked for."""
    async with asyncio.timeout(_COORDINATOR_TIMEOUT_S):
        while True:
            with contextlib.suppress(*_COORDINATOR_NOT_READY):
                return await ask()
            await asyncio.sleep(0.1)
