"""`loopwatch replay`: the pipeline over files, with no broker."""

import sys
from pathlib import Path

import click

from loopwatch.cli.options import settings_options
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.outputs import encode_output
from loopwatch.pipeline import Pipeline
from loopwatch.readers.inputs import Problem, find_sources, read_events
from loopwatch.state.store import MemoryStore


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True, readable=False)
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line, and nothing else.")
@settings_options("pipeline", Pipeline)
def command(files: tuple[Path, ...], as_json: bool, pipeline: Pipeline) -> None:
    """Run the detectors over event files or agents' logs, with no broker."""
    store, failed = MemoryStore(), False
    for item in read_events(find_sources(files)):
        if not isinstance(item, Problem):
            try:
                for output in pipeline.process(item.event, store, 0.0):
                    sys.stdout.buffer.write(encode_output(output) + b"\n")
                    sys.stdout.buffer.flush()
                continue
            except BadInputError as error:
                item = Problem(item.source, item.line, str(error))
        click.echo(str(item), err=True)
        failed = failed or item.is_error
    sys.exit(failed)
