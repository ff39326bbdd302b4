"""`loopwatch publish`: files to Kafka."""

import asyncio
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import click
import orjson

from loopwatch.cli.display.screen import json_option, open_screen, print_json_line
from loopwatch.cli.display.text import counted
from loopwatch.cli.options import settings_options
from loopwatch.cli.reading import Reading, as_project_option, files_argument
from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import Json
from loopwatch.events.timestamps import to_datetime
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.readers.inputs import STDIN, Entry

if TYPE_CHECKING:
    from loopwatch.client.client import Client

_MAX_BATCH_EVENTS = 500


@click.command()
@files_argument(required=True)
@json_option
@as_project_option
@settings_options("kafka", KafkaSettings)
@settings_options("topics", TopicSettings)
def command(
    files: tuple[Path, ...],
    as_json: bool,
    as_project: str | None,
    kafka: KafkaSettings,
    topics: TopicSettings,
) -> None:
    """Send logs to Kafka, for the processor.

    FILES are read as `replay` reads them, and give the same findings.
    A bad record is reported and not sent, the rest go on, and the exit code is then 1.
    """
    screen = open_screen(as_json)
    reading = Reading(files, screen, as_project)
    _send(reading, kafka, topics)
    summary = reading.summary
    if as_json:
        counts = {"events": summary.events, "sessions": len(summary.sessions), "errors": summary.errors}
        print_json_line(orjson.dumps(counts))
    else:
        click.echo(f"Published {summary.extent}.")
        if summary.events:
            screen.note("`loopwatch tail` shows what a running processor finds in them.")
    reading.exit_if_any_was_bad()


def _send(reading: Reading, kafka: KafkaSettings, topics: TopicSettings) -> None:
    """In order and in batches. A live pipe's events are not held back to fill one."""
    from loopwatch.client.client import Client

    # Reading blocks, so the event loop runs only while a batch is sent.
    with asyncio.Runner() as runner:
        client = runner.run(Client.from_settings(kafka, topics).__aenter__())
        batch: list[Entry] = []

        def flush() -> None:
            if batch:
                runner.run(_send_batch(client, [(entry, _completed(entry)) for entry in batch], reading))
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
        finally:
            runner.run(client.__aexit__(None))


async def _send_batch(client: "Client", batch: list[tuple[Entry, Json]], reading: Reading) -> None:
    from aiokafka.errors import MessageSizeTooLargeError

    try:
        await client.publish_many([record for _, record in batch], require_actor=False)
        return
    except BadInputError as error:
        # The added fields took a record over the limit.
        refusal = error
    except LoopwatchError as error:
        if not isinstance(error.__cause__, MessageSizeTooLargeError):
            raise
        refusal = BadInputError(Cause.TOO_LARGE, "it is above the topic's max.message.bytes")
    if len(batch) == 1:
        reading.refuse(batch[0][0], refusal)
        return
    # Any that were sent already count once, by their ids.
    for one in batch:
        await _send_batch(client, [one], reading)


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
