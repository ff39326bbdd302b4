"""`loopwatch lessons`: recurring corrections, for an AGENTS.md."""

from pathlib import Path

import click
import msgspec
import orjson

from loopwatch.cli.display.markdown import lessons_markdown
from loopwatch.cli.display.screen import json_option, open_screen, print_json_line
from loopwatch.cli.display.text import counted
from loopwatch.cli.filters import Filter, project_option
from loopwatch.cli.options import settings_options
from loopwatch.cli.reading import files_argument
from loopwatch.cli.receiving import gathered_corrections
from loopwatch.detectors.memory.lessons import lessons_from
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.pipeline import Pipeline

# No event caused these lessons, so they have no id, session or time.
_FIELDS = ("project", "message", "pattern", "count", "examples")


@click.command()
@files_argument(required=False)
@project_option
@json_option
@settings_options("kafka", KafkaSettings)
@settings_options("pipeline", Pipeline)
def command(
    files: tuple[Path, ...], project: str | None, as_json: bool, kafka: KafkaSettings, pipeline: Pipeline
) -> None:
    """Print recurring corrections as Markdown for an AGENTS.md.

    They come from Kafka, or from FILES: logs as `replay` reads them, or outputs saved with --json.
    """
    screen = open_screen(as_json)
    with gathered_corrections(files, Filter(project=project), screen, kafka, pipeline) as corrections:
        lessons = lessons_from(corrections, pipeline.corrections)
        if as_json:
            for lesson in lessons:
                print_json_line(
                    orjson.dumps({name: msgspec.to_builtins(getattr(lesson, name)) for name in _FIELDS})
                )
        elif lessons:
            # UTF-8 whatever the locale, since it is meant for a file.
            click.echo(lessons_markdown(lessons).encode())
        else:
            times = counted(pipeline.corrections.lesson_after, "time")
            screen.note(f"No lessons: no correction was made {times} in one project.")
