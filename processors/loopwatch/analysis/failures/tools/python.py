"""Python tracebacks, alone and in the reports of unittest (Django's too) and SymPy's runner."""

import re
from collections.abc import Iterator

from loopwatch.analysis.failures.failure import Error, Finding, named_only
from loopwatch.analysis.failures.frames import Frame, frame_of
from loopwatch.analysis.failures.tool import LINE, Lines, Tool, headline

# The bars are the margin of an exception group.
_FRAME = (
    rf'(?P<margin>[ |]{{0,40}}+)File "(?P<path>[^"\n]{{1,400}}+)", line {LINE}(?:, in (?P<function>\S++))?'
)
FRAME = re.compile(_FRAME)
EXCEPTION = re.compile(r"(?P<code>[A-Za-z_][\w.<>]*+)(?::(?: |$)(?P<message>.*+)|$)")
_EXCEPTION_NAME = re.compile(r"(?:Error|Exception|Group|Warning|Exist|Found|Interrupt|Exit|Timeout|error)$")
_LOG_LEVEL = re.compile(r"[A-Z_\d]++|[Dd]ebug|[Ii]nfo")
_HEADER = "Traceback (most recent call last):"
_CHAIN = re.compile(r"[ |]*+(?:During handling of the above exception|The above exception was the direct)")
_CUT = re.compile(r"truncated|omitted|elided|^\W*+\.\.\.|^</?output_|^<warning", re.IGNORECASE)
_RULE = re.compile(r"={20}|-{20}|_{20}|(?:FAIL|ERROR): \w++ \(")
_MESSAGE_END = re.compile(r'={20}|-{20}|_{20}|[ |]*+(?:File "|Traceback \(|During handling|The above exc)')
_STACK_END = re.compile(rf"{_RULE.pattern}|[ |]*+Traceback \(")
_MAX_LINES_BETWEEN_FRAMES = 30


def python_error(code: str, message: str, source: str) -> Error:
    """A bare `assert` says nothing, so its source line stands in for the message."""
    return Error(code.rpartition(".")[2] if code[-1] != "." else code, message or source)


def _exception(match: re.Match[str], source: str, lines: Lines) -> Error:
    message = match["message"] or ""
    if match[0].endswith((":", "[", "(", "{")):
        message = headline([message, *lines.until(_MESSAGE_END.match, limit=10)])
    return python_error(match["code"], message, source)


def _stack_goes_on(lines: Lines) -> bool:
    start = lines.position
    ahead = list(lines.until(lambda line: not line or _STACK_END.match(line), limit=8))
    lines.position = start
    return any(FRAME.match(line) or _EXCEPTION_NAME.search(line.partition(":")[0]) for line in ahead)


def _is_exception(match: re.Match[str], is_due: bool, lines: Lines) -> bool:
    """An unusual name counts only where the exception is due, and if the stack does not go on."""
    if _EXCEPTION_NAME.search(match["code"]):
        return True
    if not is_due or _LOG_LEVEL.fullmatch(match["code"]):
        return False
    return "." in match["code"][:-1] or not _stack_goes_on(lines)


def _read_stack(first: re.Match[str], lines: Lines, announced: bool) -> Finding | None:
    """Read from a first frame to the exception. Unannounced frames may be only a printed stack.

    A cut, or stdout flushed late, puts stray lines in a stack, and some logs drop its indentation.
    """
    frames, source, margin = [frame_of(first)], "", len(first["margin"])
    after_frame, lines_since_frame, has_strays = lines.position, 0, False
    for line in lines.until(_STACK_END.match):
        text = line.lstrip(" |\t")
        lines_since_frame += 1
        if frame := FRAME.match(line):
            frames.append(frame_of(frame))
            source, margin = "", len(frame["margin"])
            after_frame, lines_since_frame, has_strays = lines.position, 0, False
        elif lines_since_frame > _MAX_LINES_BETWEEN_FRAMES:
            break
        elif not text or len(line) - len(text) >= max(margin, 1):
            source = source or text
        elif (match := EXCEPTION.match(text)) and _is_exception(
            match, announced and not has_strays and bool(margin or source), lines
        ):
            return Finding(_exception(match, source, lines), frames)
        elif not margin and lines_since_frame <= 2:
            source = source or text
        elif announced or has_strays or _CUT.search(text):
            has_strays = True
        else:
            break
    lines.position = after_frame
    return Finding(Error(None, source), frames) if announced else None


