import time

import pytest

from loopwatch import LoopwatchError
from loopwatch.operations.notifier import WITHIN_S, Notifier, destinations
from tests.test_fleet import loops_of, recovered, stuck

WAIT_S = 30


class Chat:
    def __init__(self, refusals=0):
        self.bodies, self.refusals, self.calls = [], refusals, 0

    async def __call__(self, title, body):
        self.calls += 1
        if self.calls > self.refusals:
            self.bodies.append(body)
        return self.calls > self.refusals


@pytest.fixture
def watch(tmp_path):
    """Run a notifier over the outputs for some seconds, as if they arrived at `from_s`."""

    async def run(chats, *outputs, from_s=1, seconds=2 * WAIT_S):
        notifier = Notifier(dict(zip("ab", chats, strict=False)), tmp_path / "sent.json", WAIT_S)
        start_s = time.time() + from_s
        loops = loops_of(*outputs, arrival_s=start_s)
        for second in range(seconds):
            await notifier.send_due(loops, start_s + second)

    return run


def handed_over(session, **fields):
    return stuck(session, 7, strategy="human_review", **fields)


async def test_hand_overs_of_one_cause_are_one_message_and_a_lone_one_is_its_own(watch):
    chat = Chat()
    await watch(
        [chat], *map(handed_over, "abc"), handed_over("d", cause="KeyError: 7"), stuck("e", cause="x")
    )
    assert [body.split(" since ")[0] for body in chat.bodies] == [
        "3 sessions have spent 21 attempts on \"No module named 'yaml'\"",
        'Session "d" of "shop" has spent 7 attempts on "KeyError: 7"',
    ]


async def test_nothing_is_sent_before_its_wait_nor_for_a_loop_that_has_passed(watch):
    chat = Chat()
    await watch([chat], handed_over("a"), seconds=WAIT_S)
    await watch([chat], handed_over("a"), recovered("a"))
    assert chat.bodies == []


async def test_a_restart_repeats_nothing_until_the_cause_has_been_away_for_a_day(watch):
    chat, outputs = Chat(), [stuck("a"), stuck("b")]
    await watch([chat], *outputs)
    await watch([chat], *outputs, stuck("c"), from_s=1000)
    assert len(chat.bodies) == 1
    await watch([chat], *outputs, from_s=2000 + WITHIN_S)
    assert len(chat.bodies) == 2


async def test_what_was_over_before_the_first_run_is_not_sent(watch):
    chat = Chat()
    await watch([chat], handed_over("a"), from_s=-100)
    assert chat.bodies == []


async def test_a_refusing_address_is_retried_with_pauses_and_the_other_gets_one(watch):
    down, up = Chat(refusals=4), Chat()
    await watch([down, up], handed_over("a"))
    assert (down.calls, len(down.bodies), up.calls) == (5, 1, 1)


async def test_event_text_is_masked_and_pings_nobody(watch):
    chat = Chat()
    await watch([chat], handed_over("a", cause="<!channel> @everyone postgres://app:s3cr3tPw99@db/shop"))
    assert not any(text in chat.bodies[0] for text in ("<!channel", "@everyone", "s3cr3tPw99"))


def test_an_address_is_never_shown():
    assert "t0ken" not in str(list(destinations(["http://127.0.0.1:9/t0ken"])))
    with pytest.raises(LoopwatchError, match=r"^Address 1 is neither"):
        destinations(["nothing://t0ken"])


async def test_an_incident_is_not_sent_again_when_its_wording_changes(watch):
    chat, fetch = Chat(), "The package yaml cannot be fetched"
    await watch([chat], stuck("a"), stuck("b"))
    await watch([chat], stuck("a"), *(handed_over(name, cause=fetch) for name in "cde"), from_s=1000)
    assert len(chat.bodies) == 1
