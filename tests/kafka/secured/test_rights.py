"""Each role works with the rights that docs/kafka.md gives it, and none may create a topic."""

import asyncio

import pytest

from loopwatch import Ack, Client, KafkaSettings, LoopwatchError, RetryHint
from loopwatch.kafka.partitioning import partition_of
from tests.kafka.commands import flags, run
from tests.kafka.records import failure, write_raw
from tests.kafka.secured.cluster import PASSWORD, documented_rights


async def test_a_whole_installation_runs_on_the_documented_rights(cluster, start_processor):
    prefix = await cluster.install(
        processor=documented_rights("processor"),
        agent=documented_rights("publisher", "subscriber", "acks", "group"),
        operator=documented_rights("doctor", "letters", "resend"),
    )
    processor, agent, operator = (
        KafkaSettings(**cluster.login(user, prefix)) for user in ("processor", "agent", "operator")
    )
    worker = start_processor(*flags(vars(processor)), "--log-level=debug", kafka=processor)
    await asyncio.to_thread(worker.wait_until_healthy)

    async with Client.from_settings(agent) as client, client.subscribe(acks=True, group="g") as messages:
        await client.publish(failure("s", ack=True))
        assert {type(await anext(messages)), type(await anext(messages))} == {RetryHint, Ack}
        misplaced = b'{"session_id": "t", "metadata": {"rebanker_raw": {"line": 1}}}'
        administrator, elsewhere = KafkaSettings(cluster.broker.address), 1 - partition_of("t", 2)
        await write_raw(administrator, f"{prefix}.tool-usage", [b"junk", misplaced], partition=elsewhere)
        assert (await anext(messages)).session_id == "t"

    assert (await run(operator, "dead-letters", "--resend")).output == "Sent 1 dead letter again.\n"
    doctor = await run(operator, "doctor")
    assert doctor.exit_code == 0, doctor.output
    assert "over TLS, as operator" in doctor.output
    assert worker.stop() == 0
    assert "Authorization" not in worker.log
    assert PASSWORD not in worker.log


async def test_a_missing_right_is_named(cluster):
    prefix = await cluster.install(agent=documented_rights("doctor"))
    kafka = KafkaSettings(**cluster.login("agent", prefix))

    async with Client.from_settings(kafka) as client:
        with pytest.raises(LoopwatchError, match=rf"Authorization.*{prefix}.envelopes.*docs/kafka.md"):
            await client.publish(failure("s"))
        with pytest.raises(LoopwatchError, match=r"GroupAuthorization.*docs/kafka.md"):
            await client.subscribe(group="g")


async def test_topics_that_may_not_be_created_are_named(cluster):
    async with Client.from_settings(KafkaSettings(**cluster.login("agent", "unmade"))) as client:
        with pytest.raises(LoopwatchError, match=r"may not create topics.*unmade.envelopes"):
            await client.publish(failure("s"))


async def test_status_names_a_missing_right_and_still_lists_sessions(cluster):
    prefix = await cluster.install(agent=documented_rights("subscriber"))
    shown = (await run(KafkaSettings(**cluster.login("agent", prefix)), "status")).stdout
    assert "GroupAuthorization" in shown and "No session is stuck" in shown and "not answer" not in shown
