"""Which outputs a command is asked about."""

from dataclasses import dataclass

import click

from loopwatch.events.outputs import Output, output_type

session_option = click.option("--session", metavar="ID", help="Only this session's, or this log's.")
project_option = click.option("--project", metavar="NAME", help="Only this project's.")


@dataclass(frozen=True)
class Filter:
    session: str | None = None
    project: str | None = None
    types: tuple[str, ...] = ()

    def takes(self, output: Output) -> bool:
        is_of_type = not self.types or output_type(output) in self.types
        return is_of_type and self.takes_session(output.session_id, output.project)

    def takes_session(self, session_id: str, project: str) -> bool:
        is_of_session = self.session is None or _is_part_of(session_id, self.session)
        return is_of_session and self.project in (None, project)


def _is_part_of(session_id: str, session: str) -> bool:
    """The readers name a log's runs `FILE#2`, and a session's sub-agents `SESSION/agent-ID`."""
    return session_id == session or session_id.startswith((f"{session}#", f"{session}/agent-"))
