"""`loopwatch publish`: files to Kafka."""

from pathlib import Path

import click
import orjson

from loopwatch.cli.display.screen import json_option, open_screen, print_json_line
from loopwatch.cli.options import settings_options
from loopwatch.cli.reading import Reading, files_argument
from loopwatch.kafka.settings import KafkaSettings, TopicSettings


@click.command()
@files_argument(required=True)
@json_option
@settings_options("kafka", KafkaSettings)
@settings_options("topics", TopicSettings)
def command(files: tuple[Path, ...], as_json: bool, kafka: KafkaSettings, topics: TopicSettings) -> None:
    """Send logs to Kafka, for the processor.

    FILES are read as `replay` reads them, and give the same findings.
    A bad record is reported and not sent, the rest go on, and the exit code is then 1.
    """
    from loopwatch.cli.sending import send

    screen = open_screen(as_json)
    reading = Reading(files, screen)
    send(reading, kafka, topics)
    summary = reading.summary
    if as_json:
        counts = {"events": summary.events, "sessions": len(summary.sessions), "errors": summary.errors}
        print_json_line(orjson.dumps(counts))
    else:
        click.echo(f"Published {summary.extent}.")
        if summary.events:
            screen.note("`loopwatch tail` shows what a running processor finds in them.")
    reading.exit_if_any_was_bad()
