"""Keeps a picture of all agents up to date from the recommendations topic."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from loopwatch.client.subscription import Selection
from loopwatch.events.outputs import Ack
from loopwatch.fleet import OpenLoops
from loopwatch.kafka.connection import wait_for_kafka
from loopwatch.kafka.reader import Reader
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, require_topics

MAX_EARLIER_OUTPUTS = 200_000
_TIMEOUT_S = 30.0


class FleetWatch:
    def __init__(self, reader: Reader, project: str | None) -> None:
        self.loops = OpenLoops()
        self._reader = reader
        self._selection = Selection(None, project, shadow=True, acks_topic="")

    async def read(self, for_s: float | None = None) -> None:
        """Take in outputs for so long, or up to the end of a watch that does not follow."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(for_s):
                while record := await self._reader.next():
                    output = self._selection.take(record)
                    if output is not None and not isinstance(output, Ack):
                        self.loops.add(output, record.timestamp / 1000)


@contextlib.asynccontextmanager
async def watch_fleet(
    kafka: KafkaSettings, within_s: float, *, follow: bool, project: str | None = None
) -> AsyncIterator[FleetWatch]:
    """It starts `within_s` back, or MAX_EARLIER_OUTPUTS back if that is later."""
    topics = [Topics.under(kafka.topic_prefix).recommendations]
    await wait_for_kafka(kafka, timeout_s=0)
    await require_topics(kafka, TopicSettings(create_topics=False), topics)
    reader = Reader(kafka, topics, from_beginning=True, follow=follow, timeout_s=_TIMEOUT_S)
    try:
        await reader.open()
        await reader.skip_to(time.time() - within_s, MAX_EARLIER_OUTPUTS)
        yield FleetWatch(reader, project)
    finally:
        await reader.close()
