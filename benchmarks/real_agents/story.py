"""What each agent is made to do, and what it must then have been told."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.real_agents.model import ScriptedModel, ToolCall
from benchmarks.real_agents.programs import PROGRAMS
from benchmarks.rig.bridge import LOOPWATCH, ClaudeCalls
from loopwatch.agents.registry import AGENTS

Check = tuple[str, bool]

_MAX_RUN_S = 300
# Our message to the person, or the line with which Copilot shows the reason itself.
_REFUSAL_SHOWN = re.compile(r"Refused an edit that would undo|Denied by preToolUse hook: Loopwatch")
_TOTAL = "    return sum(price for price in prices if price > {})"
_LOGGED = '    logging.info("total")'
_PRINTED = '    print("total")'
_FILES = {
    "cart.py": f"import logging\n\n\ndef total(prices):\n{_TOTAL.format(0)}\n\n\ndef report():\n    pass\n",
    "test_cart.py": (
        "import unittest\n\nfrom cart import total\n\n\nclass Cart(unittest.TestCase):\n"
        '    def test_total(self):\n        self.assertEqual(total(["3"]), 3)\n'
    ),
    ".gitignore": "__pycache__/\n",
}


class Run(NamedTuple):
    # Request N follows the result of call N - 1.
    requests: list[str]
    printed: str

    def first_with(self, words: str) -> int | None:
        return next((number for number, text in enumerate(self.requests) if words in text), None)


class Machine:
    """One agent's home folder and repository."""

    def __init__(self, name: str, scratch: Path, programs: Path) -> None:
        self.name, self.program, self._runs = name, PROGRAMS[name], 0
        self._folder, self._data_dir = scratch / name, scratch / "data"
        self.repo, home = self._folder / "shop", self._folder / "home"
        self._environment = {"HOME": str(home), "PATH": f"{programs}:{Path(LOOPWATCH).parent}:/usr/bin:/bin"}
        for folder, files in ((self.repo, _FILES.items()), (home, self.program.home_files)):
            folder.mkdir(parents=True)
            for path, text in files:
                (folder / path).parent.mkdir(exist_ok=True)
                (folder / path).write_text(text)
        self.command(LOOPWATCH, "setup", "--no-service", f"--data-dir={self._data_dir}")
        # With the project's hooks as well, every call reaches Loopwatch twice or more.
        for agent in {name, "claude-code"}:
            self.command(
                LOOPWATCH, "hook", "install", agent, "--scope=project", f"--data-dir={self._data_dir}"
            )
        self.command("git", "init")
        self.command("git", "add", ".")
        self.command(
            "git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", "commit", "-m", "Start"
        )

    def command(self, *words: str) -> str:
        return subprocess.check_output(
            words, cwd=self.repo, env=self._environment, text=True, stderr=subprocess.STDOUT
        )

    def teach_fix(self) -> None:
        """Two earlier sessions try a wrong command and then the right one."""
        hook = [LOOPWATCH, "hook", "claude-code", f"--data-dir={self._data_dir}"]
        for session in ("first", "second"):
            calls = ClaudeCalls(self.repo, f"{self.name}-{session}")
            wrong = calls.command("make tests", "make: *** No rule to make target 'tests'.  Stop.", 2)
            for payload in (wrong, calls.command("make test", "3 passed"), calls.event("Stop")):
                subprocess.run(hook, input=json.dumps(payload).encode(), capture_output=True, check=True)

    def run(self, prompt: str, script: Sequence[ToolCall]) -> Run:
        self._runs += 1
        output = self._folder / f"output-{self._runs}.txt"
        with (
            ScriptedModel(script, self.program.run("").name) as model,
            output.open("wb") as stream,
            suppress(subprocess.TimeoutExpired),
        ):
            subprocess.run(
                [AGENTS[self.name].program, *self.program.arguments(model.url), prompt],
                cwd=self.repo,
                env=self._environment | self.program.environment(model.url),
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                timeout=_MAX_RUN_S,
                check=False,
            )
        (self._folder / f"requests-{self._runs}.jsonl").write_text("\n".join(model.requests))
        return Run(model.requests, output.read_text(errors="replace"))


def checks_while_down(machine: Machine) -> Iterator[Check]:
    run = machine.run("Say hello.", [machine.program.run("echo hel''lo-there")])
    yield "with Loopwatch down, a call still runs", run.first_with("hello-there") == 1
    if machine.program.prints_messages:
        yield "the person is told that Loopwatch is down", "Loopwatch is not running" in run.printed


def checks_while_up(machine: Machine) -> Iterator[Check]:
    program, file = machine.program, machine.repo / "cart.py"
    path, test = str(file), program.run("python3 -m unittest")
    script = [program.read(path), program.edit(path, "    pass", _PRINTED)]
    for number in range(3):
        script += [program.edit(path, _TOTAL.format(number), _TOTAL.format(number + 1)), test]
    run = machine.run("Mend the total.", script)
    yield (
        "the third failure, and no earlier one, brings the alert",
        run.first_with("Loopwatch: ") == len(script),
    )
    if not program.exits_when_idle:
        yield "stopping with the test red sends it back once", len(run.requests) == len(script) + 2
    replayed = [json.loads(line) for line in machine.command(LOOPWATCH, "replay", "--json").splitlines()]
    yield "`replay` finds its log and the loop", [one["type"] for one in replayed].count("stuck") == 1

    machine.teach_fix()
    file.write_text(file.read_text().replace(_PRINTED, _LOGGED))
    undo = program.edit(path, _LOGGED, _PRINTED)
    misfits = [program.edit(path, "    return nothing", f"    return {number}") for number in range(3)]
    run = machine.run("Add a report.", [program.read(path), *misfits, undo])
    yield "a known fix is in the session's first request", run.first_with("make tests") == 0
    if program.reports_bad_edits:
        yield (
            "three edits that do not fit bring an alert",
            run.requests[-2].count("Loopwatch: ") > run.requests[-3].count("Loopwatch: "),
        )
    is_refused = run.first_with("This call was not run") == len(run.requests) - 1
    yield "an edit that undoes the person's correction is refused", is_refused and _LOGGED in file.read_text()
    if program.prints_messages:
        yield "the person sees the refusal", bool(_REFUSAL_SHOWN.search(run.printed))
