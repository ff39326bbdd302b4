"""`loopwatch hook`. A hook call itself normally takes the short way, in `loopwatch.__main__`."""

import shutil
from pathlib import Path

import click

from loopwatch.agents import install as hooks
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.channel import run_hook
from loopwatch.cli.options import Command, data_dir_option
from loopwatch.errors import LoopwatchError
from loopwatch.locations import default_data_dir


class _HookGroup(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.UsageError:
            # Exit code 2, that of a usage error, would make an agent block its tool call.
            known = ", ".join(self.commands)
            raise LoopwatchError(f"`loopwatch hook` takes one of {known}, not {args[0]!r}.") from None


@click.group("hook", cls=_HookGroup)
def command() -> None:
    """Take an agent's hook call, or set up its hooks."""


def _add_hook_call(agent: str) -> None:
    @command.command(agent, help=f"Take a {agent} hook call on stdin, and print any advice. Always exits 0.")
    @data_dir_option
    @click.option(
        "--shared", is_flag=True, help="The hook is a project's. A call that yours also reports counts once."
    )
    def hook_call(data_dir: Path, shared: bool) -> None:
        run_hook(agent, ["--data-dir", str(data_dir), *["--shared"] * shared])


for _agent in AGENTS:
    _add_hook_call(_agent)


def _settings_file_options(function: Command) -> Command:
    function = click.option(
        "--settings-file", type=click.Path(dir_okay=False, path_type=Path), help="Use this file instead."
    )(function)
    function = click.option(
        "--scope",
        type=click.Choice(["user", "project"]),
        default="user",
        show_default=True,
        help="The agent's settings in your home folder, or in the current one.",
    )(function)
    return click.argument("agent", type=click.Choice(list(AGENTS)))(function)


@command.command()
@_settings_file_options
@click.option("--print", "only_print", is_flag=True, help="Print the hooks, and change no file.")
@data_dir_option
def install(agent: str, scope: str, settings_file: Path | None, only_print: bool, data_dir: Path) -> None:
    """Add Loopwatch's hooks to an agent's settings. All else stays, and `hook uninstall` undoes it."""
    source = click.get_current_context().get_parameter_source("data_dir")
    if scope == "project" and source is not click.core.ParameterSource.COMMANDLINE:
        # This machine's setting does not belong in a shared file. The hook reads it when it runs.
        data_dir = Path(default_data_dir())
    hook = hooks.hook_command(AGENTS[agent], data_dir, scope)
    if only_print:
        click.echo(hooks.shown(AGENTS[agent], hook), nl=False)
        return
    file = settings_file or hooks.settings_file(AGENTS[agent], scope)
    changed = hooks.set_hooks(file, AGENTS[agent], hook)
    click.echo(f"Added the hooks to {file}" if changed else f"{file} has the hooks already")
    click.echo("They work while `loopwatch up` or `loopwatch bridge` runs; `hook uninstall` removes them.")
    if scope == "project" and not shutil.which("loopwatch"):
        click.echo(
            "A project's hooks look for `loopwatch` on the agent's PATH, and it is not on this shell's."
        )
    if AGENTS[agent].after_install:
        click.echo(AGENTS[agent].after_install)


@command.command()
@_settings_file_options
def uninstall(agent: str, scope: str, settings_file: Path | None) -> None:
    """Take Loopwatch's hooks out of an agent's settings."""
    file = settings_file or hooks.settings_file(AGENTS[agent], scope)
    changed = hooks.set_hooks(file, AGENTS[agent], None)
    click.echo(f"Removed the hooks from {file}" if changed else f"{file} has no such hooks")
