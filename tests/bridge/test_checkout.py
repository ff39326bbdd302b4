"""Who is named as the author of a change, with all hooks set up and with only some."""

import os
import sys
import time

import pytest

from benchmarks.rig.bridge import ClaudeCalls
from loopwatch.agents.registry import AGENTS
from tests.bridge.scratch import CART, Claude, Recording, make_repository, save, who
from tests.driver import Driver


@pytest.fixture
def cart(repo, claude, recording):
    """A file that the agent has edited in its first turn."""
    recording.call(claude.prompt(), claude.edit("cart.py", "> 0", "> 1"))
    return repo / "cart.py"


def starts(claude, command, **arguments):
    return claude.tool("PreToolUse", "Bash", {"command": command} | arguments, tool_use_id="running")


def test_a_save_while_the_agent_is_idle_is_the_persons(cart, claude, recording):
    recording.call(claude.event("Stop"))
    save(cart, "> 1", ">= 1")
    [event] = recording.rest()
    assert (event["actor"], event["file_path"], event["turn_number"]) == ("user", "cart.py", 1)
    assert "> 1" in event["content_before"] and ">= 1" in event["content_after"]
    assert recording.rest() == []


@pytest.mark.parametrize("has_stop", [True, False])
def test_a_pending_save_goes_before_the_next_prompt(cart, claude, recording, has_stop):
    recording.call(*[claude.event("Stop")] * has_stop)
    save(cart, "> 1", ">= 1")
    events = recording.call(claude.prompt())
    assert who(events) == ["Edit by user", "Prompt by user"]
    assert [event["turn_number"] for event in events] == [1, 2]


@pytest.mark.parametrize("with_original", [True, False])
def test_a_pending_save_is_told_apart_from_the_edit_after_it(repo, claude, recording, with_original):
    recording.call(claude.edit("cart.py", "> 0", "> 1"), claude.event("Stop"))
    save(repo / "cart.py", "> 1", ">= 1")
    by_person, by_agent = recording.call(claude.edit("cart.py", "= 0", "= 0.0", with_original))
    assert who([by_person, by_agent]) == ["Edit by user", "Edit by agent"]
    assert by_person["content_after"] == by_agent["content_before"] == CART.replace("> 0", ">= 1")
    assert by_agent["turn_number"] == by_person["turn_number"] + 1


@pytest.mark.parametrize(
    ("command", "actor"),
    [("sed -i s/1/2/ cart.py", "agent"), ("make generate", "unknown"), ("ruff format cart.py", "tool")],
)
@pytest.mark.parametrize("has_start", [True, False])
def test_a_change_during_a_command_is_not_the_persons(cart, claude, recording, command, actor, has_start):
    recording.call(*[starts(claude, command)] * has_start)
    save(cart, "> 1", "> 2")
    events = recording.rest() + recording.call(claude.command(command, tool_use_id="running"))
    assert who(events) == [f"Edit by {actor}", "Bash by agent"]


def test_a_command_that_was_interrupted_hides_only_its_own_changes(cart, claude, recording):
    recording.call(starts(claude, "make generate"))
    save(cart, "> 1", "> 2")
    assert who(recording.call(claude.prompt(), claude.event("Stop"))) == ["Edit by unknown", "Prompt by user"]
    save(cart, "> 2", "> 3")
    assert who(recording.rest()) == ["Edit by user"]


def test_a_background_command_outlasts_the_stop(cart, claude, recording):
    recording.call(starts(claude, "make generate", run_in_background=True), claude.event("Stop"))
    save(cart, "> 1", "> 2")
    assert who(recording.rest()) == ["Edit by unknown"]
    recording.call(claude.event("Stop", background_tasks=[]))
    save(cart, "> 2", "> 3")
    assert who(recording.rest()) == ["Edit by user"]


def test_another_sessions_work_is_not_the_persons(cart, repo, claude, recording):
    other = ClaudeCalls(repo, "s2")
    recording.call(claude.event("Stop"), other.prompt())
    save(cart, "> 1", "> 2")
    assert recording.rest() == []
    assert who(recording.call(other.command("make generate"))) == ["Edit by unknown", "Bash by agent"]


def test_a_save_after_a_refused_edit_is_the_persons(cart, claude, recording):
    recording.call(claude.tool("PreToolUse", "Edit", {"file_path": str(cart)}))
    save(cart, "> 1", "> 2")
    assert who(recording.call(claude.prompt())) == ["Edit by user", "Prompt by user"]


