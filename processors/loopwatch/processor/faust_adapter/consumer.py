"""Faust's consumer, made to work in rounds and in step with the open partitions.

A round fetches, gives each topic's agent one event with all that came for it, and waits until the agents
have finished, which also bounds memory.

Each fetch is told which partitions are open. With no other task in between, it pauses the rest, seeks
those that are new, and fetches. Each result is tied to the `Partition` object that asked for it, so
records fetched before a rebalance or a fault cannot reach its successor.
"""

import asyncio
import logging
import time
from typing import Any, cast

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import (
    ConsumerStoppedError,
    KafkaError,
    KafkaTimeoutError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage
from mode.threads import WorkerThread

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.polling import Poller
from loopwatch.processor.engine import worker as engine
from loopwatch.processor.engine.cluster import REQUEST_TIMEOUT_S, describe
from loopwatch.processor.engine.partition import Batch, Fetch, Partition
from loopwatch.processor.faust_adapter import FAUST_LOG

_POLL_MS = 250
_FETCH_BYTES = 512 * 1024
_HEARTBEAT_MS = 1000
# A worker whose agents take this long over one round leaves the group.
_MAX_ROUND_MS = 120_000
_REBALANCE_TIMEOUT_MS = 20_000
# A group whose topics were deleted has no partitions until its leader sees that they are back.
_METADATA_AGE_MS = 8000
log = logging.getLogger(__name__)

# Shorter rounds cost the worker and Kafka more time in requests than they save the advice.
_MIN_ROUND_S = 0.01


class _Daemon(WorkerThread):
    """Leaving the group waits for as long as Kafka is silent, and must not hold up the exit."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = FAUST_LOG
    Worker = _Daemon

    def __init__(self, *args: Any, worker: engine.Worker, **kwargs: Any) -> None:
        self._worker = worker
        self._sought: dict[TopicPartition, Partition] = {}
        super().__init__(*args, **kwargs)

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        worker = self._worker
        session_timeout_ms = int(worker.settings.group_timeout_s * 1000)
        return worker.cluster.consumer(
            client_id="loopwatch",
            group_id=worker.cluster.topics.processor_group,
            partition_assignment_strategy=[self.app.assignor],
            session_timeout_ms=session_timeout_ms,
            heartbeat_interval_ms=_HEARTBEAT_MS,
            rebalance_timeout_ms=_REBALANCE_TIMEOUT_MS,
            # A join is answered only when the slowest member has joined or timed out.
            request_timeout_ms=max(session_timeout_ms, _REBALANCE_TIMEOUT_MS) + int(REQUEST_TIMEOUT_S * 1000),
            max_poll_interval_ms=_MAX_ROUND_MS,
            max_partition_fetch_bytes=_FETCH_BYTES,
            fetch_max_wait_ms=_POLL_MS,
            metadata_max_age_ms=_METADATA_AGE_MS,
            # aiokafka would skip deleted records without a word.
            auto_offset_reset="none",
        )

    async def on_start(self) -> None:
        await super().on_start()
        # By default, records that wait 100 ms make aiokafka fetch for the other partitions alone.
        # If those are idle, that takes _POLL_MS, and the busy one's next fetch waits behind it.
        self._ensure_consumer()._fetcher._prefetch_backoff = _MAX_ROUND_MS / 1000
        self._poller = Poller(self._ensure_consumer(), _POLL_MS)

    async def poll(self, partitions: dict[int, Partition]) -> list[Batch]:
        """Runs in the consumer thread."""
        consumer = self._ensure_consumer()
        sought, self._sought = self._sought, {}
        for source in consumer.assignment():
            partition = partitions.get(source.partition)
            if partition is None or not partition.is_open:
                consumer.pause(source)
                if self._position(source) is None:
                    # Any will do. With none, aiokafka holds back the other partitions' fetches.
                    consumer.seek(source, 0)
                continue
            if sought.get(source) is not partition:
                consumer.seek(source, partition.offsets[source.topic])
            consumer.resume(source)
            self._sought[source] = partition
        fetched = await self._fetch(consumer)
        batches = []
        for source, partition in self._sought.items():
            # A rebalance during the fetch has closed every partition.
            if partition.is_open and (position := self._position(source)) is not None:
                records = fetched.get(source, [])
                if records or position != partition.offsets[source.topic]:
                    batches.append(Batch(partition, source, records, position))
        if batches and not any(_has_backlog(consumer, batch) for batch in batches):
            # aiokafka would fetch ahead at once, and all that arrives meanwhile would wait a round longer.
            consumer.pause(*self._sought.keys() & consumer.assignment())
        return batches

    def seek_again(self) -> None:
        self._sought = {}

    async def _fetch(self, consumer: AIOKafkaConsumer) -> dict[TopicPartition, list[ConsumerRecord]]:
        if (fetching := consumer._fetcher.error_future).done():
            # After its task has failed, aiokafka returns no records for ever.
            fetching.result()
        try:
            is_settled = self._sought and len(self._sought) == len(consumer.assignment())
            return await self._poller.poll(expects_change=not is_settled)
        except NoOffsetForPartitionError:
            pass  # It was assigned during this fetch, and the next round seeks it.
        except OffsetOutOfRangeError as error:
            ((source, wanted),) = error.args[0].items()
            await self._skip_to_first(consumer, source, wanted)
        return {}

    async def _skip_to_first(self, consumer: AIOKafkaConsumer, source: TopicPartition, wanted: int) -> None:
        """If that is a step back, `Partition.process` sees it and the partition is restored."""
        first = (await consumer.beginning_offsets([source]))[source]
        if (partition := self._sought.get(source)) and partition.is_open:
            consumer.seek(source, first)
            if first > wanted:
                self._worker.report_missed(source, wanted, first)

    def _position(self, source: TopicPartition) -> int | None:
        """`consumer.position` may wait, and a rebalance could slip in."""
        assignment = self._ensure_consumer()._subscription.subscription.assignment
        state = assignment.state_value(source) if assignment else None
        return int(state.position) if state and state.has_valid_position else None


def _has_backlog(consumer: AIOKafkaConsumer, batch: Batch) -> bool:
    return bool(batch.next_offset < (consumer.last_stable_offset(batch.source) or 0))


class BatchConsumer(driver.Consumer):
    logger = FAUST_LOG
    _thread: ConsumerThread

    def __init__(self, *args: Any, worker: engine.Worker, **kwargs: Any) -> None:
        self.worker = worker
        super().__init__(*args, **kwargs)

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, worker=self.worker, loop=self.loop, beacon=self.beacon)

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Offsets move only with a checkpoint."""
        return False

    async def verify_all_partitions_active(self) -> None:
        """Faust would warn that it never commits; /healthz watches progress."""

    async def _drain_messages(self, fetcher: Any) -> None:
        try:
            while not (self.should_stop or fetcher.should_stop):
                next_round_at_s = time.monotonic() + _MIN_ROUND_S
                await self._run_round()
                await asyncio.sleep(next_round_at_s - time.monotonic())
        except ConsumerStoppedError:
            pass
        except KafkaError as error:
            self.worker.fail(LoopwatchError(f"cannot consume the input topics: {describe(error)}"))
        except Exception as error:
            self.worker.fail(error)

    async def _run_round(self) -> None:
        fetches = Fetch.by_topic(await self._poll())
        for fetch in fetches:
            if fetch.is_wanted:
                await self.callback(self._as_message(fetch))
        for fetch in fetches:
            await fetch.wait_until_processed()

    async def _poll(self) -> list[Batch]:
        poll = self._thread.poll(self.worker.open.copy())
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(poll, self._thread.thread_loop))
        except KafkaError as error:
            if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                raise
            log.warning("Fetching again after: %s", describe(error))
            # The failed call may have moved past records that it did not return.
            self._thread.seek_again()
            await asyncio.sleep(1)
            return []

    def _as_message(self, fetch: Fetch) -> ConsumerMessage:
        # Faust only routes by this; each batch carries its own partition and offsets.
        batch = fetch.batches[0]
        topic, number = batch.source
        return ConsumerMessage(
            topic,
            number,
            offset=batch.next_offset - 1,
            timestamp=0.0,
            timestamp_type=0,
            headers=None,
            key=None,
            value=cast(bytes, fetch),
            checksum=None,
            serialized_key_size=0,
            serialized_value_size=0,
            tp=TP(topic, number),
            generation_id=self.app.consumer_generation_id,
        )
