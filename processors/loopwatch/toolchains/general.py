"""What belongs to no one language: task runners, containers, scripts, and tools that we do not know."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
    CHECKING_TASK,
    COLUMN,
    LINE,
    MESSAGE,
    PACKAGE,
    Error,
    Lines,
    Printed,
    Reader,
    Toolchain,
    frame_of,
)

_TASK_RUNNERS = "(?:make|mise|just|task|bazel)"
_FILE = r"(?P<path>(?:[A-Za-z]:)?+[\w./\\@+~-]{1,400}\.[A-Za-z]\w{0,9}+)"
_PLACE = rf"{_FILE}[:(]{LINE}(?:[:,] ?{COLUMN})?\)?"
_ERROR = r"(?i:(?:fatal |syntax |parse )?error|fatal|failed|failure)\b"
_NO_WARNING = r"(?!.{0,30}(?i:warning|\bwarn\b|\b(?:note|info|hint|help|style)\b))"


def _unknown(opening: re.Match[str], _lines: Lines) -> Iterator[Printed]:
    yield Printed(Error(None, opening["message"]), [frame_of(opening)], may_be_logged=True)


TOOLCHAIN = Toolchain(
    tests=(rf"{_TASK_RUNNERS} test\S*", r"tests?|runtests(?:\.py)?"),
    checks=("make", f"{_TASK_RUNNERS} {CHECKING_TASK}", "lint"),
    formatters=(f"{_TASK_RUNNERS} (?:format|fmt)", "shfmt"),
    launchers=("sudo|time|timeout|env|nice|nohup|exec|xargs|xvfb-run", "loopwatch check", "mise exec"),
    interpreters=("bash", "sh"),
    other_commands=(r"(?:git|docker) \w+",),
    readers=(),
    fallback_readers=(
        Reader(
            "shell",
            ("Segmentation fault",),
            r"(?:\S{1,200}+ line \d++: ++\d++ )?(?P<message>Segmentation fault)(?: {2}| \(core|$)",
        ),
        # A place and then a message. grep puts no space between the two, and gives no column.
        Reader(
            "unknown",
            (": ",),
            rf"(?:\[error\] )?{_PLACE}: (?=[\w\['\"]){_NO_WARNING}"
            rf"(?(column)|(?=.{{0,200}}?\b{_ERROR})){MESSAGE}",
            _unknown,
        ),
        # An error, and below it an arrow to its place.
        Reader(
            "unknown",
            ("rror", "RROR"),
            rf"{_ERROR}(?:\[[^\]\n]{{1,80}}+\])?: {MESSAGE}\n *+(?:-->|[┌╭]─\[?|at|in) ?{_PLACE}",
            _unknown,
        ),
        # An error that names its place in passing.
        Reader(
            "unknown",
            (" at ", " in "),
            rf"(?=(?:\w++: )?{_ERROR}.{{0,300}}? (?:at|in) {_FILE}(?::|,? (?:on )?line ){LINE}){MESSAGE}",
            _unknown,
        ),
    ),
    line_prefixes=(
        # docker compose.
        r"[a-z][\w.-]*+ ++\|",
        # mise and concurrently. The level of a log line is no task.
        r"\[(?!error|warn|info|debug)[a-z\d][\w:./-]*+\]",
    ),
    library_paths=(
        "^/(?:usr/(?:local/)?lib(?:64)?|Library|Applications|opt/homebrew)/|^[A-Z]:/Program Files",
        r"^[<\[]",
    ),
    broken_setup=(
        "cannot connect to the docker daemon",
        "error response from daemon",
        "bad interpreter",
        # Git cannot sign a commit.
        "failed to write commit object",
        "gpg failed to sign",
    ),
    unfetchable={
        "unable to locate package": f"unable to locate package {PACKAGE}",
        "no installation candidate": f"package {PACKAGE}' has no installation candidate",
        "e: version ": rf"version \S{{1,80}} for {PACKAGE}' was not found",
    },
)