def test_a_session_that_enters_another_repository_keeps_its_first(cart, repo, recording):
    inside = ClaudeCalls(make_repository(repo / "vendor"))
    [edit] = recording.call(inside.edit("../cart.py", "> 1", "> 2"), inside.event("Stop"))
    assert (edit["root"], edit["turn_number"]) == (str(repo), 1)
    save(cart, "> 2", "> 3")
    assert who(recording.rest()) == ["Edit by user"]


def test_a_formatter_hook_is_a_tool(cart, claude, recording):
    save(cart, "= 0", "= 0.0")
    assert who(recording.call(claude.edit("cart.py", "> 1", "> 2"))) == ["Edit by tool", "Edit by agent"]


def test_with_only_tool_results_the_processor_is_left_to_infer(repo, claude, recording):
    [first] = recording.call(claude.edit("cart.py", "> 0", "> 1"))
    save(repo / "cart.py", "> 1", ">= 1")
    assert recording.rest() == []
    [second] = recording.call(claude.edit("cart.py", "= 0", "= 0.0"))
    assert second["content_before"] == first["content_after"].replace("> 1", ">= 1")


def test_without_prompts_a_growing_transcript_shows_that_the_agent_has_resumed(repo, claude, recording):
    transcript = repo.parent / "transcript.jsonl"
    transcript.touch()
    recording.call(
        claude.edit("cart.py", "> 0", "> 1"), claude.event("Stop", transcript_path=str(transcript))
    )
    os.utime(transcript, (time.time() + 5,) * 2)
    save(repo / "cart.py", "> 1", "> 2")
    assert recording.rest() == []


def test_a_failure_brings_the_file_that_it_names(repo, claude, recording):
    output = f'Traceback (most recent call last):\n  File "{repo}/cart.py", line 4, in total\nTypeError: no'
    read, bash = recording.call(claude.command("python cart.py", output, 1))
    assert (read["tool"], read["content_after"]) == ("Read", CART)
    assert (bash["output"], bash["exit_code"]) == (output, 1)
    assert who(recording.call(claude.command("python cart.py", output, 1))) == ["Bash by agent"]


def test_a_failure_brings_a_file_whose_edits_were_only_announced(repo, claude, recording):
    for limit in ("> 0", "> 1"):
        recording.call(claude.tool("PreToolUse", "Edit", {"file_path": str(repo / "cart.py")}))
        save(repo / "cart.py", "> 0", limit)
        read, _ = recording.call(claude.command("flake8", "cart.py:4:1: F821 undefined name 'x'", 1))
        assert limit in read["content_after"]


def test_a_failure_with_an_impossible_path_is_recorded(claude, recording):
    output = f"{'x' * 290}.py:4:1: F821 undefined name 'x'"
    assert who(recording.call(claude.command("flake8", output, 1))) == ["Bash by agent"]


def test_a_sub_agent_has_its_own_loops_and_its_session_hears_of_corrections(repo, claude, recording):
    def fails(agent_id):
        return claude.command("flake8", "cart.py:4:1: F821 undefined name 'x'", 1, agent_id=agent_id)

    driver = Driver()
    assert driver.send(*recording.call(*map(fails, "abc"))) == []
    [stuck] = driver.send(*recording.call(fails("a"), fails("a")))
    assert stuck["session_id"] == "s1/agent-a"
    driver.send(
        *recording.call(claude.edit("cart.py", "> 0", "> 1") | {"agent_id": "a"}, claude.event("Stop"))
    )
    save(repo / "cart.py", "> 1", ">= 1")
    [correction] = driver.send(*recording.rest())
    assert (correction["type"], correction["session_id"]) == ("correction", "s1")


def test_a_file_that_was_only_read_is_not_watched(repo, claude, recording):
    read = claude.tool("PostToolUse", "Read", {"file_path": str(repo / "cart.py"), "limit": 2})
    [event] = recording.call(read, claude.event("Stop"))
    assert event["content_after"] == CART
    save(repo / "cart.py", "> 0", "> 1")
    assert recording.rest() == []


def test_a_save_in_two_steps_is_one_change(cart, claude, recording):
    recording.call(claude.event("Stop"))
    backup = cart.rename(cart.with_suffix(".bak"))
    assert recording.rest() == []
    cart.write_text(backup.read_text().replace("> 1", "> 2"))
    assert who(recording.rest()) == ["Edit by user"]


