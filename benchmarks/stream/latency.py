"""The time from publishing an event to reading its advice, at a steady rate."""

import asyncio
import gc
import statistics
import time
from collections.abc import Sequence

import msgspec

from benchmarks.rig.remote import Remote
from benchmarks.rig.workload import Record
from loopwatch.kafka.records import send_all

_TICK_S = 0.005
_QUIET_MS = 2000


class _Event(msgspec.Struct, frozen=True):
    session_id: str
    event_id: str


class _Output(msgspec.Struct):
    session_id: str
    caused_by: str


def latencies_ms(remote: Remote, records: Sequence[Record], events_per_s: float) -> tuple[float, float]:
    """Return the median and the 99th percentile.

    An event's time starts when it was due to be sent, so a publisher that falls behind hides nothing.
    """
    due_s = {
        msgspec.json.decode(value, type=_Event): n / events_per_s for n, (_, value) in enumerate(records)
    }
    # A collection in this process would count against the processor.
    gc.disable()
    try:
        arrivals = asyncio.run(_arrivals(remote, records, events_per_s))
    finally:
        gc.enable()
    delays_ms = []
    for at_s, value in arrivals:
        output = msgspec.json.decode(value, type=_Output)
        delays_ms.append(1000 * (at_s - due_s[_Event(output.session_id, output.caused_by)]))
    percentiles = statistics.quantiles(delays_ms, n=100)
    return percentiles[49], percentiles[98]


async def _arrivals(
    remote: Remote, records: Sequence[Record], events_per_s: float
) -> list[tuple[float, bytes]]:
    async with remote.producer() as producer, remote.consumer() as consumer:
        consumer.assign(remote.partitions_of(remote.topics.recommendations))
        await consumer.seek_to_end()
        await producer.partitions_for(remote.topics.envelopes)
        started_s, arrivals = time.monotonic(), []

        async def publish() -> None:
            sent = 0
            while sent < len(records):
                await asyncio.sleep(_TICK_S)
                due = int((time.monotonic() - started_s) * events_per_s)
                await send_all(producer, remote.addressed(records[sent:due]))
                sent = due

        publishing = asyncio.create_task(publish())
        while (fetched := await consumer.getmany(timeout_ms=_QUIET_MS)) or not publishing.done():
            at_s = time.monotonic() - started_s
            arrivals += [(at_s, record.value) for lot in fetched.values() for record in lot]
        await publishing
    return arrivals
