import asyncio
import os
import signal
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import orjson
import pytest
from aiokafka import ConsumerRecord

from benchmarks.rig import faulty
from loopwatch.kafka.topics import Topics
from loopwatch.processor.engine.handler import Handler, Processed
from loopwatch.processor.engine.isolation import Isolation
from loopwatch.state.retention import HEADER
from loopwatch.state.store import MemoryStore, StorageError
from tests.driver import failure

SCENARIOS = Path(__file__).parent.parent / "scenarios"
HANDLER = Handler(
    faulty.FaultyPipeline(), Mock(topics=Topics.under("t"), partition_count=1, caps={}), None, None
)


def record(event_id):
    value = orjson.dumps(failure(session_id="s", event_id=event_id))
    return ConsumerRecord("t.envelopes", 0, 0, 0, 0, None, value, None, 0, 0, ())


@pytest.fixture
def isolation():
    made = Isolation(HANDLER, timeout_s=30)
    yield made
    made._end_child()


async def evaluate(isolation, event_id, store):
    return await isolation.evaluate(record(event_id), store, lambda: True)


async def test_a_suspect_gives_what_it_would_have_given_in_the_worker(isolation):
    lines = [
        orjson.dumps(orjson.loads(line) | {"project": path.stem})
        for path in sorted(SCENARIOS.glob("*.jsonl"))
        for line in path.read_bytes().splitlines()
    ]
    isolated, plain, count = MemoryStore(), MemoryStore(), 0
    for offset, line in enumerate(lines):
        suspect = ConsumerRecord("t.envelopes", 0, offset, 0, 0, None, line, None, 0, 0, ())
        outputs = (await isolation.evaluate(suspect, isolated, lambda: True)).outputs
        assert outputs == HANDLER.evaluate(suspect, plain).outputs
        count += len(outputs)
    assert count > 20


async def test_a_child_that_ended_between_two_records_is_not_blamed_on_the_second(isolation):
    await evaluate(isolation, "1", MemoryStore())
    pid, pipe = isolation._child
    os.kill(pid, signal.SIGUSR1)
    assert pipe.poll(30)
    assert isinstance(await evaluate(isolation, "2", MemoryStore()), Processed)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("aborts", "worker_crash: processing it ended the process (Abort"),
        ("exits", "worker_crash: processing it ended the process (exit code 3)"),
        ("is-killed", "worker_crash: processing it ended the process (Killed"),
        ("holds-the-gil", "worker_crash: processing it took over 0.5 s"),
        ("hangs", "worker_crash: processing it took over 0.5 s"),
        ("raises", "detector_error: ZeroDivisionError"),
        pytest.param(
            "fills-memory",
            "worker_crash: processing it ran out of memory",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the child's memory"),
        ),
    ],
)
async def test_whatever_a_suspect_does_it_changes_nothing_and_the_next_goes_on(isolation, fault, complaint):
    store = MemoryStore()
    isolation._timeout_s = 0.5 if "took" in complaint else 30
    assert str(await evaluate(isolation, fault, store)).startswith(complaint)
    isolation._timeout_s = 30
    assert [hint.delta for hint in (await evaluate(isolation, "1", store)).outputs] == ["first"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
async def test_a_signal_to_the_child_alone_is_not_blamed_on_the_record(isolation, monkeypatch, number):
    monkeypatch.setitem(faulty.FAULTS, "takes-a-while", lambda: time.sleep(0.2))
    evaluating = asyncio.create_task(evaluate(isolation, "takes-a-while", MemoryStore()))
    await asyncio.sleep(0)
    os.kill(isolation._child[0], number)
    assert isinstance(await evaluating, Processed)


async def test_a_value_of_a_newer_release_is_no_fault_of_the_record(isolation):
    store = Mock(get=lambda key: HEADER.pack(99, 0, time.time()) + b"x")
    with pytest.raises(StorageError, match="run the newer release"):
        await evaluate(isolation, "1", store)


async def test_a_partition_that_closes_does_not_wait_for_its_suspect(isolation):
    store = Mock(get=lambda key: None)
    answers = iter([True] * 20)
    assert await isolation.evaluate(record("hangs"), store, lambda: next(answers, False)) is None
    assert isolation._child is None
    store.put.assert_not_called()
