"""`loopwatch divergences`: where people corrected agents."""

import json
from itertools import chain
from pathlib import Path

import click
import msgspec

from loopwatch.cli.display.screen import Screen, json_option, open_screen
from loopwatch.cli.display.summary import standing_corrections
from loopwatch.cli.filters import Filter, project_option, session_option
from loopwatch.cli.options import settings_options
from loopwatch.cli.reading import files_argument
from loopwatch.cli.receiving import gathered_corrections
from loopwatch.events.outputs import Correction
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.pipeline import Pipeline


@click.command()
@files_argument(required=False)
@click.option("--list", "as_list", is_flag=True, help="Say what each correction changed. The default.")
@click.option("--show-diff", is_flag=True, help="Also show each one's diff.")
@click.option("--generate-corrections", is_flag=True, help="Print each one's correction candidate, as JSON.")
@session_option
@project_option
@json_option
@settings_options("kafka", KafkaSettings)
@settings_options("pipeline", Pipeline)
def command(
    files: tuple[Path, ...],
    as_list: bool,
    show_diff: bool,
    generate_corrections: bool,
    session: str | None,
    project: str | None,
    as_json: bool,
    kafka: KafkaSettings,
    pipeline: Pipeline,
) -> None:
    """Show people's corrections, silent and verbal.

    They come from Kafka, or from FILES: logs as `replay` reads them, or outputs saved with --json.
    Each is given at its last revision, and retracted ones are left out.
    """
    if generate_corrections and (as_list or show_diff):
        raise click.UsageError("--generate-corrections prints JSON: leave out --list and --show-diff.")
    screen = open_screen(as_json)
    with gathered_corrections(files, Filter(session, project), screen, kafka, pipeline) as revisions:
        corrections = standing_corrections(revisions)
        if generate_corrections:
            _print_candidates(corrections, as_json)
        else:
            _show_by_session(corrections, screen, show_diff)
        if not corrections:
            screen.note(f"No corrections{f' in session {session}' if session else ''}.")


def _print_candidates(corrections: list[Correction], one_a_line: bool) -> None:
    candidates = [msgspec.to_builtins(correction.correction_candidate) for correction in corrections]
    for value in candidates if one_a_line else [candidates]:
        # Escaped to ASCII, since this too may go to a terminal.
        click.echo(json.dumps(value, indent=None if one_a_line else 2))


def _show_by_session(corrections: list[Correction], screen: Screen, with_diffs: bool) -> None:
    sessions: dict[tuple[str, str], list[Correction]] = {}
    for correction in corrections:
        sessions.setdefault((correction.project, correction.session_id), []).append(correction)
    for correction in chain.from_iterable(sessions.values()):
        screen.show(correction, with_diff=with_diffs)
