"""A failure as a tool printed it (`Finding`) and as detectors use it (`Failure`)."""

from dataclasses import dataclass, field
from typing import NamedTuple

from loopwatch.analysis.failures.environment import is_environmental
from loopwatch.analysis.failures.frames import Frame, is_in_harness, project_frames
from loopwatch.analysis.failures.identity import error_identity

MAX_MESSAGE_CHARS = 300
MAX_NAME_CHARS = 200
MAX_FRAMES = 12


@dataclass(frozen=True, slots=True)
class Failure:
    tool: str
    path: str | None
    line: int | None
    column: int | None
    code: str | None
    message: str
    test: str | None
    frames: tuple[tuple[str, int], ...]
    """The project's own frames, outermost first. The last is `path` and `line`."""
    identity: str
    """Says which error this is, not where: add `path` or `test` to tell its occurrences apart."""
    environmental: bool


class Error(NamedTuple):
    code: str | None
    message: str


@dataclass(slots=True)
class Finding:
    error: Error
    frames: list[Frame] = field(default_factory=list)
    """Outermost first, libraries included."""
    test: str | None = None
    causes: str = ""
    """Text of the errors that led to this one."""
    subject: str | None = None
    """What a summary calls this failure, if not `test`."""
    is_summary: bool = False
    """Dropped if the same subject was also printed in detail."""
    may_be_logged: bool = False
    """A stack that nothing marks as fatal. A test runner's verdict overrules it."""


def named_only(test: str) -> Finding:
    """A test that is known to have failed, but not why."""
    return Finding(Error(None, f"{test} failed"), test=test, is_summary=True)


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def to_failure(tool: str, finding: Finding, root: str | None) -> Failure:
    code, message = finding.error
    frames = project_frames(finding.frames, root)
    path, line, column = frames[-1][:3] if frames else (None, None, None)
    # Recursion repeats frames; each keeps its innermost place.
    places = list(dict.fromkeys((f.path, f.line) for f in reversed(frames) if f.line is not None))
    if len(places) > MAX_FRAMES:
        places[MAX_FRAMES - 1 :] = places[-1:]
    # The runner crashed before it reached any of the project's code.
    is_harness_broken = not (frames or finding.test) and any(map(is_in_harness, finding.frames[:MAX_FRAMES]))
    return Failure(
        tool=tool,
        path=path,
        line=line,
        column=column,
        code=_shortened(code, MAX_NAME_CHARS) if code else None,
        message=_shortened(" ".join(message.split()), MAX_MESSAGE_CHARS),
        test=_shortened(finding.test, MAX_NAME_CHARS) if finding.test else None,
        frames=tuple(reversed(places)),
        identity=error_identity(code, message),
        environmental=is_harness_broken
        or is_environmental(f"{code or 'error'}: {message}\n{finding.causes}"),
    )
