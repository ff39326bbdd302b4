"""Puts the bridge together: calls and saves go to the spool, the spool to Kafka, and advice back."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from loopwatch.agents import hooks
from loopwatch.agents.hooks import Phase
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.checks import Check
from loopwatch.bridge.inbox import Inbox, compose
from loopwatch.bridge.link import Link
from loopwatch.bridge.recorder import Recorded, Recorder
from loopwatch.bridge.server import MAX_REQUEST_BYTES, Reply, private_folder, serve_calls
from loopwatch.bridge.settings import BridgeSettings
from loopwatch.bridge.storage import Storage, Worker
from loopwatch.bridge.watcher import Watcher
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.json_codec import parse_object
from loopwatch.kafka.connection import connection_options
from loopwatch.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)


async def run_bridge(kafka: KafkaSettings, settings: BridgeSettings, data_dir: Path) -> None:
    """Run until cancelled. Kafka need not be there."""
    connection_options(kafka)  # An unreadable certificate or password file is refused at the start.
    if not log.isEnabledFor(logging.DEBUG):
        # It would log each of its retries. The link says once a minute what is wrong.
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    if not shutil.which("git"):
        log.warning("Without git the bridge cannot tell which files are ignored, and so publishes none")
    with private_folder(data_dir) as folder, Worker() as worker:
        storage = await worker.run(Storage, folder / "spool.sqlite3", int(settings.spool_max_mb * 2**20))
        try:
            recorder = Recorder(settings, storage, folder)
            inbox = Inbox()
            link = Link(kafka, storage, worker, inbox)
            watcher = Watcher(recorder, worker, settings.debounce_s, link.send_soon)
            handler = _CallHandler(settings, recorder, worker, inbox, link, watcher)
            async with asyncio.TaskGroup() as tasks:
                # It can take seconds. Calls are taken meanwhile, and queue behind it.
                tasks.create_task(worker.run(recorder.restore))
                tasks.create_task(link.run())
                tasks.create_task(watcher.run())
                tasks.create_task(serve_calls(folder, handler.handle))
        except ExceptionGroup as faults:
            raise faults.exceptions[0] from None
        finally:
            worker.submit(storage.close)


@dataclass(frozen=True)
class _CallHandler:
    settings: BridgeSettings
    recorder: Recorder
    worker: Worker
    inbox: Inbox
    link: Link
    watcher: Watcher

    async def handle(self, source: str, request: bytes, reply: Reply) -> None:
        try:
            payload = parse_object(request, MAX_REQUEST_BYTES)
        except BadInputError as error:
            raise ValueError(f"{source:.30} sent no JSON object: {error}") from None
        if source == "check":
            recorded = await self.worker.run(self.recorder.check, msgspec.convert(payload, Check))
            await self._advise(recorded, lambda text: reply(text.encode()))
            return
        if source not in AGENTS:
            raise ValueError(f"{source!r:.30} is no agent that this version knows")
        if (call := AGENTS[source].read(payload)) is None:
            return
        recorded = await self.worker.run(self.recorder.hook, call)
        self.watcher.look_soon()
        if "context" in call.allows and call.phase is not Phase.BEFORE_TOOL:
            render = AGENTS[source].render
            await self._advise(recorded, lambda text: reply(render(call, hooks.Reply(context=text))))
        else:
            self.link.send_soon()

    async def _advise(self, recorded: Recorded, deliver: Callable[[str], bool]) -> None:
        session_id = recorded.session_id
        self.link.send_soon()
        with self.inbox.claim(recorded.event_ids):
            await self.link.wait_for_advice(recorded, self.settings.advice_wait_s)
        text, included = compose(self.inbox.ready(session_id))
        # If the caller has given up, the advice stays for the next one.
        if text and deliver(text):
            self.inbox.mark_delivered(session_id, included)
