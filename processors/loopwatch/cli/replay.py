"""`loopwatch replay`: the pipeline over files, with no broker."""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from loopwatch.cli.display.screen import json_option, open_screen
from loopwatch.cli.options import settings_options
from loopwatch.cli.reading import Reading, as_project_option, files_argument
from loopwatch.errors import LoopwatchError
from loopwatch.events.outputs import KnownFix, Output
from loopwatch.pipeline import Pipeline
from loopwatch.readers.inputs import LOG_SUFFIXES


@click.command()
@files_argument(required=False)
@json_option
@as_project_option
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a report with plots and diffs to this file, as one self-contained page.",
)
@settings_options("pipeline", Pipeline)
def command(
    files: tuple[Path, ...], as_json: bool, as_project: str | None, page: Path | None, pipeline: Pipeline
) -> None:
    """Run the detectors over logs, with no broker.

    FILES are event files, agents' logs, folders of them, or - for standard input. Formats are detected.
    With no file, it finds the logs of the agents on this machine.
    A bad record is reported, the rest go on, and the exit code is then 1.
    """
    screen = open_screen(as_json)
    reading = Reading(files, screen, as_project)
    if page:
        _check_page(page, files)
    try:
        for output in _outputs_and_page(reading, pipeline, page) if page else reading.outputs(pipeline):
            if as_json or not _is_said_at_every_start(output):
                screen.show(output)
    except KeyboardInterrupt:
        screen.summarise(reading.summary)
        raise
    screen.summarise(reading.summary)
    if page:
        screen.note(f"The report is in {page}")
    reading.exit_if_any_was_bad()


def _is_said_at_every_start(output: Output) -> bool:
    """A person needs to read these once, and the summary ends with them."""
    return isinstance(output, KnownFix) and output.when in ("start", "compaction")


def _check_page(page: Path, files: tuple[Path, ...]) -> None:
    # `--html a.jsonl b.jsonl` is an easy slip, and must not destroy a log.
    is_input = page.exists() and any(file.exists() and file.samefile(page) for file in files)
    if is_input or page.suffix.lower() in LOG_SUFFIXES:
        raise LoopwatchError(f"--html takes the page to write, such as report.html; {page} looks like a log")
    if not page.parent.is_dir():
        raise LoopwatchError(f"cannot write {page}: there is no folder {page.parent}")
    if not os.access(page if page.exists() else page.parent, os.W_OK):
        raise LoopwatchError(f"cannot write {page}: it or its folder is read-only")


def _outputs_and_page(reading: Reading, pipeline: Pipeline, page: Path) -> Iterator[Output]:
    from loopwatch.cli.report.page import render_page
    from loopwatch.cli.report.story import Stories

    stories = Stories()
    for entry, outputs in reading.replayed(pipeline):
        stories.add(entry.event, outputs, entry.record.get("tokens"))
        yield from outputs
    page.write_bytes(render_page(stories, reading.summary))
