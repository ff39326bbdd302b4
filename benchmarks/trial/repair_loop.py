"""A debugger worker that repairs one task: up to its third failure, then once for each arm from that point.

Every attempt starts from the task's own code, or a small model would bury the bug under new ones.
"""

import asyncio
import re
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from benchmarks.trial.endpoint import Endpoint
from benchmarks.trial.patches import patched
from benchmarks.trial.tasks import Failed, Files, Task, run_check
from examples.debugger_worker import Json, envelope, open_session
from loopwatch import Client, RetryHint, Stuck, find_causes

# The task's own failure is the first, so two attempts reach the third.
FIRST_RETRIES = 2
ATTEMPTS_AN_ARM = 2
NUDGE = "You are stuck: your attempts keep failing. Try something else."
_WINDOW_LINES = 3
_READ = re.compile(r"\s*READ\s+`?([\w.]+\w)")
_IMPORTED = re.compile(r"\bfrom [\"./]*(\w+)")
_SYSTEM = (
    "You fix a bug in a small program so that its check passes. The check is right and must not be changed. "
    "Reply with one code block that holds only the corrected function, or a missing import. No explanation. "
    "To see a file first, reply with READ and its name."
)
_REQUEST = "Reply with the corrected function or import, not with the check."
# Without an example, a small model explains at length, or rewrites the check.
_EXAMPLE = """The check fails:
AssertionError: got 1, expected 3

check.py around line 2:
```python
assert last([1, 2, 3]) == 3
```

lists.py:
```python
def last(items):
    return items[0]
```"""
_OPENING = [
    {"role": "system", "content": _SYSTEM},
    {"role": "user", "content": f"{_EXAMPLE}\n\n{_REQUEST}"},
    {"role": "assistant", "content": "```python\ndef last(items):\n    return items[-1]\n```"},
]


class Run(Struct):
    repaired: bool = False
    tokens: int = 0
    replies: list[str] = []
    # How often the model asked for a file.
    reads: int = 0


class Result(Struct):
    task: str
    kind: str
    setup: str
    with_hint: Run
    without_hint: Run
    # Empty if the task was repaired before its third failure.
    arms: dict[str, Run] = {}
    # What Loopwatch said at the third failure.
    advice: str = ""


@dataclass(frozen=True)
class Said:
    """All that Loopwatch has said to a session."""

    hint: str
    advice: list[str]


def setup_of(model: Endpoint, seed: int) -> str:
    """Results are comparable only if this is the same."""
    return f"{model.model}, replies of up to {model.max_tokens} tokens, seed {seed}"


