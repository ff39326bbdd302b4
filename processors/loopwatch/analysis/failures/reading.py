"""One pass over an output hands each failure to the reader whose opening line it has.

What a reader finds is then placed at the innermost frame in the project, and given an identity.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import unquote

from loopwatch import toolchains
from loopwatch.analysis.cues import Cues
from loopwatch.analysis.failures.environment import OUTAGE_READER, is_environmental, unfetched
from loopwatch.analysis.failures.identity import error_identity, without_colour
from loopwatch.events.paths import normalise_path
from loopwatch.toolchains.toolchain import MAX_LINE_CHARS, Frame, Lines, Printed, Reader

MAX_FAILURES = 200
MAX_MESSAGE_CHARS = 300
MAX_NAME_CHARS = 200
MAX_FRAMES = 12
_MAX_STACK_FRAMES = 100
_MAX_PATH_CHARS = 400
# Room for the repeats and summaries that are dropped.
_MAX_PRINTED = 5 * MAX_FAILURES
# Cost goes by lines. Of an output with more than twice as many, this many are read at each end.
_MAX_END_LINES = 20_000

FALLBACKS = (*toolchains.FALLBACK_READERS, OUTAGE_READER)
CUES = tuple(dict.fromkeys(cue for each in (*toolchains.READERS, *FALLBACKS) for cue in each.cues))
_READER_CUES = Cues(CUES)
# Spares most outputs the search for a package that cannot be fetched.
_SIGNS_OF_TROUBLE = Cues(("rror", "ERR", "ould not", "E: ", "go: ", "@v", "** (", "ailed", "No ", "YN00"))
_QUOTED_SOURCE = re.compile(r"\n[ >]*+(?P<line>[0-9]{1,9}+) ?[|│](?P<source>.*+)")
_ASSERTION = re.compile(r"assert|expect|fail|^Error ", re.IGNORECASE)
_ASSERTION_HELPER = re.compile(r"_*+(?:assert|raises$|fail$)")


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
    stack: tuple[Frame, ...] = ()
    """Every frame with its path as printed, outermost first, libraries included."""
    rule: str | None = None
    """`code`, where it names a rule of a linter or compiler."""
    is_lint: bool = False
    """It breaks a rule of style or policy; the code may well run."""


class _Found(NamedTuple):
    reader: Reader
    start: int
    printed: Printed


def _openings(rank: int, reader: Reader, text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    return ((match.start(), rank, match) for match in reader.opening.finditer(text))


def _read_all(readers: tuple[Reader, ...], cues: set[str], text: str) -> Iterator[_Found]:
    lines = Lines(text)
    cued = [
        _openings(rank, each, text) for rank, each in enumerate(readers) if not cues.isdisjoint(each.cues)
    ]
    for start, rank, opening in heapq.merge(*cued):
        if start >= lines.position:
            lines.position = text.find("\n", opening.end())
            if lines.position < 0:
                return
            for printed in readers[rank].read(opening, lines):
                _add_quoted_source(printed.frames, text[start : min(lines.position, start + MAX_LINE_CHARS)])
                yield _Found(readers[rank], start, printed)


def _add_quoted_source(frames: list[Frame], report: str) -> None:
    """Many readers show the code at the error with line numbers in a margin: `> 5 | total()`."""
    at = next((at for at in reversed(range(len(frames))) if not is_library(frames[at].path)), None)
    if at is not None and not frames[at].source:
        for quoted in _QUOTED_SOURCE.finditer(report):
            if int(quoted["line"]) == frames[at].line:
                frames[at] = frames[at]._replace(source=quoted["source"].strip())
                return


def _read_with(readers: tuple[Reader, ...], cues: set[str], text: str) -> list[_Found]:
    return _without_logged(list(islice(_read_all(readers, cues, text), _MAX_PRINTED)), text)


def _without_logged(found: list[_Found], text: str) -> list[_Found]:
    """Drop the stacks that tests printed on their way: the runner says which of them failed."""
    if not any(item.printed.may_be_logged for item in found):
        return found
    reports = [item for item in found if item.printed.test and not item.printed.may_be_logged]
    failed = {item.printed.test for item in reports}
    verdicts = [match.start() for match in toolchains.PASSING_VERDICT.finditer(text)]
    # A bare list of failed tests leaves the stacks as the only account of why.
    verdicts += [item.start for item in reports if not item.printed.is_summary]
    last_verdict = max(verdicts, default=0)

    def counts(item: _Found) -> bool:
        return item.printed.test in failed if item.printed.test and failed else item.start >= last_verdict

    return [item for item in found if not item.printed.may_be_logged or counts(item)]


def _plain(output: str) -> str:
    output = without_colour(output).removeprefix("\ufeff")
    if "\r" in output:
        output = output.replace("\r\n", "\n").replace("\r", "\n")
    if len(output) > 2 * _MAX_END_LINES and output.count("\n") > 2 * _MAX_END_LINES:
        lines = output.split("\n")
        output = "\n".join([*lines[:_MAX_END_LINES], "...", *lines[-_MAX_END_LINES:]])
    return _without_prefixes(f"\n{output}\n".replace("\nINTERNALERROR> ", "\n"))


def _without_prefixes(text: str) -> str:
    """Take off the names of tasks. Tasks print at once, so each one's lines are brought together."""
    first, *parts = toolchains.LINE_PREFIX.split(text)
    counts = Counter(parts[::3])
    blocks = [[first]]
    tasks: dict[str, list[str]] = {}
    for prefix, line, unprefixed in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if prefix not in tasks:
            blocks.append(tasks.setdefault(prefix, []))
        # A lone line only looks as if it had a prefix.
        tasks[prefix].append(f"\n{line}" if counts[prefix] > 1 else f"\n{prefix} {line}")
        blocks.append([unprefixed])
    return "".join(chain.from_iterable(blocks))


