import asyncio

import orjson
import pytest
from aiokafka import AIOKafkaProducer

from loopwatch import Ack, BadInputError, Client, LoopwatchError, Recovered, RetryHint, TopicSettings
from loopwatch.events.outputs import encode_output
from loopwatch.kafka.partitioning import partition_of
from loopwatch.kafka.topics import Topics
from tests.kafka.records import failure, read_all, write_raw


@pytest.fixture
def topics(kafka_settings):
    return Topics.under(kafka_settings.topic_prefix)


@pytest.fixture
async def client(kafka_settings):
    async with Client.from_settings(kafka_settings, TopicSettings(partitions=2)) as client:
        await client.publish_many([])
        yield client


def output(id, session_id="s", project="p", **fields):
    common = {"id": id, "session_id": session_id, "project": project}
    return encode_output(Recovered(**common, stuck_id="x", file=None, attempts=1, scope_level=None, **fields))


async def stored_ids(client, **options):
    return [one.id async for one in client.subscribe(**{"from_beginning": True, "follow": False} | options)]


async def test_an_event_brings_its_hint_and_its_ack(shared_processor, shared_settings):
    async with (
        Client.from_settings(shared_settings) as client,
        client.subscribe(session_id="s", acks=True) as messages,
    ):
        await client.publish(failure("other"))
        event_id = await client.publish(failure("s", ack=True))
        received = {type(one): one for one in [await anext(messages), await anext(messages)]}

    assert received[RetryHint].caused_by == received[Ack].caused_by == event_id
    assert received[Ack].output_ids == [received[RetryHint].id]


async def test_both_kinds_go_to_the_projects_partition_of_one_topic_in_order(client, kafka_settings, topics):
    prompt = {"tool": "Prompt", "actor": "user", "session_id": "s", "text": "go"}
    events = [(prompt if n % 2 else failure("s")) | {"project": f"p{n % 5}", "n": n} for n in range(1300)]

    ids = await client.publish_many(events[:1200])
    ids += await asyncio.gather(*map(client.publish, events[1200:]))

    records = await read_all(kafka_settings, topics.envelopes)
    assert len(records) == len(set(ids)) == 1300
    for number in range(5):
        mine = [record for record in records if record.key == b"p%d" % number]
        assert {record.partition for record in mine} == {partition_of(f"p{number}", 2)}
        assert [orjson.loads(record.value)["event_id"] for record in mine] == ids[number::5]


async def test_an_event_just_under_the_limit_is_sent(client, kafka_settings, topics):
    await client.publish(failure("s", padding="x" * 4_190_000))

    [record] = await read_all(kafka_settings, topics.envelopes)
    assert len(record.value) > 4_190_000


async def test_one_bad_event_is_named_and_none_is_sent(client, kafka_settings, topics):
    with pytest.raises(BadInputError, match=r"event 2 of 2: .*`actor`"):
        await client.publish_many([failure("s"), {"tool": "Bash", "session_id": "s"}])

    assert await read_all(kafka_settings, topics.envelopes) == []


async def test_duplicates_strangers_and_shadow_outputs_are_left_out(client, kafka_settings, topics):
    later = b'{"type": "praise", "id": "z"}'
    values = [output("a"), b"junk", None, output("a"), later, output("b", shadow=True), output("c", "t", "q")]
    await write_raw(kafka_settings, topics.recommendations, values)

    assert await stored_ids(client) == ["a", "c"]
    assert await stored_ids(client, shadow=True, session_id="s") == ["a", "b"]
    assert await stored_ids(client, project="q") == ["c"]
    assert await stored_ids(client, from_beginning=False) == []


async def test_only_so_many_ids_are_remembered(client, kafka_settings, topics, monkeypatch):
    monkeypatch.setattr("loopwatch.client.subscription.REMEMBERED_IDS", 2)
    await write_raw(kafka_settings, topics.recommendations, map(output, "abaca"))

    assert await stored_ids(client) == list("abca")


async def test_it_starts_where_it_was_handed_back(client, kafka_settings, topics):
    await write_raw(kafka_settings, topics.recommendations, [output("old")])
    following = await client.subscribe()
    bounded = await client.subscribe(from_beginning=True, follow=False)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(following), 0.05)

    await write_raw(kafka_settings, topics.recommendations, [output("new")])

    assert (await anext(following)).id == "new"
    assert [one.id async for one in bounded] == ["old"]


async def test_aborted_outputs_are_not_read(client, kafka_settings, topics):
    async with AIOKafkaProducer(
        bootstrap_servers=kafka_settings.broker, transactional_id=topics.acks
    ) as sender:
        for id, end in (("kept", sender.commit_transaction), ("aborted", sender.abort_transaction)):
            await sender.begin_transaction()
            await sender.send_and_wait(topics.recommendations, output(id), partition=0)
            await end()

    assert await stored_ids(client) == ["kept"]


async def test_a_group_resumes_with_the_output_that_it_failed_on(client, kafka_settings, topics):
    await write_raw(kafka_settings, topics.recommendations, [output("before")])
    assert await stored_ids(client, group="g", from_beginning=False) == []
    await write_raw(kafka_settings, topics.recommendations, map(output, "abc"))

    with pytest.raises(RuntimeError):
        async with client.subscribe(group="g") as outputs:
            async for one in outputs:
                if one.id == "b":
                    raise RuntimeError

    assert await stored_ids(client, group="g") == ["b", "c"]
    assert await stored_ids(client, group="g") == []


async def test_members_of_a_group_share_the_partitions(client, kafka_settings, topics):
    members = [await client.subscribe(group="g"), await client.subscribe(group="g")]
    for partition in (0, 1):
        await write_raw(kafka_settings, topics.recommendations, [output(str(partition))], partition=partition)

    assert {(await anext(member)).id for member in members} == {"0", "1"}


async def test_leaving_the_client_ends_its_subscriptions(kafka_settings):
    async with Client(kafka_settings.broker, topic_prefix=kafka_settings.topic_prefix) as client:
        waiting = asyncio.ensure_future(anext(await client.subscribe(), "ended"))
        await asyncio.sleep(0.05)

    assert await waiting == "ended"
    with pytest.raises(LoopwatchError, match="async with"):
        await client.publish(failure("s"))
