"""Hook calls and checks on a scratch repository, through the bridge, Kafka and a processor."""

import asyncio
import json
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import NewTopic

from benchmarks.rig.bridge import LOOPWATCH, BridgeProcess, ClaudeCalls
from benchmarks.rig.worker import WorkerProcess, wait_until
from examples import hooked_agent
from loopwatch import Client
from loopwatch.broker.ports import free_port
from loopwatch.events.outputs import Correction, Stuck
from loopwatch.kafka.connection import admin_client
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.kafka.topics import Topics
from loopwatch.kafka.writer import Record, Writer
from tests.bridge import mini_swe_agent
from tests.bridge.scratch import CART, commit, git, make_repository, save

PATIENT = "--advice-wait-s=7"
BROKEN = CART.replace("return result", "return result + tax(0)") + "\n\ntotal([1])\n"


@pytest.fixture(scope="module")
def kafka(broker):
    return KafkaSettings(broker=broker.address, topic_prefix=f"bridge-{uuid.uuid4().hex[:8]}")


@pytest.fixture(scope="module")
def worker(kafka, tmp_path_factory):
    with WorkerProcess(kafka, tmp_path_factory.mktemp("worker"), "--partitions=2") as worker:
        yield worker.wait_until_healthy()


@pytest.fixture(scope="module")
def bridge(kafka, worker, tmp_path_factory):
    with BridgeProcess(kafka, tmp_path_factory.mktemp("bridge"), PATIENT) as bridge:
        yield bridge.wait_for()


@pytest.fixture
def claude(tmp_path):
    return ClaudeCalls(make_repository(tmp_path / "shop"), uuid.uuid4().hex)


def attempt(claude, number):
    """A new patch that leaves the error as it is. Return the calls for the edit and for the real run."""
    write = claude.write("cart.py", BROKEN.replace("tax(0)", f"tax({number})"))
    done = subprocess.run([sys.executable, "cart.py"], cwd=claude.cwd, capture_output=True, text=True)
    return write, claude.command("python cart.py", done.stderr, done.returncode)


async def first_output(kafka, session_id, kind):
    async with asyncio.timeout(60), Client.from_settings(kafka) as client:
        async for output in client.subscribe(session_id=session_id, from_beginning=True, shadow=True):
            if isinstance(output, kind):
                return output
    return None


async def test_advice_and_corrections_from_first_prompt_to_overwrite(bridge, kafka, claude):
    cart = claude.cwd / "cart.py"
    assert bridge.hook(claude.prompt("Add tax to the total.")) == ""
    *quiet, advice = [bridge.hook(call) for number in range(3) for call in attempt(claude, number)]
    assert quiet == [""] * 5
    assert "NameError" in advice and "cart.py" in advice and advice.count("Loopwatch") == 1

    assert bridge.hook(claude.edit("cart.py", "result + tax(2)", "round(result * 1.2)")) == ""
    assert bridge.hook(claude.event("Stop")) == ""
    commit(claude.cwd)
    git(claude.cwd, "checkout", "HEAD~1")
    assert bridge.hook(claude.event("Stop")) == ""
    git(claude.cwd, "checkout", "main")
    assert bridge.hook(claude.prompt()) == ""
    assert bridge.hook(claude.event("Stop")) == ""

    save(cart, "round(result * 1.2)", "round(result * 1.2, 2)")
    correction = await first_output(kafka, claude.session_id, Correction)
    assert (correction.source, correction.file_path, correction.revision) == ("silent", "cart.py", 1)
    assert "1.2, 2" in correction.user_content
    assert bridge.hook(claude.event("Stop")) == ""
    assert "changed your code in cart.py" in bridge.hook(claude.prompt())

    warning = bridge.hook(claude.edit("cart.py", "round(result * 1.2, 2)", "round(result * 1.2)"))
    assert "cart.py" in warning and "1.2, 2" in warning


def test_a_missing_return_in_a_file_never_opened_is_named_at_the_third_failure(bridge, tmp_path):
    steps = []
    hooked_agent.act(
        tmp_path / "billing", bridge.data_dir, lambda story, advice: steps.append((story, advice))
    )
    told = [advice for _, advice in steps]
    assert told[:5] == [""] * 5
    assert 'most likely needs the fix is "vat" at lines 4-6 of "tax.py"' in told[5]
    assert "no `return` with a value" in told[5] and "round(amount * rate, 2)" in told[5]
    assert "prints 120.0" in steps[-1][0]


def test_check_names_a_cause_in_a_file_never_opened(bridge, tmp_path):
    folder = make_repository(tmp_path / "billing")
    for name, text in hooked_agent.FILES.items():
        (folder / name).write_text(text)
    commit(folder)
    command = [LOOPWATCH, "check", f"--data-dir={bridge.data_dir}", "--", sys.executable, "invoice.py"]
    for old, guess in pairwise((hooked_agent.FAILING_LINE, *hooked_agent.GUESSES)):
        save(folder / "invoice.py", old, guess)
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert '"vat" at lines 4-6 of "tax.py"' in printed


def test_a_lesson_opens_the_next_session(bridge, claude):
    for name in ("a.py", "b.py", "c.py"):
        bridge.hook(claude.write(name, f"def run(job):\n    print('start {name}')\n    return job()\n"))
        bridge.hook(claude.event("Stop"))
        save(claude.cwd / name, "print(", "log.info(")
        bridge.hook(claude.prompt())
    later = ClaudeCalls(claude.cwd, uuid.uuid4().hex)
    assert "log.info" in bridge.hook(later.event("SessionStart"))
    assert bridge.hook(later.prompt()) == ""


