import json

import pytest

from loopwatch.agents import claude_code
from loopwatch.events.bad_input import Cause
from loopwatch.readers.inputs import read_records
from tests.driver import failure

CART = "/home/dev/shop/cart.py"
EDIT = {"file_path": CART, "old_string": "a = 1", "new_string": "a = 2"}


def message(role, content, **fields):
    common = {"parentUuid": None, "sessionId": "s1", "cwd": "/home/dev/shop", "type": role}
    return common | {"message": {"role": role, "content": content}} | fields


def call(name, arguments, text="", kept=None, failed=False, call_id="t1", **fields):
    result = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
    return [
        message(
            "assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}], **fields
        ),
        message("user", [result], toolUseResult=kept, **fields),
    ]


def read(*entries):
    return [record for record in read_all(*entries) if not is_of(record, "Proposal", "Stop")]


def is_of(record, *tools):
    return isinstance(record, dict) and record.get("tool") in tools


def read_all(*entries):
    lines = [
        json.dumps({**entry, "uuid": f"u{n}"}) if isinstance(entry, dict) else entry
        for n, entry in enumerate(entries)
    ]
    return [record for _, record in read_records(iter(["\n".join(lines).encode()]), "t.jsonl")]


def fields(records, *names):
    return [tuple(record.get(name) for name in names) for record in records]


def test_records_keep_the_transcripts_ids_and_its_first_folder():
    later = message("user", "and test it", cwd="/home/dev/shop/src", timestamp="2025-01-01T12:00:00Z")
    records = read({"type": "summary", "summary": "Cart"}, message("user", "fix it"), later)
    assert fields(records, "session_id", "event_id", "project", "root", "timestamp") == [
        ("s1", "u1", "/home/dev/shop", "/home/dev/shop", None),
        ("s1", "u2", "/home/dev/shop", "/home/dev/shop", "2025-01-01T12:00:00Z"),
    ]


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda entries: json.dumps(entries, indent=2, sort_keys=True),
        lambda entries: "\n".join(json.dumps(entry, indent=2) for entry in entries),
    ],
)
def test_a_transcript_may_be_an_array_or_indented(write):
    entries = [message("user", "fix it"), *call("Bash", {"command": "make"}, "done")]
    expected = read(*entries)
    assert len(expected) == 2
    assert read(write([entry | {"uuid": f"u{n}"} for n, entry in enumerate(entries)])) == expected


def test_event_files_are_not_taken_for_transcripts():
    quoting = failure(message=json.dumps(message("user", "hi", uuid="u")))
    assert not claude_code.LOG.recognises(json.dumps(quoting))
    assert claude_code.LOG.recognises(json.dumps(message("user", "hi", uuid="u"), sort_keys=True))


@pytest.mark.parametrize(
    "entry",
    [
        message("user", "<command-name>/clear</command-name>"),
        message("user", "<local-command-stdout>done</local-command-stdout>"),
        message("user", "<bash-stdout>ok</bash-stdout>"),
        message("user", [{"type": "text", "text": "[Request interrupted by user]"}]),
        message("user", "<system-reminder>Never use tabs</system-reminder>"),
        message("user", "Always use tabs", isMeta=True),
        message("user", "No, search the other folder", isSidechain=True),
        message("user", "So far: the user said no", isCompactSummary=True),
        message("assistant", "No, that is wrong"),
    ],
)
def test_only_the_persons_words_are_prompts(entry):
    assert read(entry) == []


def test_a_prompt_loses_the_editors_notices():
    blocks = [{"type": "text", "text": text} for text in ("<ide_selection>x</ide_selection>", "use tabs")]
    assert fields(read(message("user", blocks)), "tool", "actor", "text") == [("Prompt", "user", "use tabs")]


@pytest.mark.parametrize(
    ("result", "output", "exit_code"),
    [
        ({"text": "3 passed"}, "3 passed", 0),
        ({"text": "Exit code 127\nno pytest", "failed": True}, "no pytest", 127),
        ({"text": "1 failed", "failed": True}, "1 failed", 1),
        ({"text": "started", "kept": {"backgroundTaskId": "b1"}}, None, None),
        ({"text": "[Request interrupted by user for tool use]", "failed": True}, None, None),
    ],
)
def test_a_command_passes_fails_or_has_no_result(result, output, exit_code):
    records = read(*call("Bash", {"command": "pytest"}, **result))
    assert fields(records, "command", "output", "exit_code") == [("pytest", output, exit_code)]


