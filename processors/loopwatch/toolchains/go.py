"""Go: the compiler, go vet, go test and panics."""

import re
from collections.abc import Iterator
from itertools import takewhile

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
)

_PLACE = rf"{PATH}(?<=\.go):{LINE}"
_LOG = re.compile(rf"\s++{_PLACE}: ?{MESSAGE}")
_STATUS = re.compile(r" *+(?:=== (?:RUN|CONT|NAME|PAUSE)|--- (?P<verdict>FAIL|PASS|SKIP):) ++(?P<test>\S++)")
_PANIC = r"(?P<code>panic|fatal error): (?P<message>.{1,2000}+)"
_RUN_END = re.compile(rf"(?:ok|FAIL|PASS)(?:\s|$)|{_PANIC}")
_PANIC_LINE = re.compile(_PANIC)
_FRAME = re.compile(rf"\t{_PLACE}")
_COMPLAINT = re.compile(r"(?i)\b(?:got|want|expect|unexpect|error|fail|mismatch|should|must)")
_GOROUTINE = re.compile(r"goroutine \d")
_TIMED_OUT = "test timed out"
_MAX_LOG_LINES = 12

_Log = tuple[Frame, list[str]]


def _next_goroutine(lines: Lines) -> list[Frame]:
    lines.skip_until(lambda line: _GOROUTINE.match(line) or _RUN_END.match(line), limit=12)
    if not lines.take(_GOROUTINE):
        return []
    stack = lines.until(lambda line: not line or line.startswith("exit status") or _RUN_END.match(line))
    return [frame_of(match) for line in stack if (match := _FRAME.match(line))]


def _panic(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    frames = _next_goroutine(lines)
    # The first goroutine of a time-out is the alarm's.
    if opening["message"].startswith(_TIMED_OUT):
        while frames and not any(frame.path.endswith("_test.go") for frame in frames):
            frames = _next_goroutine(lines)
    if frames or opening["code"] == "panic":
        yield Printed(Error(opening["code"], opening["message"].partition(" [recovered")[0]), frames[::-1])


def _failed_test(test: str, logs: list[_Log]) -> Printed:
    """t.Log and t.Error print alike, so take the first line that complains, or else the last."""
    if not logs:
        return named_only(test)
    frame, said = next((log for log in logs if _COMPLAINT.search(" ".join(log[1]))), logs[-1])
    return Printed(Error(None, headline(text for text in said if "Error Trace:" not in text)), [frame], test)


def _test_run(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    logs: dict[str, list[_Log]] = {}
    failed: dict[str, None] = {}
    current: list[_Log] = []
    if opening["test"]:
        # With -v the log stands above the verdict, and a cut may have taken the line that opened it.
        above = takewhile(bool, map(_LOG.match, lines.before(opening, _MAX_LOG_LINES)))
        logs[opening["test"]] = [(frame_of(log), [log["message"]]) for log in above if log][::-1]
    lines.position = opening.start()
    for line in lines.until(_RUN_END.match):
        if status := _STATUS.match(line):
            current = logs.setdefault(status["test"], [])
            if status["verdict"] == "FAIL":
                failed[status["test"]] = None
        elif log := _LOG.match(line):
            current.append((frame_of(log), [log["message"]]))
        elif current and line.startswith(" ") and len(current[-1][1]) < _MAX_LOG_LINES:
            current[-1][1].append(line)
    parents = {test.rpartition("/")[0] for test in failed}
    tests = [test for test in failed if test not in parents]
    panic = lines.take(_PANIC_LINE)
    panics = list(_panic(panic, lines)) if panic else []
    if panics and tests and _TIMED_OUT not in panics[0].error.message:
        panics[0].test = tests.pop()
    yield from (_failed_test(test, logs[test]) for test in tests)
    yield from panics


_MODULE = rf"(?<!\S){PACKAGE}(?:@[\w.+-]{{1,80}}+)?"

TOOLCHAIN = Toolchain(
    tests=("go test", "gotestsum"),
    checks=("go (?:build|vet)", "golangci-lint", "staticcheck"),
    formatters=("gofmt", "goimports", "gofumpt", "go fmt"),
    readers=(
        Reader("go test", ("--- FAIL",), r"=== RUN ++\S| {0,40}+--- FAIL: (?P<test>\S++)", _test_run),
        Reader("go", ("panic: ", "fatal error: "), _PANIC, _panic),
        Reader(
            "golangci-lint",
            (".go:",),
            rf"{_PLACE}(?::{COLUMN})?: (?P<message>\S.{{0,2000}}) \((?!typecheck|compile)(?P<code>\w++)\)$",
            codes="lint",
        ),
        Reader("go", (".go:",), rf"(?:vet: )?{_PLACE}:{COLUMN}: (?=\S){MESSAGE}"),
    ),
    library_folders=("vendor",),
    library_paths=(
        r"(?:^|/)pkg/mod/|^/usr/(?:local/)?go/|^_testmain\.go",
        r"/go(?:-?[\d.]++)?/src/(?:runtime|testing|reflect|sync|net|internal)/",
    ),
    broken_setup=("unknown revision",),
    unfetchable={
        ": reading http": f"{_MODULE}: reading http",
        ': get "http': f'{_MODULE}: get "http[^ ]{{1,300}}/@(?:v/|latest)',
        "unknown revision": f"{_MODULE}: (?:invalid version: )?unknown revision",
        "no matching versions": f"{_MODULE}: no matching versions for query",
        "ls-remote": f"{_MODULE}: (?:invalid version: )?git ls-remote",
        "unrecognized import path": f"unrecognized import path {PACKAGE}",
    },
    suppression=r"// ?(?:nolint|lint:ignore|#nosec)",
    suite=Suite(
        files=r"_test\.go$",
        declaration=r"func (?:\([^()]*+\) )?(?P<name>Test\w*+)",
        skip=r"\.Skip(?:f|Now)?\(|//go:build ignore",
        assertion=r"\bt\.(?:Error|Fatal|Fail)|\b(?:assert|require)\w*+[.(]",
        leaves_out=r"(?<![\w-])-skip\b",
    ),
)
