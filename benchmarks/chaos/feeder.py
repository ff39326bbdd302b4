"""Publishes the load at a steady rate, in order, whatever happens to Kafka."""

import asyncio
import threading
import time
from collections.abc import Sequence
from typing import Self

from benchmarks.rig.remote import Remote
from benchmarks.rig.workload import Record
from loopwatch.kafka.records import send_all
from loopwatch.processor.engine.cluster import KAFKA_FAULTS, started

_TICK_S = 0.02
_MAX_LOT = 500


class Feeder:
    def __init__(self, remote: Remote, records: Sequence[Record]) -> None:
        self.records = records
        self.sent = 0
        self._remote = remote
        self._released = 0
        # When the latest release was, how many had been sent by then, and the events a second since.
        self._pace = (0.0, 0, 0.0)
        self._is_closed = False
        self._thread = threading.Thread(target=lambda: asyncio.run(self._feed()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._thread.join(5)

    def release(self, count: int, over_s: float) -> None:
        """Send `count` more, and those still waiting, within `over_s`."""
        released = min(self._released + count, len(self.records))
        self._pace = (time.monotonic(), self.sent, (released - self.sent) / over_s)
        self._released = released

    def wait_until_sent(self) -> None:
        while self.sent < self._released and self._thread.is_alive():
            time.sleep(_TICK_S)

    async def _feed(self) -> None:
        while not self._is_closed:
            try:
                async with started(self._remote.producer(request_timeout_ms=5000)) as producer:
                    while not self._is_closed:
                        since_s, sent, rate = self._pace
                        due = sent + int(rate * (time.monotonic() - since_s))
                        lot = self.records[self.sent : min(due, self._released, self.sent + _MAX_LOT)]
                        await send_all(producer, self._remote.addressed(lot))
                        self.sent += len(lot)
                        await asyncio.sleep(_TICK_S)
            except KAFKA_FAULTS:
                # Part of the lot may have arrived. Sending it again is a resend, which must change nothing.
                await asyncio.sleep(0.2)
