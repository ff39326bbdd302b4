"""PHP: PHPUnit, uncaught exceptions and parse errors."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
    CHECKING_TASK,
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
    frames_in,
)

_PLACE = re.compile(rf"{PATH}:{LINE}$")
_CALL = re.compile(rf"#\d++ (?P<path>.{{1,400}}?)\({LINE}\): ")
_CLASS = r"(?:\w++\\)*+(?P<code>\w++)"
_EXCEPTION = re.compile(rf"{_CLASS}(?:(?<=Error)|(?<=Exception)): ?{MESSAGE}")
_REPORT_END = re.compile(r"\d++\) |--$|(?:FAILURES|ERRORS|WARNINGS)!|OK[ ,]|There (?:was|were) \d")
_DIFFERENCE = re.compile(r"[-+](?![-+]{2} )")


def _test(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    first, *rest = list(lines.until(lambda line: _PLACE.match(line) or _REPORT_END.match(line), 200)) or [""]
    frames = frames_in(lines.until(lambda line: not _PLACE.match(line)), _PLACE)
    if thrown := _EXCEPTION.match(first):
        error = Error(thrown["code"], thrown["message"])
    else:
        error = Error("AssertionError", " ".join([first, *list(filter(_DIFFERENCE.match, rest))[:8]]))
    yield Printed(error, frames, opening["test"])


def _not_failures(_opening: re.Match[str], lines: Lines) -> list[Printed]:
    lines.skip_until(lambda line: _REPORT_END.match(line) and not line[0].isdigit())
    return []


def _fatal(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    stack = lines.until(lambda line: not line.startswith(("Stack trace:", "#")))
    error = Error(opening["code"] or ("SyntaxError" if opening["parse"] else None), opening["message"])
    yield Printed(error, [*frames_in(stack, _CALL), frame_of(opening)])


TOOLCHAIN = Toolchain(
    tests=("phpunit", "pest", "paratest", r"(?:composer|artisan) test\S*"),
    checks=("phpstan", "psalm", "phpcs", f"composer {CHECKING_TASK}"),
    formatters=("php-cs-fixer", "phpcbf", "pint"),
    interpreters=("php",),
    readers=(
        Reader(
            "phpunit",
            ("\nThere w", " triggered "),
            r"There (?:was|were) \d++ (?!error|failure)\w.*:$|\d++ tests? triggered .*:$",
            _not_failures,
        ),
        Reader(
            "phpunit",
            ("::",),
            r"\d++\) (?:\w++\\)*+(?P<test>\w++::\w++(?: with data set .{1,200}+)?)$",
            _test,
        ),
        Reader(
            "php",
            ("Fatal error: ", "Parse error: "),
            rf"(?:PHP )?(?:Fatal|(?P<parse>Parse)) error: ++(?:Uncaught {_CLASS}: )?(?P<message>.{{1,600}}?)"
            rf" in (?P<path>(?:[A-Za-z]:)?+(?:(?! in )[^:\n]){{1,400}}?\.php)(?::| on line ){LINE}$",
            _fatal,
        ),
    ),
    passing_verdict=r"OK \(\d++ tests?, ",
    library_folders=("vendor",),
    library_paths=("^/usr/share/php/|^phar:",),
    broken_setup=("your requirements could not be resolved", "composer detected issues in your platform"),
    unfetchable={
        "found in any": rf"requires {PACKAGE}[^,]{{0,40}}(?:, it| ->) could not be found in any",
        "does not match": rf"requires {PACKAGE} \S{{1,40}}, found .{{1,300}} but it does not match",
        "could not find ": f"could not find (?:a (?:matching )?version of )?package {PACKAGE}",
    },
    suppression=r"@phpstan-ignore|@psalm-suppress|phpcs:(?:ignore|disable)",
    suite=Suite(
        files=r"Test\.php$",
        declaration=r"""(?:public )?function (?P<name>\w++)\(|(?:it|test)\(["'](?P<title>.+?)["'],""",
        skip=r"markTest(?:Skipped|Incomplete)|->(?:skip|todo)\(",
        assertion=r"(?:->|::)(?:assert|expect)|\bexpect\(",
        leaves_out=r"--exclude-(?:group|filter)|<exclude>",
        mark=r"function test|#\[Test\]",
        focus=r"->only\(",
    ),
)
