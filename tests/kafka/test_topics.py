import asyncio

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.connection import admin_client, connection_options
from loopwatch.kafka.settings import TopicSettings
from loopwatch.kafka.topics import Topics, ensure_topics, partition_counts, setting_problems

ONE = TopicSettings(partitions=1)


@pytest.fixture
def topics(kafka_settings):
    return Topics.under(kafka_settings.topic_prefix)


async def create(kafka, name, partitions=1, config=None):
    async with admin_client(kafka) as admin:
        await admin.create_topics([NewTopic(name, partitions, 1, topic_configs=config)])
        while name not in await admin.list_topics():
            await asyncio.sleep(0.02)


async def test_racing_creators_agree_on_one_partition_count(kafka_settings, topics):
    agreed = await asyncio.gather(*(ensure_topics(kafka_settings, TopicSettings(n)) for n in (1, 2, 3)))

    async with admin_client(kafka_settings) as admin:
        counts = await partition_counts(admin, topics)
        assert await setting_problems(admin, topics, counts) == []
    assert len(counts) == 8
    assert len({*agreed, *counts.values()}) == 1


async def test_missing_topics_take_the_count_of_an_existing_one(kafka_settings, topics, caplog):
    await create(kafka_settings, topics.tool_usage, 2)

    assert await ensure_topics(kafka_settings, TopicSettings()) == 2
    assert "Kafka refuses large events" in caplog.text


async def test_unequal_partition_counts_are_refused(kafka_settings, topics):
    await create(kafka_settings, topics.envelopes, 1)
    await create(kafka_settings, topics.tool_usage, 2)

    with pytest.raises(LoopwatchError, match=r"envelopes has 1, \S+tool-usage has 2"):
        await ensure_topics(kafka_settings, ONE)


@pytest.mark.parametrize(
    ("topic", "config", "complaint"),
    [
        ("changelog", {"cleanup.policy": "compact,delete"}, "compact,delete.*set it to compact"),
        ("envelopes", {"cleanup.policy": "compact"}, "set it to delete"),
        ("dead_letters", {"max.message.bytes": "500000"}, "max.message.bytes=500000.*1048576 or more"),
    ],
)
async def test_settings_that_lose_data_are_refused(kafka_settings, topics, topic, config, complaint):
    await create(kafka_settings, getattr(topics, topic), config=config)

    with pytest.raises(LoopwatchError, match=complaint):
        await ensure_topics(kafka_settings, ONE)


@pytest.mark.parametrize(("clock", "warnings"), [("CreateTime", 1), ("LogAppendTime", 0)])
async def test_an_input_that_refuses_a_fast_clock_is_warned_of(kafka_settings, topics, clock, warnings):
    config = {"message.timestamp.after.max.ms": "3600000", "message.timestamp.type": clock}
    await create(kafka_settings, topics.envelopes, config={**topics.kinds[topics.envelopes].config, **config})
    await ensure_topics(kafka_settings, ONE)

    async with admin_client(kafka_settings) as admin:
        problems = await setting_problems(admin, topics, await partition_counts(admin, topics))

    assert [("clock is ahead" in problem.message, problem.fatal) for problem in problems] == [
        (True, False)
    ] * warnings


async def test_missing_topics_are_named_when_creation_is_off(kafka_settings):
    with pytest.raises(LoopwatchError, match=r"Missing.*\.state-changelog"):
        await ensure_topics(kafka_settings, TopicSettings(create_topics=False))


async def test_more_copies_than_brokers_is_explained(kafka_settings):
    with pytest.raises(LoopwatchError, match="replication factor of 3"):
        await ensure_topics(kafka_settings, TopicSettings(replication_factor=3))


async def test_aiokafka_can_use_groups_and_transactions_on_this_kafka(kafka_settings, topics):
    await ensure_topics(kafka_settings, ONE)
    options = connection_options(kafka_settings)
    source = TopicPartition(topics.envelopes, 0)
    far_future_ms = 4_000_000_000_000

    async with AIOKafkaProducer(transactional_id=f"{topics.processor_group}.0", **options) as producer:
        await producer.begin_transaction()
        await producer.send_and_wait(topics.repartition, b"aborted")
        await producer.abort_transaction()
        async with producer.transaction():
            await producer.send(topics.repartition, b"committed", timestamp_ms=far_future_ms)
            await producer.send_offsets_to_transaction({source: 7}, topics.processor_group)

    async with AIOKafkaConsumer(
        topics.repartition,
        group_id=topics.processor_group,
        session_timeout_ms=3000,
        heartbeat_interval_ms=500,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        **options,
    ) as consumer:
        assert (await consumer.getone()).value == b"committed"
        assert await consumer.committed(source) == 7
