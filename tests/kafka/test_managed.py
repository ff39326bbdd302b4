"""Clusters with rules of their own: small topics, refused options, and several brokers."""

import asyncio
import dataclasses
import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from types import SimpleNamespace

import orjson
import pytest
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import PolicyViolationError

from benchmarks.chaos.feeder import Feeder
from benchmarks.rig import workload
from benchmarks.rig.oracle import compare, published_outputs, replayed
from benchmarks.rig.remote import Remote
from benchmarks.rig.worker import wait_until
from loopwatch import Client, KafkaSettings, LoopwatchError, TopicSettings
from loopwatch.broker.local import LocalBroker, Quorum
from loopwatch.broker.ports import free_port
from loopwatch.kafka import topic_kinds
from loopwatch.kafka.connection import admin_client
from loopwatch.kafka.partitioning import partition_of
from loopwatch.kafka.topics import Topics, ensure_topics, size_caps
from tests.cli.commands import write_events
from tests.kafka.commands import run
from tests.kafka.records import failure, read_all, write_raw

MIB = 1 << 20


def refuse_options(monkeypatch, is_refused):
    """Stands in for a cluster's CreateTopicPolicy, which would have to be written in Java."""
    create = AIOKafkaAdminClient.create_topics

    async def under_policy(admin, topics, **options):
        (topic,) = topics
        if any(is_refused(key, value) for key, value in topic.topic_configs.items()):
            return SimpleNamespace(
                topic_errors=[(topic.name, PolicyViolationError.errno, "not on this plan")]
            )
        return await create(admin, topics, **options)

    monkeypatch.setattr(AIOKafkaAdminClient, "create_topics", under_policy)


def cap_at(monkeypatch, cap):
    refuse_options(monkeypatch, lambda key, value: key == "max.message.bytes" and int(value) > cap)


async def test_topics_get_the_largest_cap_that_the_cluster_allows(kafka_settings, monkeypatch, caplog):
    cap_at(monkeypatch, 8 * MIB)
    topics = Topics.under(kafka_settings.topic_prefix)

    await ensure_topics(kafka_settings, TopicSettings(partitions=1))

    assert await size_caps(kafka_settings, topics.kinds) == dict.fromkeys(topics.kinds, 8 * MIB) | {
        topics.acks: MIB
    }
    assert f"Created {topics.dead_letters} without max.message.bytes=10485760, which" in caplog.text


async def test_an_option_that_the_broker_does_not_know_is_left_out(kafka_settings, monkeypatch, caplog):
    monkeypatch.setitem(topic_kinds.CHANGELOG.config, "of.a.later.kafka", "1")

    await ensure_topics(kafka_settings, TopicSettings(partitions=1))

    (warning,) = caplog.messages
    assert "state-changelog without of.a.later.kafka=1, which the cluster refuses" in warning


async def test_compaction_is_never_left_out(kafka_settings, monkeypatch):
    refuse_options(monkeypatch, lambda _, value: value == "compact")

    with pytest.raises(LoopwatchError, match=r"Cannot create the topic \S+changelog: not on this plan"):
        await ensure_topics(kafka_settings, TopicSettings(partitions=1))


