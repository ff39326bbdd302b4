"""One session gives the same advice through hooks as from its transcript."""

import pytest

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
