"""Outputs for a command: those that Kafka holds, those to come, and corrections from files."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from operator import itemgetter
from pathlib import Path

import click
import orjson

from loopwatch.cli.display.screen import Screen
from loopwatch.cli.filters import Filter
from loopwatch.cli.reading import Reading
from loopwatch.client.client import Client
from loopwatch.client.decoding import decode_output
from loopwatch.client.subscription import SeenIds, Selection
from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.outputs import Ack, Correction, Output
from loopwatch.kafka.connection import wait_for_kafka
from loopwatch.kafka.reader import Reader
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, require_topics
from loopwatch.pipeline import Pipeline

_TIMEOUT_S = 30.0
_PROBE_EVERY_S = 5.0
_SORTED_AT_ONCE = 10_000

# An output, and when it reached Kafka in milliseconds.
Arrival = tuple[int, Output]


async def stored_corrections(kafka: KafkaSettings, wanted: Filter) -> list[Output]:
    topic = Topics.under(kafka.topic_prefix).corrections
    await wait_for_kafka(kafka, timeout_s=0)
    await require_topics(kafka, TopicSettings(create_topics=False), [topic])
    arrivals = [arrival async for arrival in _stored(kafka, [topic], wanted, backlog=None)]
    return in_order(arrivals)


def in_order(arrivals: Iterable[Arrival]) -> list[Output]:
    """Partitions are read in any order, so within one millisecond the events' own times decide."""
    return [output for _, output in sorted(arrivals, key=lambda one: (one[0], one[1].timestamp))]


async def show_outputs(
    kafka: KafkaSettings,
    topics: TopicSettings,
    screen: Screen,
    wanted: Filter,
    last: int | None,
    follow: bool,
) -> None:
    """Show the `last` outputs, or all for None, and then new ones."""
    async with Client.from_settings(kafka, topics) as client:
        # Its start is fixed first, so that nothing falls between the old and the new.
        new = await client.subscribe(shadow=True)
        shown = SeenIds()

        def show_once(output: Output) -> None:
            if shown.is_new(output.id):
                screen.show(output)

        if last != 0:
            await _show_earlier(kafka, screen, wanted, last, show_once)
        if not follow:
            if not shown:
                screen.note("No outputs.")
            return
        screen.note(f"Following {kafka.broker}. Ctrl-C stops.")
        watching = asyncio.create_task(_tell_of_outages(kafka))
        try:
            async for output in new:
                if wanted.takes(output):
                    show_once(output)
        finally:
            watching.cancel()


async def _tell_of_outages(kafka: KafkaSettings) -> None:
    """The subscription resumes by itself, but silence would pass for healthy agents."""
    was_away = False
    while True:
        await asyncio.sleep(_PROBE_EVERY_S)
        try:
            await wait_for_kafka(kafka, timeout_s=0)
            is_away = False
        except LoopwatchError:
            is_away = True
        if is_away != was_away:
            click.echo(
                f"Kafka at {kafka.broker} is {'away; waiting for it' if is_away else 'back'}.", err=True
            )
        was_away = is_away


async def _show_earlier(
    kafka: KafkaSettings, screen: Screen, wanted: Filter, last: int | None, show: Callable[[Output], None]
) -> None:
    names = Topics.under(kafka.topic_prefix)
    # With a filter, the last matches may lie any distance back.
    backlog = last + 1 if last and wanted == Filter() else None
    held: list[Arrival] = []
    left_out = False

    def settle(is_final: bool) -> None:
        nonlocal left_out
        held[:] = sorted({output.id: (at_ms, output) for at_ms, output in held}.values(), key=itemgetter(0))
        if last and len(held) > last:
            del held[:-last]
            left_out = True
        if is_final and left_out:
            screen.note(f"The last {last:,}; --from-beginning shows all.")
        if is_final or not last:
            for _, output in held:
                show(output)
            held.clear()

    async with aclosing(
        _stored(kafka, [names.recommendations, names.corrections], wanted, backlog)
    ) as stored:
        async for arrival in stored:
            held.append(arrival)
            if len(held) >= (last or 0) + _SORTED_AT_ONCE:
                settle(is_final=False)
    settle(is_final=True)


async def _stored(
    kafka: KafkaSettings, topics: list[str], wanted: Filter, backlog: int | None
) -> AsyncGenerator[Arrival, None]:
    """Up to `backlog` records of each partition, or all for None."""
    reader = Reader(
        kafka,
        topics,
        from_beginning=backlog is None,
        follow=False,
        timeout_s=_TIMEOUT_S,
        backlog=backlog or 0,
    )
    everything = Selection(None, None, shadow=True, acks_topic="")
    try:
        await reader.open()
        while record := await reader.next():
            output = everything.take(record)
            if output is not None and not isinstance(output, Ack) and wanted.takes(output):
                yield record.timestamp, output
    finally:
        await reader.close()


@contextmanager
def gathered_corrections(
    files: Sequence[Path], wanted: Filter, screen: Screen, kafka: KafkaSettings, pipeline: Pipeline
) -> Iterator[list[Correction]]:
    """With no files, ask Kafka. If a file had a bad record, exit with 1 afterwards."""
    if not files:
        yield _corrections(asyncio.run(stored_corrections(kafka, wanted)))
        return
    reading = Reading(files, screen)
    yield _corrections(filter(wanted.takes, _found_or_saved(reading, pipeline)))
    reading.exit_if_any_was_bad()


def _corrections(outputs: Iterable[Output]) -> list[Correction]:
    return [output for output in outputs if isinstance(output, Correction)]


def _found_or_saved(reading: Reading, pipeline: Pipeline) -> Iterator[Output]:
    for entry, outputs in reading.replayed(pipeline):
        if entry.record.get("type") != "correction" or "divergence_id" not in entry.record:
            yield from outputs
            continue
        try:
            saved = decode_output(orjson.dumps(entry.record))
        except ValueError as error:
            reading.refuse(entry, BadInputError(Cause.WRONG_TYPE, f"not a correction: {error!s:.200}"))
        else:
            yield from [saved] if saved else []