def test_parallel_calls_find_their_own_results():
    first, second = (call("Bash", {"command": name}, name.upper(), call_id=name) for name in ("a", "b"))
    assert fields(read(first[0], second[0], second[1], first[1]), "command", "output") == [
        ("b", "B"),
        ("a", "A"),
    ]


def test_a_denied_call_is_no_attempt_but_its_reason_is_a_prompt():
    denial = "The user doesn't want to proceed with this tool use."
    assert read(*call("Edit", EDIT, denial, failed=True)) == []
    records = read(*call("Bash", {}, f"{denial} To tell you how, the user said:\nuse pnpm", failed=True))
    assert fields(records, "tool", "text") == [("Prompt", "use pnpm")]


def test_an_edit_has_whole_files_where_the_transcript_kept_them():
    whole, partial = (
        read(*call("Edit", EDIT, kept={"originalFile": kept})) for kept in ("a = 1\n" * 2, None)
    )
    assert fields(whole, "content_before", "content_after") == [("a = 1\na = 1\n", "a = 2\na = 1\n")]
    assert fields(partial, "old_string", "new_string", "content_after") == [("a = 1", "a = 2", None)]


def test_the_edits_of_one_call_apply_in_order_and_have_their_own_ids():
    arguments = {
        "file_path": CART,
        "edits": [EDIT, {"old_string": "2", "new_string": "3", "replace_all": True}],
    }
    whole = read(*call("MultiEdit", arguments, kept={"originalFileContents": "a = 1\nb = 2\n"}))
    assert fields(whole, "tool", "content_after") == [("Edit", "a = 3\nb = 3\n")]
    assert fields(read(*call("MultiEdit", arguments)), "event_id") == [("u1",), ("u1.1",)]


def test_a_proposal_that_the_person_changed_is_two_edits():
    kept = {"originalFile": "a = 1\n", "oldString": "a = 1", "newString": "a = 5", "userModified": True}
    records = read(*call("Edit", EDIT, kept=kept))
    assert fields(records, "actor", "content_after") == [("agent", "a = 2\n"), ("user", "a = 5\n")]


def test_a_refused_edit_has_its_error():
    records = read(*call("Edit", EDIT, "<tool_use_error>String not found</tool_use_error>", failed=True))
    assert fields(records, "error", "content_after") == [("String not found", None)]


def test_only_a_created_file_is_known_to_be_new():
    write = {"file_path": CART, "content": "x\n"}
    (created,), (updated,) = (
        read(*call("Write", write, kept={"type": kind})) for kind in ("create", "update")
    )
    assert created["content_before"] is None
    assert "content_before" not in updated


@pytest.mark.parametrize(("start", "total", "content"), [(1, 2, "a\nb"), (1, 9, None), (8, 9, None)])
def test_only_a_whole_read_gives_the_file(start, total, content):
    kept = {"file": {"content": "a\nb", "startLine": start, "totalLines": total}}
    assert fields(read(*call("Read", {"file_path": CART}, kept=kept)), "content_after") == [(content,)]


def test_whatever_else_may_change_files_shows_as_a_command_or_sub_agent():
    hook = {"type": "system", "content": "PostToolUse:Edit [ruff format] completed successfully"}
    records = read(message("user", "<bash-input>git stash</bash-input>"), hook, *call("Task", {}))
    assert fields(records, "tool", "actor", "command") == [
        ("Bash", "user", "git stash"),
        ("Bash", "tool", "ruff format"),
        ("Agent", "agent", None),
    ]


def test_each_sub_agent_is_a_session():
    entries = [entry for name in "ab" for entry in call("Bash", {}, isSidechain=True, agentId=name)]
    assert fields(read(*entries), "session_id") == [("s1/agent-a",), ("s1/agent-b",)]


def test_bad_lines_do_not_end_the_transcript():
    *bad, last = read(
        {"type": "summary"}, '{"cut', "[]", {"type": "user", "message": "x"}, message("user", "hi")
    )
    assert [error.cause for error in bad] == [Cause.NOT_JSON, Cause.NOT_AN_OBJECT, Cause.WRONG_TYPE]
    assert last["text"] == "hi"


def test_a_transcripts_tail_is_recognised_after_its_cut_first_line():
    cut, prompt = read('the end of a message"}}', message("user", "hi"))
    assert (cut.cause, prompt["text"]) == (Cause.NOT_JSON, "hi")


