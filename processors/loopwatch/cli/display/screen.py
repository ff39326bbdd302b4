"""Where a command's findings go. This one is for programs; `terminal.Terminal` is for people."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from loopwatch.cli.display.summary import Summary
from loopwatch.cli.display.text import one_line
from loopwatch.events.outputs import Output, encode_output
from loopwatch.readers.inputs import Problem, Source

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object a line, and nothing else."
)


class Screen:
    def show(self, output: Output) -> None:
        print_json_line(encode_output(output))

    def show_brief(self, output: Output) -> None:
        """For people, leave out the diff."""
        self.show(output)

    def report(self, problem: Problem) -> None:
        click.echo(one_line(str(problem)), err=True)

    def note(self, text: str) -> None:
        """Tell a person, on standard error, what is going on."""

    def summarise(self, summary: Summary) -> None:
        pass

    @contextmanager
    def reading(self, sources: Sequence[Source]) -> Iterator[None]:
        """While this lasts, `advance` moves a progress bar."""
        yield

    def advance(self, size_bytes: int) -> None:
        pass


def print_json_line(encoded: bytes) -> None:
    sys.stdout.buffer.write(encoded + b"\n")
    sys.stdout.buffer.flush()


def open_screen(as_json: bool) -> Screen:
    if as_json:
        return Screen()
    from loopwatch.cli.display.terminal import Terminal

    return Terminal()
