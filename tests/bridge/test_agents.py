"""Each agent's hook calls as tool usage. Gemini CLI's have the shape that version 0.72 sends."""

import pytest

from tests.bridge.scratch import CART, who


def gemini(claude, name, arguments, **response):
    return claude.event("AfterTool", tool_name=name, tool_input=arguments, tool_response=response)


@pytest.mark.parametrize(
    ("text", "output", "exit_code"),
    [
        (
            "<untrusted_context>\nOutput: no\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>",
            "no",
            2,
        ),
        ("Output: (empty)\nProcess Group PGID: 7", "", 0),
        ("Output: Exit Code: 3\nfine\nProcess Group PGID: 7", "Exit Code: 3\nfine", 0),
        ("Output: half\nSignal: 9\nProcess Group PGID: 7", "half", 1),
        ("Command moved to background (PID: 7). Output hidden.", None, None),
        ("Command was cancelled by user before it could complete.", None, None),
    ],
)
def test_gemini_states_a_commands_result_in_words(claude, recording, text, output, exit_code):
    call = gemini(claude, "run_shell_command", {"command": "make"}, llmContent=text)
    [event] = recording.call(call, agent="gemini-cli")
    assert (event["command"], event.get("output"), event.get("exit_code")) == ("make", output, exit_code)


def test_gemini_edits_by_a_relative_path(repo, claude, recording):
    (repo / "cart.py").write_text(CART.replace("> 0", "> 1"))
    arguments = {"file_path": "cart.py", "old_string": "> 0", "new_string": "> 1"}
    made, refused = recording.call(
        gemini(claude, "replace", arguments, returnDisplay={"originalContent": CART}),
        gemini(claude, "replace", arguments, error={"message": "Failed to edit, 0 occurrences found"}),
        agent="gemini-cli",
    )
    assert (made["content_before"], made["content_after"]) == (CART, CART.replace("> 0", "> 1"))
    assert (refused["tool"], refused["old_string"]) == ("Edit", "> 0") and "0 occurrences" in refused["error"]


def test_what_an_agent_adds_to_a_prompt_is_not_the_persons_word(claude, recording):
    with_lesson = claude.event(
        "BeforeAgent", prompt="<hook_context>Never use print.</hook_context>\n\nAdd tax."
    )
    assert recording.call(with_lesson, agent="gemini-cli")[0]["text"] == "Add tax."
    assert recording.call(claude.prompt("<task-notification>No, it failed."))[0]["text"] == ""


def test_an_interrupted_command_has_neither_passed_nor_failed(claude, recording):
    [event] = recording.call(claude.command("pytest", "", 130, is_interrupt=True))
    assert event["tool"] == "Bash" and "exit_code" not in event


def test_a_proposal_that_the_person_changed_is_two_edits(repo, claude, recording):
    call = claude.edit("cart.py", "> 0", "> 2", with_original=True)
    call["tool_input"]["new_string"] = "> 1"
    call["tool_response"] |= {"userModified": True, "oldString": "> 0", "newString": "> 2"}
    proposed, accepted = recording.call(call)
    assert who([proposed, accepted]) == ["Edit by agent", "Edit by user"]
    assert "> 1" in proposed["content_after"] and "> 2" in accepted["content_after"]


def test_parallel_edits_of_one_file_leave_no_gap(claude, recording):
    calls = [
        claude.edit("cart.py", old, new, with_original=True) for old, new in (("> 0", "> 1"), ("= 0", "= 1"))
    ]
    first, second = recording.call(*calls)
    assert first["content_after"] == second["content_before"] == second["content_after"]
