"""`loopwatch doctor`."""

import asyncio
import sys
from pathlib import Path

import click
import orjson

from loopwatch.cli.display.screen import json_option, print_json_line
from loopwatch.cli.display.text import one_line
from loopwatch.cli.options import FiniteFloat, data_dir_option, settings_options
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.operations.doctor import Diagnosis, examine
from loopwatch.operations.machine import examine_machine

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.option(
    "--patience-s",
    type=FiniteFloat(0),
    default=10.0,
    show_default=True,
    help="How long waiting records may stand still before the processors count as stalled.",
)
@json_option
@settings_options("kafka", KafkaSettings)
@data_dir_option
def command(patience_s: float, as_json: bool, kafka: KafkaSettings, data_dir: Path) -> None:
    """Check Java, the connection, the topics, the processors and their lag, the bridge and the hooks.

    It changes nothing. The exit code is 1 if a check failed; a warning leaves it 0.
    """
    statuses = asyncio.run(_examine_kafka(kafka, patience_s, as_json))
    statuses += [_show(diagnosis, as_json) for diagnosis in examine_machine(data_dir)]
    sys.exit(int("failed" in statuses))


async def _examine_kafka(kafka: KafkaSettings, patience_s: float, as_json: bool) -> list[str]:
    return [_show(diagnosis, as_json) async for diagnosis in examine(kafka, patience_s)]


def _show(diagnosis: Diagnosis, as_json: bool) -> str:
    if as_json:
        print_json_line(orjson.dumps(diagnosis))
    else:
        status = click.style(f"{diagnosis.status:<8}", fg=_COLOURS[diagnosis.status], bold=True)
        click.echo(f"{status} {diagnosis.check:<13} {one_line(diagnosis.message)}")
    return diagnosis.status
