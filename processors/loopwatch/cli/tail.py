"""`loopwatch tail`: the processor's outputs as they come."""

import asyncio
import textwrap
from pathlib import Path
from typing import get_args

import click
import msgspec

from loopwatch.cli.display.screen import json_option, open_screen, print_json_line
from loopwatch.cli.display.text import one_line, visible
from loopwatch.cli.filters import Filter, project_option, session_option
from loopwatch.cli.options import data_dir_option, settings_options
from loopwatch.events.outputs import Output
from loopwatch.kafka.settings import KafkaSettings, TopicSettings

_TYPES = [str(kind.__struct_config__.tag) for kind in get_args(Output)]
_CHANNELS = {
    "context": "told the agent",
    "for_person": "told the person",
    "deny": "refused a call",
    "ask": "asked the person",
    "stop_run": "stopped the run",
    "send_back": "sent the agent back",
}
_POLL_S = 0.5


@click.command()
@click.option(
    "-n",
    "--last",
    type=click.IntRange(0),
    default=200,
    show_default=True,
    help="Earlier outputs to show first.",
)
@click.option("--from-beginning", is_flag=True, help="First show every output that Kafka still holds.")
@click.option("--follow/--no-follow", default=True, show_default=True, help="Then wait for new ones.")
@session_option
@project_option
@click.option(
    "--type", "types", type=click.Choice(_TYPES), multiple=True, help="Only these; may be repeated."
)
@click.option(
    "--delivered", is_flag=True, help="Show instead what this machine's bridge really told agents and people."
)
@data_dir_option
@json_option
@settings_options("kafka", KafkaSettings)
@settings_options("topics", TopicSettings)
def command(
    last: int,
    from_beginning: bool,
    follow: bool,
    session: str | None,
    project: str | None,
    types: tuple[str, ...],
    delivered: bool,
    data_dir: Path,
    as_json: bool,
    kafka: KafkaSettings,
    topics: TopicSettings,
) -> None:
    """Show the latest advice and corrections, and follow them."""
    from loopwatch.cli.receiving import show_outputs
    from loopwatch.cli.serving import serve

    wanted, earlier = Filter(session, project, types), None if from_beginning else last
    if not delivered:
        serve(show_outputs(kafka, topics, open_screen(as_json), wanted, earlier, follow))
    elif types:
        raise click.UsageError("--type does not go with --delivered: one delivery may hold several outputs.")
    else:
        serve(_show_deliveries(data_dir, as_json, wanted, earlier, follow))


async def _show_deliveries(
    data_dir: Path, as_json: bool, wanted: Filter, last: int | None, follow: bool
) -> None:
    from loopwatch.bridge.channel import bridge_folder
    from loopwatch.bridge.storage import read_deliveries

    number = 0
    while True:
        rows = read_deliveries(Path(bridge_folder(str(data_dir))), after=number)
        deliveries = [one for _, one in rows if wanted.takes_session(one.session_id, one.project)]
        for one in deliveries if last is None else deliveries[max(len(deliveries) - last, 0) :]:
            if as_json:
                print_json_line(msgspec.json.encode(one))
            else:
                heading = f"{one.timestamp.astimezone():%Y-%m-%d %H:%M:%S}  {one.agent}  {one.session_id}"
                click.echo(f"{one_line(heading)}  {_CHANNELS[one.channel]}")
                click.echo(textwrap.indent(visible(one.text), "    ") + "\n")
        if not follow:
            if not deliveries:
                click.echo("Nothing has been delivered.", err=True)
            return
        number, last = rows[-1][0] if rows else number, None
        await asyncio.sleep(_POLL_S)
