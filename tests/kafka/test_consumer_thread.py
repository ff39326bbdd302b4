"""When the consumer fetches ahead."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, patch

import pytest
from aiokafka import TopicPartition
from aiokafka.protocol.fetch import FetchRequest
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread

from benchmarks.rig.remote import Remote
from loopwatch.kafka import polling
from loopwatch.kafka.settings import TopicSettings
from loopwatch.kafka.topics import ensure_topics
from loopwatch.processor.faust_adapter.consumer import ConsumerThread

FETCH_BYTES = 1000


@pytest.fixture
async def stream(kafka_settings):
    """Polls in the test's own loop, with no Faust app around it. One input topic stays idle."""
    await ensure_topics(kafka_settings, TopicSettings(partitions=1))
    remote = Remote(kafka_settings, partitions=1)
    topic, idle = remote.topics.envelopes, remote.topics.tool_usage
    partition = SimpleNamespace(is_open=True, offsets={topic: 0, idle: 0})
    async with (
        remote.producer() as producer,
        remote.consumer(max_partition_fetch_bytes=FETCH_BYTES) as consumer,
    ):
        consumer.assign([TopicPartition(topic, 0), TopicPartition(idle, 0)])
        thread = object.__new__(ConsumerThread)
        thread._consumer = consumer
        thread.seek_again()
        with patch.object(AIOKafkaConsumerThread, "on_start", AsyncMock()):
            await thread.on_start()

        async def publish(*values):
            for value in values:
                await producer.send_and_wait(topic, value)
                await asyncio.sleep(0.05)  # Lets a waiting fetch return with this record alone.

        async def poll():
            while not (batches := await thread.poll({0: partition})):
                pass
            partition.offsets[topic] = batches[0].next_offset
            return [record.value for record in batches[0].records]

        yield SimpleNamespace(
            publish=publish,
            poll=poll,
            paused=consumer.paused,
            client=consumer._client,
            wait_ms=lambda: consumer._fetcher._fetch_max_wait_ms,
        )


async def test_a_poll_brings_all_that_arrived_during_the_round_before(stream):
    await stream.publish(b"first")
    assert await stream.poll() == [b"first"]

    await stream.publish(b"early", b"late")

    assert await stream.poll() == [b"early", b"late"]


async def test_a_backlog_is_fetched_ahead_until_its_end(stream):
    values = [letter * FETCH_BYTES for letter in (b"a", b"b", b"c")]
    await stream.publish(*values)

    polls = [(await stream.poll(), bool(stream.paused())) for _ in values]

    assert polls == [([values[0]], False), ([values[1]], False), ([values[2]], True)]


async def test_during_a_long_round_no_fetch_goes_out_for_the_idle_topic_alone(stream):
    """The busy topic's next fetch would wait behind it."""
    await stream.publish(*[b"a" * FETCH_BYTES] * 3)

    with patch.object(stream.client, "send", wraps=stream.client.send) as send:
        await stream.poll()
        await asyncio.sleep(0.5)

    requests = [call.args[1] for call in send.call_args_list]
    assert {len(request.topics) for request in requests if isinstance(request, FetchRequest)} == {2}


async def test_an_idle_consumer_waits_long_for_a_record_and_briefly_after_it(stream, monkeypatch):
    monkeypatch.setattr(polling, "_IDLE_AFTER_S", 0.3)

    with patch.object(stream.client, "send", wraps=stream.client.send) as send:

        def waits_ms():
            requests = [call.args[1] for call in send.call_args_list]
            return [one._max_wait_ms for one in requests if isinstance(one, FetchRequest)]

        await stream.publish(b"first")
        await stream.poll()
        waiting = asyncio.create_task(stream.poll())
        while polling._IDLE_WAIT_MS not in waits_ms():
            await asyncio.sleep(0.05)
        await stream.publish(b"second")
        assert await waiting == [b"second"]
        assert stream.wait_ms() < 1000
