import json

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import NewPartitions

from loopwatch import KafkaSettings, TopicSettings
from loopwatch.broker.ports import free_port
from loopwatch.kafka.connection import admin_client
from loopwatch.kafka.topics import Topics, ensure_topics, partition_counts
from tests.kafka.commands import run
from tests.kafka.records import write_raw


async def findings(kafka, *options):
    """It must fail. Return each check's status and message."""
    result = await run(kafka, "doctor", "--json", *options)
    assert result.exit_code == 1
    lines = map(json.loads, result.stdout.splitlines())
    return {line["check"]: f"{line['status']}: {line['message']}" for line in lines}


async def made(kafka):
    await ensure_topics(kafka, TopicSettings(partitions=2))
    return Topics.under(kafka.topic_prefix)


async def test_with_no_kafka_and_no_java_it_says_how_to_get_both(monkeypatch, tmp_path):
    for name in ("PATH", "JAVA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))

    found = await findings(KafkaSettings(f"127.0.0.1:{free_port()}"))

    assert list(found)[:3] == ["java", "connection", "bridge"]
    assert found["java"].startswith("warning: No Java 17")
    assert "`loopwatch up`" in found["connection"]


async def test_missing_topics_are_named_and_not_made(kafka_settings):
    found = await findings(kafka_settings)

    assert f"{kafka_settings.topic_prefix}.envelopes" in found["topics"]
    async with admin_client(kafka_settings) as admin:
        assert await partition_counts(admin, Topics.under(kafka_settings.topic_prefix)) == {}


async def test_unequal_partitions_lag_and_dead_letters_with_no_processor(kafka_settings):
    topics = await made(kafka_settings)
    async with admin_client(kafka_settings) as admin:
        await admin.create_partitions({topics.tool_usage: NewPartitions(3)})
    await write_raw(kafka_settings, topics.envelopes, [b"{}"] * 3)
    await write_raw(kafka_settings, topics.dead_letters, [b"junk"])

    found = await findings(kafka_settings)

    assert f"{topics.tool_usage} has 3" in found["partitions"]
    assert found["processors"] == "failed: None is running. Start one with `loopwatch run`."
    assert found["lag"].startswith("warning: Records waiting: 3.")
    assert found["dead letters"].startswith("warning: About 1.")


async def test_a_partition_that_stands_still_is_named(kafka_settings):
    topics = await made(kafka_settings)
    await write_raw(kafka_settings, topics.envelopes, [b"{}"], partition=1)
    options = {"group_id": topics.processor_group, "enable_auto_commit": False}

    async with AIOKafkaConsumer(topics.envelopes, bootstrap_servers=kafka_settings.broker, **options):
        found = await findings(kafka_settings, "--patience-s=0.3")

    assert found["processors"] == "ok: 1 running."
    assert found["lag"].startswith("failed: Records waiting: 1; partitions [1] did not move")
