"""What the commands that take files share: their argument, their bad records and their exit code."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path

import click

from loopwatch.agents.install import log_files
from loopwatch.agents.registry import AGENTS
from loopwatch.cli.display.screen import Screen
from loopwatch.cli.display.summary import Summary
from loopwatch.cli.display.text import counted
from loopwatch.cli.options import Command
from loopwatch.cli.projects import Projects
from loopwatch.detectors.memory.decisions import remembered
from loopwatch.detectors.sessions import Session
from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.outputs import Output
from loopwatch.pipeline import Pipeline
from loopwatch.readers.inputs import LOG_SUFFIXES, Entry, Problem, Skipped, find_sources, read_events
from loopwatch.state.store import MemoryStore
from loopwatch.state.transaction import State

# Eviction goes by arrival, and a file's records all arrive at once.
ARRIVAL_S = 0.0
# A year of logs can be many gigabytes, and this is often a newcomer's first command.
_MAX_FOUND_BYTES = 500 * 2**20


def files_argument(*, required: bool) -> Callable[[Command], Command]:
    # A file that cannot be read is reported in its turn, and the others go on.
    path = click.Path(path_type=Path, allow_dash=True, readable=False)
    return click.argument("files", nargs=-1, required=required, type=path)


as_project_option = click.option(
    "--as-project",
    metavar="NAME",
    help="Take all input as one project, and read the files in the order of their first times.",
)


def _machine_logs(screen: Screen) -> list[Path]:
    found = {agent.title: files for agent in AGENTS.values() if (files := log_files(agent))}
    if not found:
        titles = ", ".join(agent.title for agent in AGENTS.values() if agent.logs)
        raise LoopwatchError(
            f"found no log of {titles} on this machine. Name a file or folder, or - for stdin."
        )
    newest = sorted(chain(*found.values()), key=lambda file: -file.stat().st_mtime)
    before = accumulate((file.stat().st_size for file in newest), initial=0)
    chosen = [file for file, size_bytes in zip(newest, before, strict=False) if size_bytes < _MAX_FOUND_BYTES]
    counts = (f"{counted(len(files), 'log')} of {title}" for title, files in found.items())
    screen.note(f"Found {', '.join(counts)}.")
    if len(chosen) < len(newest):
        screen.note(f"Reading the newest {len(chosen)}. To read all of an agent's, name its folder.")
    return chosen


class Reading:
    def __init__(self, paths: Sequence[Path], screen: Screen, as_project: str | None = None) -> None:
        """With no paths, it reads the logs of this machine's agents."""
        files = paths or _machine_logs(screen)
        self.sources = find_sources(files, in_time_order=bool(as_project) or not paths, were_found=not paths)
        if not self.sources:
            raise LoopwatchError(f"found no log ({' '.join(LOG_SUFFIXES)}) in {', '.join(map(str, paths))}")
        self.summary = Summary(files=len(self.sources))
        self._screen = screen
        self._projects = Projects([source.path for source in self.sources], as_project)

    def entries(self, before_waiting: Callable[[], None] = lambda: None) -> Iterator[Entry]:
        def on_read(size_bytes: int) -> None:
            before_waiting()
            self._screen.advance(size_bytes)

        with self._screen.reading(self.sources):
            for item in read_events(self.sources, on_read, self._projects.placed):
                if isinstance(item, Problem):
                    self._report(item)
                elif isinstance(item, Skipped):
                    self.summary.files -= 1
                    self.summary.skipped_files += 1
                else:
                    self.summary.events += 1
                    self.summary.sessions.add((item.event.header.project, item.event.header.session_id))
                    self.summary.has_read = self.summary.has_read or item.says_something
                    yield item

    def replayed(self, pipeline: Pipeline) -> Iterator[tuple[Entry, list[Output]]]:
        """Each event that counts, with its outputs."""
        store = MemoryStore()
        sessions: dict[tuple[str, str], Session] = defaultdict(Session)
        for entry in self.entries():
            try:
                outputs = pipeline.process(entry.event, store, ARRIVAL_S)
            except BadInputError as error:
                self.refuse(entry, error)
                continue
            header = entry.event.header
            if not sessions[header.project, header.session_id].admit(entry.event) and not outputs:
                self.summary.resends += 1
                continue
            for output in outputs:
                self.summary.add(output)
            yield entry, outputs
        projects = dict.fromkeys(project for project, _ in sessions)
        learned = (
            (project, item)
            for project in projects
            for item in remembered(State(store, pipeline.retention, project, ARRIVAL_S))
        )
        self.summary.learned = sorted(learned, key=lambda pair: -pair[1].told)

    def outputs(self, pipeline: Pipeline) -> Iterator[Output]:
        return (output for _, outputs in self.replayed(pipeline) for output in outputs)

    def refuse(self, entry: Entry, error: BadInputError) -> None:
        self.summary.events -= 1
        self._report(Problem(entry.source, entry.line, str(error)))

    def exit_if_any_was_bad(self) -> None:
        if self.summary.errors:
            sys.exit(1)
        if self.summary.skipped_files and not self.summary.has_read:
            raise LoopwatchError("nothing could be read: none of the files is a log in a known format")

    def _report(self, problem: Problem) -> None:
        self.summary.errors += problem.count
        self._screen.report(problem)
