"""Python: tracebacks, the reports of unittest, SymPy's runner and pytest, linters and type checkers."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
    COLUMN,
    LINE,
    MESSAGE,
    PACKAGE,
    PATH,
    Error,
    Frame,
    Lines,
    Printed,
    Reader,
    Suite,
    Toolchain,
    frame_of,
    headline,
    named_only,
    one_line,
)

_MODULES = ("pytest", "tox", "nose", "pip", "flake8", "ruff", "mypy")
_LAUNCHER = (
    r"(?:^|/)(?:bin|Scripts)/(?:py\.?test|tox|nox|nosetests|flake8|mypy|pylint|coverage)(?:\.exe/.*)?$"
)
# The bars are the margin of an exception group.
_FRAME = (
    rf'(?P<margin>[ |]{{0,40}}+)File "(?P<path>[^"\n]{{1,400}}+)", line {LINE}(?:, in (?P<function>\S++))?'
)
_FRAME_LINE = re.compile(_FRAME)
_EXCEPTION = re.compile(r"(?P<code>[A-Za-z_][\w.<>]*+)(?::(?: |$)(?P<message>.*+)|$)")
_EXCEPTION_NAME = re.compile(r"(?:Error|Exception|Group|Warning|Exist|Found|Interrupt|Exit|Timeout|error)$")
_LOG_LEVEL = re.compile(r"[A-Z_\d]++|[Dd]ebug|[Ii]nfo")
_HEADER = "Traceback (most recent call last):"
_CHAIN = re.compile(r"[ |]*+(?:During handling of the above exception|The above exception was the direct)")
_CUT = re.compile(r"truncated|omitted|elided|^\W*+\.\.\.|^</?output_|^<warning", re.IGNORECASE)
_RULE = re.compile(r"={20}|-{20}|_{20}|(?:FAIL|ERROR): \w++ \(")
_MESSAGE_END = re.compile(r'={20}|-{20}|_{20}|[ |]*+(?:File "|Traceback \(|During handling|The above exc)')
_STACK_END = re.compile(rf"{_RULE.pattern}|[ |]*+Traceback \(")
_MAX_LINES_BETWEEN_FRAMES = 30


def _python_error(code: str, message: str, source: str) -> Error:
    """A bare `assert` says nothing, so its source line stands in for the message."""
    return Error(code.rpartition(".")[2] if code[-1] != "." else code, message or source)


def _exception(match: re.Match[str], source: str, lines: Lines) -> Error:
    message = match["message"] or ""
    if match[0].endswith((":", "[", "(", "{")):
        message = headline([message, *lines.until(_MESSAGE_END.match, limit=10)])
    return _python_error(match["code"], message, source)


def _stack_goes_on(lines: Lines) -> bool:
    start = lines.position
    ahead = list(lines.until(lambda line: not line or _STACK_END.match(line), limit=8))
    lines.position = start
    return any(_FRAME_LINE.match(line) or _EXCEPTION_NAME.search(line.partition(":")[0]) for line in ahead)


def _is_exception(match: re.Match[str], is_due: bool, lines: Lines) -> bool:
    """An unusual name counts only where the exception is due, and if the stack does not go on."""
    if _EXCEPTION_NAME.search(match["code"]):
        return True
    if not is_due or _LOG_LEVEL.fullmatch(match["code"]):
        return False
    return "." in match["code"][:-1] or not _stack_goes_on(lines)


def _read_stack(first: re.Match[str], lines: Lines, announced: bool) -> Printed | None:
    """Read from a first frame to the exception. Unannounced frames may be only a printed stack.

    A cut, or stdout flushed late, puts stray lines in a stack, and some logs drop its indentation.
    """
    frames, source, margin = [frame_of(first)], "", len(first["margin"])
    after_frame, lines_since_frame, has_strays = lines.position, 0, False
    for line in lines.until(_STACK_END.match):
        text = line.lstrip(" |\t")
        lines_since_frame += 1
        if frame := _FRAME_LINE.match(line):
            frames.append(frame_of(frame))
            source, margin = "", len(frame["margin"])
            after_frame, lines_since_frame, has_strays = lines.position, 0, False
        elif lines_since_frame > _MAX_LINES_BETWEEN_FRAMES:
            break
        elif not text or len(line) - len(text) >= max(margin, 1):
            source = source or text
            if lines_since_frame == 1 and not text.startswith("[Previous line"):
                frames[-1] = frames[-1]._replace(source=text)
        elif (match := _EXCEPTION.match(text)) and _is_exception(
            match, announced and not has_strays and bool(margin or source), lines
        ):
            return Printed(_exception(match, source, lines), frames)
        elif not margin and lines_since_frame <= 2:
            source = source or text
        elif announced or has_strays or _CUT.search(text):
            has_strays = True
        else:
            break
    lines.position = after_frame
    return Printed(Error(None, source), frames) if announced else None


def _next_in_chain(lines: Lines) -> re.Match[str] | None:
    """Take the lines up to the first frame of the exception that the last one led to, if any."""
    start = lines.position
    lines.skip_until(_MESSAGE_END.match, limit=4)
    if lines.take(_CHAIN):
        lines.skip_until(_FRAME_LINE.match, limit=3)
        if frame := lines.take(_FRAME_LINE):
            return frame
    # At most eight lines are seen again.
    lines.position = start
    return None


def _read_traceback(first: re.Match[str], lines: Lines, announced: bool = True) -> Printed | None:
    """Read a chain of exceptions as one failure: the last, which is the one that nothing caught."""
    printed = _read_stack(first, lines, announced)
    while printed and (frame := _next_in_chain(lines)) and (effect := _read_stack(frame, lines, True)):
        effect.causes = f"{printed.error.code}: {printed.error.message}\n{printed.causes[:1000]}"
        printed = effect
    return printed


def _traceback(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    above = [*lines.before(opening, 3), "", "", ""]
    printed = _read_traceback(opening, lines, announced=above[0].endswith(_HEADER))
    is_example = above[1].lstrip().startswith((">>>", "...")) and opening["path"].startswith("<")
    # Python goes on after an error in a finaliser, or in a `.pth` file at its start.
    is_ignored = above[1].startswith("Exception ignored") or above[2].startswith("Error processing line ")
    if printed and not is_example and not is_ignored:
        # An exception that nothing caught has passed through the top of a module.
        is_fatal = printed.frames[0].function in ("", "<module>", "_run_module_as_main")
        ends_a_report = lines.text.startswith(("\n\n=====", "\n\n-----"), lines.position)
        printed.may_be_logged = not is_fatal and not ends_a_report
        yield printed


def _last_traceback(lines: Lines) -> Printed | None:
    """Read a test's section of a report."""
    printed = None
    for line in lines.until(_RULE.match):
        if line in ("Stdout:", "Stderr:") and printed:
            break
        if frame := _FRAME_LINE.match(line):
            return _read_traceback(frame, lines)
        if match := _EXCEPTION.match(line):
            printed = printed or Printed(_python_error(match["code"], match["message"] or "", ""))
    return printed


