"""Sends a person's decision to the processor of a project, and waits for its answer."""

import asyncio
import contextlib
import tempfile
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from loopwatch.errors import LoopwatchError
from loopwatch.events.outputs import Memory
from loopwatch.events.wire import Decision
from loopwatch.kafka.settings import KafkaSettings, TopicSettings

if TYPE_CHECKING:
    from loopwatch.bridge.workspace import Workspace

_TIMEOUT_S = 20.0

own_project_option = click.option(
    "--project", metavar="NAME", help="As `tail` shows it.  [default: that of the current folder]"
)


def decide(decision: Decision, project: str | None, kafka: KafkaSettings) -> Memory:
    memory = asyncio.run(_ask(decision, project or own_workspace().project, kafka))
    if memory.error:
        raise LoopwatchError(f"In project {memory.project}, {memory.error}.")
    return memory


def own_workspace() -> "Workspace":
    from loopwatch.bridge.workspace import locate

    with tempfile.TemporaryDirectory() as scratch:
        return locate(Path.cwd().resolve(), Path(scratch, "empty.git"))


async def _ask(decision: Decision, project: str, kafka: KafkaSettings) -> Memory:
    from loopwatch.client.client import Client

    session_id = f"decision-{uuid.uuid4().hex[:12]}"
    event = {"tool": "Decision", "actor": "tool", "session_id": session_id, "project": project}
    async with Client.from_settings(kafka, TopicSettings(create_topics=False)) as client:
        answers = await client.subscribe(session_id=session_id)
        await client.publish(event | {"decision": msgspec.to_builtins(decision)})
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_S):
                async for answer in answers:
                    if isinstance(answer, Memory):
                        return answer
    later = (
        ""
        if decision.action == "list"
        else " The decision is in Kafka, and holds once one of this version runs."
    )
    raise LoopwatchError(f"No processor answered in {_TIMEOUT_S:g} s; see `loopwatch doctor`.{later}")
