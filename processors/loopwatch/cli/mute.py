"""`loopwatch mute`: silences a kind of advice."""

import click

from loopwatch.cli.deciding import decide, own_project_option
from loopwatch.cli.display.text import one_line
from loopwatch.cli.options import settings_options
from loopwatch.detectors.memory.decisions import MUTABLE_KINDS
from loopwatch.events.wire import Decision
from loopwatch.kafka.settings import KafkaSettings


@click.command(epilog=f"KIND is one of {', '.join(MUTABLE_KINDS)}.")
@click.argument("kind", type=click.Choice(MUTABLE_KINDS), metavar="KIND")
@click.option("--session", metavar="ID", help="Only in this session.")
@click.option("--undo", is_flag=True, help="Let it speak again.")
@own_project_option
@settings_options("kafka", KafkaSettings)
def command(kind: str, session: str | None, undo: bool, project: str | None, kafka: KafkaSettings) -> None:
    """Keep a KIND of advice from the agents of a project. It is still recorded, marked as shadow."""
    decision = Decision(action="unmute" if undo else "mute", kind=kind, session=session)
    memory = decide(decision, project, kafka)
    where = f"session {session} of " * bool(session) + f"project {memory.project}"
    click.echo(one_line(f"{'Unmuted' if undo else 'Muted'} {kind} in {where}."))
