"""The hook never gets in an agent's way."""

import json
import signal
import subprocess
import sys

import pytest

from benchmarks.rig.bridge import LOOPWATCH, BridgeProcess
from benchmarks.rig.worker import wait_until
from loopwatch.bridge.storage import Storage
from loopwatch.broker.ports import free_port
from loopwatch.kafka.settings import KafkaSettings
from tests.bridge.scratch import save, who


def run(*words, stdin=b"{}"):
    done = subprocess.run([LOOPWATCH, "hook", *map(str, words)], input=stdin, capture_output=True, timeout=30)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture(scope="module")
def bridge(tmp_path_factory):
    """With no Kafka, and a data directory too long for a socket's address."""
    data_dir = tmp_path_factory.mktemp("data") / ("long" * 30)
    with BridgeProcess(KafkaSettings(broker=f"127.0.0.1:{free_port()}"), data_dir) as bridge:
        yield bridge.wait_for("Events wait in the spool")


def spooled(bridge, repo):
    events = [
        json.loads(event) for _, event in Storage(bridge.data_dir / "bridge/spool.sqlite3", 2**30).oldest()
    ]
    return [event for event in events if event["root"] == str(repo) and event["tool"] != "Stop"]


@pytest.mark.parametrize("options", [[], ["--unknown"], ["--config", "missing.toml"], ["--data-dir"]])
def test_it_is_silent_with_nothing_running(tmp_path, monkeypatch, options):
    monkeypatch.setenv("LOOPWATCH_DATA_DIR", "")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert run("claude-code", *options) == (0, b"", b"")


def test_a_misspelt_agent_is_an_error_that_blocks_nothing():
    code, stdout, stderr = run("claude")
    assert (code, stdout) == (1, b"") and b"claude-code" in stderr


def test_it_imports_almost_nothing(tmp_path):
    script = """
import sys
old = set(sys.modules)
from loopwatch.__main__ import main
main()
print(*set(sys.modules) - old)"""
    words = [sys.executable, "-c", script, "hook", "gemini-cli", f"--data-dir={tmp_path}"]
    loaded = subprocess.run(words, input="{}", capture_output=True, text=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} <= {"loopwatch", "_socket", "select"}
    assert "loopwatch.bridge.channel" in loaded


def test_only_its_user_reaches_the_bridge_and_only_one_runs(bridge):
    folder = bridge.data_dir / "bridge"
    assert [path.stat().st_mode & 0o077 for path in (folder, folder / "socket")] == [0, 0]
    words = [LOOPWATCH, "bridge", f"--data-dir={bridge.data_dir}", f"--broker=127.0.0.1:{free_port()}"]
    second = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert second.returncode == 1 and "Another bridge is running" in second.stderr


def test_bad_calls_harm_nothing(bridge, repo, claude, tmp_path):
    odd = claude.event("PostToolUse", tool_name="Edit", tool_input=[], tool_response=3)
    for stdin in (b"", b"\xff", b"[]", b'{"hook_event_name": "Stop"}', b"[" * 5000, json.dumps(odd).encode()):
        assert run("claude-code", "--data-dir", bridge.data_dir, stdin=stdin) == (0, b"", b"")
    config = tmp_path / "loopwatch.toml"
    config.write_text(f'data-dir = "{bridge.data_dir}"', encoding="utf-16")
    run("claude-code", "--config", config, stdin=json.dumps(claude.prompt("cut \ud83d")).encode())
    assert spooled(bridge, repo)[-1]["text"] == "cut \ufffd"
    assert "Traceback" not in bridge.log


def test_it_gives_up_on_a_bridge_that_hangs_and_the_call_is_not_lost(bridge, repo, claude):
    bridge.process.send_signal(signal.SIGSTOP)
    try:
        assert bridge.hook(claude.prompt()) == ""
    finally:
        bridge.process.send_signal(signal.SIGCONT)
    wait_until(lambda: spooled(bridge, repo), lambda: "the prompt", timeout_s=20)
    assert who(spooled(bridge, repo)) == ["Prompt by user"]


def test_the_watcher_joins_a_burst_of_saves(bridge, repo, claude):
    bridge.hook(claude.edit("cart.py", "> 0", "> 1"))
    bridge.hook(claude.event("Stop"))
    for number in range(1, 6):
        save(repo / "cart.py", f"> {number}", f"> {number + 1}")
    wait_until(lambda: len(spooled(bridge, repo)) > 1, lambda: "the save", timeout_s=20)
    _, saved = spooled(bridge, repo)
    assert saved["actor"] == "user" and "> 1" in saved["content_before"] and "> 6" in saved["content_after"]
