"""`loopwatch replay`: the pipeline over files, with no broker."""

from pathlib import Path

import click

from loopwatch.cli.display.screen import json_option, open_screen
from loopwatch.cli.options import settings_options
from loopwatch.cli.reading import Reading, files_argument
from loopwatch.pipeline import Pipeline


@click.command()
@files_argument(required=True)
@json_option
@settings_options("pipeline", Pipeline)
def command(files: tuple[Path, ...], as_json: bool, pipeline: Pipeline) -> None:
    """Run the detectors over event files or agents' logs, with no broker.

    FILES may be files, folders, or - for standard input. The format of each is detected.
    A bad record is reported, the rest go on, and the exit code is then 1.
    """
    screen = open_screen(as_json)
    reading = Reading(files, screen)
    try:
        for output in reading.outputs(pipeline):
            screen.show(output)
    except KeyboardInterrupt:
        screen.summarise(reading.summary)
        raise
    screen.summarise(reading.summary)
    reading.exit_if_any_was_bad()
