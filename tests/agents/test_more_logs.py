"""The logs of Codex and OpenCode, message lists and ATIF; and finding this machine's."""

import json
import sqlite3
from contextlib import closing

import cramjam
import pytest
from click.testing import CliRunner

from loopwatch.agents.registry import AGENTS
from loopwatch.cli.main import loopwatch
from loopwatch.readers.inputs import Entry, find_sources, read_events
from tests.agents.payloads import SESSIONS, Codex, Copilot, OpenCode


def read(file, content=None):
    if content is not None:
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    items = list(read_events(find_sources([file])))
    assert [item for item in items if not isinstance(item, Entry)] == []
    return [item.record for item in items if item.record["tool"] not in ("Proposal", "Stop")]


def results(records):
    return [
        (record.get("text") or record.get("command"), record.get("output"), record.get("exit_code"))
        for record in records
    ]


def lines(entries):
    return "".join(f"{json.dumps(entry)}\n" for entry in entries)


def openai(result):
    call = {
        "id": "c",
        "type": "function",
        "function": {"name": "run_command", "arguments": '{"command": "make"}'},
    }
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Build it"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


ANTHROPIC = [
    {"role": "user", "content": "Build it"},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "make"}}],
    },
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "c", "content": "no", "is_error": True}],
    },
]
ATIF = {
    "schema_version": "ATIF-v1.8",
    "steps": [
        {"source": "user", "message": "Build it"},
        {
            "source": "agent",
            "tool_calls": [
                {"tool_call_id": "c", "function_name": "bash_command", "arguments": {"keystrokes": "make"}}
            ],
            "observation": {"results": [{"content": "no\nExit code 1"}]},
        },
    ],
}
PI = [
    {"type": "session", "version": 3, "id": "s", "cwd": "/w"},
    {
        "type": "message",
        "id": "1",
        "message": {"role": "user", "content": [{"type": "text", "text": "Build it"}]},
    },
    {
        "type": "message",
        "id": "2",
        "message": {
            "role": "assistant",
            "content": [{"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "make"}}],
        },
    },
    {
        "type": "message",
        "id": "3",
        "message": {"role": "toolResult", "toolCallId": "c", "content": "no", "isError": True},
    },
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(openai("no\nexit code: 1")),
        json.dumps({"model": "m", "messages": openai('{"stdout": "no", "returncode": 1}')}, indent=2),
        lines(openai("Chunk ID: 1\nWall time: 2 seconds\nProcess exited with code 1\nOutput:\nno")),
        lines([{"messages": openai("no\n[Command finished with exit code 1]")}]),
        json.dumps({"system": "Be brief.", "messages": ANTHROPIC}),
        json.dumps(ANTHROPIC, indent=1).encode("utf-16"),
        json.dumps(ATIF, indent=2),
        lines(PI),
    ],
    ids=range(8),
)
def test_neutral_logs_give_the_same_calls(tmp_path, content):
    assert results(read(tmp_path / "run.json", content)) == [("Build it", None, None), ("make", "no", 1)]


@pytest.mark.parametrize("agent", sorted(SESSIONS.keys() - {"cursor"}))
def test_a_log_that_another_tool_rewrote_reads_the_same(tmp_path, agent):
    session = SESSIONS[agent]("/w")
    session.prompt("Build it")
    session.command("make", "no", 2)
    forms = [
        json.dumps(session.log),
        "\r\n".join(json.dumps(entry, sort_keys=True) for entry in session.log),
        "\n".join(json.dumps(entry, indent=2) for entry in session.log).encode("utf-16"),
    ]
    for form in forms:
        assert results(read(tmp_path / "log", form)) == [("Build it", None, None), ("make", "no", 2)]


def test_an_exit_code_within_the_output_is_not_the_commands(tmp_path):
    output = "checked that the child gives exit code 3 here"
    assert results(read(tmp_path / "run.json", json.dumps(openai(output))))[1] == ("make", output, None)


def test_each_list_of_a_data_set_is_a_session(tmp_path):
    records = read(tmp_path / "set.jsonl", lines([{"messages": ANTHROPIC}] * 2))
    assert [record["session_id"] for record in records] == ["set.jsonl"] * 2 + ["set.jsonl #2"] * 2


def test_codex_commands_count_once_in_every_form(tmp_path):
    session = Codex("/w")

    def call(call_id, name, arguments, output, event=None):
        session.add(
            "response_item", type="function_call", call_id=call_id, name=name, arguments=json.dumps(arguments)
        )
        if event:
            session.add("event_msg", type="exec_command_end", call_id=call_id, **event)
        session.add("response_item", type="function_call_output", call_id=call_id, output=output)

    header = "Chunk ID: 1\nWall time: 1 seconds\nProcess {}\nOutput:\n"
    call("a", "shell", {"command": ["zsh", "-lc", "old"]}, '{"output": "A", "metadata": {"exit_code": 1}}')
    event = {"command": ["sh", "-c", "both"], "aggregated_output": "B", "exit_code": 2}
    call("b", "exec_command", {"cmd": "both"}, header.format("exited with code 2") + "B", event)
    call("c", "exec_command", {"cmd": "slow"}, header.format("running with session ID 7") + "C")
    call("d", "write_stdin", {"session_id": 7}, header.format("running with session ID 7") + "D")
    call("e", "write_stdin", {"session_id": 7}, header.format("exited with code 3") + "E")
    call("f", "exec_command", {"cmd": "rm -r x"}, "exec command rejected by user")
    session.command("script", "G", 4)
    expected = [("old", "A", 1), ("both", "B", 2), ("slow", "CDE", 3), ("script", "G", 4)]
    assert results(read(tmp_path / "rollout.jsonl", session.log_text())) == expected
    assert (
        results(
            read(tmp_path / "rollout.jsonl.zst", bytes(cramjam.zstd.compress(session.log_text().encode())))
        )
        == expected
    )


def test_codex_logs_a_patch_that_a_script_could_not_apply(tmp_path):
    session, patch = Codex("/w"), "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** End Patch"
    script = f"await tools.apply_patch({json.dumps(patch)})"
    session.add("response_item", type="custom_tool_call", call_id="a", name="exec", input=script)
    output = [{"text": "Script failed\n"}, {"text": "Script error:\napply_patch verification failed: no x"}]
    session.add("response_item", type="custom_tool_call_output", call_id="a", output=output)
    [record] = read(tmp_path / "rollout.jsonl", session.log_text())
    assert (record["file_path"], record["old_string"]) == ("a.py", "x\n") and "no x" in record["error"]


def test_our_advice_in_a_log_is_no_output(tmp_path):
    copilot, opencode = Copilot("/w"), OpenCode("/w")
    advised = (
        "no\n<exited with exit code 1>\n\n"
        'Tool "bash" succeeded. Additional guidance from postToolUse hooks:\nRead'
    )
    copilot.tool("bash", "Bash", {"command": "make"}, advised)
    opencode.command("make", "no\n\n<system-reminder>\nLoopwatch: Read\n</system-reminder>", 1)
    for session in (copilot, opencode):
        assert results(read(tmp_path / "log.jsonl", session.log_text())) == [("make", "no", 1)]


def write_database(file, sessions):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE session (id, parent_id, directory, time_created);"
            "CREATE TABLE message (id, time_created, data);"
            "CREATE TABLE part (id, message_id, session_id, time_created, data);"
        )
        for session, parent in sessions:
            database.execute("INSERT INTO session VALUES (?, ?, ?, 0)", [session.id, parent, session.cwd])
            for row in session.log:
                key, about = f"{session.id}-{row['_ts']}", json.dumps({"role": row["_role"]})
                database.execute("INSERT INTO message VALUES (?, ?, ?)", [key, row["_ts"], about])
                database.execute(
                    "INSERT INTO part VALUES (?, ?, ?, ?, ?)",
                    [key, key, session.id, row["_ts"], json.dumps(row)],
                )


