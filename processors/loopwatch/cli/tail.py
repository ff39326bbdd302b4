"""`loopwatch tail`: the processor's outputs as they come."""

from typing import get_args

import click

from loopwatch.cli.display.screen import json_option, open_screen
from loopwatch.cli.filters import Filter, project_option, session_option
from loopwatch.cli.options import settings_options
from loopwatch.events.outputs import Output
from loopwatch.kafka.settings import KafkaSettings, TopicSettings

_TYPES = [str(kind.__struct_config__.tag) for kind in get_args(Output)]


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
    as_json: bool,
    kafka: KafkaSettings,
    topics: TopicSettings,
) -> None:
    """Show the latest advice and corrections, and follow them."""
    from loopwatch.cli.receiving import show_outputs
    from loopwatch.cli.serving import serve

    wanted = Filter(session, project, types)
    serve(show_outputs(kafka, topics, open_screen(as_json), wanted, None if from_beginning else last, follow))
