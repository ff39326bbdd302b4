"""Linters and type checkers. Their warnings and notes are not failures."""

import re
from collections.abc import Iterator

from loopwatch.analysis.failures.failure import Error, Finding
from loopwatch.analysis.failures.frames import Frame, frame_of
from loopwatch.analysis.failures.tool import COLUMN, LINE, MESSAGE, PATH, Lines, Tool

_PYTHON_PLACE = rf"{PATH}(?:(?<=\.py)|(?<=\.pyi)):{LINE}"
_TY_ERROR = r"error\[(?P<code>[a-z-]++)\]"
_ESLINT_PROBLEM = re.compile(rf" ++{LINE}:{COLUMN} ++(?P<severity>error|warning) ++{MESSAGE}")
_PYRIGHT_RULE = re.compile(r" \((report\w++)\)$")
_MYPY_CODE = re.compile(r"  \[([a-z-]++)\]$")


def _mypy(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    message = opening["message"].rstrip()
    # --pretty wraps the message, then shows the source indented.
    if not _MYPY_CODE.search(message):
        rest = list(lines.until(lambda line: line[:2] in ("", "  ") or ".py" in line or "Found " in line, 6))
        message = re.sub(r" (?=\[[a-z-]++\]$)", "  ", " ".join([message, *map(str.strip, rest)]))
    code = _MYPY_CODE.search(message)
    yield Finding(
        Error(code[1], message[: code.start()]) if code else Error(None, message), [frame_of(opening)]
    )


def _pyright(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    # The rule's name ends the last line of the explanation, which is indented with no-break spaces.
    said = [opening["message"].rstrip(), *lines.until(lambda line: not line[:3].isspace(), limit=20)]
    rule = _PYRIGHT_RULE.search(said[-1])
    yield Finding(Error(rule[1] if rule else None, _PYRIGHT_RULE.sub("", said[0])), [frame_of(opening)])


def _eslint(opening: re.Match[str], lines: Lines) -> Iterator[Finding]:
    while problem := lines.take(_ESLINT_PROBLEM):
        if problem["severity"] == "error":
            message, gap, rule = problem["message"].rpartition("  ")
            place = Frame(opening["path"], int(problem["line"]), int(problem["column"]))
            yield Finding(Error(rule, message) if gap else Error(None, rule), [place])


TOOLS = (
    Tool("eslint", ("  error  ",), r"(?P<path>\S.{0,400}+)(?=\n ++\d++:\d++ ++(?:error|warning)  )", _eslint),
    Tool("mypy", (": error: ",), rf"{_PYTHON_PLACE}(?::{COLUMN}(?::\d++:\d++)?)?: error: {MESSAGE}", _mypy),
    Tool("pyright", (" - error: ",), rf"  {_PYTHON_PLACE}:{COLUMN} - error: {MESSAGE}", _pyright),
    Tool("ty", ("error[",), rf"{_TY_ERROR}: {MESSAGE}\n *+--> {_PYTHON_PLACE}:{COLUMN}"),
    Tool("ty", (": error[",), rf"{_PYTHON_PLACE}:{COLUMN}: {_TY_ERROR} {MESSAGE}"),
    # Ruff's concise format and Pylint's are flake8's.
    Tool(
        "flake8",
        (".py:", ".pyi:"),
        rf"{_PYTHON_PLACE}:{COLUMN}: "
        rf"(?P<code>[A-Z]{{1,5}}+\d{{3,4}}+|SyntaxError|invalid-syntax):? (?:\[\*\] )?{MESSAGE}",
    ),
    Tool(
        "ruff",
        ("-->",),
        rf"(?P<code>[A-Z]{{1,5}}+\d{{3,4}}+|(?!error|warning|note|help)[a-z-]++(?=:)):? "
        rf"(?:\[\*\] )?{MESSAGE}\n *+--> {_PYTHON_PLACE}:{COLUMN}",
    ),
    Tool(
        "tsc",
        ("error TS",),
        rf"(?P<path>[^\s(][^\n]{{0,400}}?)\({LINE},{COLUMN}\): error (?P<code>TS\d++): {MESSAGE}",
    ),
    Tool("tsc", ("error TS",), rf"(?:{PATH}:{LINE}:{COLUMN} - )?error (?P<code>TS\d++): {MESSAGE}"),
)
