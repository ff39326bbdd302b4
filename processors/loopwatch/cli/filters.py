"""Which outputs a command is asked about."""

from dataclasses import dataclass

import click

from loopwatch.events.outputs import Output, output_type

session_option = click.option("--session", metavar="ID", help="Only this session's.")
project_option = click.option("--project", metavar="NAME", help="Only this project's.")


@dataclass(frozen=True)
class Filter:
    session: str | None = None
    project: str | None = None
    types: tuple[str, ...] = ()

    def takes(self, output: Output) -> bool:
        return (
            self.session in (None, output.session_id)
            and self.project in (None, output.project)
            and (not self.types or output_type(output) in self.types)
        )