def test_sessions_at_once_with_only_the_failure_hook_each_get_their_advice(bridge, tmp_path):
    def loop(name):
        claude = ClaudeCalls(make_repository(tmp_path / name), name)
        return [bool(bridge.hook(attempt(claude, number)[1])) for number in range(3)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(loop, [uuid.uuid4().hex for _ in range(4)])) == [[False, False, True]] * 4


def test_gemini_cli_gets_advice_at_the_third_failure(bridge, claude):
    def fails(number):
        output = attempt(claude, number)[1]["error"].partition("\n")[2]
        return claude.event(
            "AfterTool",
            tool_name="run_shell_command",
            tool_input={"command": "python cart.py"},
            tool_response={"llmContent": f"Output: {output}\nExit Code: 1\nProcess Group PGID: {number}7"},
        )

    first, second, third = (bridge.hook(fails(number), "gemini-cli") for number in range(3))
    assert first == second == "" and "NameError" in third


async def test_late_advice_comes_at_the_next_hook_but_never_at_a_stop(kafka, worker, claude, tmp_path):
    with BridgeProcess(kafka, tmp_path / "data", "--advice-wait-s=0.2") as bridge:
        bridge.wait_for()
        os.kill(worker.pid, signal.SIGSTOP)
        try:
            assert [bridge.hook(attempt(claude, number)[1]) for number in range(3)] == [""] * 3
        finally:
            os.kill(worker.pid, signal.SIGCONT)
        stuck = await first_output(kafka, claude.session_id, Stuck)
        assert bridge.hook(claude.event("Stop")) == ""
        wait_until(lambda: stuck.message in bridge.hook(claude.prompt()), lambda: "the advice", timeout_s=20)
        assert bridge.hook(claude.prompt()) == ""


async def test_the_spool_outlives_the_bridge_and_shadow_advice_is_only_recorded(
    kafka, worker, claude, tmp_path
):
    calls = []
    with BridgeProcess(
        replace(kafka, broker=f"127.0.0.1:{free_port()}"), tmp_path / "data", "--shadow"
    ) as away:
        away.wait_for("Events wait in the spool")
        for number in range(3):
            calls.append(attempt(claude, number)[1])
            assert away.hook(calls[-1]) == ""
    with BridgeProcess(kafka, tmp_path / "data", "--shadow") as back:
        stuck = await first_output(kafka, claude.session_id, Stuck)
        assert [evidence.event_id for evidence in stuck.evidence] == [call["tool_use_id"] for call in calls]
        assert stuck.shadow
        assert back.hook(claude.prompt()) == ""


async def test_an_event_that_the_topic_refuses_holds_up_nothing(kafka_settings, claude, tmp_path):
    topic = Topics.under(kafka_settings.topic_prefix).envelopes
    async with admin_client(kafka_settings) as admin:
        await admin.create_topics([NewTopic(topic, 1, 1, topic_configs={"max.message.bytes": "20000"})])
    with BridgeProcess(kafka_settings, tmp_path / "data", "--advice-wait-s=0") as bridge:
        bridge.wait_for()
        # It does not compress.
        numbers = "".join(f"{number}\n" for number in random.Random(0).sample(range(10**9), 10_000))
        bridge.hook(claude.write("big.txt", numbers))
        bridge.hook(claude.prompt(numbers))
        bridge.hook(claude.prompt("Behind it."))
        reader = AIOKafkaConsumer(
            topic, bootstrap_servers=kafka_settings.broker, auto_offset_reset="earliest"
        )
        async with asyncio.timeout(60), reader:
            write, prompt = [json.loads((await reader.getone()).value) for _ in range(2)]
        assert write["file_path"] == "big.txt" and "content_after" not in write
        assert prompt["text"] == "Behind it." and "Dropped an event" in bridge.log


async def test_a_stop_in_mid_send_closes_the_producer(kafka, worker):
    records = [Record(Topics.under(kafka.topic_prefix).acks, 0, None, b"{}", [])]
    writer = Writer(kafka, timeout_s=30)
    await writer.write(records)
    steps = [asyncio.create_task(writer.write(records)), asyncio.create_task(writer.close())]
    await asyncio.sleep(0)
    for step in steps:
        step.cancel()
    await asyncio.wait(steps)
    assert writer._producer is None


def test_mini_swe_agent_hands_the_advice_to_its_model(bridge, claude, tmp_path, cache):
    (claude.cwd / "cart.py").write_text(BROKEN)
    commit(claude.cwd)
    check = shlex.join([LOOPWATCH, "check", f"--data-dir={bridge.data_dir}", "--", sys.executable, "cart.py"])
    commands = [f"sed -i.bak 's/tax({n})/tax({n + 1})/' cart.py && {check}" for n in range(3)]
    environment = {"PYTHONPATH": str(mini_swe_agent.install(cache)), "MSWEA_GLOBAL_CONFIG_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, mini_swe_agent.__file__, tmp_path / "queries.json", *commands],
        cwd=claude.cwd,
        env=os.environ | environment,
        check=True,
    )
    _, *observed = [
        messages[-1]["content"] for messages in json.loads((tmp_path / "queries.json").read_text())
    ]
    assert all("<returncode>1</returncode>" in text and "NameError" in text for text in observed)
    assert ["Loopwatch: " in text for text in observed] == [False, False, True]


def test_the_tutorial_gets_the_advice_that_it_promises(bridge, tmp_path):
    section = (Path(__file__).parents[2] / "docs/tutorial.md").read_text().split("\n## ")[3]
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "LOOPWATCH_DATA_DIR": str(bridge.data_dir)}
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert '"vat" at lines 1-2 of "tax.py"' in done.stdout and "no `return`" in done.stdout