def read_failures(output: str, root: str | None = None) -> list[Failure]:
    """Return the distinct failures in a command's output, in order, with paths relative to `root`."""
    return list(_read_failures(output, root))


# Several detectors ask about each event.
@lru_cache(maxsize=2)
def _read_failures(output: str, root: str | None) -> list[Failure]:
    text = _plain(output)
    cues = _READER_CUES.found_in(text)
    found = _read_with(toolchains.READERS, cues, text) if cues else []
    if not any(item.printed.test for item in found) and (missing := _unfetched_package(text)):
        return [missing]
    found = found or (_read_with(FALLBACKS, cues, text) if cues else [])
    detailed = {printed.subject or printed.test for _, _, printed in found if not printed.is_summary}
    failures: dict[tuple[object, ...], Failure] = {}
    for reader, _, printed in found:
        if printed.is_summary and (printed.subject or printed.test) in detailed:
            continue
        failure = _failure(reader, printed, root)
        failures.setdefault((failure.identity, failure.path, failure.line, printed.test), failure)
        if len(failures) == MAX_FAILURES:
            break
    return list(failures.values())


def _unfetched_package(text: str) -> Failure | None:
    """It stands for all that then fails, such as the script of the build that asked for the package."""
    found = unfetched(text) if _SIGNS_OF_TROUBLE.found_in(text) else None
    if not found or toolchains.PASSING_VERDICT.search(text):
        return None
    package, words = found
    message = _shortened(" ".join(words.split()), MAX_MESSAGE_CHARS)
    return Failure("packages", None, None, None, None, message, None, (), error_identity(None, package), True)


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _failure(reader: Reader, printed: Printed, root: str | None) -> Failure:
    code, message = printed.error
    frames = _project_frames(
        printed.frames, root, bool(_ASSERTION.search(f"{code or 'assert'} {message[:40]}"))
    )
    path, line, column = frames[-1][:3] if frames else (None, None, None)
    # Recursion repeats frames; each keeps its innermost place.
    places = list(dict.fromkeys((f.path, f.line) for f in reversed(frames) if f.line is not None))
    if len(places) > MAX_FRAMES:
        places[MAX_FRAMES - 1 :] = places[-1:]
    # The runner crashed before it reached any of the project's code.
    is_harness_broken = not (frames or printed.test) and any(
        toolchains.RUNNER_PATH.search(f.path[:_MAX_PATH_CHARS].replace("\\", "/"))
        for f in printed.frames[:MAX_FRAMES]
    )
    rule = code if reader.codes != "exception" and "syntax" not in (code or "").lower() else None
    return Failure(
        tool=reader.name,
        path=path,
        line=line,
        column=column,
        code=_shortened(code, MAX_NAME_CHARS) if code else None,
        message=_shortened(" ".join(message.split()), MAX_MESSAGE_CHARS),
        test=_shortened(printed.test, MAX_NAME_CHARS) if printed.test else None,
        frames=tuple(reversed(places)),
        identity=error_identity(code, message),
        environmental=is_harness_broken
        or is_environmental(f"{code or 'error'}: {message}\n{printed.causes}"),
        stack=tuple(printed.frames[-_MAX_STACK_FRAMES:]),
        rule=rule,
        is_lint=bool(rule) and (reader.codes == "lint" or printed.is_lint),
    )


def _file_path(path: str) -> str:
    if not path.startswith("file://"):
        return path
    path = unquote(path.removeprefix("file://"))
    return path[1:] if path[2:3] == ":" else path


def _is_outside(path: str) -> bool:
    return path.startswith(("/", "../")) or path[1:2] == ":"


@lru_cache(maxsize=4096)
def is_library(path: str) -> bool:
    """Whether a path is that of an installed package, a runtime or the system."""
    path = path[:_MAX_PATH_CHARS].replace("\\", "/")
    folders = path.split("/")[:-1]
    return not toolchains.LIBRARY_FOLDERS.isdisjoint(folders) or bool(toolchains.LIBRARY_PATH.search(path))


def _project_frames(frames: list[Frame], root: str | None, is_assertion: bool) -> list[Frame]:
    """Return the frames in the project's files, with paths relative to `root`."""
    paths = {
        named: path
        for named in dict.fromkeys(frame.path for frame in frames)
        if 0 < len(named) <= _MAX_PATH_CHARS
        and not is_library(path := normalise_path(_file_path(named), root))
    }
    own = [Frame(paths[frame.path], *frame[1:]) for frame in frames if frame.path in paths]
    if root:
        # A container sees the checkout under another root, so outside frames count if there are no others.
        own = [frame for frame in own if not _is_outside(frame.path)] or own
    # Every test fails on the same line of a shared assertion helper; its caller says which one did.
    for index, frame in enumerate(own):
        if index and _ASSERTION_HELPER.match(frame.function):
            # A crash in the code that the helper calls is that code's.
            return own[:index] if len(own) - index <= 1 + is_assertion else own
    return own