def _unittest(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    name, owner = opening["name"], opening["owner"]
    # The first line of the test's docstring may stand above the rule.
    lines.skip_until(_RULE.match, limit=1)
    printed = _last_traceback(lines) if lines.take(_RULE) else None
    if printed is None:
        printed = named_only(name)
    if "._FailedTest" not in owner:
        printed.test = f"{owner.removesuffix('.' + name)}.{name}{opening['subtest'].rstrip()}"
    yield printed


def _sympy(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    if printed := _last_traceback(lines):
        printed.test = opening["test"]
        printed.frames = printed.frames or [Frame(opening["path"])]
        yield printed


def _doctest(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    report = list(lines.until(lambda line: not line or line.startswith("*****"), limit=200))
    said = [report[0], report[-1]] if "Exception raised:" in report else report[:12]
    yield Printed(Error(None, " ".join(said)), [frame_of(opening)], opening["test"])


# pytest, in every traceback style.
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


def _pytest_error(explanation: list[str], source: str = "") -> Error:
    first, *rest = explanation
    if match := _EXCEPTION.match(first):
        return _python_error(match["code"], headline([match["message"] or "", *rest]), source)
    return Error("AssertionError" if first.startswith("assert") else None, headline(explanation))


def _skip_captured(lines: Lines) -> None:
    """Pass what a test printed, which may be a whole pytest session of its own."""
    while True:
        lines.skip_until(_SECTION_END.match)
        if "test session starts" not in (lines.peek() or ""):
            return
        lines.skip_until(_SESSION_END.match)
        lines.skip()


def _explained(explanation: list[str], frames: list[Frame], source: str) -> Printed:
    """Read a run of `E` lines. That of a syntax error opens with the place."""
    if _FRAME_LINE.match(explanation[0]):
        frames = frames + [frame_of(match) for line in explanation if (match := _FRAME_LINE.match(line))]
        explanation = [line for line in explanation if _EXCEPTION.match(line) and ": " in line][-1:] or [""]
    return Printed(_pytest_error(explanation, source), frames)


def _native(first: re.Match[str], lines: Lines) -> Printed | None:
    """Read a plain traceback. Of a group, the first member says more than the group does."""
    printed = _read_traceback(first, lines)
    if printed and (printed.error.code or "").endswith("ExceptionGroup"):
        lines.skip_until(lambda line: _FRAME_LINE.match(line) or _REPORT_END.match(line), limit=2)
        if member := lines.take(_FRAME_LINE):
            return _read_traceback(member, lines)
    return printed


def _read_report(lines: Lines, first: str | None = None) -> Printed | None:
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
            # The short style quotes a line below its place, and the long style above it.
            if after_place:
                frames[-1] = frames[-1]._replace(source=source)
        elif line.startswith(("During handling of the above", "The above exception was")):
            causes = "\n".join([*explanation[:1], causes[:1000]])
            frames, explanation = [], []
        elif not explanation and line.startswith(("  File", "  |")) and (frame := _FRAME_LINE.match(line)):
            return _native(frame, lines)
        elif not line.startswith(" ") and " = " not in line and (place := _PLACE.match(line)):
            frames.append(frame_of(place)._replace(source="" if place["function"] else source))
            after_place = bool(place["function"])
            continue
        elif line.startswith(("[XPASS(strict)]", "Expected:", "Expected nothing", "UNEXPECTED _EXCEPTION")):
            explanation = explanation or [line, *lines.until(lambda text: not text, limit=8)]
        after_place = False
    if not explanation:
        return Printed(Error(None, source), frames) if frames and source else None
    printed = _explained(explanation, frames, source)
    printed.causes = causes
    return printed


def _section(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    printed = _read_report(lines)
    _skip_captured(lines)
    if printed:
        title = opening["title"]
        phase = _PHASE.match(title)
        printed.subject = title[phase.end() :] if phase else title
        printed.test = None if phase and phase["collecting"] else printed.subject
        yield printed


def _headless(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    """Read a report whose title was cut off, or which has none: a broken conftest.py."""
    above = lines.before(opening, 40)
    frames = [
        frame_of(match) for line in reversed(above) if (match := _PLACE.match(line)) and match["function"]
    ]
    printed = _read_report(lines, first=opening["message"].strip())
    _skip_captured(lines)
    if printed:
        printed.frames[:0] = frames
        yield printed


def _not_failures(_opening: re.Match[str], lines: Lines) -> list[Printed]:
    _skip_captured(lines)
    while (line := lines.peek()) is not None and not _BANNER.match(line):
        lines.skip()
        _skip_captured(lines)
    return []


def _summary(opening: re.Match[str], _lines: Lines) -> Iterator[Printed]:
    rest = opening["rest"].rstrip()
    # A parameter may hold the separator too.
    cut = rest.find(" - ", rest.find("]") if "[" in rest.partition(" - ")[0] else 0)
    node, said = (rest, "") if cut < 0 else (rest[:cut], rest[cut + 3 :])
    name, bracket, parameter = node.removeprefix("::").partition("[")
    test = name.replace("::()", "").replace("::", ".") + bracket + parameter
    path = opening["path"]
    # The terminal's width may leave nothing of the message, and unrelated failures would look alike.
    is_lost = not said or (said.endswith("...") and not said.partition(" ")[2].strip("."))
    error = Error(None, f"{test or path} failed") if is_lost else _pytest_error([said])
    yield Printed(error, [Frame(path)], test or None, subject=test or path, is_summary=True)


def _line_style(_opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    """--tb=line gives places without names; the summary names the tests in the same order."""
    places = filter(None, map(_CRASH_LINE.match, lines.until(_BANNER.match)))
    failures = [Printed(_pytest_error([place["message"]]), [frame_of(place)]) for place in places]
    start = lines.position
    lines.skip()
    summaries = list(iter(lambda: lines.take(_SUMMARY_LINE), None))
    if len(summaries) == len(failures):
        for printed, summary in zip(failures, summaries, strict=True):
            printed.test = next(_summary(summary, lines)).test
    else:
        lines.position = start
    yield from failures


# Linters and type checkers. Their warnings and notes are not failures.
_PYTHON_PLACE = rf"{PATH}(?:(?<=\.py)|(?<=\.pyi)):{LINE}"
_TY_ERROR = r"error\[(?P<code>[a-z-]++)\]"
_PYRIGHT_RULE = re.compile(r" \((report\w++)\)$")
_MYPY_CODE = re.compile(r"  \[([a-z-]++)\]$")


def _mypy(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    message = opening["message"].rstrip()
    # --pretty wraps the message, then shows the source indented.
    if not _MYPY_CODE.search(message):
        rest = list(lines.until(lambda line: line[:2] in ("", "  ") or ".py" in line or "Found " in line, 6))
        message = re.sub(r" (?=\[[a-z-]++\]$)", "  ", " ".join([message, *map(str.strip, rest)]))
    code = _MYPY_CODE.search(message)
    yield Printed(
        Error(code[1], message[: code.start()]) if code else Error(None, message), [frame_of(opening)]
    )


def _pyright(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    # The rule's name ends the last line of the explanation, which is indented with no-break spaces.
    said = [opening["message"].rstrip(), *lines.until(lambda line: not line[:3].isspace(), limit=20)]
    rule = _PYRIGHT_RULE.search(said[-1])
    yield Printed(Error(rule[1] if rule else None, _PYRIGHT_RULE.sub("", said[0])), [frame_of(opening)])


def _unless_example(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    if not any(line.startswith(">>> ") for line in lines.before(opening, 4)):
        yield from one_line(opening, lines)


TOOLCHAIN = Toolchain(
    tests=(r"py\.?test", "unittest", "tox", "nox"),
    checks=("ruff", "flake8", "pylint", "mypy", "pyright", "ty check"),
    formatters=("ruff format", "black", "isort", "autopep8", "yapf"),
    launchers=("(?:uv|poetry|pipenv|pdm|hatch|conda|mamba|micromamba|coverage) run", "uvx"),
    interpreters=(r"python[\d.]{0,5}",),
    other_commands=(r"pip3? \w+", "nose", "uv|poetry|conda"),
    readers=(
        Reader(
            "doctest",
            ("Failed example:",),
            rf'File "(?P<path>[^"\n]{{1,400}}+)", line {LINE}, in (?P<test>\S++)\nFailed example:',
            _doctest,
        ),
        Reader(
            "unittest",
            ("FAIL: ", "ERROR: "),
            r"(?:FAIL|ERROR): (?P<name>[\w.]++) \((?P<owner>[\w.<>]++)\)(?P<subtest>.{0,200}+)",
            _unittest,
        ),
        Reader(
            "sympy",
            ("___",),
            r"_{40,}+ *+\n_*+ ?(?P<path>[^\s:]++)(?<=\.py)(?:::?(?P<test>\w++))? ?_*+ *+$",
            _sympy,
        ),
        Reader("python", ('File "',), _FRAME, _traceback),
        Reader("pytest", ("= FAILURES",), r"=++ FAILURES =++$(?=\n(?:E   |/|[A-Za-z]:\\))", _line_style),
        Reader(
            "pytest",
            ("= PASSES", "= X", "= warnings"),
            r"=++ (?:PASSES|XFAILURES|XPASSES|warnings summary)\b",
            _not_failures,
        ),
        Reader("pytest", ("\n_",), _TITLE, _section),
        Reader(
            "pytest", ("\nE   ",), rf'E {{3,}}+(?=assert |File "|[\w.]++(?::|$)|fixture ){MESSAGE}', _headless
        ),
        Reader("pytest", ("\nFAILED ", "\nERROR "), _SUMMARY, _summary),
        Reader(
            "mypy",
            (": error: ",),
            rf"{_PYTHON_PLACE}(?::{COLUMN}(?::\d++:\d++)?)?: error: {MESSAGE}",
            _mypy,
            codes="compiler",
        ),
        Reader(
            "pyright",
            (" - error: ",),
            rf"  {_PYTHON_PLACE}:{COLUMN} - error: {MESSAGE}",
            _pyright,
            codes="compiler",
        ),
        Reader(
            "ty", ("error[",), rf"{_TY_ERROR}: {MESSAGE}\n *+--> {_PYTHON_PLACE}:{COLUMN}", codes="compiler"
        ),
        Reader("ty", (": error[",), rf"{_PYTHON_PLACE}:{COLUMN}: {_TY_ERROR} {MESSAGE}", codes="compiler"),
        # Ruff's concise format and Pylint's are flake8's.
        Reader(
            "flake8",
            (".py:", ".pyi:"),
            rf"{_PYTHON_PLACE}:{COLUMN}: "
            rf"(?P<code>[A-Z]{{1,5}}+\d{{3,4}}+|SyntaxError|invalid-syntax):? (?:\[\*\] )?{MESSAGE}",
            codes="lint",
        ),
        Reader(
            "ruff",
            ("-->",),
            rf"(?P<code>[A-Z]{{1,5}}+\d{{3,4}}+|(?!error|warning|note|help)[a-z-]++(?=:)):? "
            rf"(?:\[\*\] )?{MESSAGE}\n *+--> {_PYTHON_PLACE}:{COLUMN}",
            codes="lint",
        ),
    ),
    fallback_readers=(
        # The last line is all that `tail -1` leaves of a traceback.
        Reader(
            "python",
            ("Error: ",),
            rf"(?:\w++\.)*+(?P<code>[A-Z]\w++)(?<=Error): {MESSAGE}(?=\s*+\Z)",
            _unless_example,
        ),
        Reader("pytest", ("ERROR: ",), rf"ERROR: (?=file or directory not found: |not found: ){MESSAGE}"),
    ),
    passing_verdict=r"Ran [1-9]\d*+ tests? in .*+\n\nOK|(?:=++ )?\d++ passed(?!.*error)",
    library_folders=("site-packages", "dist-packages", ".venv", ".tox", ".eggs"),
    library_paths=(
        _LAUNCHER,
        r"(?:^|/)(?:lib(?:64)?/(?:python|pypy)\d[\d.t]*+|[Pp]ython\d[\d.-]*+/[Ll]ib)/",
        # Compiled extensions name sources that are not on the machine.
        r"^(?:pandas|numpy|scipy)/.*\.px[di]$",
    ),
    runner_paths=(_LAUNCHER, "-packages/(?:_?pytest|tox|nox|nose|flake8|mypy|pylint)/"),
    broken_setup=(
        "environmentlocationnotfound",
        "could not find conda environment",
        "pytest: error: unrecognized arguments",
        "could not find a version that satisfies",
        *(f"no module named {name}\n" for tool in _MODULES for name in (tool, f"'{tool}'")),
    ),
    unfetchable={
        "no matching distribution": f"no matching distribution found for {PACKAGE}",
        "satisfies the requirement": f"could not find a version that satisfies the requirement {PACKAGE}",
        "suitable distribution": rf"could not find suitable distribution for requirement.parse\({PACKAGE}",
        "was not": f"because {PACKAGE} was not found in the (?:package registry|provided package)",
        "because ": rf"because there (?:is no version|are no versions) of {PACKAGE}",
        "/simple/": rf"failed to fetch: \S{{1,200}}/simple/{PACKAGE}",
        "match any versions": rf"depends on {PACKAGE} \([^()]{{1,80}}\) which doesn't match any versions",
    },
    suppression=r"# ?(?:noqa|nosec|(?:type|pyright|ty): ?ignore|pylint: ?disable|ruff: ?noqa)",
    suite=Suite(
        files=r"(?:(?:^|/)(?:test\w*+|\w*_tests?)|(?:^|/)tests?/.*)\.py$",
        declaration=r"(?:async )?def (?P<name>test\w*+)",
        skip=r"\bmark\.(?:skip|xfail)|pytest\.(?:skip|xfail|importorskip)\(|@(?:\w++\.)?(?:skip|expectedFailure|XFAIL)"
        r"|\.skipTest\(|raise (?:\w++\.)?SkipTest|__test__ = False",
        assertion=r"\bassert|\.(?:raises|warns|fail)\(",
        leaves_out=r"--deselect|--ignore|-[km][ =]?.{0,200}\bnot |collect_ignore|norecursedirs",
    ),
)
