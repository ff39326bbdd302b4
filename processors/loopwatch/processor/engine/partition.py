"""One partition, from its restored state until it is given up or something fails.

Records change state in memory, and their outputs go to the outbox. Beside that, a checkpoint
  1. sets aside the changes and the offsets reached,
  2. waits until Kafka has every output so far,
  3. commits changes and offsets in one transaction,
  4. writes the changes to RocksDB.
A failure at any step drops this object. Its successor starts from the last commit, and as the
pipeline is deterministic it sends the same outputs again.
"""

import asyncio
import contextlib
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.kafka.records import Mail, size_of
from loopwatch.processor.engine.changelog import Changelog
from loopwatch.processor.engine.handler import Handler
from loopwatch.processor.engine.isolation import Isolation, ending_process_after
from loopwatch.processor.engine.outbox import Outbox
from loopwatch.processor.engine.store import BufferedStore
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.settings import ProcessorSettings
from loopwatch.state.retention import RetentionSettings

# A round at half load fits in one slice, so its outputs leave together.
_SLICE_S = 0.025
# Reading Kafka's answer to one send and writing the next takes 11 turns of the loop, through as many tasks.
# With fewer, outputs would leave only after every second slice.
_TURNS_BETWEEN_SLICES = 16
# Processing pauses at either of these, and a checkpoint starts early at half.
_MAX_HELD_BYTES = 16 * 1024 * 1024
# Of one topic. So a record that ended the previous owner lies within this many offsets of the last commit.
MAX_UNCOMMITTED_OFFSETS = 20_000
_SUSPECTS_AFTER_CRASH = 1000
# Moved records are unread until their checkpoint, so it comes soon.
_MOVE_DELAY_S = 0.02
_ROOM_POLL_S = 0.01
_SWEEP_STEP_KEYS = 100
_SWEEPS_PER_LIFETIME = 24


class TimeSlice:
    """Shares the event loop between the detectors and everything else."""

    def __init__(self) -> None:
        # Over from the start, or the last outputs of the round before could wait for all of this one.
        self.ends_at_s = 0.0

    async def renew_if_over(self) -> None:
        if time.monotonic() > self.ends_at_s:
            for _ in range(_TURNS_BETWEEN_SLICES):
                await asyncio.sleep(0)
            self.ends_at_s = time.monotonic() + _SLICE_S


@dataclass(frozen=True)
class Services:
    """What a worker's partitions share."""

    handler: Handler
    isolation: Isolation
    outbox: Outbox
    metrics: Metrics
    settings: ProcessorSettings
    retention: RetentionSettings


