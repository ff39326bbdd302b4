"""Gradle and Kotlin: compile errors, failed tests and broken builds."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.java import THROWABLE, read_trace
from loopwatch.toolchains.toolchain import (
    ARTIFACT,
    CHECKING_TASK,
    COLUMN,
    LINE,
    MESSAGE,
    PACKAGE,
    PATH,
    Error,
    Lines,
    Printed,
    Reader,
    Suite,
    Toolchain,
    frame_of,
    named_only,
)

_THROWN = re.compile(rf" ++{THROWABLE}")
# Unless it is set up otherwise, Gradle gives only the exception's class and the test's line.
_IN_SHORT = re.compile(rf" ++(?:\w++\.)*+(?P<code>[\w$]++) at {PATH}:{LINE}$")


def _test(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    test = opening["test"].removesuffix("()")
    printed: Printed | None = None
    if short := lines.take(_IN_SHORT):
        printed = Printed(Error(short["code"], f"{test} failed"), [frame_of(short)])
    elif thrown := lines.take(_THROWN):
        printed = read_trace(thrown, lines)
    printed = printed or named_only(test)
    printed.test = test
    yield printed


def _broken_build(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    said = [line.lstrip(" >") for line in lines.until(lambda line: not line, limit=8)]
    yield Printed(Error(None, " ".join(said)), [frame_of(opening)] if opening["path"] else [])


TOOLCHAIN = Toolchain(
    tests=(r"gradlew? (?:\S*:)?(?:test|\w+Test)\S*",),
    checks=(
        "gradlew?",
        rf"gradlew? (?:\S*:)?(?:{CHECKING_TASK}|assemble\S*|detekt|ktlintCheck)",
        "kotlinc",
        "ktlint",
    ),
    formatters=("gradlew? (?:spotlessApply|ktlintFormat)", "ktfmt"),
    readers=(
        Reader(
            "kotlin",
            ("\ne: ",),
            rf"e: (?P<path>.{{1,400}}?\.kts?):(?: \()?{LINE}(?::|, ){COLUMN}\)?:? {MESSAGE}",
        ),
        Reader("gradle", (" FAILED",), r"(?P<test>[A-Z][^>\n]{0,200}+(?<= )> .{1,300}) FAILED$", _test),
    ),
    fallback_readers=(
        Reader(
            "gradle",
            ("* What went wrong:",),
            rf"(?:\w++ file '(?P<path>[^'\n]{{1,400}}+)' line: {LINE}\n\n)?\* What went wrong:$",
            _broken_build,
        ),
    ),
    passing_verdict="BUILD SUCCESSFUL",
    library_folders=(".gradle",),
    broken_setup=(
        "could not resolve all ",
        "sdk location not found",
        "could not install gradle distribution",
    ),
    unfetchable={
        "could not ": f"could not (?:find(?: any (?:version that matches|matches for))?|resolve) {ARTIFACT}",
        "plugin [id": rf"plugin \[id: {PACKAGE}.{{0,80}}\] was not found",
    },
    suppression=r"@(?:file:)?Suppress\(|ktlint-disable",
    suite=Suite(
        files=r"(?:Tests?|Spec|IT)\.kt$",
        declaration=r"(?:@Test )?fun (?:(?P<name>\w++)|`(?P<title>[^`]++)`)\(",
        skip=r"@(?:Disabled|Ignore)|\bassume(?:True|False)\(",
        assertion=r"\b(?:assert|verify|should[A-Z])",
        leaves_out=r"\bexclude(?:TestsMatching|Tags)?[ (]",
        mark=r"@[\w.]*Test",
    ),
)
