"""The list of commands. Each is imported only when it runs, so `replay` never loads Faust."""

import difflib
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from loopwatch import __version__
from loopwatch.cli.config import config_option, option_key
from loopwatch.cli.display.text import visible
from loopwatch.cli.options import ENVIRONMENT_PREFIX
from loopwatch.errors import LoopwatchError

# Each is `command` in the module of its name.
COMMANDS: tuple[str, ...] = (
    "setup",
    "up",
    "replay",
    "publish",
    "tail",
    "status",
    "incidents",
    "notify",
    "memory",
    "mute",
    "divergences",
    "lessons",
    "hook",
    "check",
    "causes",
    "bridge",
    "run",
    "broker",
    "doctor",
    "dead-letters",
)

# What shells report for a program that SIGPIPE or SIGINT ended.
_EXIT_BROKEN_PIPE = 141
_EXIT_INTERRUPTED = 130

# Other programs use the prefix too, as Kubernetes does for a service of that name.
_LEAST_LIKENESS = 0.85


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        # None if the caller closed it, as some service managers do.
        sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
        try:
            return super().invoke(ctx)
        except click.BadParameter as error:
            _name_environment_variable(error)
            raise
        except BrokenPipeError:
            # Python flushes once more at exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_EXIT_BROKEN_PIPE)
        except KeyboardInterrupt:
            sys.exit(_EXIT_INTERRUPTED)
        except (LoopwatchError, OSError) as error:
            raise click.ClickException(visible(str(error))) from error


def all_commands() -> Iterator[click.Command]:
    """Every command, and the commands within it."""
    return (command for name in COMMANDS for command in _with_subcommands(_load(name)))


@cache
def _load(name: str) -> click.Command:
    loaded: click.Command = import_module(f"loopwatch.cli.{name.replace('-', '_')}").command
    for command in _with_subcommands(loaded):
        command.params.append(config_option(command, all_commands))
        for option in command.params:
            if isinstance(option, click.Option):
                option.envvar = ENVIRONMENT_PREFIX + option_key(option).upper()
    return loaded


def _with_subcommands(command: click.Command) -> Iterator[click.Command]:
    yield command
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            yield from _with_subcommands(subcommand)


def _name_environment_variable(error: click.BadParameter) -> None:
    """Someone who typed no such flag needs to know where the value came from."""
    option = error.param
    if option and isinstance(option.envvar, str) and os.environ.get(option.envvar):
        error.param_hint = f"'{max(option.opts, key=len)}' or {option.envvar}"


def _misspelt_variables(commands: Iterable[click.Command]) -> Iterator[tuple[str, str]]:
    """Yield each variable that no command reads but that is much like one that `commands` do, with it."""
    own = _names(commands)
    given = {
        name.removeprefix(ENVIRONMENT_PREFIX) for name in os.environ if name.startswith(ENVIRONMENT_PREFIX)
    }
    for name in sorted(given.difference(own)):
        near = difflib.get_close_matches(name.upper(), own, n=1, cutoff=_LEAST_LIKENESS)
        if near and name not in _names(all_commands()):
            yield ENVIRONMENT_PREFIX + name, ENVIRONMENT_PREFIX + near[0]


def _names(commands: Iterable[click.Command]) -> list[str]:
    variables = (option.envvar for command in commands for option in command.params)
    return [variable.removeprefix(ENVIRONMENT_PREFIX) for variable in variables if isinstance(variable, str)]


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__)
@click.pass_context
def loopwatch(ctx: click.Context) -> None:
    """Tells coding agents when they are stuck, and when a person has corrected their code.

    Each option is also an environment variable, and a key of the --config file:
    --data-dir is LOOPWATCH_DATA_DIR and data_dir.
    """
    for given, meant in _misspelt_variables(_with_subcommands(_load(str(ctx.invoked_subcommand)))):
        click.echo(f"Warning: {visible(given)} is not a setting; did you mean {meant}?", err=True)


loopwatch.params.append(config_option(loopwatch, all_commands))