def test_watching_and_turns_survive_a_restart(cart, claude, recording, tmp_path):
    recording.call(claude.write("tax.py", "RATE = 1\n"), claude.event("Stop"))
    save(cart.with_name("tax.py"), "1", "2")
    restarted = Recording(tmp_path / "data")
    save(cart, "> 1", "> 2")
    events = restarted.call(claude.prompt())
    assert {event.get("file_path"): event["actor"] for event in events[:2]} == {
        "cart.py": "user",
        "tax.py": "unknown",
    }
    assert events[2]["turn_number"] == 2


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_edit_gets_whole_contents_without_the_original(repo, claude, recording, line_end):
    content = CART.replace("\n", line_end)
    (repo / "cart.py").write_bytes(content.encode())
    [event] = recording.call(claude.edit("cart.py", "> 0", "> 1"))
    assert (event["content_before"], event["content_after"]) == (content, content.replace("> 0", "> 1"))


def test_a_deletion_gets_its_original_from_the_start_of_the_call(repo, claude, recording):
    recording.call(claude.tool("PreToolUse", "Edit", {"file_path": str(repo / "cart.py")}))
    [event] = recording.call(claude.edit("cart.py", "    result = 0\n", ""))
    assert event["content_before"] == CART


def test_a_new_file_differs_from_one_whose_past_is_unknown(claude, recording):
    new, replaced = recording.call(claude.write("tax.py", "RATE = 1\n"), claude.write("cart.py", "pass\n"))
    assert new["content_before"] is None
    assert "content_before" not in replaced


def test_shadow_sessions_are_marked_and_not_waited_for(repo, tmp_path):
    def shadowed(share):
        recording = Recording(tmp_path / f"data{share}", shadow_share=share)
        events = recording.call(*(ClaudeCalls(repo, f"s{number}").prompt() for number in range(100)))
        assert all(event.get("shadow") != event.get("ack") for event in events)
        return {event["session_id"] for event in events if event.get("shadow")}

    few, half = shadowed(0.1), shadowed(0.5)
    assert few < half and 2 <= len(few) <= 20 and 35 <= len(half) <= 65


@pytest.fixture
def agent(repo, recording):
    """With every hook. Its calls return the events that they caused."""
    return Claude(lambda payload: {"events": recording.call(payload)}, repo)


def test_a_stop_and_a_compaction_are_published_and_the_turn_goes_on(claude, recording):
    compaction, stop = (
        claude.event("SessionStart", source="compact"),
        claude.event("Stop", last_assistant_message="Done."),
    )
    for payload in (claude.prompt(), compaction, stop):
        recording.recorder.hook(AGENTS["claude-code"].read(payload))
    _, start, stop = recording.take()
    assert (start["input"], stop["text"], stop["turn_number"]) == ("compact", "Done.", 1)


@pytest.mark.parametrize("is_open", [True, False])
def test_a_prompt_during_an_open_call_follows_an_interruption(agent, is_open):
    agent.prompt()
    agent.begin("Bash", {"command": "sleep 9"}) if is_open else agent.run("true")
    [prompt] = agent.prompt("No, not that.")["events"]
    assert prompt.get("after") == ("interruption" if is_open else None)


def test_a_save_right_after_an_edit_waits_to_see_whether_the_turn_goes_on(agent, repo, recording):
    agent.prompt(), agent.edit("cart.py", "> 0", "> 1")
    save(repo / "cart.py", "= 0", "= 0.0")
    assert recording.rest() == []
    assert who(agent.stop()["events"]) == ["Edit by tool"]


def test_a_command_left_running_is_not_the_person(agent, repo, recording):
    agent.prompt(), agent.edit("cart.py", "> 0", "> 1"), agent.run("true &"), agent.stop()
    save(repo / "cart.py", "> 1", "> 2")
    assert who(recording.rest()) == ["Edit by unknown"]


@pytest.mark.parametrize(
    ("command", "author"),
    [
        ("git log -p | grep -n total 2> /dev/null", "user"),
        ("cd . && sed -n 1,5p cart.py", "user"),
        ("cat notes > other.py", "agent"),
        ("find . -name '*.py' -exec ./fix {} +", "unknown"),
        ('echo "$(./fix)"', "unknown"),
        ("ls; ./fix", "unknown"),
    ],
)
def test_a_save_during_a_command_is_the_persons_only_if_it_just_reads(
    agent, repo, recording, command, author
):
    agent.prompt(), agent.edit("cart.py", "> 0", "> 1"), agent.stop()
    Claude(agent.send, repo, "s2").begin("Bash", {"command": command})
    save(repo / "cart.py", "> 1", "> 2")
    assert who(recording.rest()) == [f"Edit by {author}"]


