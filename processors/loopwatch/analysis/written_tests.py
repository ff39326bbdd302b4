"""The tests that a file declares, read line by line with the patterns of its toolchain."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct
from rapidfuzz import fuzz

from loopwatch.toolchains.toolchain import Suite

_MAX_LINE_CHARS = 300
_MAX_CODE_CHARS = 1500
_MAX_ASSERTIONS = 100
_MAX_DECORATOR_LINES = 15
_MAX_NESTING = 8
# The section that starts before the first line.
_FILE = -1
_MIN_RENAMED_SIMILARITY = 70
_COMMENT = re.compile(r"#(?!\[)|//(?!go:)")
_DECORATOR = ("@", "#[", "[")
_BLOCK_COMMENTS = {"/*": "*/", "=begin": "=end", "#if 0": "#endif"}
# An assertion may have moved into a helper.
_CHECKING_HELPER = r"\b_?(?i:check|verify|validate|ensure|must)\w*+\("
_WORD = re.compile(r"[^\W_]++")
# An assertion, or the condition that guards one, without the words that frame it.
_CLAIM = re.compile(
    r"(?:\$?\w++(?:\.|->|::))?(?:assert|expect|require|if)[\w.]*+!?[ (]++(?:t, )?"
    r"(.*?)(?:[ ;{]*+$|;? ++(?:#|//) )",
    re.I,
)
_COMPARISON = re.compile(r" (?:[=!]==?|is) |, |\)\.(?:to|is)[ .]?[\w.]*+[( ]")
_SETTLED = re.compile(r" (?:or|\|\|) true\b|^(?:true|1)(?:$|\)|, ?[\"'])", re.I)
# What runners add to a test's name: its parameters, or a case of its table.
_CASE = re.compile(r"$|[\[(/]| \(| with data set")


class WrittenTest(Struct):
    name: str
    # The start of its body, to know it under another name.
    code: str
    skips: int
    assertions: list[str]
    # It lacks the mark of a test, or another test has the focus.
    is_passed_over: bool = False

    def is_successor_of(self, other: "WrittenTest") -> bool:
        return self.name == other.name or fuzz.ratio(self.code, other.code) >= _MIN_RENAMED_SIMILARITY

    def has_lost(self, assertion: str, before: "WrittenTest") -> bool:
        """One that was only reworded is not lost."""
        if assertion not in before.assertions or assertion in self.assertions:
            return False
        added = (line for line in self.assertions if line not in before.assertions)
        return all(fuzz.ratio(assertion, line) < _MIN_RENAMED_SIMILARITY for line in added)


# An edit's file is the next edit's file before. The answer is shared, so nobody may change it.
@lru_cache(maxsize=4)
def tests_in(source: str, suite: Suite) -> dict[str, WrittenTest]:
    """A test runs to the next one's decorators. Tests that share a name are taken as one."""
    lines = _without_comments(source)
    declaration = re.compile(suite.declaration)
    declared = {at: match for at, line in enumerate(lines) if (match := declaration.match(line.lstrip()))}
    starts = [_first_decorator(lines, at, limit) for limit, at in pairwise([-1, *declared])]
    sections = _sections(lines, dict(zip(declared, starts, strict=True)))
    skips, focuses = (_count_marks(pattern, lines, sections) for pattern in (suite.skip, suite.focus))
    has_focus = any(focuses.values())
    tests: dict[str, WrittenTest] = {}
    for (at, match), (start, end) in zip(declared.items(), pairwise([*starts, len(lines)]), strict=True):
        name = match[match.lastgroup or 0]
        opening = lines[at][match.end() + _indent(lines[at]) :]
        body = [line.strip() for line in _reachable([opening], lines[at + 1 : end])]
        test = tests.setdefault(name, WrittenTest(name, " ".join(body)[:_MAX_CODE_CHARS], 0, []))
        test.skips += skips[start]
        is_marked = any(re.search(suite.mark, line) for line in lines[start : at + 1])
        test.is_passed_over = not is_marked or (has_focus and not focuses[start])
        test.assertions += _assertions(body, suite)
        del test.assertions[_MAX_ASSERTIONS:]
    return tests


