"""pytest's reports, in every traceback style, and its summary lines."""

import re
from collections.abc import Iterator

from loopwatch.analysis.failures.failure import Error, Finding
from loopwatch.analysis.failures.frames import Frame, frame_of
from loopwatch.analysis.failures.tool import LINE, MESSAGE, PATH, Lines, Tool, headline
from loopwatch.analysis.failures.tools.python import EXCEPTION, FRAME, python_error, read_traceback

_TITLE = r"_++ (?P<title>(?!_ )\S.{0,1000}) _++ *+$"
_BANNER = re.compile(r"={3,}+ .* =++$|!{3,}+ |\d++ (?:failed|passed|error)")
_SECTION_END = re.compile(rf"{_TITLE}|{_BANNER.pattern}")
_CAPTURED = re.compile(r"-{3,}+ (?:Captured |generated |coverage)")
_REPORT_END = re.compile(rf"{_SECTION_END.pattern}|{_CAPTURED.pattern}")
_SESSION_END = re.compile(r"=++ .* in [\d.]++ ?s")
_PLACE = re.compile(rf"{PATH}:{LINE}(?::(?: in (?P<function>\S++)| [\w.]++)?)?$")
_PHASE = re.compile(r"ERROR (?:at (?:setup|teardown) of |(?P<collecting>collecting ))")
_CRASH_LINE = re.compile(rf"(?=/|[A-Za-z]:){PATH}:{LINE}: {MESSAGE}")
_SUMMARY = (
    r"(?:FAILED|ERROR) (?P<path>(?:[A-Za-z]:)?+[^\s:]{1,400}+)"
    r"(?:(?=::)|(?<=\.py)(?= - | *+$))(?P<rest>.{0,2000}+)"
)
_SUMMARY_LINE = re.compile(_SUMMARY)
_MAX_MESSAGE_LINES = 40


def _error(explanation: list[str], source: str = "") -> Error:
    first, *rest = explanation
    if match := EXCEPTION.match(first):
        return python_error(match["code"], headline([match["message"] or "", *rest]), source)
    return Error("AssertionError" if first.startswith("assert") else None, headline(explanation))


def _skip_captured(lines: Lines) -> None:
    """Pass what a test printed, which may be a whole pytest session of its own."""
    while True:
        lines.skip_until(_SECTION_END.match)
        if "test session starts" not in (lines.peek() or ""):
            return
        lines.skip_until(_SESSION_END.match)
        lines.skip()


def _explained(explanation: list[str], frames: list[Frame], source: str) -> Finding:
    """Read a run of `E` lines. That of a syntax error opens with the place."""
    if FRAME.match(explanation[0]):
        frames = frames + [frame_of(match) for line in explanation if (match := FRAME.match(line))]
        explanation = [line for line in explanation if EXCEPTION.match(line) and ": " in line][-1:] or [""]
    return Finding(_error(explanation, source), frames)


def _native(first: re.Match[str], lines: Lines) -> Finding | None:
    """Read a plain traceback. Of a group, the first member says more than the group does."""
    finding = read_traceback(first, lines)
    if finding and (finding.error.code or "").endswith("ExceptionGroup"):
        lines.skip_until(lambda line: FRAME.match(line) or _REPORT_END.match(line), limit=2)
        if member := lines.take(FRAME):
            return read_traceback(member, lines)
    return finding