class Repair:
    def __init__(self, task: Task, model: Endpoint, client: Client, folder: Path, seed: int) -> None:
        self._task, self._model, self._client, self._folder, self._seed = task, model, client, folder, seed
        first = run_check(task, task.files, folder)
        assert first and first.line, task.id
        self._first, self._file, self._line = first, first.file, first.line
        # Every attempt starts from this code, so its likely causes stay the same.
        self._places = find_causes(first.output, folder)

    async def run(self) -> Result:
        start = [self._envelope(self._task.files, self._first)]
        with_hint, failures, said = await self._attempt(start, FIRST_RETRIES, lambda said: [said.hint])
        without_hint, _, _ = await self._attempt(start, FIRST_RETRIES, lambda said: [])
        result = Result(
            self._task.id, self._task.kind, setup_of(self._model, self._seed), with_hint, without_hint
        )
        if not with_hint.repaired:
            result.advice = "\n".join(said.advice)
            sizes: list[int] = []

            def advice(said: Said) -> list[str]:
                sizes.append(sum(map(len, said.advice)))
                return said.advice

            def window(said: Said) -> list[str]:
                """As much as the advice had grown to at the same attempt."""
                return self._more_code(sizes.pop(0) if len(sizes) > 1 else sizes[0])

            arms: dict[str, Callable[[Said], list[str]]] = {
                "none": lambda said: [],
                "nudge": lambda said: [NUDGE],
                "advised": advice,
                "window": window,
            }
            for arm, notes in arms.items():
                result.arms[arm], _, _ = await self._attempt(failures, ATTEMPTS_AN_ARM, notes)
        return result

    async def _attempt(
        self, earlier: list[Json], count: int, notes: Callable[[Said], list[str]]
    ) -> tuple[Run, list[Json], Said]:
        """Go on from the `earlier` failures, in a project of its own, so that no arm learns from another."""
        run, failures, said = Run(), list(earlier), Said("", [])
        async with open_session(self._client, project=uuid.uuid4().hex) as session:

            async def report(event: Json) -> Said:
                outputs = await session.report(event)
                hint = "".join(one.rebanker_previous.hint for one in outputs if isinstance(one, RetryHint))
                return Said(hint, said.advice + [one.message for one in outputs if isinstance(one, Stuck)])

            for event in earlier:
                said = await report(event)
            while len(run.replies) < count and not run.repaired:
                prompt = self._prompt(notes(said))
                await asyncio.to_thread(self._ask, prompt, len(failures), run)
                files = patched(self._task, run.replies[-1], self._file)
                failed = run_check(self._task, files, self._folder)
                run.repaired = failed is None
                failures.append(self._envelope(files, failed))
                said = await report(failures[-1])
        return run, failures, said

    def _envelope(self, files: Files, failed: Failed | None) -> Json:
        if not failed:
            return envelope(files[self._file], self._task.language, None)
        error = {"file": failed.file, "line": failed.line, "code": failed.code, "message": failed.message}
        return envelope(files.get(failed.file, ""), self._task.language, error) | {"places": self._places}

    def _ask(self, prompt: str, attempt: int, run: Run) -> None:
        seed = zlib.crc32(f"{self._seed} {self._task.id} {attempt}".encode()) >> 1
        messages = [*_OPENING, {"role": "user", "content": prompt}]
        reply = self._model.ask(messages, seed)
        if (asked := _READ.match(reply.text)) and asked[1] in self._task.files:
            run.tokens += reply.tokens
            run.reads += 1
            messages += [
                {"role": "assistant", "content": asked[0]},
                {"role": "user", "content": f"{self._code(self._task.files[asked[1]])}\nNow fix the bug."},
            ]
            reply = self._model.ask(messages, seed)
        run.tokens += reply.tokens
        run.replies.append(reply.text)

    def _prompt(self, notes: list[str]) -> str:
        parts = [
            f"Files: {', '.join(self._task.files)}. The check fails:\n{self._first.output}",
            f"{self._file} around line {self._line}:\n{self._code(self._around(_WINDOW_LINES))}",
            *notes,
            _REQUEST,
        ]
        return "\n\n".join(parts)

    def _around(self, reach: int) -> str:
        lines = self._task.files[self._file].splitlines()
        return "\n".join(lines[max(self._line - 1 - reach, 0) : self._line + reach])

    def _more_code(self, chars: int) -> list[str]:
        """The lines above and below the first window, then the files that the failing one imports."""
        files = self._task.files
        lines = files[self._file].splitlines()
        shown = len(self._around(_WINDOW_LINES))
        reach = next(
            (n for n in range(_WINDOW_LINES, len(lines)) if len(self._around(n)) - shown >= chars), len(lines)
        )
        before = lines[max(self._line - 1 - reach, 0) : max(self._line - 1 - _WINDOW_LINES, 0)]
        after = lines[self._line + _WINDOW_LINES : self._line + reach]
        parts = {"Above that": "\n".join(before), "Below that": "\n".join(after)}
        others = [name for name in files if name not in (self._file, self._task.check_file)]
        imported = _IMPORTED.findall(files[self._file])
        for name in sorted(others, key=lambda name: [*imported, stem := Path(name).stem].index(stem)):
            if (left := chars - sum(map(len, parts.values()))) > 0:
                parts[name] = files[name][:left] + files[name][left:].partition("\n")[0]
        return [f"{title}:\n{self._code(text)}" for title, text in parts.items() if text.strip()]

    def _code(self, text: str) -> str:
        return f"```{self._task.language}\n{text.strip(chr(10))}\n```"