def test_opencodes_three_forms_agree(tmp_path):
    session, child = OpenCode("/w"), OpenCode("/w", "s2")
    for one in (session, child):
        one.prompt("Build it")
        one.command("make", "no", 2)
    write_database(tmp_path / "db/opencode.db", [(session, None), (child, "s1")])
    messages = [{"info": {"role": row["_role"]}, "parts": [row]} for row in session.log]
    export = json.dumps({"info": {"id": "s1", "directory": "/w", "time": {}}, "messages": messages}, indent=2)
    *stored, by_child = read(tmp_path / "db")
    expected = [("Build it", None, None), ("make", "no", 2)]
    assert results(stored) == results(read(tmp_path / "a.json", export)) == expected
    assert results(read(tmp_path / "a.jsonl", session.log_text())) == expected
    assert by_child["session_id"] == "s1/agent-s2"
    assert [file.name for file in (tmp_path / "db").iterdir()] == ["opencode.db"]


def test_a_damaged_container_is_named(tmp_path):
    write_database(tmp_path / "whole.db", [])
    (tmp_path / "cut.db").write_bytes((tmp_path / "whole.db").read_bytes()[:200])
    (tmp_path / "cut.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd junk")
    for name in ("cut.db", "cut.jsonl.zst"):
        [problem] = read_events(find_sources([tmp_path / name]))
        assert name in str(problem) and "cannot be read" in str(problem)


