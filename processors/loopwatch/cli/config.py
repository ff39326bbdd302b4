"""The settings file: flat TOML whose keys are the options' names. One file serves every command."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from loopwatch.errors import LoopwatchError
from loopwatch.settings import read_settings_file

_GROUP_PATH = "loopwatch.config"
_USED_PATH = "loopwatch.config.used"
_HELP = "A TOML file of settings, named as the options. Flags and the environment override it."
_PATH = click.Path(dir_okay=False, path_type=Path)


def option_key(option: click.Parameter) -> str:
    return max(option.opts, key=len).lstrip("-").replace("-", "_")


def config_file() -> Path | None:
    """The settings file that the running command was given."""
    path: Path | None = click.get_current_context().meta.get(_USED_PATH)
    return path


def config_option(
    command: click.Command, all_commands: Callable[[], Iterable[click.Command]]
) -> click.Option:
    """On a group, remember the file for the command to come. On a command, make it the defaults."""

    def use(ctx: click.Context, option: click.Parameter, path: Path | None) -> None:
        if ctx.get_parameter_source("config") is click.core.ParameterSource.COMMANDLINE:
            ctx.meta[_GROUP_PATH] = path
        path = ctx.meta[_USED_PATH] = ctx.meta.get(_GROUP_PATH, path)
        runs_itself = not isinstance(command, click.Group) or command.invoke_without_command
        if path and runs_itself and not ctx.resilient_parsing:
            ctx.default_map = _defaults(path, command, all_commands)

    return click.Option(["--config"], type=_PATH, is_eager=True, expose_value=False, callback=use, help=_HELP)


def _defaults(
    path: Path, command: click.Command, all_commands: Callable[[], Iterable[click.Command]]
) -> dict[str, Any]:
    def options_of_all() -> Iterator[tuple[str, click.Option]]:
        return (item for other in all_commands() for item in _options(other).items())

    own = _options(command)
    defaults = {}
    for key, (spelling, value) in read_settings_file(path).items():
        # Other commands are loaded only as far as it takes to find the key.
        option = own.get(key) or next((option for name, option in options_of_all() if name == key), None)
        if option is None:
            raise LoopwatchError(
                f"{path}: {_unknown(spelling, value, [name for name, _ in options_of_all()])}"
            )
        try:
            checked = _checked(option, value, path.parent)
        except click.BadParameter as error:
            raise LoopwatchError(f"{path}: `{spelling}`: {error.message}") from None
        if key in own:
            defaults[str(option.name)] = checked
    return defaults


def _options(command: click.Command) -> dict[str, click.Option]:
    return {
        option_key(option): option
        for option in command.params
        if isinstance(option, click.Option) and option.expose_value
    }


def _unknown(spelling: str, value: object, known: list[str]) -> str:
    if isinstance(value, dict):
        return f"`[{spelling}]` is a table; settings stand at the top level of the file"
    key = spelling.lower().replace("-", "_").removeprefix("loopwatch_")
    near = difflib.get_close_matches(key, known, n=1)
    advice = f"did you mean `{near[0]}`?" if near else "`loopwatch COMMAND --help` lists the settings"
    return f"unknown setting `{spelling}`; {advice}"


def _checked(option: click.Option, value: Any, folder: Path) -> Any:
    if option.multiple:
        return [
            _checked_one(option, item, folder) for item in (value if isinstance(value, list) else [value])
        ]
    return _checked_one(option, value, folder)


def _checked_one(option: click.Option, value: Any, folder: Path) -> Any:
    # Click alone would take 2.5 for 2 and `true` for 1.
    accepted, wanted = _toml_types(option.type)
    if type(value) not in accepted:
        raise click.BadParameter(f"must be {wanted}")
    if isinstance(option.type, click.Path):
        # Whether it exists matters only to the command that uses it.
        return folder.expanduser() / Path(value).expanduser()
    option.type.convert(value, option, None)
    return value


def _toml_types(option_type: click.ParamType) -> tuple[tuple[type, ...], str]:
    if isinstance(option_type, click.types.BoolParamType):
        return (bool,), "true or false, without quotes"
    if isinstance(option_type, click.types.IntParamType):
        return (int,), "a whole number, without quotes"
    if isinstance(option_type, click.types.FloatParamType):
        return (int, float), "a number, without quotes"
    return (str,), "text in quotes"
