"""C and C++: gcc, clang, linkers, GoogleTest, AddressSanitizer and aborted programs."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
    COLUMN,
    LINE,
    MESSAGE,
    PATH,
    Error,
    Lines,
    Printed,
    Reader,
    Suite,
    Toolchain,
    frame_of,
)

_PLACE = rf"{PATH}:{LINE}(?::{COLUMN})?"
# An error inside a template belongs to the line that used it: gcc names that above, clang below.
_USED_ABOVE = re.compile(rf"{_PLACE}:   required (?:from|by)")
_USED_BELOW = re.compile(rf"{_PLACE}: note: in instantiation of")
_NOTE_OR_SOURCE = re.compile(rf"\s|{_PLACE}: note: ")
_SANITIZER_FRAME = re.compile(rf" ++#\d++ 0x\w++ in (?:.{{1,400}}\)(?: const)?|\S++) {PATH}:{LINE}")
_FAILED = re.compile(r"\[  FAILED  \] (?P<test>[\w./]++)")
_SECTION = r"\([^)\n]{1,400}+\)"
_REFERENCE = re.compile(rf">>> (?:referenced by|defined at) {_PLACE}")


def _compile_error(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    above = []
    for line in lines.before(opening, 12):
        if not (use := _USED_ABOVE.match(line)):
            break
        above.append(use)
    notes = lines.until(lambda line: not _NOTE_OR_SOURCE.match(line) or ": error: " in line)
    below = [use for line in notes if (use := _USED_BELOW.match(line))]
    frames = [frame_of(match) for match in (*above, *reversed(below), opening)]
    yield Printed(Error(None, opening["message"]), frames)


def _lld(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    reference = lines.take(_REFERENCE)
    yield Printed(Error(None, opening["message"]), [frame_of(reference)] if reference else [])


def _sanitizer(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    stack = lines.until(lambda line: not line or line.startswith("SUMMARY"))
    frames = [frame_of(match) for line in stack if (match := _SANITIZER_FRAME.match(line))]
    # The C library's sources are named relative to its own build folder.
    own = [frame for frame in reversed(frames) if not frame.path.startswith("../")]
    yield Printed(Error("AddressSanitizer", opening["message"]), own)


def _google_test(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    said = list(lines.until(lambda line: line.startswith("[  ") or line.endswith(": Failure"), limit=40))
    verdict = _FAILED.match(lines.peek() or "")
    error = Error("AssertionError", " ".join(said[:6]))
    yield Printed(error, [frame_of(opening)], verdict["test"] if verdict else None)


TOOLCHAIN = Toolchain(
    tests=("ctest",),
    checks=(),
    formatters=("clang-format",),
    other_commands=(r"gcc|g\+\+|cc|clang|cmake",),
    readers=(
        Reader("googletest", (": Failure\n",), rf"{_PLACE}: Failure$", _google_test),
        Reader(
            "asan", ("AddressSanitizer",), r"==\d++==ERROR: AddressSanitizer: (?P<message>\S++)", _sanitizer
        ),
        Reader(
            "libc",
            ("what():",),
            rf"terminate called after throwing an instance of '(?P<code>[^'\n]++)'\n  what\(\): ++{MESSAGE}",
        ),
        Reader(
            "linker",
            ("undefined reference", "multiple definition"),
            r"(?:\S{0,200}ld(?:\.\w++)?: )?(?:[^\s:]{1,400}+(?<=\.o):)?"
            rf"{PATH}:(?:{LINE}|{_SECTION}|function .{{1,200}}?)(?::{_SECTION})?: (?:error: )?"
            r"(?P<message>(?:undefined reference to|multiple definition of) [^;\n]{1,2000}+)",
        ),
        Reader(
            "linker",
            ("ld: ", "ld.gold: "),
            r"(?:\S{0,200}/)?(?:ld(?:\.\w++)?|lld): (?:error: |(?=cannot find|library .{0,200}not found))"
            + MESSAGE,
            _lld,
        ),
        Reader("linker", ("Undefined symbols",), r'  (?P<message>"[^"\n]{1,2000}+", referenced from):'),
        Reader("cc", ("error: ",), rf"{_PLACE}: (?:fatal )?error: {MESSAGE}", _compile_error),
        Reader(
            "libc", ("Assertion `",), rf"[^\s:]{{1,200}}+: {_PLACE}: .{{1,400}}?: (?=Assertion `){MESSAGE}"
        ),
    ),
    library_paths=("^/usr/(?:local/)?include/",),
    suppression=r"NOLINT|#pragma (?:GCC|clang) diagnostic ignored",
    suite=Suite(
        files=r"\.(?:c|cc|cpp|cxx)$",
        declaration=r"TEST(?:_[FP])?\(\w++, *+(?:DISABLED_)?(?P<name>\w++)",
        skip=r"GTEST_SKIP|\bDISABLED_",
        assertion=r"\b(?:EXPECT_|ASSERT_|assert\()",
        leaves_out=r"--gtest_filter=\S{0,200}-|ctest .{0,200}(?:-E|--exclude-regex)|\bDISABLED\b",
    ),
)