def _next_in_chain(lines: Lines) -> re.Match[str] | None:
    """Take the lines up to the first frame of the exception that the last one led to, if any."""
    start = lines.position
    lines.skip_until(_MESSAGE_END.match, limit=4)
    if lines.take(_CHAIN):
        lines.skip_until(FRAME.match, limit=3)
        if frame := lines.take(FRAME):
            return frame
    # At most eight lines are seen again.
    lines.position = start
    return None


def read_traceback(first: re.Match[str], lines: Lines, announced: bool = True) -> Finding | None:
    """Read a chain of exceptions as one failure: the last, which is the one that nothing caught."""
    finding = _read_stack(first, lines, announced)
    while finding and (frame := _next_in_chain(lines)) and (effect := _read_stack(frame, lines, True)):
        effect.causes = f"{finding.error.code}: {finding.error.message}\n{finding.causes[:1000]}"
        finding = effect
    return finding


def _traceback(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    above = [*lines.before(opening, 2), "", ""]
    finding = read_traceback(opening, lines, announced=above[0].endswith(_HEADER))
    is_example = above[1].lstrip().startswith((">>>", "...")) and opening["path"].startswith("<")
    if finding and not is_example and not above[1].startswith("Exception ignored"):
        # An exception that nothing caught has passed through the top of a module.
        is_fatal = finding.frames[0].function in ("", "<module>", "_run_module_as_main")
        ends_a_report = lines.text.startswith(("\n\n=====", "\n\n-----"), lines.position)
        finding.may_be_logged = not is_fatal and not ends_a_report
        yield finding


def _last_traceback(lines: Lines) -> Finding | None:
    """Read a test's section of a report."""
    finding = None
    for line in lines.until(_RULE.match):
        if line in ("Stdout:", "Stderr:") and finding:
            break
        if frame := FRAME.match(line):
            return read_traceback(frame, lines)
        if match := EXCEPTION.match(line):
            finding = finding or Finding(python_error(match["code"], match["message"] or "", ""))
    return finding


def _unittest(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    name, owner = opening["name"], opening["owner"]
    # The first line of the test's docstring may stand above the rule.
    lines.skip_until(_RULE.match, limit=1)
    finding = _last_traceback(lines) if lines.take(_RULE) else None
    if finding is None:
        finding = named_only(name)
    if "._FailedTest" not in owner:
        finding.test = f"{owner.removesuffix('.' + name)}.{name}{opening['subtest'].rstrip()}"
    yield finding


def _sympy(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    if finding := _last_traceback(lines):
        finding.test = opening["test"]
        finding.frames = finding.frames or [Frame(opening["path"])]
        yield finding


def _doctest(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    report = list(lines.until(lambda line: not line or line.startswith("*****"), limit=200))
    said = [report[0], report[-1]] if "Exception raised:" in report else report[:12]
    yield Finding(Error(None, " ".join(said)), [frame_of(opening)], opening["test"])


TOOLS = (
    Tool(
        "doctest",
        ("Failed example:",),
        rf'File "(?P<path>[^"\n]{{1,400}}+)", line {LINE}, in (?P<test>\S++)\nFailed example:',
        _doctest,
    ),
    Tool(
        "unittest",
        ("FAIL: ", "ERROR: "),
        r"(?:FAIL|ERROR): (?P<name>[\w.]++) \((?P<owner>[\w.<>]++)\)(?P<subtest>.{0,200}+)",
        _unittest,
    ),
    Tool(
        "sympy",
        ("___",),
        r"_{40,}+ *+\n_*+ ?(?P<path>[^\s:]++)(?<=\.py)(?:::?(?P<test>\w++))? ?_*+ *+$",
        _sympy,
    ),
    Tool("python", ('File "',), _FRAME, _traceback),
)
