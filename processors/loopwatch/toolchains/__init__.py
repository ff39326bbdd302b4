"""Every toolchain, and the lists that are derived from them. `toolchain.py` says what an entry holds."""

import re
from collections.abc import Iterable

from loopwatch.toolchains import c, general, go, java, javascript, python, rust

# Of two readers that open on one line, the earlier wins.
TOOLCHAINS = (
    python.TOOLCHAIN,
    javascript.TOOLCHAIN,
    go.TOOLCHAIN,
    rust.TOOLCHAIN,
    java.TOOLCHAIN,
    c.TOOLCHAIN,
    general.TOOLCHAIN,
)


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(dict.fromkeys(filter(None, patterns))))


READERS = tuple(reader for each in TOOLCHAINS for reader in each.readers)
FALLBACK_READERS = tuple(reader for each in TOOLCHAINS for reader in each.fallback_readers)
PASSING_VERDICT = re.compile(rf"\n(?:{_any_of(each.passing_verdict for each in TOOLCHAINS).pattern})")
BROKEN_SETUP = tuple(phrase for each in TOOLCHAINS for phrase in each.broken_setup)

TEST_COMMAND = _any_of(command for each in TOOLCHAINS for command in each.tests)
CHECK_COMMAND = _any_of(command for each in TOOLCHAINS for command in each.tests + each.checks)
FORMATTER = _any_of(command for each in TOOLCHAINS for command in each.formatters)
LAUNCHER = _any_of(command for each in TOOLCHAINS for command in each.launchers)
_COMMANDS = [command for each in TOOLCHAINS for command in each.tests + each.checks + each.other_commands]
HAS_SUBCOMMANDS = _any_of(command.split()[0] for command in _COMMANDS if " " in command)
PROGRAM = _any_of(command.split()[0] for command in _COMMANDS)

LIBRARY_FOLDERS = frozenset(folder for each in TOOLCHAINS for folder in each.library_folders)
LIBRARY_PATH = _any_of(path for each in TOOLCHAINS for path in each.library_paths)
RUNNER_PATH = _any_of(path for each in TOOLCHAINS for path in each.runner_paths)
