"""The engine's own Kafka clients, and how their faults are told."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError

from loopwatch.kafka.records import BATCH_BYTES, codec
from loopwatch.kafka.stopping import stop_consumer
from loopwatch.kafka.topics import Topics

C = TypeVar("C", AIOKafkaConsumer, AIOKafkaProducer)

REQUEST_TIMEOUT_S = 15.0
# What is tried again, since Kafka may come back.
KAFKA_FAULTS = (KafkaError, TimeoutError, ConnectionError)

_stopping: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Cluster:
    connection: dict[str, Any]
    topics: Topics
    partition_count: int
    # `max.message.bytes` of the topics that take whole records.
    caps: dict[str, int]
    compression: str | None

    def producer(self, usual_compression: str | None = None, **options: Any) -> AIOKafkaProducer:
        return AIOKafkaProducer(
            **self.connection,
            acks="all",
            compression_type=codec(self.compression, usual_compression),
            max_batch_size=BATCH_BYTES,
            request_timeout_ms=int(REQUEST_TIMEOUT_S * 1000),
            **options,
        )

    def consumer(self, **options: Any) -> AIOKafkaConsumer:
        defaults = {
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
            "isolation_level": "read_committed",
            "request_timeout_ms": int(REQUEST_TIMEOUT_S * 1000),
        }
        return AIOKafkaConsumer(**self.connection | defaults | options)


@contextlib.asynccontextmanager
async def started(client: C) -> AsyncIterator[C]:
    """Stops the client in the background, as `stop` waits for as long as Kafka is away."""
    try:
        async with asyncio.timeout(2 * REQUEST_TIMEOUT_S):
            await client.start()
        yield client
    finally:
        task = asyncio.create_task(_stop(client))
        _stopping.add(task)
        task.add_done_callback(_stopping.discard)


async def _stop(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    if isinstance(client, AIOKafkaConsumer):
        await stop_consumer(client)
        return
    try:
        await client.stop()
    except KAFKA_FAULTS:
        # A producer that fails on its way out, as a fenced one may, leaves its connections open.
        await client.client.close()


async def wait_for_stopping_clients(timeout_s: float) -> None:
    if _stopping:
        await asyncio.wait(_stopping, timeout=timeout_s)


def describe(fault: BaseException) -> str:
    if isinstance(fault, KafkaConnectionError):
        return "no connection"
    if isinstance(fault, TimeoutError | KafkaTimeoutError):
        return "no answer in time"
    return str(fault) or type(fault).__name__


class Throttle:
    """Keeps a fault that lasts from flooding the log. The metrics count every occurrence."""

    def __init__(self, interval_s: float = 10.0) -> None:
        self._interval_s = interval_s
        self._quiet_until_s = 0.0

    def allows(self) -> bool:
        now_s = time.monotonic()
        if now_s < self._quiet_until_s:
            return False
        self._quiet_until_s = now_s + self._interval_s
        return True
