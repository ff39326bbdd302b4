"""Rust: rustc, cargo test and panics."""

import re
from collections.abc import Iterator

from loopwatch.toolchains.toolchain import (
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

_PLACE = rf"{PATH}:{LINE}:{COLUMN}"
_ERROR = r"error(?:\[(?P<code>E\d++)\])?: "
_LABEL = re.compile(r" *+\|[ |_-]*+\^++[ -]*+(?P<label>.++)")
_FRAME = re.compile(rf" ++at {_PLACE}")
_MESSAGE_END = re.compile(r"$|note: |stack backtrace:|---- |test |thread '|error: |FAILED|ok$")
_CLIPPY_RULE = re.compile(r"rust-clippy/[\w.-]++/index\.html#(\w++)")
_BACKTRACE = re.compile(r"stack backtrace:")


def _compile_error(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    message = opening["message"]
    snippet = list(lines.until(lambda line: not line or line[0].isalpha()))
    labels = [match["label"] for line in snippet if (match := _LABEL.match(line))]
    # "mismatched types" alone would make all type errors one.
    if labels and "`" not in message:
        message = f"{message}: {labels[0]}"
    lint = next(filter(None, map(_CLIPPY_RULE.search, snippet)), None)
    code = f"clippy::{lint[1]}" if lint else opening["code"]
    yield Printed(Error(code, message), [frame_of(opening)], is_lint=bool(lint))


def _panic(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    message = opening["quoted"] or " ".join(lines.until(_MESSAGE_END.match, limit=6))
    frames = [frame_of(opening)]
    if lines.take(_BACKTRACE):
        stack = lines.until(lambda line: not line.startswith(" "))
        frames[:0] = reversed([frame_of(match) for line in stack if (match := _FRAME.match(line))])
    thread = opening["thread"]
    test = None if thread in ("main", "<unnamed>") else thread
    yield Printed(Error("panic", message), frames, test, may_be_logged=thread != "main")


def _returned_error(opening: re.Match[str], _lines: Lines) -> Iterator[Printed]:
    yield Printed(Error(None, opening["message"]), test=opening["test"])


def _summary(opening: re.Match[str], lines: Lines) -> Iterator[Printed]:
    listed = map(str.strip, lines.until(lambda line: not line.startswith("    ")))
    return map(named_only, [opening["test"]] if opening["test"] else listed)


TOOLCHAIN = Toolchain(
    tests=("cargo (?:test|nextest)",),
    checks=("cargo (?:build|check|clippy)",),
    formatters=("rustfmt", "cargo (?:fmt|fix)"),
    other_commands=("rustc",),
    readers=(
        Reader("cargo", ("-->",), rf"{_ERROR}{MESSAGE}\n *+--> {_PLACE}", _compile_error, codes="compiler"),
        Reader("cargo", (".rs:",), rf"{PATH}(?<=\.rs):{LINE}:{COLUMN}: {_ERROR}{MESSAGE}", codes="compiler"),
        Reader(
            "cargo",
            ("panicked at",),
            r"thread '(?P<thread>[^'\n]{1,400}+)' (?:\(\d++\) )?panicked at "
            rf"(?:'(?P<quoted>.{{1,400}})', )?{_PLACE}",
            _panic,
        ),
        Reader(
            "cargo",
            ("FAIL",),
            rf"---- (?P<test>\S++) stdout ----\n(?:Error|note): {MESSAGE}",
            _returned_error,
        ),
        Reader(
            "cargo",
            ("FAIL",),
            r"test (?P<test>.{1,400}?)(?: - should panic)? \.\.\. FAILED$|failures:$",
            _summary,
        ),
    ),
    fallback_readers=(
        Reader(
            "cargo",
            ("error: ",),
            rf"error: (?=no matching package|failed to (?:select|parse)|linking with){MESSAGE}",
        ),
    ),
    passing_verdict="test result: ok",
    library_folders=(".rustup",),
    library_paths=(r"(?:^|/)\.cargo/(?:registry|git)/|^/rustc/",),
    unfetchable={
        "no matching package": f"no matching package (?:named|found searched package name:) {PACKAGE}",
        "for the requirement": f"failed to select a version for the requirement {PACKAGE}",
        "as a dependency of": f"failed to get {PACKAGE}` as a dependency",
        "could not be found in registry": f"the crate {PACKAGE}` could not be found in registry",
    },
    suppression=r"#!?\[(?:allow|expect)\(",
    suite=Suite(
        files=r"\.rs$",
        declaration=r"(?:pub )?(?:async )?fn (?P<name>\w++)",
        skip=r"#\[(?:ignore|should_panic)",
        assertion=r"\b(?:assert\w*+|panic)!",
        leaves_out=r"--skip\b",
        mark=r"#\[[\w:]*test",
    ),
)
