"""A debugger worker: it reports each repair attempt, and turns the advice into the next attempt's messages.

Run it with `loopwatch up` going to see the messages for three attempts that fail alike:

    python examples/debugger_worker.py [HOST:PORT]
"""

import asyncio
import json
import sys
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from loopwatch import (
    Ack,
    Client,
    KafkaSettings,
    Lesson,
    LoopwatchError,
    Output,
    Overwrite,
    RetryHint,
    Stuck,
    Subscription,
)

Json = dict[str, Any]


def envelope(patch: str, language: str, error: Json | None) -> Json:
    """`error` is what the checker said of `patch`: file, line, column, code and message."""
    return {
        "patch_data": {"patched_code": patch, "language": language},
        "metadata": {"rebanker_raw": error or {"status": "clean"}},
    }


def chat_messages(advice: Sequence[Output], attempt: int, last_patch: str, language: str) -> list[Json]:
    """What to add to the model's conversation before attempt number `attempt`."""
    messages: list[Json] = [
        {"role": "system", "content": output.message}
        for output in advice
        if isinstance(output, Stuck | Overwrite | Lesson)
    ]
    for hint in advice:
        if isinstance(hint, RetryHint):
            previous = hint.rebanker_previous
            start = {
                "type": "attempt.start",
                "attempt": attempt,
                "error_type": previous.error_code,
                "message": previous.error_message,
                "last_patch": last_patch,
                "language": language,
                "rebanker_previous": msgspec.to_builtins(previous),
            }
            messages.append({"role": "user", "content": start})
    return messages


class Session:
    def __init__(self, client: Client, replies: Subscription[Output | Ack], names: Json) -> None:
        self._client = client
        self._replies = replies
        self._names = names

    async def report(self, event: Json, timeout_s: float = 30) -> list[Output]:
        """Publish an event and return the advice it caused. The ack says when there is no more to come."""
        event_id = await self._client.publish(self._names | event | {"ack": True})
        outputs: dict[str, Output] = {}
        expected: list[str] | None = None
        async with asyncio.timeout(timeout_s):
            while expected is None or not outputs.keys() >= set(expected):
                reply = await anext(self._replies)
                if not isinstance(reply, Ack):
                    outputs[reply.id] = reply
                elif reply.caused_by == event_id:
                    expected = reply.output_ids
        return [outputs[output_id] for output_id in expected]


@asynccontextmanager
async def open_session(client: Client, project: str) -> AsyncIterator[Session]:
    session_id = f"debugger-{uuid.uuid4().hex[:8]}"
    async with client.subscribe(session_id=session_id, acks=True) as replies:
        yield Session(client, replies, {"session_id": session_id, "project": project})


async def main(broker: str = KafkaSettings.broker, topic_prefix: str = KafkaSettings.topic_prefix) -> None:
    async with Client(broker, topic_prefix) as client, open_session(client, "examples") as session:
        for attempt, body in enumerate(("price * rate", "rate * price", "round(price * rate)"), 1):
            patch = f"def tax(price):\n    return {body}\n"
            error = {
                "file": "tax.py",
                "line": 2,
                "code": "NameError",
                "message": "name 'rate' is not defined",
            }
            advice = await session.report(envelope(patch, "python", error))
            for message in chat_messages(advice, attempt + 1, patch, "python"):
                print(json.dumps(message))


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:]))
    except LoopwatchError as error:
        sys.exit(str(error))
