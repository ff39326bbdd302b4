"""Findings in colour. Event text goes in as `Text`, so rich never reads it as markup."""

import io
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn
from rich.text import Text

from loopwatch.cli.display.cards import describe
from loopwatch.cli.display.summary import Summary
from loopwatch.cli.display.text import one_line
from loopwatch.events.outputs import Output
from loopwatch.readers.inputs import STDIN, Problem, Source

_LABEL_STYLES = {
    "hint": "cyan",
    "stuck": "bold red",
    "recovered": "bold green",
    "correction": "bold yellow",
    "retracted": "yellow",
    "overwrite": "bold magenta",
    "lesson": "bold blue",
    "notice": "bold magenta",
    "known fix": "bold blue",
    "memory": "blue",
    "still stuck": "red",
    "gave up": "red",
}
_DIFF_STYLES = {"-": "red", "+": "green", " ": "dim"}
_INDENT = " " * 4
_MAX_TEXT_COLUMNS = 120
_PROGRESS_AFTER_S = 0.5


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Rich would exit with 1, which here means a bad record.
        raise BrokenPipeError


class Terminal:
    def __init__(self) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        self._out = _Console(soft_wrap=True, highlight=False, markup=False, emoji=False)
        self._err = _Console(soft_wrap=True, highlight=False, markup=False, emoji=False, stderr=True)
        self._session: tuple[str, str] | None = None
        self._progress: Progress | None = None
        self._progress_from_s = 0.0

    def show(self, output: Output, *, with_diff: bool = True) -> None:
        card = describe(output)
        # Time 0 stands for events that gave none.
        when = f"{output.timestamp:%H:%M:%S} " if output.timestamp.timestamp() else ""
        title = Text.assemble(
            (when, "dim"),
            (card.label, _LABEL_STYLES[card.label]),
            (f" {card.place}" if card.place else "", "bold"),
            (f"  {', '.join(card.facts)}" if card.facts else "", "dim"),
        )
        lines = [*self._heading(output), title, *map(Text, self._indented(card.text))]
        lines += [Text.assemble((f"{_INDENT}{name}: ", "dim"), value) for name, value in card.details]
        if with_diff:
            lines += [
                Text(f"{_INDENT}{sign} {text}".rstrip(), _DIFF_STYLES[sign]) for sign, text in card.diff
            ]
        self._out.print(Text("\n").join(lines))

    def _heading(self, output: Output) -> list[Text]:
        previous, self._session = self._session, (output.project, output.session_id)
        if previous == self._session:
            return []
        project = "" if output.project == output.session_id else f"  project {one_line(output.project)}"
        day = f"  {output.timestamp:%Y-%m-%d} UTC" if output.timestamp.timestamp() else ""
        heading = Text.assemble(
            (f"Session {one_line(output.session_id)}", "bold underline"), (project + day, "dim")
        )
        return [Text(), heading] if previous else [heading]

    def _indented(self, text: str) -> list[str]:
        lines = [_INDENT + line for line in text.split("\n") if line.strip()]
        if not self._out.is_terminal:
            return lines
        return [
            part
            for line in lines
            for part in textwrap.wrap(
                line,
                max(40, min(self._out.width, _MAX_TEXT_COLUMNS)),
                # What a quotation wraps onto is still quoted.
                subsequent_indent=_INDENT + "> " * line.startswith(f"{_INDENT}> "),
                break_long_words=False,
                break_on_hyphens=False,
            )
        ]

    def report(self, problem: Problem) -> None:
        self._aside(Text(one_line(str(problem)), "red"))

    def note(self, text: str) -> None:
        self._aside(Text(one_line(text), "dim"))

    def _aside(self, text: Text) -> None:
        (self._progress.console if self._progress else self._err).print(text)

    def summarise(self, summary: Summary) -> None:
        lines = [Text()] if self._session else []
        lines.append(Text.assemble(("Summary", "bold underline"), f"  {summary.extent}"))
        rows = [row for row in summary.rows() if row[2]]
        for label, name, count, parts in rows:
            lines.append(Text.assemble((f"  {name:<20}", _LABEL_STYLES[label]), f"{count:>7,}"))
            lines += [Text(f"    {part:<18}{part_count:>7,}") for part, part_count in parts]
        if not rows:
            lines.append(
                Text("  No loops and no corrections." if summary.has_read else "  Nothing was read.")
            )
        if mistakes := summary.recurring_mistakes():
            lines += [Text(), Text("What your agents keep getting wrong", "bold underline")]
            lines += [Text(line) for mistake in mistakes for line in self._indented(f"- {one_line(mistake)}")]
        self._out.print(Text("\n").join(lines))

    @contextmanager
    def reading(self, sources: Sequence[Source]) -> Iterator[None]:
        # Standard input has no known end, and its writer may be using the terminal.
        if self._err.is_terminal and sys.stderr.isatty() and all(source.path != STDIN for source in sources):
            self._progress = Progress(
                "Reading",
                BarColumn(),
                DownloadColumn(),
                TimeRemainingColumn(),
                # Findings stay above the bar only if one console prints both.
                console=self._out if sys.stdout.isatty() else self._err,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._progress.add_task("", total=sum(map(_size_bytes, sources)) or None)
            self._progress_from_s = time.monotonic() + _PROGRESS_AFTER_S
        try:
            yield
        finally:
            if self._progress and self._progress.live.is_started:
                self._progress.stop()
            self._progress = None

    def advance(self, size_bytes: int) -> None:
        if self._progress:
            self._progress.advance(self._progress.task_ids[0], size_bytes)
            if time.monotonic() > self._progress_from_s:
                self._progress.start()


def _size_bytes(source: Source) -> int:
    with suppress(OSError):
        return source.path.stat().st_size
    return 0
