"""Blocking calls for what a test does to Kafka from outside: publish, read, and change topics."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from benchmarks.rig.worker import wait_until
from loopwatch.kafka.connection import admin_client
from loopwatch.kafka.partitioning import partition_of
from loopwatch.kafka.probe import KafkaUnavailableError
from loopwatch.kafka.records import BATCH_BYTES, NO_HEADERS, Mail, send_all
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, ensure_topics, partition_counts


class Remote:
    def __init__(self, kafka: KafkaSettings, partitions: int) -> None:
        self.kafka = kafka
        self.partitions = partitions
        self.topics = Topics.under(kafka.topic_prefix)

    def create_topics(self) -> None:
        asyncio.run(ensure_topics(self.kafka, TopicSettings(partitions=self.partitions)))

    def delete_topics(self) -> None:
        async def delete() -> None:
            async with admin_client(self.kafka) as admin:
                await admin.delete_topics(list(self.topics.kinds))
                while await partition_counts(admin, self.topics):
                    await asyncio.sleep(0.1)

        asyncio.run(delete())

    def configure(self, topic: str, changes: Mapping[str, str]) -> None:
        """Give the topic its usual settings, with these changes."""
        config = {**self.topics.kinds[topic].config, **changes}

        async def alter() -> None:
            async with admin_client(self.kafka) as admin:
                await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, config)])

        asyncio.run(alter())

    def producer(self, **options: object) -> AIOKafkaProducer:
        return AIOKafkaProducer(
            bootstrap_servers=self.kafka.addresses, acks="all", max_batch_size=BATCH_BYTES, **options
        )

    def addressed(self, records: Iterable[tuple[bytes, bytes]], topic: str = "", shift: int = 0) -> Mail:
        """A `shift` puts each record where another partitioner might."""
        mail: Mail = defaultdict(list)
        for key, value in records:
            partition = (partition_of(key.decode(), self.partitions) + shift) % self.partitions
            mail[topic or self.topics.envelopes, partition].append((key, value, NO_HEADERS))
        return mail

    def publish(self, records: Iterable[tuple[bytes, bytes]], topic: str = "", shift: int = 0) -> None:
        self.send(self.addressed(records, topic, shift))

    def send(self, mail: Mail) -> None:
        async def send() -> None:
            async with self.producer() as producer:
                await send_all(producer, mail)

        asyncio.run(send())

    def publish_and_abort(self, records: Iterable[tuple[bytes, bytes]]) -> None:
        async def send() -> None:
            async with self.producer(transactional_id=f"{self.kafka.topic_prefix}.aborter") as producer:
                await producer.begin_transaction()
                await send_all(producer, self.addressed(records))
                await producer.abort_transaction()

        asyncio.run(send())

    def publish_dated(self, key: bytes, value: bytes, timestamp_s: float) -> None:
        async def send() -> None:
            async with self.producer() as producer:
                await producer.send_and_wait(
                    self.topics.envelopes, value, key, timestamp_ms=int(timestamp_s * 1000)
                )

        asyncio.run(send())

    def read(self, *topics: str) -> list[ConsumerRecord]:
        """Every committed record that the topics hold now."""

        async def read() -> list[ConsumerRecord]:
            records: list[ConsumerRecord] = []
            async with self.consumer() as consumer:
                partitions = self.partitions_of(*topics)
                consumer.assign(partitions)
                for partition, end in (await consumer.end_offsets(partitions)).items():
                    while await consumer.position(partition) < end:
                        records += (await consumer.getmany(partition, timeout_ms=50)).get(partition, [])
            return records

        return asyncio.run(read())

    def consumer(self, **options: object) -> AIOKafkaConsumer:
        defaults = {"auto_offset_reset": "earliest", "enable_auto_commit": False, "fetch_max_wait_ms": 50}
        return AIOKafkaConsumer(
            bootstrap_servers=self.kafka.addresses, isolation_level="read_committed", **defaults | options
        )

    def partitions_of(self, *topics: str) -> list[TopicPartition]:
        return [TopicPartition(topic, number) for topic in topics for number in range(self.partitions)]

    def uncommitted(self) -> int:
        """How many offsets of the inputs the processors' group has yet to commit."""

        async def count() -> int:
            total = 0
            async with self.consumer() as consumer, admin_client(self.kafka) as admin:
                # Moved records appear with the commit of their inputs, so their topic is looked at last.
                for topic in self.topics.sources:
                    commits = await admin.list_consumer_group_offsets(self.topics.processor_group)
                    ends = await consumer.end_offsets(self.partitions_of(topic))
                    total += sum(end - (commits[p].offset if p in commits else 0) for p, end in ends.items())
            return total

        return asyncio.run(count())

    def wait_until_processed(self, timeout_s: float = 120) -> None:
        def is_processed() -> bool:
            # A new broker has no group coordinator at first.
            with contextlib.suppress(KafkaUnavailableError):
                return not self.uncommitted()
            return False

        wait_until(is_processed, lambda: f"{self.uncommitted()} offsets' commit", timeout_s)