def assertions_in(fragment: str, suite: Suite) -> list[str]:
    return _assertions([line.strip() for line in _without_comments(fragment)], suite)[:_MAX_ASSERTIONS]


def _assertions(body: list[str], suite: Suite) -> list[str]:
    """The lines that can make a test fail."""
    search = re.compile(f"{suite.assertion}|{_CHECKING_HELPER}").search
    return [
        line
        for above, line in pairwise(["", *body])
        if search(line) and not (_always_holds(line) or _never_holds(above))
    ]


def _always_holds(line: str) -> bool:
    """As `assert True` does, or a comparison of something with itself."""
    claim = _CLAIM.match(line)
    return bool(claim and (_SETTLED.search(claim[1]) or _has_equal_sides(claim[1])))


def _never_holds(line: str) -> bool:
    """Go's tests fail under an `if`."""
    claim = _CLAIM.match(line) if line.startswith("if ") else None
    return bool(claim and (claim[1].startswith("false") or (" != " in line and _has_equal_sides(claim[1]))))


def _has_equal_sides(claim: str) -> bool:
    return any(
        claim[: sign.start()].strip("() ") == claim[sign.end() :].strip("() ")
        for sign in _COMPARISON.finditer(claim)
    )


def _sections(lines: list[str], starts: dict[int, int]) -> dict[int, int | None]:
    """Where the file, each class or group of tests, and each test starts, with the start of what holds it."""
    sections: dict[int, int | None] = {_FILE: None}
    enclosing: list[int] = []
    for at, line in enumerate(lines):
        if line.strip() in ("", "{"):
            continue
        while enclosing and _indent(lines[enclosing[-1]]) >= _indent(line):
            enclosing.pop()
        if at in starts:
            groups = (_first_decorator(lines, group, -1) for group in enclosing[:_MAX_NESTING])
            sections |= {
                inner: outer for outer, inner in pairwise([_FILE, *groups, starts[at]]) if inner > outer
            }
        enclosing.append(at)
    return sections


def _count_marks(pattern: str, lines: list[str], sections: dict[int, int | None]) -> dict[int, int]:
    """A mark at the top of a file, class or group holds for all that is in it."""
    counts: dict[int, int] = Counter()
    if pattern:
        search = re.compile(pattern).search
        for start, end in pairwise([*sorted(sections), len(lines)]):
            outer = sections[start]
            own = sum(bool(search(line)) for line in lines[max(start, 0) : end])
            counts[start] = own + (0 if outer is None else counts[outer])
    return counts


def drops_case(reported: str, name: str, before: str, after: str) -> bool:
    """Whether an edit only deletes, and takes out the case in `test_total[empty]` or `TestTotal/empty`."""
    case = Counter(_WORD.findall(reported.rpartition(name)[2])) if name in reported else None
    return case <= _only_deleted(before, after) if case else False


# Each failing test asks about the same edit.
@lru_cache(maxsize=2)
def _only_deleted(before: str, after: str) -> Counter[str]:
    """The words that an edit deletes, unless it adds any."""
    old, new = Counter(_WORD.findall(before)), Counter(_WORD.findall(after))
    return old - new if new <= old else Counter()


def declared_name(reported: str, names: Iterable[str]) -> str | None:
    """Which of a file's tests a runner means by `TestCart.test_total[2]` or `cart > sums prices`."""
    reported = reported.replace("_", " ")

    def fits(name: str) -> bool:
        before, found, after = reported.rpartition(name.replace("_", " "))
        return bool(found and not before[-1:].isalnum() and _CASE.match(after))

    return max(
        (name for name in names if name.replace("_", " ") in reported and fits(name)), key=len, default=None
    )


def _without_comments(source: str) -> list[str]:
    """A string in triple quotes counts as a comment."""
    lines, closing, openings = [], "", tuple(_BLOCK_COMMENTS)
    for line in source.splitlines():
        text = line.strip()
        if not closing and text.startswith(openings):
            closing = next(end for start, end in _BLOCK_COMMENTS.items() if text.startswith(start))
        lines.append("" if closing or _COMMENT.match(text) else line[:_MAX_LINE_CHARS].rstrip())
        if closing:
            closing = "" if closing in text else closing
        elif lines[-1].count('"""') % 2:
            closing = '"""'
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
