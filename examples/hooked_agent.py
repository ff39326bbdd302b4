"""A scripted agent that reports through Claude Code's hooks. Its edits, its checks and the hook are real.

The cause of its failure is a missing `return` in a file that it never opens.
"""

import json
import subprocess
import sys
import uuid
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from examples.debugger_worker import Json

FAILING_LINE = "net + vat(net, country)"
FILES = {
    "tax.py": """\
RATES = {"de": 0.19, "fr": 0.2}


def vat(amount, country):
    rate = RATES[country]
    round(amount * rate, 2)
""",
    "invoice.py": f"""\
from tax import vat


def total(prices, country):
    net = sum(prices)
    return {FAILING_LINE}


print(total([40, 60], "fr"))
""",
}
GUESSES = (
    "float(net) + vat(net, country)",
    "float(net) + vat(float(net), country)",
    "float(net) + vat(float(net), country.lower())",
)

# Takes a step of the story, and what the hook told the agent after it.
Narrator = Callable[[str, str], None]


class HookedAgent:
    def __init__(self, folder: Path, data_dir: Path, narrate: Narrator) -> None:
        self._folder = folder
        self._data_dir = data_dir
        self._narrate = narrate
        self._session_id = f"demo-{uuid.uuid4().hex[:8]}"

    def hook(self, event: str, **fields: object) -> str:
        payload: Json = {"session_id": self._session_id, "cwd": str(self._folder)}
        command = [sys.executable, "-m", "loopwatch", "hook", "claude-code", f"--data-dir={self._data_dir}"]
        text = json.dumps(payload | {"hook_event_name": event} | fields)
        reply = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
        return str(json.loads(reply or "{}").get("hookSpecificOutput", {}).get("additionalContext", ""))

    def edit(self, name: str, old: str, new: str, story: str) -> None:
        file = self._folder / name
        file.write_text(file.read_text().replace(old, new))
        edit = {"file_path": str(file), "old_string": old, "new_string": new}
        self._narrate(story, self.hook("PostToolUse", tool_name="Edit", tool_input=edit, tool_response={}))

    def check(self) -> None:
        run = subprocess.run(
            [sys.executable, "-B", "invoice.py"], cwd=self._folder, capture_output=True, text=True, timeout=30
        )
        call = {"tool_name": "Bash", "tool_input": {"command": "python invoice.py"}}
        if run.returncode:
            advice = self.hook("PostToolUseFailure", **call, error=f"Exit code 1\n{run.stderr}")
        else:
            advice = self.hook("PostToolUse", **call, tool_response={"stdout": run.stdout, "stderr": ""})
        result = (
            f"fails with a {run.stderr.splitlines()[-1].partition(':')[0]}"
            if run.returncode
            else f"prints {run.stdout.strip()}"
        )
        self._narrate(f"It runs invoice.py, which {result}.", advice)


def act(folder: Path, data_dir: Path, narrate: Narrator) -> None:
    """`data_dir` is that of a running bridge."""
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    agent = HookedAgent(folder, data_dir, narrate)
    agent.hook("SessionStart")
    for old, guess in pairwise((FAILING_LINE, *GUESSES)):
        agent.edit("invoice.py", old, guess, f"The agent rewrites the failing line: return {guess}")
        agent.check()
    agent.edit("tax.py", "round(", "return round(", "The agent opens tax.py at last, and adds the return.")
    agent.check()
