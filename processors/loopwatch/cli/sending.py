"""Sends what is read, in order and in batches. A live pipe's events are not held back to fill one."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from loopwatch.cli.display.text import counted
from loopwatch.cli.reading import Reading
from loopwatch.client.client import Client
from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.json_codec import Json
from loopwatch.events.timestamps import to_datetime
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.readers.inputs import STDIN, Entry

_MAX_BATCH_EVENTS = 500


def send(reading: Reading, kafka: KafkaSettings, topics: TopicSettings) -> None:
    # Reading blocks, so the event loop runs only while a batch is sent.
    with asyncio.Runner() as runner, _opened(Client.from_settings(kafka, topics), runner) as client:
        batch: list[Entry] = []

        def flush() -> None:
            if batch:
                runner.run(_send_batch(client, batch, reading))
                batch.clear()

        try:
            for entry in reading.entries(before_waiting=flush):
                batch.append(entry)
                if len(batch) == _MAX_BATCH_EVENTS:
                    flush()
            flush()
        except LoopwatchError as error:
            sent = reading.summary.events - len(batch)
            if not (sent and batch):
                raise
            place = f"{batch[0].source}:{batch[0].line}"
            raise LoopwatchError(f"{error} Sent {counted(sent, 'event')}, all before {place}.") from error


@contextmanager
def _opened(client: Client, runner: asyncio.Runner) -> Iterator[Client]:
    runner.run(client.__aenter__())
    try:
        yield client
    finally:
        runner.run(client.__aexit__(None))


async def _send_batch(client: Client, batch: list[Entry], reading: Reading) -> None:
    try:
        await client.publish_many(map(_completed, batch), require_actor=False)
    except BadInputError as error:
        # The added fields took a record over the limit, and none was sent.
        if len(batch) == 1:
            reading.refuse(batch[0], error)
            return
        for entry in batch:
            await _send_batch(client, [entry], reading)


def _completed(entry: Entry) -> Json:
    """On Kafka, what a record leaves out would come from its key, offset and arrival, not from its file."""
    header = entry.event.header
    record = entry.record | {"session_id": header.session_id, "event_id": header.event_id}
    if entry.source.path == STDIN and not entry.has_own_id:
        # A file sent again is a resend, but the same line piped in again is another attempt.
        record["event_id"] = uuid.uuid4().hex
    if record.get("timestamp") is None:
        record["timestamp"] = to_datetime(header.timestamp_s).isoformat()
    return record
