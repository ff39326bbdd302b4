"""Polls that wait longer while nothing comes, so that an idle installation uses little CPU."""

import time

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

_IDLE_AFTER_S = 3.0
_IDLE_WAIT_MS = 3000


class Poller:
    """A record ends any wait at once. But a consumer's other requests queue behind its fetch, as does the
    fetch for a partition that it has just gained, so waits are short while anything happens.
    """

    def __init__(self, consumer: AIOKafkaConsumer, busy_wait_ms: int) -> None:
        self._consumer = consumer
        self._busy_wait_ms = busy_wait_ms
        self._idle_from_s = time.monotonic() + _IDLE_AFTER_S

    async def poll(self, expects_change: bool = False) -> dict[TopicPartition, list[ConsumerRecord]]:
        consumer, fetched = self._consumer, {}
        is_idle = not expects_change and time.monotonic() > self._idle_from_s
        wait_ms = min(_IDLE_WAIT_MS, consumer._request_timeout_ms // 2) if is_idle else self._busy_wait_ms
        # aiokafka has no public way to change it.
        consumer._fetcher._fetch_max_wait_ms = wait_ms
        try:
            fetched = dict(await consumer.getmany(timeout_ms=wait_ms))
        finally:
            if fetched or expects_change:
                consumer._fetcher._fetch_max_wait_ms = self._busy_wait_ms
                self._idle_from_s = time.monotonic() + _IDLE_AFTER_S
        return fetched
