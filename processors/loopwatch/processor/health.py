"""Whether the worker makes progress, judged against the ends of its partitions."""

import asyncio
import logging
import time

from aiokafka import AIOKafkaConsumer, TopicPartition

from loopwatch.processor.clients import KAFKA_FAULTS, Cluster, describe, started
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.ownership import Ownership
from loopwatch.processor.settings import ProcessorSettings
from loopwatch.processor.throttle import Throttle

log = logging.getLogger(__name__)

_INTERVAL_S = 1.0
_TOPIC_LABELS = ("envelopes", "tool-usage", "repartition")


class Health:
    """The HTTP thread reads this, so that a worker whose event loop hangs still says so."""

    def __init__(self, metrics: Metrics, settings: ProcessorSettings) -> None:
        self._metrics = metrics
        # A partition with work shows progress only at checkpoints.
        self._stall_s = max(settings.stall_timeout_s, 2 * settings.checkpoint_interval_s)
        self._ownership: Ownership | None = None
        self._loop_ran_at_s = self._kafka_answered_at_s = time.monotonic()
        self._lagging: set[tuple[str, int]] = set()
        metrics.healthy.set_function(lambda: self.problem() is None)

    def hang(self) -> str | None:
        """Say why only a restart will help, if so."""
        idle_s = time.monotonic() - self._loop_ran_at_s
        return f"the event loop has not run for {idle_s:.0f} s" if idle_s > self._stall_s else None

    def problem(self) -> str | None:
        if hang := self.hang():
            return hang
        if self._ownership is None:
            return "waiting for Kafka"
        now_s, assigned, partitions = time.monotonic(), self._ownership.assigned, self._ownership.open.copy()
        if now_s - self._kafka_answered_at_s > self._stall_s:
            return f"Kafka has not answered for {now_s - self._kafka_answered_at_s:.0f} s"
        if assigned is None:
            return "joining the consumer group"
        if restoring := sorted(assigned - partitions.keys()):
            return f"restoring partitions {restoring}"
        if stalled := sorted(
            n for n, open_ in partitions.items() if now_s - open_.progress_at_s > self._stall_s
        ):
            return f"no progress on partitions {stalled}"
        return None

    async def tick_for_ever(self) -> None:
        while True:
            self._loop_ran_at_s = time.monotonic()
            await asyncio.sleep(_INTERVAL_S / 2)

    async def watch(self, cluster: Cluster, ownership: Ownership) -> None:
        self._ownership = ownership
        self._kafka_answered_at_s = time.monotonic()
        self._report_state(ownership)
        warnings = Throttle()
        while True:
            try:
                async with started(cluster.consumer()) as consumer:
                    while True:
                        await self._compare_with_ends(consumer, cluster, ownership)
                        await asyncio.sleep(_INTERVAL_S)
            except KAFKA_FAULTS as fault:
                if warnings.allows():
                    log.warning("Waiting for Kafka: %s", describe(fault))
                await asyncio.sleep(2 * _INTERVAL_S)

    def _report_state(self, ownership: Ownership) -> None:
        def total(field: str) -> int:
            return sum(getattr(p.store.copy.bookkeeping, field) for p in ownership.open.copy().values())

        self._metrics.partitions.set_function(lambda: len(ownership.open))
        self._metrics.state_keys.set_function(lambda: total("key_count"))
        self._metrics.state_bytes.set_function(lambda: total("byte_count"))

    async def _compare_with_ends(
        self, consumer: AIOKafkaConsumer, cluster: Cluster, ownership: Ownership
    ) -> None:
        partitions, topics = ownership.open.copy(), cluster.topics.sources
        # With no partition, any question shows that Kafka answers.
        ends = await consumer.end_offsets([TopicPartition(t, n) for n in partitions or [0] for t in topics])
        self._kafka_answered_at_s = time.monotonic()
        lags = {}
        for number, partition in partitions.items():
            if all(partition.committed[topic] >= ends[topic, number] for topic in topics):
                partition.progress_at_s = time.monotonic()
            for label, topic in zip(_TOPIC_LABELS, topics, strict=True):
                lags[label, number] = max(0, ends[topic, number] - partition.offsets[topic])
        for labels in self._lagging - lags.keys():
            self._metrics.lag.remove(*labels)
        for labels, lag in lags.items():
            self._metrics.lag.labels(*labels).set(lag)
        self._lagging = set(lags)
