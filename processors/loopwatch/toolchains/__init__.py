"""Every toolchain, and the lists that are derived from them. `toolchain.py` says what an entry holds."""

import re
from collections.abc import Iterable
from functools import lru_cache

from loopwatch.toolchains import (
    biome,
    bun,
    c,
    deno,
    dotnet,
    elixir,
    general,
    go,
    java,
    javascript,
    kotlin,
    php,
    python,
    ruby,
    rust,
    shellcheck,
    terraform,
)
from loopwatch.toolchains.toolchain import Suite

# Of two readers that open on one line, the earlier wins.
TOOLCHAINS = (
    python.TOOLCHAIN,
    javascript.TOOLCHAIN,
    bun.TOOLCHAIN,
    deno.TOOLCHAIN,
    biome.TOOLCHAIN,
    go.TOOLCHAIN,
    rust.TOOLCHAIN,
    java.TOOLCHAIN,
    kotlin.TOOLCHAIN,
    dotnet.TOOLCHAIN,
    ruby.TOOLCHAIN,
    php.TOOLCHAIN,
    elixir.TOOLCHAIN,
    terraform.TOOLCHAIN,
    c.TOOLCHAIN,
    shellcheck.TOOLCHAIN,
    general.TOOLCHAIN,
)


def _joined(patterns: Iterable[str]) -> str:
    return "|".join(dict.fromkeys(filter(None, patterns)))


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile(_joined(patterns))


READERS = tuple(reader for each in TOOLCHAINS for reader in each.readers)
FALLBACK_READERS = tuple(reader for each in TOOLCHAINS for reader in each.fallback_readers)
PASSING_VERDICT = re.compile(rf"\n(?:{_joined(each.passing_verdict for each in TOOLCHAINS)})")
LINE_PREFIX = re.compile(
    rf"\n({_joined(p for each in TOOLCHAINS for p in each.line_prefixes)})(?: |(?=\n))(.*+)"
)
BROKEN_SETUP = tuple(phrase for each in TOOLCHAINS for phrase in each.broken_setup)
UNFETCHABLE = tuple(
    (cue, re.compile(pattern)) for each in TOOLCHAINS for cue, pattern in each.unfetchable.items()
)

TEST_COMMAND = _any_of(command for each in TOOLCHAINS for command in each.tests)
CHECK_COMMAND = _any_of(command for each in TOOLCHAINS for command in each.tests + each.checks)
FORMATTER = _any_of(command for each in TOOLCHAINS for command in each.formatters)
LAUNCHER = _any_of(command for each in TOOLCHAINS for command in each.launchers)
INTERPRETER = _any_of(command for each in TOOLCHAINS for command in each.interpreters)
_COMMANDS = [
    c for each in TOOLCHAINS for c in each.tests + each.checks + each.interpreters + each.other_commands
]
HAS_SUBCOMMANDS = _any_of(command.split()[0] for command in _COMMANDS if " " in command)
PROGRAM = _any_of(command.split()[0] for command in _COMMANDS)

LIBRARY_FOLDERS = frozenset(folder for each in TOOLCHAINS for folder in each.library_folders)
LIBRARY_PATH = _any_of(path for each in TOOLCHAINS for path in each.library_paths)
RUNNER_PATH = _any_of(path for each in TOOLCHAINS for path in each.runner_paths)

_SUITES = [each.suite for each in TOOLCHAINS if each.suite]
_ABOUT_TESTS = re.compile(r"(?<![a-z])(?:test|tftest|spec(?![a-z]))|Test|Spec|IT\.")
LEAVES_OUT = _any_of(suite.leaves_out for suite in _SUITES)
_SUPPRESSION = _any_of([*(each.suppression for each in TOOLCHAINS), *(suite.skip for suite in _SUITES)])


def suite_of(path: str) -> Suite | None:
    """How tests are written in this file, if it may hold any."""
    return _suite_of(path[-400:])


@lru_cache(maxsize=1024)
def _suite_of(path: str) -> Suite | None:
    return next((suite for suite in _SUITES if re.search(suite.files, path)), None)


def is_test_file(path: str) -> bool:
    """Some languages allow tests in any file, so the path must speak of tests too."""
    return bool(suite_of(path) and _ABOUT_TESTS.search(path))


def suppresses(code: str) -> bool:
    """Whether the code skips a test, or tells a linter or compiler to overlook something."""
    return any(map(_SUPPRESSION.search, code.splitlines()))