@pytest.fixture
def replay(tmp_path):
    folders = [folder for agent in AGENTS.values() for folder in (agent.home, agent.log_folder) if folder]
    environment = {folder.variable: None for folder in folders if folder.variable} | {"HOME": str(tmp_path)}
    return lambda: CliRunner().invoke(loopwatch, ["replay"], env=environment)


def test_with_no_file_replay_ends_with_what_this_machines_agents_get_wrong(tmp_path, replay):
    sessions = [kind("/w/shop", kind.__name__) for kind in (Codex, Copilot, OpenCode)]
    for session in sessions:
        session.prompt("Run the tests")
        session.command("npm run tests", 'npm error Missing script: "tests"', 1)
        session.command("npm run test", "3 passed", 0)
    for session, name in zip(
        sessions,
        (".codex/sessions/2026/01/05/rollout-1.jsonl", ".copilot/session-state/a/events.jsonl"),
        strict=False,
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(session.log_text())
    write_database(tmp_path / ".local/share/opencode/opencode.db", [(sessions[2], None)])
    result = replay()
    assert (
        result.exit_code == 0
        and "1 log of Codex CLI, 1 log of Copilot CLI, 1 log of OpenCode" in result.output
    )
    assert 'What worked instead: "npm run test"' in result.output.rpartition("3 sessions in 3 files")[2]


def test_with_no_file_and_no_agent_replay_says_so(replay):
    result = replay()
    assert result.exit_code == 1 and "found no log" in result.output


def test_openhands_states_its_results_in_words(tmp_path):
    def step(name, arguments, result):
        call = {"id": "c", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": result},
        ]

    view = "Here's the result of running `cat -n` on /w/a.py:\n     1\tx = 1\n     2\t\n"
    messages = [
        {"role": "user", "content": "<uploaded_files>\n/w\n</uploaded_files>\nMend it"},
        *step("str_replace_editor", {"command": "view", "path": "/w/a.py"}, view),
        *step(
            "str_replace_editor",
            {"command": "str_replace", "path": "/w/a.py", "old_str": "y"},
            "ERROR:\nNo y",
        ),
        *step("execute_bash", {"command": "make"}, "no\n[Command finished with exit code 2]"),
        *step("execute_bash", {"command": "serve"}, "up\n[The command timed out after 120 seconds.]"),
    ]
    prompt, seen, refused, *commands = read(tmp_path / "run.json", json.dumps({"fncall_messages": messages}))
    assert (prompt["root"], seen["content_after"], refused["error"]) == ("/w", "x = 1\n", "No y")
    assert results(commands) == [("make", "no", 2), ("serve", "up", 124)]
