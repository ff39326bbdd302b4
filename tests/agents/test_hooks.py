"""Where each agent's hooks differ, and the calls that come through several."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.rig.bridge import LOOPWATCH, BridgeProcess, ClaudeCalls
from loopwatch.agents import install
from loopwatch.agents.callers import RecentCalls, caller
from loopwatch.agents.hooks import Reply
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.channel import ask
from loopwatch.bridge.storage import Storage
from loopwatch.broker.ports import free_port
from loopwatch.cli.main import loopwatch
from loopwatch.kafka.settings import KafkaSettings
from tests.agents.payloads import SESSIONS, Codex, Copilot, Cursor, OpenCode, Qwen, Session
from tests.bridge.scratch import CART, Recording, make_repository

PATCH = """*** Begin Patch
*** Add File: tax.py
+RATE = 2
*** Update File: cart.py
@@ def total
-{old}
+{new}
*** End Patch
"""


def records(agent, payload):
    return AGENTS[agent].read(payload).records


def replied(agent, payload, **reply):
    rendered = AGENTS[agent].render(AGENTS[agent].read(payload), Reply(**reply))
    return [json.loads(line) for line in rendered.splitlines()]


def test_codex_has_its_exit_code_from_the_rollout(tmp_path):
    session = Codex(tmp_path)
    _, unlogged = session.command("make", "no rule", 2)
    session.rollout = tmp_path / "rollout.jsonl"
    (_, failed), (_, passed) = session.command("make", "no rule", 2), session.command("make", "", 0)
    assert [records("codex", one)[0]["exit_code"] for one in (unlogged, failed, passed)] == [None, 2, 0]


def test_a_patch_of_two_files_gives_both_whole(tmp_path):
    repo, recording = make_repository(tmp_path / "shop"), Recording(tmp_path / "data")
    old = next(line for line in CART.split("\n") if "> 0" in line)
    patch = PATCH.format(old=old, new=old.replace("> 0", "> 1"))
    before, after = Codex(repo).pair("apply_patch", {"command": patch}, tool_response="Success.")
    recording.call(before, agent="codex")
    (repo / "tax.py").write_text("RATE = 2\n")
    (repo / "cart.py").write_text(CART.replace("> 0", "> 1"))
    events = recording.call(after, agent="codex")
    assert [
        (one["actor"], one["file_path"], one["content_before"], one["content_after"]) for one in events
    ] == [
        ("agent", "tax.py", None, "RATE = 2\n"),
        ("agent", "cart.py", CART, CART.replace("> 0", "> 1")),
    ]


@pytest.mark.parametrize(
    ("fields", "result"),
    [
        ({"tool_output": '{"output": "no", "exitCode": 1}'}, ("no", 1)),
        ({"tool_output": '{"shell_id": 3, "pid": 9}'}, (None, None)),
        ({"error_message": "Command failed with exit code 3"}, ("", 3)),
        (
            {"error_message": "Command timed out after 5ms", "failure_type": "timeout"},
            ("Command timed out after 5ms", 124),
        ),
        ({"error_message": "Command was aborted", "is_interrupt": True}, (None, None)),
    ],
)
def test_cursor_ends_a_command_in_several_ways(fields, result):
    event = "PostToolUseFailure" if "error_message" in fields else "PostToolUse"
    [record] = records("cursor", Cursor("/w").pair("Shell", {"command": "make"}, event, **fields)[1])
    assert (record.get("output"), record.get("exit_code")) == result


@pytest.mark.parametrize(
    ("agent", "tool", "fields"),
    [
        ("cursor", "Shell", {"error_message": "Loopwatch: no", "failure_type": "permission_denied"}),
        ("copilot-cli", "Bash", {"error": "Denied by preToolUse hook: Loopwatch: no"}),
        ("opencode", "bash", {"error": "The user rejected permission to use this specific tool call."}),
        ("qwen-code", "run_shell_command", {"error": "stopped", "is_interrupt": True}),
    ],
)
def test_a_call_that_never_ran_is_no_failure(agent, tool, fields):
    assert (
        records(
            agent, SESSIONS[agent]("/w").pair(tool, {"command": "make"}, "PostToolUseFailure", **fields)[1]
        )
        == []
    )


def test_the_reason_for_a_rejection_is_the_persons_word():
    error = (
        "The user rejected permission to use this specific tool call with the following feedback: use pnpm"
    )
    [record] = records("opencode", OpenCode("/w").pair("bash", {}, "PostToolUseFailure", error=error)[1])
    assert (record["text"], record["after"]) == ("use pnpm", "rejection")


def test_only_what_a_person_typed_is_a_prompt():
    assert AGENTS["qwen-code"].read(Qwen("/w").event("UserPromptSubmit", prompt="")) is None
    assert AGENTS["copilot-cli"].read(Copilot("/w").prompt("Loopwatch: no, the test still fails")) is None
    order = Copilot("/w", "child").prompt("No, do it again") | {"agent_id": "child", "parent_agent_id": "s1"}
    call = AGENTS["copilot-cli"].read(order)
    assert (call.session_id, call.agent_id, call.records) == ("s1", "child", [])


@pytest.mark.parametrize(
    ("agent", "event"),
    [("copilot-cli", "PreCompact"), ("cursor", "PreCompact"), ("gemini-cli", "PreCompress")],
)
def test_a_compaction_starts_the_session_again(agent, event):
    assert records(agent, SESSIONS[agent]("/w").event(event))[0]["input"] == "compact"


@pytest.mark.parametrize(
    ("agent", "path"),
    [
        ("codex", "hookSpecificOutput.permissionDecision"),
        ("copilot-cli", "permissionDecision"),
        ("cursor", "permission"),
        ("gemini-cli", "decision"),
        ("opencode", "hookSpecificOutput.permissionDecision"),
        ("qwen-code", "hookSpecificOutput.permissionDecision"),
    ],
)
def test_every_agent_can_refuse_a_call(agent, path):
    before, _ = SESSIONS[agent]("/w").command("make", "", 0)
    [fields] = replied(agent, before, deny="Keep it.", for_person="Refused.")
    assert "Keep it." in json.dumps(fields)
    for key in path.split("."):
        fields = fields[key]
    assert fields == "deny"


def test_copilot_shows_the_person_a_line_of_progress():
    _, after = Copilot("/w").command("make", "", 1)
    shown, fields = replied("copilot-cli", after, context="Read a.py", for_person="It is stuck")
    assert (
        shown == {"type": "progress", "message": "It is stuck"} and fields["additionalContext"] == "Read a.py"
    )


@pytest.mark.parametrize("agent", ["gemini-cli", "qwen-code"])
def test_quoted_code_holds_nothing_that_the_agent_would_escape(agent):
    def carried(context):
        [fields] = replied(agent, SESSIONS[agent]("/w").command("make", "", 1)[1], context=context)
        return fields["hookSpecificOutput"]["additionalContext"]

    code = 'if a < b: print("<p>&lt;")'
    quoted, explanation = carried(json.dumps(code)).split("\n")
    assert not {"<", ">"} & set(quoted + explanation) and json.loads(quoted) == code
    assert carried("Their version:\n> a = 1") == "Their version:\n| a = 1"


def test_after_an_error_gemini_gets_advice_in_the_errors_place():
    response = {"error": {"message": "No match"}}
    _, after = SESSIONS["gemini-cli"]("/w").pair("replace", {"file_path": "a.py"}, tool_response=response)
    reason = "No match\n\nLoopwatch: a < b"
    assert replied("gemini-cli", after, context="Loopwatch: a < b") == [
        {"decision": "deny", "reason": reason}
    ]


def test_callers_of_claude_codes_hooks_are_told_apart():
    for agent in ("copilot-cli", "cursor"):
        session = SESSIONS[agent]("/w")
        for payload in (session.start(), session.prompt("Go"), *session.command("pytest", "1 failed", 1)):
            assert caller("claude-code shared", payload) is AGENTS[agent]
    assert caller("claude-code", ClaudeCalls(Path("/w")).command("pytest")) is AGENTS["claude-code"]


def test_a_call_counts_once_and_a_repeated_one_again():
    calls, payload = RecentCalls(), {"prompt": "go on"}
    hooks = ["cursor", "claude-code", "claude-code shared", "claude-code", "cursor", "claude-code shared"]
    assert [calls.is_new(hook, payload) for hook in hooks] == [True, False, False, True, False, False]


def test_the_bridge_publishes_copilots_failure_once(tmp_path):
    repo = make_repository(tmp_path / "shop")
    request = json.dumps(Copilot(repo).command("pytest", "1 failed", 1)[1]).encode()
    with BridgeProcess(KafkaSettings(broker=f"127.0.0.1:{free_port()}"), tmp_path / "data") as bridge:
        bridge.wait_for("Events wait in the spool")
        for hook in ("claude-code shared", "copilot-cli"):
            ask(str(bridge.data_dir), hook, request)
        events = [
            json.loads(one) for _, one in Storage(bridge.data_dir / "bridge/spool.sqlite3", 2**30).oldest()
        ]
    assert [(event["output"], event["exit_code"]) for event in events] == [("1 failed", 1)]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_person_is_told_once_that_loopwatch_is_down(tmp_path, agent):
    def hook(payload):
        words = [LOOPWATCH, "hook", agent, f"--data-dir={tmp_path}/new"]
        return subprocess.run(
            words, input=json.dumps(payload), text=True, capture_output=True, check=True
        ).stdout

    session = SESSIONS.get(agent, Session)(tmp_path)
    assert "Loopwatch is not running" in str(json.loads(hook(session.start())))
    if agent == "claude-code":
        compacted = Session(tmp_path, "s2").event("SessionStart", source="compact")
        assert [hook(one) for one in (session.start(), session.prompt("SessionStart"), compacted)] == [""] * 3
        assert list(json.loads(hook(Session(tmp_path, "s2").start()))) == ["systemMessage"]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_projects_hooks_name_no_path_and_need_no_loopwatch(tmp_path, monkeypatch, agent):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOPWATCH_DATA_DIR", str(tmp_path / "data"))
    assert CliRunner().invoke(loopwatch, ["hook", "install", agent, "--scope=project"]).exit_code == 0
    command = install.installed_command(AGENTS[agent], tmp_path / AGENTS[agent].project_file)
    assert "/" not in command.replace("/dev/null", "")
    done = subprocess.run(
        ["/bin/sh", "-c", command], env={"PATH": os.devnull}, input=b"{}", capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_setup_connects_every_agent_and_is_undone(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for agent in AGENTS.values():
        monkeypatch.delenv(agent.home.variable, raising=False)
        agent.home.path.mkdir(parents=True)
    for says in ("added the hooks", "has the hooks"):
        assert CliRunner().invoke(loopwatch, ["setup", "--no-service"]).output.count(says) == len(AGENTS)
    CliRunner().invoke(loopwatch, ["setup", "--no-service", "--undo"])
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == []
