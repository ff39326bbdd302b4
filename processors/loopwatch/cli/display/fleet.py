"""Stuck sessions and incidents, as tables for people or JSON lines for programs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

import click
import orjson
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from loopwatch.cli.display.screen import print_json_line
from loopwatch.cli.display.text import counted, one_line
from loopwatch.fleet import Incident, ReportedLoop

_SESSION_FIELDS = (
    "session_id",
    "project",
    "loop_id",
    "kind",
    "file",
    "cause",
    "since",
    "last",
    "attempts",
    "handed_over",
)
_INCIDENT_FIELDS = ("cause", "kind", "attempts", "sessions", "projects", "stuck_now", "first", "last")
# A pipe has no edge at which to cut a line.
_PIPE_COLUMNS = 1000
# A narrower terminal gets fewer columns, so that the cause stays in sight.
_ALL_STATUS_COLUMNS = 150
_ALL_INCIDENT_COLUMNS = 110


def print_status(parts: str, loops: list[ReportedLoop], as_json: bool) -> None:
    if as_json:
        click.echo(parts, err=True)
        _print_json(loops, _SESSION_FIELDS)
    else:
        _print(partial(_status, parts, loops))


@contextmanager
def live_status() -> Iterator[Callable[[str, list[ReportedLoop]], None]]:
    with Live(auto_refresh=False) as live:
        yield lambda parts, loops: live.update(_status(parts, loops, live.console.width), refresh=True)


def print_incidents(incidents: list[Incident], hours: float, as_json: bool) -> None:
    if as_json:
        _print_json(incidents, _INCIDENT_FIELDS)
    elif incidents:
        _print(partial(_incidents_table, incidents))
    else:
        click.echo(f"No cause was shared by several sessions in the last {hours:g} hours.")


def _print_json(rows: Sequence[object], fields: Sequence[str]) -> None:
    for row in rows:
        print_json_line(orjson.dumps({name: getattr(row, name) for name in fields}, option=orjson.OPT_UTC_Z))


def _print(content: Callable[[int], Group | Table]) -> None:
    """`content` is given the width."""
    if (console := Console()).is_terminal:
        console.print(content(console.width))
        return
    console = Console(width=_PIPE_COLUMNS)
    with console.capture() as captured:
        console.print(content(_PIPE_COLUMNS))
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _status(parts: str, loops: list[ReportedLoop], width: int) -> Group:
    if not loops:
        return Group(Text(one_line(parts), "dim"), Text("No session is stuck."))
    heading = Text(f"{counted(len(loops), 'session')} stuck", "bold red")
    if handed_over := sum(loop.handed_over for loop in loops):
        heading.append(f", {handed_over:,} handed over")
    table = _sessions_table(loops) if width >= _ALL_STATUS_COLUMNS else _narrow_sessions_table(loops)
    return Group(Text(one_line(parts), "dim"), heading, table)


def _sessions_table(loops: list[ReportedLoop]) -> Table:
    table = _table("Session", "Project", "Since", "Attempts", "Kind", "On")
    for loop in loops:
        kind = f"{loop.kind}, handed over" if loop.handed_over else loop.kind
        what = ": ".join(filter(None, (loop.file, loop.cause)))
        _add(table, loop.session_id, loop.project, _time(loop.since), f"{loop.attempts:,}", kind, what)
    return table


def _narrow_sessions_table(loops: list[ReportedLoop]) -> Table:
    table = _table("Session", "Project", "Since", "Attempts", "On", max_width=12)
    for loop in loops:
        project, what = loop.project.rpartition("/")[2], loop.cause or loop.kind
        _add(table, loop.session_id, project, _time(loop.since), f"{loop.attempts:,}", what)
    return table


def _incidents_table(incidents: list[Incident], width: int) -> Table:
    headings = ["Attempts", "Sessions", "Projects", "Stuck now", "First", "Last", "Kind", "Cause"]
    left_out = () if width >= _ALL_INCIDENT_COLUMNS else ("Projects", "Stuck now", "Kind")
    table = _table(*(heading for heading in headings if heading not in left_out))
    # There are few incidents, and the cause is what they are read for.
    table.columns[-1].no_wrap, table.columns[-1].overflow = False, "fold"
    for one in incidents:
        counts = (f"{count:,}" for count in (one.attempts, one.sessions, len(one.projects), one.stuck_now))
        cells = zip(headings, (*counts, _time(one.first), _time(one.last), one.kind, one.cause), strict=True)
        _add(table, *(cell for heading, cell in cells if heading not in left_out))
    return table


def _table(*headings: str, max_width: int = 40) -> Table:
    table = Table(box=None, pad_edge=False, expand=True)
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True, max_width=max_width)
    # One line a row: the last column takes the room that is left.
    table.add_column(headings[-1], no_wrap=True, ratio=1)
    return table


def _add(table: Table, *cells: str) -> None:
    table.add_row(*(Text(one_line(cell)) for cell in cells))


def _time(when: datetime) -> str:
    local = when.astimezone()
    return (
        f"{local:%H:%M:%S}"
        if local.date() == datetime.now(UTC).astimezone().date()
        else f"{local:%b %d %H:%M}"
    )
