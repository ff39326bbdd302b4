"""Corrections in all their revisions: from Kafka, from logs, or from outputs saved with --json."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import orjson

from loopwatch.cli.display.screen import Screen
from loopwatch.cli.filters import Filter
from loopwatch.cli.reading import Reading
from loopwatch.client.decoding import decode_output
from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.outputs import Correction, Output
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.pipeline import Pipeline


@contextmanager
def gathered_corrections(
    files: Sequence[Path], wanted: Filter, screen: Screen, kafka: KafkaSettings, pipeline: Pipeline
) -> Iterator[list[Correction]]:
    """With no files, ask Kafka. If a file had a bad record, exit with 1 afterwards."""
    if not files:
        from loopwatch.cli.receiving import stored_corrections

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
