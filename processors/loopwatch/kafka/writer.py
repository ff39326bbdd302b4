"""Writes records in the order of the calls, and gives up in time when Kafka is away."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import MessageSizeTooLargeError

from loopwatch.kafka.connection import connection_options, kafka_errors
from loopwatch.kafka.dead_letters import Headers
from loopwatch.kafka.partitioning import partition_of
from loopwatch.kafka.records import BATCH_BYTES, Mail, codec, send_all
from loopwatch.kafka.settings import KafkaSettings

# A batch that is tried again may arrive twice. The processor drops the copy by its event ids, of
# which it remembers 1,000 a session. An idempotent producer would never give up on a broker.
_WINDOW_RECORDS = 500


class Record(NamedTuple):
    topic: str
    # A partition, or the project that decides it.
    route: int | str
    key: bytes | None
    value: bytes | None
    headers: Headers


class Writer:
    """Connects on first use. Calls that wait at the same time share a request."""

    def __init__(self, settings: KafkaSettings, timeout_s: float, compression: str | None = None) -> None:
        self._settings = settings
        self._timeout_s = timeout_s
        self._compression = codec(settings.compression, compression)
        self._producer: AIOKafkaProducer | None = None
        self._waiting: deque[tuple[Sequence[Record], asyncio.Future[None]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    async def write(self, records: Sequence[Record]) -> None:
        """Return once Kafka has them all."""
        written = asyncio.get_running_loop().create_future()
        self._waiting.append((records, written))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        await written

    async def close(self) -> None:
        try:
            if self._draining:
                await self._draining
        finally:
            await self._disconnect()

    async def _drain(self) -> None:
        while self._waiting:
            calls = list(self._waiting)
            records = [record for records, written in calls if not written.cancelled() for record in records]
            try:
                with kafka_errors(self._settings):
                    for start in range(0, len(records), _WINDOW_RECORDS):
                        await self._send(records[start : start + _WINDOW_RECORDS])
            except Exception as error:
                await self._disconnect()
                # Later calls fail too, or their events would overtake these.
                self._settle(len(self._waiting), error)
            else:
                self._settle(len(calls), None)

    def _settle(self, count: int, error: Exception | None) -> None:
        for _ in range(count):
            _, written = self._waiting.popleft()
            if written.cancelled():
                continue
            if error:
                written.set_exception(error)
            else:
                written.set_result(None)

    async def _send(self, records: Sequence[Record]) -> None:
        producer = await self._connect()
        counts = {topic: len(await producer.partitions_for(topic)) for topic in {r.topic for r in records}}
        mail: Mail = defaultdict(list)
        for topic, route, key, value, headers in records:
            partition = (
                partition_of(route, counts[topic]) if isinstance(route, str) else route % counts[topic]
            )
            mail[topic, partition].append((key, value, headers))
        try:
            await send_all(producer, mail)
        except MessageSizeTooLargeError:
            if self._compression or self._settings.compression:
                raise
            # A topic's cap is on the compressed size.
            self._compression = "zstd"
            await self._disconnect()
            await self._send(records)

    async def _connect(self) -> AIOKafkaProducer:
        if self._producer is None:
            self._producer = AIOKafkaProducer(
                client_id="loopwatch",
                acks="all",
                compression_type=self._compression,
                max_batch_size=BATCH_BYTES,
                request_timeout_ms=int(self._timeout_s * 1000),
                **connection_options(self._settings),
            )
            await self._producer.start()
        return self._producer

    async def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            await producer.stop()
