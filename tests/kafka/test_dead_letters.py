import base64
import json
import random

import pytest

from loopwatch import TopicSettings
from loopwatch.kafka import dead_letters
from loopwatch.kafka.topics import Topics, ensure_topics
from tests.kafka.commands import run
from tests.kafka.records import read_all, write_raw


@pytest.fixture
async def topics(kafka_settings):
    await ensure_topics(kafka_settings, TopicSettings(partitions=2))
    return Topics.under(kafka_settings.topic_prefix)


@pytest.fixture
def bury(kafka_settings, topics):
    """Write a dead letter as the processor does."""

    async def write(value, cause, offset, topic=topics.tool_usage, **further):
        stated = {"cause": cause, "detail": "why", "topic": topic, "partition": 1, "offset": offset}
        stated |= {"timestamp_ms": offset, **further}
        headers = [(dead_letters.HEADER_PREFIX + name, str(text).encode()) for name, text in stated.items()]
        await write_raw(kafka_settings, topics.dead_letters, [value], headers=headers)

    return write


async def listed(kafka, *options):
    result = await run(kafka, "dead-letters", "--json", *options)
    return [json.loads(line) for line in result.stdout.splitlines()]


async def test_what_the_processor_refused_is_listed_and_sent_again_as_it_was(
    shared_processor, shared_settings
):
    topics = Topics.under(shared_settings.topic_prefix)
    values = [b"\xff not text", None, b'"%s"' % (b"0123456789" * 1_800_000)]
    headers = [("session_id", b"s"), ("trace", b"\xfe"), ("trace", None)]
    await write_raw(shared_settings, topics.tool_usage, values, key=b"\x00k", partition=1, headers=headers)
    while len(letters := await listed(shared_settings)) < 3 or not letters[-1]["whole"]:
        assert shared_processor.is_running

    assert [letter["cause"] for letter in letters] == ["not_json", "not_json", "too_large"]
    assert base64.b64decode(letters[0]["value_base64"]) == values[0]
    assert letters[1]["value"] is None
    assert len(letters[2]["value"]) == len(values[2])
    assert (await run(shared_settings, "dead-letters", "--resend")).output == "Sent 3 dead letters again.\n"
    sent = [
        (r.partition, r.key, hash(r.value), r.headers)
        for r in await read_all(shared_settings, topics.tool_usage)
    ]
    assert sent[3:] == sent[:3]


async def test_the_list_is_by_cause_and_safe_to_show(kafka_settings, bury):
    for offset in (1, 2, 2, 3):
        await bury(b"text %d" % offset, "not_json", offset)
    await bury(b'\x1b[2J {"password": "correct-horse-91"}', "wrong_type", 4)

    lines = (await run(kafka_settings, "dead-letters", "--per-cause=1")).output.splitlines()

    assert [line for line in lines if line[0] != " "] == ["not_json  3", "wrong_type  1", "4 dead letters."]
    assert lines[3:5] == ["      text 3", "  and 2 older"]
    assert lines[-2].startswith("      \\x1b[2J")
    assert "correct-horse" not in lines[-2]


async def test_each_is_sent_again_once_unless_it_is_named(kafka_settings, topics, bury):
    async def resend(*options):
        [outcome] = await listed(kafka_settings, "--resend", *options)
        return outcome["sent"], outcome["sent_before"]

    await bury(b"a", "not_json", 1)
    await bury(b"b", "detector_error", 2)

    assert await resend("--cause=detector_error") == (1, 0)
    assert await resend() == (1, 1)
    assert await resend() == (0, 2)
    assert (await run(kafka_settings, "dead-letters", "--resend", "--id=0:0", "--id=0:9")).exit_code == 1
    assert await resend("--id=0:1") == (1, 0)
    assert [record.value for record in await read_all(kafka_settings, topics.tool_usage)] == [
        b"b",
        b"a",
        b"b",
    ]


async def test_those_that_cannot_be_sent_are_named_and_the_rest_go(kafka_settings, topics, bury):
    await bury(random.Random(1).randbytes(9 * 2**20), "too_large", 1)
    await bury(b"tail", "too_large", 2, part=2, parts=2)
    await bury(b"stray", "not_json", 3, topic=topics.recommendations)

    result = await run(kafka_settings, "dead-letters", "--resend")

    assert result.exit_code == 1
    assert "0:0 was not sent: it is above the topic's size limit" in result.stderr
    assert "0:1 was not sent: parts of its value are missing" in result.stderr
    assert [record.value for record in await read_all(kafka_settings, topics.envelopes)] == [b"stray"]


async def test_a_wrong_prefix_is_not_taken_for_an_empty_topic(kafka_settings):
    result = await run(kafka_settings, "dead-letters")

    assert result.exit_code == 1
    assert f"{kafka_settings.topic_prefix}.dead-letters" in result.stderr