@pytest.mark.parametrize(("has_hooks", "author"), [(True, "user"), (False, "unknown")])
def test_a_sub_agent_that_is_seen_to_read_hides_no_save(agent, repo, recording, has_hooks, author):
    agent.prompt(), agent.edit("cart.py", "> 0", "> 1"), agent.begin("Agent", {"prompt": "Explore."})
    if has_hooks:
        agent.run("ls", agent_id="a1")
    save(repo / "cart.py", "> 1", "> 2")
    assert who(recording.rest()) == [f"Edit by {author}"]


def test_the_bridges_own_process_parses_no_code(agent, repo, recording, monkeypatch):
    """A grammar is native code, and a fault in one would end the process."""
    monkeypatch.setattr("loopwatch.analysis.parsing.Parser", lambda *_: pytest.fail("A parser was made"))
    agent.prompt(), agent.read("cart.py"), agent.edit("cart.py", "return result", "return tax")
    agent.run("echo 'total([1])' >> cart.py"), agent.stop()
    save(repo / "cart.py", "> 0", "> 1")
    assert "NameError" in agent.run(f"{sys.executable} cart.py")[1]["events"][-1]["output"]


def test_to_an_older_processor_a_proposed_call_names_no_file_and_no_command(agent, repo, recording):
    agent.prompt(), agent.read("cart.py")
    for tool, arguments in (
        ("Write", {"file_path": "cart.py", "content": ""}),
        ("Bash", {"command": "make"}),
    ):
        call = AGENTS["claude-code"].read(agent.calls.tool("PreToolUse", tool, arguments))
        recording.recorder.propose(call, lambda _: False)
        [event] = recording.take()
        assert (event["tool"], event["actor"], event["ack"]) == ("Proposal", "tool", True)
        assert event["proposed"]["tool"] == tool
        assert not {"file_path", "content_after", "command", "input"} & event.keys()


def test_a_command_that_spans_a_restart_is_not_the_person(agent, repo, tmp_path):
    agent.prompt(), agent.edit("cart.py", "> 0", "> 1"), agent.begin("Bash", {"command": "./migrate"})
    restarted = Recording(tmp_path / "data")
    save(repo / "cart.py", "> 1", "> 2")
    assert restarted.rest() == []


def test_a_commands_change_goes_to_the_session_that_ran_it(agent, repo, recording):
    agent.prompt(), agent.edit("cart.py", "> 0", "> 1"), agent.stop()
    other = Claude(agent.send, repo, "s2")
    other.begin("Bash", {"command": "sed -i s/1/2/ cart.py"}, agent_id="a1")
    save(repo / "cart.py", "> 1", "> 2")
    [event] = recording.rest()
    assert (event["actor"], event["session_id"]) == ("agent", "s2/agent-a1")


def test_one_workspace_inside_another_does_not_blame_the_person(agent, repo, recording):
    inner = Claude(agent.send, make_repository(repo / "vendor"))
    agent.prompt(), agent.edit("vendor/cart.py", "> 0", "> 1")
    replies = [*inner.edit("cart.py", "> 1", "> 2"), *inner.run("sed -i s/2/3/ cart.py"), inner.stop()]
    events = [event for reply in replies for event in reply["events"]] + recording.rest()
    assert {event["actor"] for event in events} == {"agent"}


def test_a_file_is_watched_for_thirty_days(agent, repo, recording, monkeypatch):
    agent.prompt(), agent.edit("cart.py", "> 0", "> 1"), agent.stop()
    now_s = time.time()
    for days, expected in ((29, ["Edit by user"]), (31, [])):
        monkeypatch.setattr(time, "time", lambda days=days: now_s + days * 24 * 3600)
        save(repo / "cart.py", "price >", "price  >" if days == 31 else "1 + price >")
        assert who(recording.rest()) == expected
    assert recording.storage.workspaces() == []


@pytest.mark.parametrize("in_git", [True, False])
def test_a_renamed_file_is_followed(tmp_path, recording, in_git):
    folder = make_repository(tmp_path / "plain") if in_git else tmp_path / "plain"
    claude = ClaudeCalls(folder)
    recording.call(claude.write("tax.py", CART), claude.event("Stop"))
    (folder / "tax.py").rename(folder / "vat.py")
    [event] = recording.rest()
    assert (event["renamed_from"], event["file_path"], event["actor"]) == ("tax.py", "vat.py", "tool")
