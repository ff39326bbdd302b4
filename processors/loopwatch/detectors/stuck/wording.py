"""The text of an alert: what failed, what was tried, what to read.

It states facts and gives no orders, because agents are taught to distrust orders in tool output.
"""

from collections.abc import Sequence

from loopwatch.analysis.quoting import quote
from loopwatch.analysis.scope import LikelyCause
from loopwatch.events.outputs import Scope, Strategy, StuckKind

_MAX_NAME_CHARS = 100
_MAX_NAMED_CAUSES = 3

_WHAT_FAILED: dict[StuckKind, str] = {
    "same_error": "{count} attempts have failed{where}. The latest error",
    "multi_file": "One error has moved from file to file over {count} attempts, and is now{where}. The error",
    "edit_rejected": "{count} edits have been refused{where}. The latest refusal",
    "oscillation": "Edits have gone back to earlier content {count} times{where}. The latest change",
    "repeated_action": "The same calls have given the same results {count} times. The calls",
    "environment": "{count} attempts have failed for what looks like an outside reason. The latest error",
}
_OUTLOOK: dict[Strategy, str] = {
    "reread_file": "The edits may not fit the file as it is now, or it may already hold the "
    "change. Its current content would show which.",
    "change_approach": "Another round is likely to end the same way; a different approach may not.",
    "check_environment": "The cause is probably a service, the machine or the test setup, which further "
    "code changes would not mend.",
    "human_review": "Earlier advice has not ended this loop, so it is a case for a person to review.",
}
_LEVEL_NAMES = {"method": "function", "class": "class", "module": "file"}


def name(text: str) -> str:
    return quote(text, _MAX_NAME_CHARS)


def span(start: int, end: int) -> str:
    return f"line {start}" if start == end else f"lines {start}-{end}"


def what_failed(kind: StuckKind, count: int, file: str | None, line: int | None, latest: str) -> str:
    where = ("" if line is None else f" near line {line}") + (f" in {name(file)}" if file else "")
    opening = _WHAT_FAILED[kind].format(count=count, where=where or (" here" if kind == "multi_file" else ""))
    return f"Loopwatch: {opening}" + (f", quoted as data: {quote(latest)}." if latest else " had no message.")


def what_to_read(
    strategy: Strategy, scope: Scope | None, causes: Sequence[LikelyCause], file: str | None
) -> str:
    if strategy in _OUTLOOK:
        outlook = _OUTLOOK[strategy]
    elif scope is None:
        outlook = "The cause may lie outside the code changed so far."
    else:
        outlook = f"The cause may lie further out, in {_scope(scope)}."
    named = "; ".join(_cause(cause, file) for cause in causes[:_MAX_NAMED_CAUSES])
    return f"{outlook} Likely causes: {named}." if named else outlook


def _scope(scope: Scope) -> str:
    lines = span(scope.start_line, scope.end_line) if scope.start_line and scope.end_line else ""
    if scope.level == "lines":
        return lines
    if scope.level == "package":
        folder = f" ({name(scope.name)})" if scope.name else ""
        return f"the modules around this code{folder}: its callers, its imports and what they share"
    named = f" {name(scope.name)}" if scope.name else ""
    return f"the whole {_LEVEL_NAMES[scope.level]}{named}" + (f" ({lines})" if lines else "")


def _cause(cause: LikelyCause, failing_file: str | None) -> str:
    file = f" of {name(cause.file)}" if cause.file and cause.file != failing_file else ""
    return (
        f"{name(cause.name)} at {span(cause.start_line, cause.end_line)}{file} ({name(cause.reason)[1:-1]})"
    )
