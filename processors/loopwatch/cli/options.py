"""Turns settings dataclasses into command-line options."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

import click

from loopwatch.locations import default_data_dir

Command = Callable[..., Any]

ENVIRONMENT_PREFIX = "LOOPWATCH_"

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=default_data_dir,
    show_default="~/.local/share/loopwatch",
    help="Where Kafka's data, the tables and the bridge's spool are kept.",
)


class FiniteFloat(click.FloatRange):
    """NaN passes every range check, and then no window ever closes."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


def settings_options(argument: str, settings_type: type[Any]) -> Callable[[Command], Command]:
    """Add an option per field, and pass the command one settings object as `argument`.

    A field that is itself a settings dataclass adds its own fields.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_settings(**values: Any) -> Any:
            settings = _build(settings_type, values)
            return command(**values, **{argument: settings})

        for field in reversed(setting_fields(settings_type)):
            _option(field)(with_settings)
        return with_settings

    return decorate


def setting_fields(settings_type: Any) -> list[dataclasses.Field[Any]]:
    return [
        leaf
        for field in dataclasses.fields(settings_type)
        for leaf in (setting_fields(field.type) if dataclasses.is_dataclass(field.type) else [field])
    ]


def settings_flags(*settings: Any) -> Iterator[str]:
    """Yield the options that give a command these settings objects."""
    for one in settings:
        for field in dataclasses.fields(one):
            flag, value = field.name.replace("_", "-"), getattr(one, field.name)
            if dataclasses.is_dataclass(value):
                yield from settings_flags(value)
            elif value != field.default:
                yield f"--{'' if value else 'no-'}{flag}" if field.type is bool else f"--{flag}={value}"


def _build(settings_type: Any, values: dict[str, Any]) -> Any:
    def take(field: dataclasses.Field[Any]) -> Any:
        return _build(field.type, values) if dataclasses.is_dataclass(field.type) else values.pop(field.name)

    return settings_type(**{field.name: take(field) for field in dataclasses.fields(settings_type)})


def _option(field: dataclasses.Field[Any]) -> Callable[[Command], Command]:
    flag = field.name.replace("_", "-")
    return click.option(
        f"--{flag}/--no-{flag}" if field.type is bool else f"--{flag}",
        field.name,
        type=_click_type(field),
        default=field.default,
        show_default=True,
        help=field.metadata["help"],
    )


def _click_type(field: dataclasses.Field[Any]) -> Any:
    plain = next((option for option in get_args(field.type) if option is not type(None)), field.type)
    bounds = field.metadata["minimum"], field.metadata["maximum"]
    if field.metadata["choices"]:
        return click.Choice(field.metadata["choices"], case_sensitive=False)
    if plain is float:
        return FiniteFloat(*bounds)
    if plain is int and bounds != (None, None):
        return click.IntRange(*bounds)
    return click.Path(path_type=Path) if plain is Path else plain
