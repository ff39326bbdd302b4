"""`loopwatch doctor`."""

import asyncio
import sys

import click
import orjson

from loopwatch.cli.display.screen import json_option, print_json_line
from loopwatch.cli.display.text import one_line
from loopwatch.cli.options import FiniteFloat, settings_options
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.operations.doctor import examine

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
def command(patience_s: float, as_json: bool, kafka: KafkaSettings) -> None:
    """Check Java, the connection, the topics, the processors and their lag.

    It changes nothing. The exit code is 1 if a check failed; a warning leaves it 0.
    """
    sys.exit(0 if asyncio.run(_report(kafka, patience_s, as_json)) else 1)


async def _report(kafka: KafkaSettings, patience_s: float, as_json: bool) -> bool:
    is_well = True
    async for diagnosis in examine(kafka, patience_s):
        is_well &= diagnosis.status != "failed"
        if as_json:
            print_json_line(orjson.dumps(diagnosis))
        else:
            status = click.style(f"{diagnosis.status:<8}", fg=_COLOURS[diagnosis.status], bold=True)
            click.echo(f"{status} {diagnosis.check:<13} {one_line(diagnosis.message)}")
    return is_well