class Partition:
    def __init__(
        self,
        services: Services,
        changelog: Changelog,
        store: BufferedStore,
        offsets: dict[str, int],
        suspects_end: dict[str, int],
    ) -> None:
        self._services = services
        self._changelog = changelog
        self.store = store
        # By topic, the next offset to process and the one last committed.
        self.offsets = offsets
        self.committed = dict(offsets)
        # By topic, the offset below which records are processed in isolation.
        self._suspects_end = suspects_end
        self.progress_at_s = time.monotonic()
        self.is_open = True
        self._fault: Exception | None = None
        self._moves: Mail = defaultdict(list)
        self._checkpoint_due = asyncio.Event()
        self._turn = asyncio.Lock()

    async def process(
        self, topic: str, records: Sequence[ConsumerRecord], next_offset: int, time_slice: TimeSlice
    ) -> None:
        """Never raises: a failure closes the partition, and `run` raises it."""
        try:
            if (records[0].offset if records else next_offset) < self.offsets[topic]:
                raise KafkaError(f"{topic} went back to an earlier offset; it was recreated or truncated")
            done = 0
            while done < len(records) and self.is_open:
                self.offsets[topic] = records[done].offset
                await time_slice.renew_if_over()
                # Another topic's record must not change the state while the child works on it.
                async with self._turn:
                    if not await self._has_room():
                        break
                    if records[done].offset < self._suspects_end[topic]:
                        await self._process_suspect(records[done])
                        done += 1
                    else:
                        done = self._process_until(time_slice.ends_at_s, topic, records, done)
                if self._moves or self._load() > 0.5:
                    self._checkpoint_due.set()
            if self.is_open:
                self.offsets[topic] = next_offset
        except Exception as fault:
            self._fault = fault
            self.close()

    def close(self) -> None:
        """Take no more records. `run` returns after a last checkpoint."""
        self.is_open = False
        self._checkpoint_due.set()

    async def run(self) -> None:
        sweeping = asyncio.create_task(self._sweep_for_ever())
        try:
            while True:
                await self._wait_until_due()
                is_last = not self.is_open
                if self._fault:
                    raise self._fault
                await self._checkpoint(is_last)
                if is_last:
                    return
        finally:
            self.close()
            sweeping.cancel()

    def _process_until(
        self, until_s: float, topic: str, records: Sequence[ConsumerRecord], start: int
    ) -> int:
        """Return the index of the next record."""
        handler, store, moves = self._services.handler, self.store, self._moves
        offset_limit = self.committed[topic] + MAX_UNCOMMITTED_OFFSETS
        with ending_process_after(self._services.settings.record_timeout_s):
            for index in range(start, len(records)):
                record = records[index]
                if record.offset >= offset_limit or (index > start and time.monotonic() > until_s):
                    return index
                handler.settle(record, handler.evaluate(record, store), moves)
                self.offsets[topic] = record.offset + 1
        return len(records)

    async def _process_suspect(self, record: ConsumerRecord) -> None:
        outcome = await self._services.isolation.evaluate(record, self.store, lambda: self.is_open)
        if not self.is_open:
            return
        self._services.handler.settle(record, outcome, self._moves)
        self.offsets[record.topic] = record.offset + 1
        if isinstance(outcome, BadInputError) and outcome.cause == Cause.WORKER_CRASH:
            # An agent that tries again sends much the same record.
            end = max(self._suspects_end[record.topic], record.offset + _SUSPECTS_AFTER_CRASH)
            self._suspects_end[record.topic] = end

    async def _has_room(self) -> bool:
        """Wait until more may be held in memory. False if the partition closed meanwhile."""
        while self.is_open and (self._services.outbox.is_full or self._load() >= 1):
            self._checkpoint_due.set()
            await asyncio.sleep(_ROOM_POLL_S)
        return self.is_open

    def _load(self) -> float:
        """What awaits a checkpoint, as a share of what may."""
        moved = sum(size_of(record) for records in self._moves.values() for record in records)
        offsets = max(at - self.committed[topic] for topic, at in self.offsets.items())
        return max((self.store.changed_bytes + moved) / _MAX_HELD_BYTES, offsets / MAX_UNCOMMITTED_OFFSETS)

    async def _wait_until_due(self) -> None:
        # Partitions open together. Were their checkpoints to stay together, advice would wait for them all.
        interval_s = self._services.settings.checkpoint_interval_s * random.uniform(0.5, 1.5)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(interval_s):
                await self._checkpoint_due.wait()
        if self._moves:
            await asyncio.sleep(_MOVE_DELAY_S)
        self._checkpoint_due.clear()

    async def _checkpoint(self, is_last: bool) -> None:
        offsets = {topic: at for topic, at in self.offsets.items() if at != self.committed[topic]}
        is_orderly_end = is_last and all(at >= self._suspects_end[t] for t, at in self.offsets.items())
        if not (offsets or self.store.has_changes or is_orderly_end):
            return
        changes, moves = self.store.begin_checkpoint(), self._moves
        self._moves = defaultdict(list)
        await self._services.outbox.flush()
        previous = self.store.copy.bookkeeping.bookmark
        bookmark = await self._changelog.commit(changes, moves, offsets, previous, closed=is_orderly_end)
        self.store.end_checkpoint(bookmark)
        self._services.metrics.checkpoints.inc()
        if offsets:
            self.committed |= offsets
            self.progress_at_s = time.monotonic()

    async def _sweep_for_ever(self) -> None:
        """Expiry walks RocksDB itself, so it finds idle values and needs no memory of them."""
        retention = self._services.retention
        pause_s = max(1.0, min(retention.session_ttl_s, retention.project_ttl_s) / _SWEEPS_PER_LIFETIME)
        place = None
        try:
            while await self._has_room():
                place = self.store.drop_expired(place, _SWEEP_STEP_KEYS, retention, time.time())
                await asyncio.sleep(pause_s if place is None else 0.001)
        except Exception as fault:
            self._fault = fault
            self.close()


@dataclass(frozen=True)
class Batch:
    """What a fetch brought for one partition of one topic."""

    partition: Partition
    source: TopicPartition
    records: list[ConsumerRecord]
    # Beyond the last record when transaction markers or aborted records follow it.
    next_offset: int


@dataclass(frozen=True)
class Fetch:
    """The batches of one topic, which are one event to its agent."""

    batches: list[Batch]
    _done: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def by_topic(cls, batches: Iterable[Batch]) -> list["Fetch"]:
        grouped = defaultdict(list)
        for batch in batches:
            grouped[batch.source.topic].append(batch)
        return [cls(own) for own in grouped.values()]

    @property
    def is_wanted(self) -> bool:
        return any(batch.partition.is_open for batch in self.batches)

    async def process(self) -> None:
        time_slice = TimeSlice()
        for batch in self.batches:
            await batch.partition.process(batch.source.topic, batch.records, batch.next_offset, time_slice)
        self._done.set()

    async def wait_until_processed(self) -> None:
        """Faust drops the events it holds at a rebalance; their partitions are closed by then."""
        while self.is_wanted and not self._done.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0.1):
                    await self._done.wait()
