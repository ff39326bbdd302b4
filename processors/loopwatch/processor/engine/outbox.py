"""Sends outputs and dead letters at once, and again until Kafka has them."""

import asyncio
import logging
from collections import defaultdict

from aiokafka import AIOKafkaProducer

from loopwatch.kafka.dead_letters import Headers
from loopwatch.kafka.partitioning import partition_of
from loopwatch.kafka.records import NO_HEADERS, Mail, Outgoing, send_each, size_of
from loopwatch.processor.engine.cluster import KAFKA_FAULTS, Cluster, Throttle, describe, started
from loopwatch.processor.metrics import Metrics

log = logging.getLogger(__name__)

_MAX_QUEUED_BYTES = 8 * 1024 * 1024
_RETRY_S = 1.0


class Outbox:
    def __init__(self, cluster: Cluster, metrics: Metrics) -> None:
        self._cluster = cluster
        self._metrics = metrics
        self._queued: list[tuple[str, str, Outgoing]] = []
        self._queued_bytes = 0
        self._put_count = 0
        self._delivered_count = 0
        self._has_mail = asyncio.Event()
        self._delivery = asyncio.Condition()

    @property
    def is_full(self) -> bool:
        return self._queued_bytes > _MAX_QUEUED_BYTES

    def put(
        self, topic: str, route: str, key: bytes | None, value: bytes | None, headers: Headers = NO_HEADERS
    ) -> None:
        """Queue a record. Those with one `route` go to one partition, in order."""
        record = (key, value, headers)
        self._queued.append((topic, route, record))
        self._queued_bytes += size_of(record)
        self._put_count += 1
        self._has_mail.set()

    async def flush(self) -> None:
        """Wait until Kafka has all that was put before this call."""
        target = self._put_count
        async with self._delivery:
            await self._delivery.wait_for(lambda: self._delivered_count >= target)

    async def run(self) -> None:
        warnings = Throttle()
        while True:
            try:
                async with started(self._cluster.producer()) as producer:
                    while True:
                        await self._has_mail.wait()
                        await self._deliver(producer)
            except KAFKA_FAULTS as fault:
                self._metrics.kafka_faults.labels("send").inc()
                if warnings.allows():
                    log.warning("Kafka did not take the outputs (%s); sending them again", describe(fault))
                await asyncio.sleep(_RETRY_S)

    async def _deliver(self, producer: AIOKafkaProducer) -> None:
        queued, put_count = self._queued[:], self._put_count
        counts = {topic: len(await producer.partitions_for(topic)) for topic in {item[0] for item in queued}}
        mail: Mail = defaultdict(list)
        for topic, route, record in queued:
            mail[topic, partition_of(route, counts[topic])].append(record)
        results = await send_each(producer, mail)
        faults = {place: result for place, result in results.items() if isinstance(result, BaseException)}
        # Only what failed stays, or one refusing topic would flood the others with repeats.
        self._queued[: len(queued)] = [
            (topic, route, record)
            for topic, route, record in (queued if faults else ())
            if (topic, partition_of(route, counts[topic])) in faults
        ]
        self._queued_bytes = sum(size_of(record) for _, _, record in self._queued)
        if faults:
            raise next(iter(faults.values()))
        if not self._queued:
            self._has_mail.clear()
        async with self._delivery:
            self._delivered_count = put_count
            self._delivery.notify_all()