def _read_report(lines: Lines, first: str | None = None) -> Finding | None:
    frames: list[Frame] = []
    explanation = [first] if first else []
    source = causes = ""
    after_place = False
    for line in lines.until(_REPORT_END.match):
        if line == "E" or line.startswith("E  "):
            if len(explanation) < _MAX_MESSAGE_LINES and (explanation or line != "E"):
                explanation.append(line[1:].strip())
        elif line.startswith("> ") or (after_place and line.startswith("    ")):
            source = line[1:].strip()
        elif line.startswith(("During handling of the above", "The above exception was")):
            causes = "\n".join([*explanation[:1], causes[:1000]])
            frames, explanation = [], []
        elif not explanation and line.startswith(("  File", "  |")) and (frame := FRAME.match(line)):
            return _native(frame, lines)
        elif not line.startswith(" ") and " = " not in line and (place := _PLACE.match(line)):
            frames.append(frame_of(place))
            after_place = bool(place["function"])
            continue
        elif line.startswith(("[XPASS(strict)]", "Expected:", "Expected nothing", "UNEXPECTED EXCEPTION")):
            explanation = explanation or [line, *lines.until(lambda text: not text, limit=8)]
        after_place = False
    if not explanation:
        return Finding(Error(None, source), frames) if frames and source else None
    finding = _explained(explanation, frames, source)
    finding.causes = causes
    return finding


def _section(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    finding = _read_report(lines)
    _skip_captured(lines)
    if finding:
        title = opening["title"]
        phase = _PHASE.match(title)
        finding.subject = title[phase.end() :] if phase else title
        finding.test = None if phase and phase["collecting"] else finding.subject
        yield finding


def _headless(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    """Read a report whose title was cut off, or which has none: a broken conftest.py."""
    above = lines.before(opening, 40)
    frames = [
        frame_of(match) for line in reversed(above) if (match := _PLACE.match(line)) and match["function"]
    ]
    finding = _read_report(lines, first=opening["message"].strip())
    _skip_captured(lines)
    if finding:
        finding.frames[:0] = frames
        yield finding


def _not_failures(_opening: re.Match[str], lines: Lines) -> list[Finding]:
    _skip_captured(lines)
    while (line := lines.peek()) is not None and not _BANNER.match(line):
        lines.skip()
        _skip_captured(lines)
    return []


def _summary(opening: re.Match[str], _lines: Lines) -> Iterator[Finding]:
    rest = opening["rest"].rstrip()
    # A parameter may hold the separator too.
    cut = rest.find(" - ", rest.find("]") if "[" in rest.partition(" - ")[0] else 0)
    node, said = (rest, "") if cut < 0 else (rest[:cut], rest[cut + 3 :])
    name, bracket, parameter = node.removeprefix("::").partition("[")
    test = name.replace("::()", "").replace("::", ".") + bracket + parameter
    path = opening["path"]
    # The terminal's width may leave nothing of the message, and unrelated failures would look alike.
    is_lost = not said or (said.endswith("...") and not said.partition(" ")[2].strip("."))
    error = Error(None, f"{test or path} failed") if is_lost else _error([said])
    yield Finding(error, [Frame(path)], test or None, subject=test or path, is_summary=True)


def _line_style(_opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    """--tb=line gives places without names; the summary names the tests in the same order."""
    places = filter(None, map(_CRASH_LINE.match, lines.until(_BANNER.match)))
    findings = [Finding(_error([place["message"]]), [frame_of(place)]) for place in places]
    start = lines.position
    lines.skip()
    summaries = list(iter(lambda: lines.take(_SUMMARY_LINE), None))
    if len(summaries) == len(findings):
        for finding, summary in zip(findings, summaries, strict=True):
            finding.test = next(_summary(summary, lines)).test
    else:
        lines.position = start
    yield from findings


TOOLS = (
    Tool("pytest", ("= FAILURES",), r"=++ FAILURES =++$(?=\n(?:E   |/|[A-Za-z]:\\))", _line_style),
    Tool(
        "pytest",
        ("= PASSES", "= X", "= warnings"),
        r"=++ (?:PASSES|XFAILURES|XPASSES|warnings summary)\b",
        _not_failures,
    ),
    Tool("pytest", ("\n_",), _TITLE, _section),
    Tool("pytest", ("\nE   ",), rf'E {{3,}}+(?=assert |File "|[\w.]++(?::|$)|fixture ){MESSAGE}', _headless),
    Tool("pytest", ("\nFAILED ", "\nERROR "), _SUMMARY, _summary),
)