def noise(size, seed=0):
    """Text that compresses to little over half its size."""
    return random.Random(seed).randbytes(size // 2).hex("\n", 60)


def test_on_topics_of_1_mib_large_state_survives_and_nothing_blocks(
    kafka_settings, start_processor, monkeypatch, tmp_path
):
    cap_at(monkeypatch, MIB)
    remote = Remote(kafka_settings, partitions=2)
    remote.create_topics()
    topics, elsewhere = remote.topics, 1 - partition_of("s", 2)
    content = "def is_free(total):\n    return total > 50\n" + f"NOISE = '''\n{noise(1_500_000)}\n'''\n"
    change = {"tool": "Edit", "file_path": "cart.py", "session_id": "s"}
    events = [
        change
        | {"tool": "Write", "actor": "agent", "content_after": content, "event_id": "1", "timestamp": 1},
        change
        | {"actor": "user", "old_string": "> 50", "new_string": ">= 50", "event_id": "2", "timestamp": 2},
    ]
    too_large = failure("s", padding=noise(3 * MIB))
    # Uncompressed, only what is split by the processor itself fits.
    first = start_processor("--compression=none").wait_until_healthy()

    result = asyncio.run(
        run(kafka_settings, "publish", write_events(tmp_path / "a.jsonl", too_large, events[0]))
    )
    assert "a.jsonl:1: too_large: it is above the topic's max.message.bytes" in result.stderr
    misplaced = orjson.dumps(failure("s", padding="x" * 3 * MIB))
    asyncio.run(write_raw(kafka_settings, topics.envelopes, [misplaced], partition=elsewhere))
    remote.wait_until_processed()
    assert first.stop() == 0
    (letter,) = map(
        json.loads, asyncio.run(run(kafka_settings, "dead-letters", "--json")).stdout.splitlines()
    )
    assert (letter["cause"], letter["value"].encode()) == ("too_large", misplaced)

    second = start_processor()
    remote.publish([(b"s", orjson.dumps(events[1]))])
    remote.wait_until_processed()
    assert compare(replayed(map(orjson.dumps, events)), published_outputs(remote)).is_equal
    asyncio.run(write_raw(kafka_settings, topics.envelopes, [misplaced], partition=elsewhere))
    wait_until(lambda: second.metric("outputs_total", type="retry_hint"), lambda: second.log)
    assert second.metric("kafka_faults_total") == 0


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd", "none"])
async def test_the_compression_setting_decides_what_fits(kafka_settings, monkeypatch, compression):
    cap_at(monkeypatch, MIB)
    kafka = dataclasses.replace(kafka_settings, compression=compression)
    event = failure("s", padding="x" * 2 * MIB)

    async with Client.from_settings(kafka, TopicSettings(partitions=1)) as client:
        if compression == "none":
            with pytest.raises(LoopwatchError, match="MessageSizeTooLarge"):
                await client.publish(event)
        else:
            await client.publish(event)
            (record,) = await read_all(kafka, Topics.under(kafka.topic_prefix).envelopes)
            assert orjson.loads(record.value)["padding"] == event["padding"]


@pytest.fixture
def three_brokers(tmp_path):
    """By node id. Each is also a controller."""
    controller_ports = {node: free_port() for node in (1, 2, 3)}
    replicated = {
        "default.replication.factor": 3,
        "min.insync.replicas": 2,
        "transaction.state.log.min.isr": 2,
    }
    replicated |= {f"{log}.replication.factor": 3 for log in ("offsets.topic", "transaction.state.log")}
    brokers = {
        node: LocalBroker(
            tmp_path / str(node),
            None,
            replicated,
            quorum=Quorum(node, controller_ports, "Tl2xV0iCQ9GuFZYvRgPZ1w"),
        )
        for node in controller_ports
    }
    try:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(LocalBroker.start, brokers.values()))
        yield brokers
    finally:
        for broker in brokers.values():
            broker.kill()


def test_nothing_is_lost_when_a_leader_of_three_brokers_is_killed(three_brokers, start_processor):
    addresses = ",".join(broker.address for broker in three_brokers.values())
    remote = Remote(KafkaSettings(broker=addresses), partitions=3)
    remote.create_topics()
    worker = start_processor(kafka=remote.kafka).wait_until_healthy()
    records = list(islice(workload.interleaved(workload.mixed(0.1, functions=12), live=50), 2000))

    async def leader_of_changelog():
        async with admin_client(remote.kafka) as admin:
            (topic,) = await admin.describe_topics([remote.topics.changelog])
            assert len(topic["partitions"][0]["replicas"]) == 3
            return three_brokers[topic["partitions"][0]["leader"]]

    leader = asyncio.run(leader_of_changelog())
    with Feeder(remote, records) as feeder:
        feeder.release(len(records), over_s=5)
        wait_until(lambda: worker.metric("checkpoints_total") > 3, lambda: worker.log)
        leader.kill()
        feeder.wait_until_sent()
    remote.wait_until_processed()

    comparison = compare(replayed(value for _, value in records), published_outputs(remote))
    assert comparison.is_equal, comparison
    assert worker.wait_until_healthy().metric("dead_letters_total") == 0
