"""Reads topics from a fixed start, alone or as one of a group."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Collection

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, ConsumerStoppedError, IllegalStateError

from loopwatch.kafka.connection import connection_options, kafka_errors
from loopwatch.kafka.polling import Poller
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.kafka.stopping import stop_consumer, succeeds_in_time

_POLL_MS = 200
_COMMIT_EVERY_S = 1.0
# The group's partitions moved meanwhile.
_REBALANCED = (CommitFailedError, IllegalStateError)


class Reader(ConsumerRebalanceListener):  # type: ignore[misc]
    """A group's offsets pass a record only once the next one is asked for, or the reader closes cleanly."""

    def __init__(
        self,
        settings: KafkaSettings,
        topics: Collection[str],
        *,
        from_beginning: bool,
        follow: bool,
        timeout_s: float,
        group: str | None = None,
        backlog: int = 0,
    ) -> None:
        self._settings = settings
        self._topics = list(topics)
        self._follow = follow
        self._timeout_s = timeout_s
        self._group = group
        self._consumer = AIOKafkaConsumer(
            client_id="loopwatch",
            group_id=group,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_wait_ms=_POLL_MS,
            heartbeat_interval_ms=1000,
            # A member that worked through a long batch would neither commit nor count as alive meanwhile.
            max_poll_records=1 if group else None,
            request_timeout_ms=int(timeout_s * 1000),
            **connection_options(settings),
        )
        self._poller = Poller(self._consumer, _POLL_MS)
        self._from_beginning = from_beginning
        # Records before each partition's end at which to start.
        self._backlog = backlog
        self._ends: dict[TopicPartition, int] = {}
        self._fetched: deque[ConsumerRecord] = deque()
        self._in_hand: ConsumerRecord | None = None
        self._handled: dict[TopicPartition, int] = {}
        self._commit_at_s = 0.0

    async def open(self) -> None:
        """Once this returns, no later record is missed."""
        consumer = self._consumer
        with kafka_errors(self._settings):
            async with asyncio.timeout(2 * self._timeout_s):
                consumer.subscribe(self._topics, listener=self)
                await consumer.start()
                partitions = [
                    TopicPartition(topic, number)
                    for topic in self._topics
                    for number in consumer.partitions_for_topic(topic)
                ]
                self._ends = await consumer.end_offsets(partitions)
                if not self._from_beginning:
                    await self._skip_to_ends()

    async def _skip_to_ends(self) -> None:
        """A group that has read before goes on from there."""
        consumer = self._consumer
        while True:
            with contextlib.suppress(*_REBALANCED):
                mine = consumer.assignment()
                new = [one for one in mine if not self._group or await consumer.committed(one) is None]
                for partition in new:
                    consumer.seek(partition, max(0, self._ends[partition] - self._backlog))
                if self._group and new:
                    await consumer.commit({partition: self._ends[partition] for partition in new})
                return
            await asyncio.sleep(_POLL_MS / 1000)

    async def skip_to(self, time_s: float, most: int) -> None:
        """Leave out what is older than `time_s`, then the oldest of each partition, down to `most` in all."""
        with kafka_errors(self._settings):
            found = await self._consumer.offsets_for_times(
                dict.fromkeys(self._ends, max(0, int(time_s * 1000)))
            )
        counts = {
            one: max(0, end - found[one].offset) if found[one] else 0 for one, end in self._ends.items()
        }
        share = min(1.0, most / (sum(counts.values()) or 1))
        for partition, count in counts.items():
            self._consumer.seek(partition, self._ends[partition] - int(count * share))

    async def next(self) -> ConsumerRecord | None:
        """Return None at the end, or once closed. Cancelling it loses nothing."""
        self._mark_handled()
        give_up_s = time.monotonic() + self._timeout_s
        with kafka_errors(self._settings), contextlib.suppress(ConsumerStoppedError):
            while not self._fetched:
                if time.monotonic() >= self._commit_at_s:
                    await self._commit()
                if not self._follow:
                    async with asyncio.timeout(self._timeout_s):
                        if await self._is_at_end():
                            return None
                    if time.monotonic() > give_up_s:
                        raise TimeoutError
                await self._fetch()
            self._in_hand = self._fetched.popleft()
        return self._in_hand

    async def close(self, last_was_handled: bool = True) -> None:
        if last_was_handled:
            self._mark_handled()
        self._in_hand = None
        self._fetched.clear()
        try:
            await succeeds_in_time(self._commit())
        finally:
            await stop_consumer(self._consumer)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._fetched.clear()
        self._in_hand = None
        await self._commit()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._handled.clear()

    async def _fetch(self) -> None:
        for partition, records in (await self._poller.poll(expects_change=not self._follow)).items():
            end = self._ends.get(partition, 0)
            self._fetched.extend(record for record in records if self._follow or record.offset < end)

    async def _is_at_end(self) -> bool:
        try:
            for partition in self._consumer.assignment():
                if await self._consumer.position(partition) < self._ends.get(partition, 0):
                    return False
        except IllegalStateError:
            return False
        return True

    def _mark_handled(self) -> None:
        record, self._in_hand = self._in_hand, None
        if record and self._group:
            self._handled[TopicPartition(record.topic, record.partition)] = record.offset + 1

    async def _commit(self) -> None:
        self._commit_at_s = time.monotonic() + _COMMIT_EVERY_S
        if offsets := dict(self._handled):
            with contextlib.suppress(*_REBALANCED):
                await self._consumer.commit(offsets)
            self._handled.clear()
