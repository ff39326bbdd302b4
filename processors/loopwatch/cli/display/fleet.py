"""Stuck sessions and incidents, as tables for people or JSON lines for programs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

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


def print_status(parts: str, loops: list[ReportedLoop], as_json: bool) -> None:
    if as_json:
        click.echo(parts, err=True)
        _print_json(loops, _SESSION_FIELDS)
    else:
        _print(_status(parts, loops))


@contextmanager
def live_status() -> Iterator[Callable[[str, list[ReportedLoop]], None]]:
    with Live(auto_refresh=False) as live:
        yield lambda parts, loops: live.update(_status(parts, loops), refresh=True)


def print_incidents(incidents: list[Incident], hours: float, as_json: bool) -> None:
    if as_json:
        _print_json(incidents, _INCIDENT_FIELDS)
    elif incidents:
        _print(_incidents_table(incidents))
    else:
        click.echo(f"No cause was shared by several sessions in the last {hours:g} hours.")


def _print_json(rows: Sequence[object], fields: Sequence[str]) -> None:
    for row in rows:
        print_json_line(orjson.dumps({name: getattr(row, name) for name in fields}, option=orjson.OPT_UTC_Z))


def _print(content: Group | Table) -> None:
    if (console := Console()).is_terminal:
        console.print(content)
        return
    console = Console(width=_PIPE_COLUMNS)
    with console.capture() as captured:
        console.print(content)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _status(parts: str, loops: list[ReportedLoop]) -> Group:
    if not loops:
        return Group(Text(one_line(parts), "dim"), Text("No session is stuck."))
    heading = Text(f"{counted(len(loops), 'session')} stuck", "bold red")
    return Group(Text(one_line(parts), "dim"), heading, _sessions_table(loops))


def _sessions_table(loops: list[ReportedLoop]) -> Table:
    table = _table("Session", "Project", "Since", "Attempts", "Kind", "On")
    for loop in loops:
        kind = f"{loop.kind}, handed over" if loop.handed_over else loop.kind
        what = ": ".join(filter(None, (loop.file, loop.cause)))
        _add(table, loop.session_id, loop.project, _time(loop.since), f"{loop.attempts:,}", kind, what)
    return table


def _incidents_table(incidents: list[Incident]) -> Table:
    table = _table("Attempts", "Sessions", "Projects", "Stuck now", "First", "Last", "Kind", "Cause")
    for one in incidents:
        counts = (f"{count:,}" for count in (one.attempts, one.sessions, len(one.projects), one.stuck_now))
        _add(table, *counts, _time(one.first), _time(one.last), one.kind, one.cause)
    return table


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True, max_width=40)
    # One line a row: in a narrow terminal the last column gives way.
    table.add_column(headings[-1], no_wrap=True, ratio=1, min_width=20)
    table.expand = True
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
