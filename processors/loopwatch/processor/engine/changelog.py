"""One partition of the changelog topic: restoring from it, and committing to it.

A checkpoint is one Kafka transaction. It holds each changed value once, a marker record, the records
moved to other partitions, and the input offsets; so either all of them count or none does. Starting
the transactional producer fences the partition's previous owner and settles its last transaction.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.records import NO_HEADERS, Mail, send_all
from loopwatch.processor.engine.cluster import REQUEST_TIMEOUT_S, Cluster, started
from loopwatch.processor.engine.store import Bookmark, Changes, LocalCopy
from loopwatch.state.store import StorageError

log = logging.getLogger(__name__)

MARKER_KEY = b"\x00checkpoint"
MARKER_VERSION = 1
_COMMIT_TIMEOUT_S = 50.0


class Marker(msgspec.Struct, omit_defaults=True):
    version: int
    lineage: str
    partition_count: int
    # Its owner gave the partition up in good order, and processed nothing more.
    closed: bool = False


class Changelog:
    def __init__(self, cluster: Cluster, number: int, producer: AIOKafkaProducer) -> None:
        self._cluster = cluster
        self._partition = TopicPartition(cluster.topics.changelog, number)
        self._producer = producer
        # After `restore`: whether the last checkpoint, if there is one, says `closed`.
        self.was_closed = True

    @classmethod
    @asynccontextmanager
    async def owned(cls, cluster: Cluster, number: int) -> AsyncIterator["Changelog"]:
        transactional_id = f"{cluster.topics.processor_group}.{number}"
        producer = cluster.producer(transactional_id=transactional_id, usual_compression="zstd")
        async with started(producer):
            await _check_partition_counts(cluster, producer)
            yield cls(cluster, number, producer)

    async def end_offset(self, consumer: AIOKafkaConsumer) -> int:
        return int((await consumer.end_offsets([self._partition]))[self._partition])

    async def restore(self, consumer: AIOKafkaConsumer, copy: LocalCopy, end: int) -> None:
        consumer.assign([self._partition])
        known = copy.bookkeeping.bookmark
        if known is not None:
            # Reading from the known marker finds it or a later one, unless this is another log.
            found = await self._read(consumer, copy, known.offset, end)
            if found is not None and found.lineage == known.lineage:
                copy.apply({}, found)
                return
            log.warning("The local state of %s[%d] is of another log; replacing it", *self._partition)
        if copy.bookkeeping.key_count:
            copy.clear()
        start = (await consumer.beginning_offsets([self._partition]))[self._partition]
        copy.apply({}, await self._read(consumer, copy, start, end))

    async def _read(
        self, consumer: AIOKafkaConsumer, copy: LocalCopy, start: int, end: int
    ) -> Bookmark | None:
        found, position = None, start
        consumer.seek(self._partition, start)
        async with asyncio.timeout(None) as patience:
            while position < end:
                patience.reschedule(asyncio.get_running_loop().time() + 2 * REQUEST_TIMEOUT_S)
                changes: dict[bytes, bytes | None] = {}
                for record in await self._next_records(consumer, position):
                    if record.key == MARKER_KEY:
                        marker = self._checked_marker(record.value)
                        found, self.was_closed = Bookmark(marker.lineage, record.offset), marker.closed
                    else:
                        changes[record.key] = record.value
                copy.apply(changes, copy.bookkeeping.bookmark)
                position = await consumer.position(self._partition)
        return found

    async def _next_records(self, consumer: AIOKafkaConsumer, position: int) -> list[ConsumerRecord]:
        """Return once the position has moved; past aborted transactions it does so with no records."""
        while True:
            fetched = await consumer.getmany(timeout_ms=50, max_records=1000)
            if fetched or await consumer.position(self._partition) != position:
                return list(fetched.get(self._partition, ()))

    async def commit(
        self,
        changes: Changes,
        moves: Mail,
        offsets: Mapping[str, int],
        previous: Bookmark | None,
        *,
        closed: bool = False,
    ) -> Bookmark:
        lineage = previous.lineage if previous else uuid.uuid4().hex
        records = moves[self._partition]
        records += [(key, value, NO_HEADERS) for key, value in changes.items()]
        marker = Marker(MARKER_VERSION, lineage, self._cluster.partition_count, closed)
        records.append((MARKER_KEY, msgspec.json.encode(marker), NO_HEADERS))
        number, producer = self._partition.partition, self._producer
        async with asyncio.timeout(_COMMIT_TIMEOUT_S):
            await producer.begin_transaction()
            # aiokafka would commit a transaction in which a send failed, so each one is awaited first.
            marker_offset = (await send_all(producer, moves))[self._partition]
            if previous and marker_offset <= previous.offset:
                raise KafkaError(f"{self._partition.topic} was recreated")
            if offsets:
                positions = {TopicPartition(topic, number): offset for topic, offset in offsets.items()}
                await producer.send_offsets_to_transaction(positions, self._cluster.topics.processor_group)
            await producer.commit_transaction()
        return Bookmark(lineage, marker_offset)

    def _checked_marker(self, marker: bytes) -> Marker:
        try:
            stated = msgspec.json.decode(marker, type=Marker)
        except msgspec.DecodeError as error:
            raise StorageError(
                f"{self._partition.topic} holds a checkpoint that cannot be read: {error}"
            ) from None
        if stated.version > MARKER_VERSION:
            raise StorageError(
                f"the changelog has format {stated.version}; run the newer release that wrote it"
            )
        if stated.partition_count != (count := self._cluster.partition_count):
            raise StorageError(
                f"the topics had {stated.partition_count} partitions and now have {count}, "
                "which parts projects from their state; take a new --topic-prefix"
            )
        return stated


async def _check_partition_counts(cluster: Cluster, producer: AIOKafkaProducer) -> None:
    """A count that changed under a running worker would split projects from their state."""
    topics = cluster.topics.co_partitioned
    for topic, found in zip(topics, await asyncio.gather(*map(producer.partitions_for, topics)), strict=True):
        if not found:
            raise KafkaError(f"{topic} is missing")
        if len(found) != cluster.partition_count:
            raise LoopwatchError(
                f"{topic} now has {len(found)} partitions, and had {cluster.partition_count} at the start; "
                "run `loopwatch doctor`"
            )
