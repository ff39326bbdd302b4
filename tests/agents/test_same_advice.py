"""One session gives the same advice through hooks as from its transcript."""

import pytest

from loopwatch.readers.inputs import read_records
from tests.agents.payloads import SESSIONS
from tests.agents.test_claude_code import call, message, read_all
from tests.bridge.scratch import CART, Recording, make_repository
from tests.driver import Driver

ERROR = (
    'Exit code 1\nTraceback (most recent call last):\n  File "cart.py", line 4, in total\n'
    "TypeError: '>' not supported between instances of 'str' and 'int'"
)


def advice(records):
    driver = Driver()
    outputs = [output for record in records for output in driver.send(record | {"ack": False})]
    return [(output["type"], output["message"]) for output in outputs]


@pytest.mark.parametrize("shell", ["Bash", "PowerShell"])
def test_a_loop_is_told_alike(tmp_path, shell):
    repo = make_repository(tmp_path / "shop")
    recording, file = Recording(tmp_path / "data"), repo / "cart.py"
    common = {"session_id": "s1", "cwd": str(repo)}
    hooked = recording.call(common | {"hook_event_name": "UserPromptSubmit", "prompt": "Fix the total"})
    entries = [message("user", "Fix the total", cwd=str(repo))]

    def run(name, arguments, kept=None, error=None):
        event = {"hook_event_name": "PostToolUseFailure" if error else "PostToolUse", "tool_name": name}
        fields = {"tool_input": arguments, "tool_response": kept, "error": error}
        hooked.extend(recording.call(common | event | fields))
        entries.extend(call(name, arguments, error or "", kept, failed=bool(error)))

    for number in range(3):
        before = file.read_text()
        file.write_text(CART.replace("> 0", f"> {number + 1}"))
        edit = {"file_path": str(file), "old_string": f"> {number}", "new_string": f"> {number + 1}"}
        run("Edit", edit, {"originalFile": before})
        run(shell, {"command": "python cart.py"}, error=ERROR)
    recording.storage.close()
    told = advice(hooked)
    assert [kind for kind, _ in told] == ["stuck"]
    assert advice(read_all(*entries)) == told


@pytest.mark.parametrize("agent", SESSIONS)
def test_every_agent_tells_a_loop_alike(tmp_path, agent):
    repo = make_repository(tmp_path / "shop")
    recording, file, session = Recording(tmp_path / "data"), repo / "cart.py", SESSIONS[agent](repo)
    session.rollout = tmp_path / "rollout.jsonl"
    hooked = recording.call(session.prompt("Fix the total"), agent=agent)
    line = next(line for line in CART.split("\n") if "> 0" in line)
    for number in range(3):
        old, new = (line.replace("> 0", f"> {value}") for value in (number, number + 1))
        before, after = session.edit(str(file), old, new)
        hooked += recording.call(before, agent=agent)
        file.write_text(file.read_text().replace(old, new))
        run = session.command("python cart.py", ERROR.removeprefix("Exit code 1\n"), 1)
        hooked += recording.call(after, *run, agent=agent)
    recording.storage.close()
    assert [event["text"] for event in hooked if event["tool"] == "Prompt"] == ["Fix the total"]
    assert [event["exit_code"] for event in hooked if event["tool"] == "Bash"] == [1, 1, 1]
    [(kind, hooked_message)] = advice(hooked)
    assert kind == "stuck" and "if price > 3" in hooked_message
    if agent != "cursor":
        logged = [record for _, record in read_records(iter([session.log_text().encode()]), "log")]
        assert [record["text"] for record in logged if record["tool"] == "Prompt"] == ["Fix the total"]
        [(kind, logged_message)] = advice(logged)
        # These logs hold no whole file, so only the hooks' advice can name its functions.
        assert kind == "stuck" and logged_message.split("\n")[0][:60] == hooked_message[:60]
