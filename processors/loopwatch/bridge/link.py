"""The bridge's connection to Kafka: it sends the spool in order, and fills the inbox."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable

import orjson
from aiokafka.errors import MessageSizeTooLargeError

from loopwatch.bridge.inbox import Inbox
from loopwatch.bridge.recorder import Recorded
from loopwatch.bridge.storage import Storage, Worker
from loopwatch.client.client import Client
from loopwatch.errors import LoopwatchError
from loopwatch.events.json_codec import Json
from loopwatch.events.outputs import Ack, Output
from loopwatch.kafka.connection import wait_for_kafka
from loopwatch.kafka.probe import KafkaUnavailableError
from loopwatch.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_TIMEOUT_S = 10
_CLOSE_S = 1
_RETRY_EVERY_S = 0.5
_REMIND_EVERY_S = 60
# Trying a wrong password often could lock the account. The wait doubles from the first to the longest.
_FIRST_REFUSAL_WAIT_S = 60
_LONGEST_REFUSAL_WAIT_S = 3600
_FILE_TEXTS = ("content_before", "content_after", "old_string", "new_string")


class Link:
    def __init__(self, kafka: KafkaSettings, storage: Storage, worker: Worker, inbox: Inbox) -> None:
        self._kafka = kafka
        self._storage = storage
        self._worker = worker
        self._inbox = inbox
        self._has_events = asyncio.Event()
        self._news = asyncio.Event()
        # False once Kafka or the processor has failed to answer, so that only one call waits in vain.
        self._is_answering = True
        self._is_sending = False
        # None while connected, and empty before the first try has ended.
        self._fault: str | None = ""

    async def run(self) -> None:
        task = asyncio.create_task(self._stay_connected())
        try:
            await asyncio.shield(task)
        finally:
            # Closing waits for a Kafka that is away. What it has not confirmed is still in the spool.
            while task.cancel():
                await asyncio.wait([task], timeout=_CLOSE_S)

    async def _stay_connected(self) -> None:
        loop, remind_at_s = asyncio.get_running_loop(), 0.0
        while True:
            try:
                await self._until_not_refused()
                async with (
                    Client.from_settings(self._kafka, timeout_s=_TIMEOUT_S) as client,
                    client.subscribe(acks=True, shadow=True) as outputs,
                    asyncio.TaskGroup() as tasks,
                ):
                    log.info("The bridge is connected to Kafka at %s", self._kafka.broker)
                    self._is_answering, self._is_sending, remind_at_s = True, False, 0.0
                    self._fault = None
                    self._inbox.forget_answers()
                    tasks.create_task(self._receive(outputs))
                    tasks.create_task(self._send(client))
            except* Exception as faults:
                self._give_up_waiting(faults.exceptions[0])
                if loop.time() >= remind_at_s:
                    remind_at_s = loop.time() + _REMIND_EVERY_S
                    log.warning("Events wait in the spool: %s", faults.exceptions[0])
            await asyncio.sleep(_RETRY_EVERY_S)

    async def _until_not_refused(self) -> None:
        wait_s = _FIRST_REFUSAL_WAIT_S
        while True:
            try:
                return await wait_for_kafka(self._kafka, timeout_s=0)
            except KafkaUnavailableError:
                raise
            except LoopwatchError as error:
                log.error("Events wait in the spool, and the next try is in %d s: %s", wait_s, error)
                self._give_up_waiting(error)
            await asyncio.sleep(wait_s)
            wait_s = min(2 * wait_s, _LONGEST_REFUSAL_WAIT_S)

    def _give_up_waiting(self, fault: Exception) -> None:
        self._is_answering, self._fault = False, str(fault)
        self._announce()

    def send_soon(self) -> None:
        self._has_events.set()

    @property
    def is_answering(self) -> bool:
        return self._is_answering

    async def wait_for_advice(self, recorded: Recorded, wait_s: float, insist: bool = False) -> bool:
        """Return whether the processor answered in time. With `insist`, wait even after an earlier miss."""

        def is_answered() -> bool:
            return all(self._inbox.is_answered(recorded.session_id, one) for one in recorded.event_ids)

        self.send_soon()
        self._is_answering |= insist and self._fault is None
        # Kafka takes an event within milliseconds if it is there at all.
        await self._until(is_answered, wait_s / 2)
        if not self._is_sending:
            await self._until(is_answered, wait_s / 2)
        if not is_answered():
            self._is_answering = False
        return is_answered()

    def why_unanswered(self) -> str:
        if self._fault is None and not self._is_sending:
            return f"No processor answers through Kafka at {self._kafka.broker}."
        return self._fault or f"Kafka at {self._kafka.broker} does not answer."

    async def _until(self, condition: Callable[[], bool], timeout_s: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while self._is_answering and not condition():
                    await self._news.wait()

    def _announce(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    async def _receive(self, outputs: AsyncIterator[Output | Ack]) -> None:
        async for message in outputs:
            if self._inbox.receive(message):
                self._is_answering = True
                self._announce()

    async def _send(self, client: Client) -> None:
        while True:
            self._has_events.clear()
            while batch := await self._worker.run(self._storage.oldest):
                events = [orjson.loads(event) for _, event in batch]
                for event in events:
                    self._inbox.follow(event["session_id"])
                self._is_sending = True
                await _publish(client, events)
                self._is_sending = False
                await self._worker.run(self._storage.remove_up_to, batch[-1][0])
            await self._has_events.wait()


async def _publish(client: Client, events: list[Json]) -> None:
    """An event that the topic will never take must not hold up those behind it."""
    try:
        await client.publish_many(events)
    except LoopwatchError as error:
        if not isinstance(error.__cause__, MessageSizeTooLargeError):
            raise
        if len(events) > 1:
            for event in events:
                await _publish(client, [event])
        elif (smaller := _without_content(events[0])) != events[0]:
            log.warning("An event goes without its file's content, to fit the topic's max.message.bytes")
            await _publish(client, [smaller])
        else:
            log.error("Dropped an event that is larger than the topic's max.message.bytes")


def _without_content(event: Json) -> Json:
    """The processor then knows that the file has changed, and does not take its next state for a save."""
    kept = {name: value for name, value in event.items() if name not in _FILE_TEXTS}
    return kept | {"proposed": _without_content(event["proposed"])} if "proposed" in event else kept
