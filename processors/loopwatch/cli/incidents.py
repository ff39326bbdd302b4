"""`loopwatch incidents`: the causes that several sessions share."""

import asyncio
import time

import click

from loopwatch.cli.display.fleet import print_incidents
from loopwatch.cli.display.screen import json_option
from loopwatch.cli.filters import project_option
from loopwatch.cli.options import FiniteFloat, settings_options
from loopwatch.fleet import Incident
from loopwatch.kafka.settings import KafkaSettings


@click.command()
@click.option("--hours", type=FiniteFloat(0), default=24.0, show_default=True, help="How far back to look.")
@project_option
@json_option
@settings_options("kafka", KafkaSettings)
def command(hours: float, project: str | None, as_json: bool, kafka: KafkaSettings) -> None:
    """List the causes that several sessions were stuck on, the one that wasted most attempts first."""
    print_incidents(asyncio.run(_incidents(kafka, 3600 * hours, project)), hours, as_json)


async def _incidents(kafka: KafkaSettings, within_s: float, project: str | None) -> list[Incident]:
    from loopwatch.operations.fleet_watch import watch_fleet

    async with watch_fleet(kafka, within_s, follow=False, project=project) as watch:
        await watch.read()
        return watch.loops.incidents(time.time(), within_s)