CHAT = {"role": "tool", "content": {"type": "patch_envelope", "envelope": failure()}}


@pytest.mark.parametrize(
    "event",
    [
        failure(),
        {"envelope": failure()},
        CHAT,
        {"type": "chat_message", "message": CHAT},
        {"type": "chat_message", "message": CHAT, "uuid": "u1"},
        {"session": "s", "message": CHAT},
        failure() | {"uuid": "u1"},
        {"tool": "Prompt", "text": "go on", "sessionId": "s"},
        {"type": "tool_usage", "tool": "Prompt", "text": "go on"},
    ],
)
def test_events_after_a_line_that_looks_like_a_transcripts_are_kept(event):
    assert read({"type": "summary", "summary": "Cart"}, json.dumps(event)) == [event]


def test_a_command_is_proposed_at_its_call_and_a_turn_ends_with_its_last_message():
    records = read_all(
        message("user", "test it"),
        message("assistant", "I will run them."),
        *call("Bash", {"command": "pytest"}),
        message("assistant", "They pass."),
        message("user", "thanks"),
        message("assistant", "Anything else?"),
    )
    assert fields(records, "tool", "event_id", "text") == [
        ("Prompt", "u0", "test it"),
        ("Proposal", "u2", None),
        ("Bash", "u3", None),
        ("Stop", "u4.stop", "They pass."),
        ("Prompt", "u5", "thanks"),
        ("Stop", "u6.stop", "Anything else?"),
    ]
    assert records[1]["proposed"]["command"] == "pytest"


def test_a_prompt_says_what_it_follows():
    denial = "The user doesn't want to proceed with this tool use. To tell you how, the user said:\n"
    records = read_all(
        *call("Edit", EDIT, f"{denial}use a constant", failed=True),
        *call("AskUserQuestion", {}, f"{denial}The user wants to clarify these questions.", failed=True),
        message("assistant", "Next I will"),
        message("user", "[Request interrupted by user]"),
        message("user", "wrong file"),
        message("user", "and hurry"),
    )
    assert fields(records, "text", "after", "event_id") == [
        ("use a constant", "rejection", "u1"),
        ("wrong file", "interruption", "u6"),
        ("and hurry", None, "u7"),
    ]


def test_an_error_of_the_service_is_no_stop():
    assert (
        read_all(message("assistant", "Next"), message("assistant", "Overloaded", isApiErrorMessage=True))
        == []
    )


def test_a_compaction_is_a_start():
    compaction = {"parentUuid": None, "type": "system", "subtype": "compact_boundary"}
    assert fields(read(compaction), "tool", "input") == [("SessionStart", "compact")]


def test_a_sub_agents_calls_are_read_from_progress_entries():
    inner = call("Bash", {"command": "make"}, "Exit code 2\nno rule", failed=True)
    progress = {"parentUuid": None, "sessionId": "s1", "type": "progress"}
    entries = [progress | {"data": {"type": "agent_progress", "agentId": "a", "message": m}} for m in inner]
    assert fields(read(*entries), "session_id", "exit_code") == [("s1/agent-a", 2)]


def test_our_own_hook_is_no_formatter():
    hooks = [{"command": "/opt/bin/loopwatch hook claude-code"}, {"command": "gofmt -w ."}]
    summary = {"parentUuid": None, "type": "system", "subtype": "stop_hook_summary"}
    assert read(summary | {"hookInfos": hooks[:1]}) == []
    assert fields(read(summary | {"hookInfos": hooks}), "command") == [("gofmt -w .",)]


def test_a_messages_tokens_count_once():
    asked, answered = call("Bash", {"command": "make"})
    thought = message("assistant", [{"type": "thinking"}])
    for entry, output_tokens in ((thought, 1), (asked, 20)):
        usage = {"input_tokens": 3, "cache_read_input_tokens": 900, "output_tokens": output_tokens}
        entry["message"] |= {"id": "m1", "usage": usage}
    assert fields(read(thought, asked, answered), "tokens") == [(23,)]


def test_two_entries_on_one_line_are_both_read():
    joined = json.dumps(message("user", "and }{ test it")) + json.dumps(message("user", "now"))
    assert fields(read(message("user", "fix it"), joined), "text") == [
        ("fix it",),
        ("and }{ test it",),
        ("now",),
    ]
