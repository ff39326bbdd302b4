"""Faust's consumer, made to work in rounds.

A round fetches, gives each topic's agent one event with all that came for it, and waits until the agents
have finished, which also bounds memory.
"""

import asyncio
import logging
import time
from typing import Any, cast

from aiokafka.errors import ConsumerStoppedError, KafkaError, KafkaTimeoutError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage

from loopwatch.errors import LoopwatchError
from loopwatch.processor.clients import describe
from loopwatch.processor.fetch import Batch, Fetch
from loopwatch.processor.guards import FAUST_LOG
from loopwatch.processor.guards.consumer_thread import ConsumerThread
from loopwatch.processor.worker import Worker

log = logging.getLogger(__name__)

# Shorter rounds cost the worker and Kafka more time in requests than they save the advice.
_MIN_ROUND_S = 0.01


class BatchConsumer(driver.Consumer):
    logger = FAUST_LOG
    _thread: ConsumerThread

    def __init__(self, *args: Any, worker: Worker, **kwargs: Any) -> None:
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
        poll = self._thread.poll(self.worker.ownership.open.copy())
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
