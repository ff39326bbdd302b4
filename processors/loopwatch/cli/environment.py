"""Notices environment variables that were meant as settings."""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator

import click

PREFIX = "LOOPWATCH_"
# Other programs use the prefix too, as Kubernetes does for a service of that name.
_LEAST_LIKENESS = 0.85


def misspellings(
    commands: Iterable[click.Command], all_commands: Callable[[], Iterable[click.Command]]
) -> Iterator[tuple[str, str]]:
    """Yield each variable that no command reads but that is much like one that `commands` do, with it."""
    own = _names(commands)
    given = {name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX)}
    for name in sorted(given.difference(own)):
        near = difflib.get_close_matches(name.upper(), own, n=1, cutoff=_LEAST_LIKENESS)
        if near and name not in _names(all_commands()):
            yield PREFIX + name, PREFIX + near[0]


def _names(commands: Iterable[click.Command]) -> list[str]:
    variables = (option.envvar for command in commands for option in command.params)
    return [variable.removeprefix(PREFIX) for variable in variables if isinstance(variable, str)]
