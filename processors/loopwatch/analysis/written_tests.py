"""The tests that a file declares, read line by line with the patterns of its toolchain."""

import re
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct
from rapidfuzz import fuzz

from loopwatch.toolchains.toolchain import Suite

_MAX_LINE_CHARS = 300
_MAX_CODE_CHARS = 1500
_MAX_ASSERTIONS = 100
_MAX_DECORATOR_LINES = 15
_MIN_RENAMED_SIMILARITY = 70
_COMMENT = re.compile(r"#(?!\[)|//(?!go:)")
_DECORATOR = ("@", "#[", "[")
_ALWAYS_HOLDS = re.compile(
    r"(?:\w++(?:\.|->))?(?:assert\w*+!?|expect)[ (]++(?:t, )?(?:true|1)(?:[);]|$)", re.I
)
# What runners add to a test's name: its parameters, or a case of its table.
_CASE = re.compile(r"$|[\[(/]| \(| with data set")


class WrittenTest(Struct):
    name: str
    # The start of its body, to know it under another name.
    code: str
    skips: int
    assertions: list[str]

    def is_successor_of(self, other: "WrittenTest") -> bool:
        return self.name == other.name or fuzz.ratio(self.code, other.code) >= _MIN_RENAMED_SIMILARITY


def tests_in(source: str, suite: Suite) -> dict[str, WrittenTest]:
    """A test runs to the next one's decorators. Tests that share a name are taken as one."""
    lines = _without_comments(source)
    declaration, skip, assertion = map(re.compile, (suite.declaration, suite.skip, suite.assertion))
    declared = [(at, match) for at, line in enumerate(lines) if (match := declaration.match(line.lstrip()))]
    previous = [-1, *(at for at, _ in declared)]
    starts = [_first_decorator(lines, at, limit) for limit, at in pairwise(previous)]
    # A mark above the first test holds for the file or the class.
    shared_skips = sum(bool(skip.search(line)) for line in lines[: starts[0]]) if starts else 0
    tests: dict[str, WrittenTest] = {}
    for (at, match), (start, end) in zip(declared, pairwise([*starts, len(lines)]), strict=True):
        name = match[match.lastgroup or 0]
        body = [
            line.strip()
            for line in _reachable([lines[at][match.end() + _indent(lines[at]) :]], lines[at + 1 : end])
        ]
        test = tests.setdefault(name, WrittenTest(name, " ".join(body)[:_MAX_CODE_CHARS], shared_skips, []))
        test.skips += sum(bool(skip.search(line)) for line in lines[start:end])
        test.assertions += [line for line in body if assertion.search(line) and not _ALWAYS_HOLDS.match(line)]
        del test.assertions[_MAX_ASSERTIONS:]
    return tests


def declared_name(reported: str, names: Iterable[str]) -> str | None:
    """Which of a file's tests a runner means by `TestCart.test_total[2]` or `cart > sums prices`."""
    reported = reported.replace("_", " ")

    def fits(name: str) -> bool:
        before, found, after = reported.rpartition(name.replace("_", " "))
        return bool(found and not before[-1:].isalnum() and _CASE.match(after))

    return max(filter(fits, names), key=len, default=None)


def _without_comments(source: str) -> list[str]:
    lines, in_block = [], False
    for line in source.splitlines():
        text = line.strip()
        in_block = in_block or text.startswith("/*")
        lines.append("" if in_block or _COMMENT.match(text) else line[:_MAX_LINE_CHARS].rstrip())
        in_block = in_block and "*/" not in text
    return lines


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _first_decorator(lines: list[str], at: int, previous: int) -> int:
    first = at
    for above in range(at - 1, max(previous, at - _MAX_DECORATOR_LINES), -1):
        if not lines[above]:
            break
        if _indent(lines[above]) == _indent(lines[at]) and lines[above].lstrip().startswith(_DECORATOR):
            first = above
    return first


def _reachable(opening: list[str], body: list[str]) -> list[str]:
    """Leave out what follows a `return` that no condition guards."""
    body = [line for line in body if line.strip() not in ("", "{")]
    for at, line in enumerate(body):
        if line.strip() in ("return", "return;") and _indent(line) == _indent(body[0]):
            return opening + body[:at]
    return opening + body
