"""The list of commands. Each is imported only when it runs, so `replay` never loads Faust."""

from importlib import import_module
from typing import Any

import click

from loopwatch import __version__
from loopwatch.errors import LoopwatchError

# Each is `command` in the module of its name.
COMMANDS: tuple[str, ...] = ("replay",)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"loopwatch.cli.{cmd_name.replace('-', '_')}").command
        _read_options_from_environment(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LoopwatchError as error:
            raise click.ClickException(str(error)) from error


def _read_options_from_environment(command: click.Command) -> None:
    for option in command.params:
        if isinstance(option, click.Option):
            option.envvar = "LOOPWATCH_" + max(option.opts, key=len).lstrip("-").replace("-", "_").upper()
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _read_options_from_environment(subcommand)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def loopwatch() -> None:
    """Tells coding agents when they are stuck, and when a person has corrected their code.

    Each option is also an environment variable: --data-dir is LOOPWATCH_DATA_DIR.
    """
