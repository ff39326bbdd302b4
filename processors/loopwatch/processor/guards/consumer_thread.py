"""Faust's consumer thread, made to fetch in step with the open partitions.

Each poll is told which partitions are open. With no other task in between, it pauses the rest, seeks
those that are new, and fetches. Each result is tied to the `Partition` object that asked for it, so
records fetched before a rebalance or a fault cannot reach its successor.
"""

from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread

from loopwatch.processor.clients import REQUEST_TIMEOUT_S
from loopwatch.processor.fetch import Batch
from loopwatch.processor.guards import FAUST_LOG
from loopwatch.processor.partition import Partition
from loopwatch.processor.worker import Worker as LoopwatchWorker

_POLL_MS = 250
_FETCH_BYTES = 512 * 1024
_HEARTBEAT_MS = 1000
# A worker whose agents take this long over one round leaves the group.
_MAX_ROUND_MS = 120_000
_REBALANCE_TIMEOUT_MS = 20_000
# A group whose topics were deleted has no partitions until its leader sees that they are back.
_METADATA_AGE_MS = 3000


class _Daemon(WorkerThread):
    """Leaving the group waits for as long as Kafka is silent, and must not hold up the exit."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = FAUST_LOG
    Worker = _Daemon

    def __init__(self, *args: Any, worker: LoopwatchWorker, **kwargs: Any) -> None:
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
            return dict(await consumer.getmany(timeout_ms=_POLL_MS))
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
                self._worker.ownership.report_missed(source, wanted, first)

    def _position(self, source: TopicPartition) -> int | None:
        """`consumer.position` may wait, and a rebalance could slip in."""
        assignment = self._ensure_consumer()._subscription.subscription.assignment
        state = assignment.state_value(source) if assignment else None
        return int(state.position) if state and state.has_valid_position else None


def _has_backlog(consumer: AIOKafkaConsumer, batch: Batch) -> bool:
    return bool(batch.next_offset < (consumer.last_stable_offset(batch.source) or 0))
