"""Where a command's findings go. `JsonLines` is for programs, and `terminal.Terminal` for people."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import click

from loopwatch.cli.display.summary import Summary
from loopwatch.cli.display.text import one_line, visible_json
from loopwatch.events.outputs import Output, encode_output
from loopwatch.readers.inputs import Problem, Source

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object a line, and nothing else."
)


class Screen(Protocol):
    def show(self, output: Output, *, with_diff: bool = True) -> None: ...

    def report(self, problem: Problem) -> None:
        click.echo(one_line(str(problem)), err=True)

    def note(self, text: str) -> None:
        """Tell a person, on standard error, what is going on."""
        return

    def summarise(self, summary: Summary) -> None:
        return

    @contextmanager
    def reading(self, sources: Sequence[Source]) -> Iterator[None]:
        """While this lasts, `advance` moves a progress bar."""
        yield

    def advance(self, size_bytes: int) -> None:
        return


class JsonLines(Screen):
    def show(self, output: Output, *, with_diff: bool = True) -> None:
        print_json_line(encode_output(output))


def print_json_line(encoded: bytes) -> None:
    sys.stdout.buffer.write(visible_json(encoded) + b"\n")
    sys.stdout.buffer.flush()


def open_screen(as_json: bool) -> Screen:
    if as_json:
        return JsonLines()
    from loopwatch.cli.display.terminal import Terminal

    return Terminal()
