"""`loopwatch status`: whether the parts are up, and the sessions that are stuck now."""

import asyncio
import sys
import time
from pathlib import Path

import click

from loopwatch.cli.display.fleet import live_status, print_status
from loopwatch.cli.display.screen import json_option
from loopwatch.cli.display.text import counted
from loopwatch.cli.filters import project_option
from loopwatch.cli.options import data_dir_option, settings_options
from loopwatch.cli.serving import serve
from loopwatch.errors import LoopwatchError
from loopwatch.kafka.settings import KafkaSettings

# Far enough back to find where a loop that is still open began.
_LOOK_BACK_S = 24 * 3600.0
_REFRESH_S = 1.0


@click.command()
@click.option(
    "--live/--no-live",
    default=None,
    help="Keep the list up to date.  [default: in a terminal, without --json]",
)
@project_option
@json_option
@settings_options("kafka", KafkaSettings)
@data_dir_option
def command(
    live: bool | None, project: str | None, as_json: bool, kafka: KafkaSettings, data_dir: Path
) -> None:
    """Show whether Loopwatch is up, and which sessions are stuck now.

    A session leaves the list when its check passes, when it gives up, or after 30 silent minutes.
    """
    if live and as_json:
        raise click.UsageError("--live is for a terminal. To follow as JSON, use `loopwatch tail --json`.")
    is_live = not as_json and (sys.stdout.isatty() if live is None else live)
    run = serve if is_live else asyncio.run
    run(_show(kafka, data_dir, project, is_live, as_json))


async def _show(
    kafka: KafkaSettings, data_dir: Path, project: str | None, is_live: bool, as_json: bool
) -> None:
    from loopwatch.operations.fleet_watch import watch_fleet

    async with watch_fleet(kafka, _LOOK_BACK_S, follow=is_live, project=project) as watch:
        if not is_live:
            await watch.read()
            print_status(await _parts(kafka, data_dir), watch.loops.at(time.time()), as_json)
            return
        with live_status() as show:
            while True:
                await watch.read(_REFRESH_S)
                show(await _parts(kafka, data_dir), watch.loops.at(time.time()))


async def _parts(kafka: KafkaSettings, data_dir: Path) -> str:
    from loopwatch.bridge.channel import is_running
    from loopwatch.kafka.probe import KafkaUnavailableError
    from loopwatch.operations.doctor import processor_count

    bridge = "the bridge is up" if is_running(data_dir) else "no bridge on this machine"
    try:
        count = await processor_count(kafka)
    except KafkaUnavailableError:
        return f"Kafka at {kafka.broker} does not answer, so this list is old; {bridge}."
    except LoopwatchError as refusal:
        return f"The processors cannot be counted; {bridge}. {refusal}"
    processors = counted(count, "processor") if count else "NO processor, so this list is old"
    return f"Kafka at {kafka.broker}: {processors}; {bridge}."
