"""Puts the bridge together: calls and saves go to the spool, the spool to Kafka, and advice back."""

import asyncio
import logging
import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from loopwatch.agents.callers import RecentCalls, caller
from loopwatch.agents.hooks import Agent, HookCall, Phase
from loopwatch.bridge.channel import ALL_IS_WELL
from loopwatch.bridge.checks import Check
from loopwatch.bridge.finder import CauseFinder
from loopwatch.bridge.inbox import Inbox
from loopwatch.bridge.link import Link
from loopwatch.bridge.recorder import Recorded, Recorder
from loopwatch.bridge.replies import Answer, Replies
from loopwatch.bridge.server import MAX_REQUEST_BYTES, Send, private_folder, serve_calls
from loopwatch.bridge.sessions import is_compaction
from loopwatch.bridge.settings import BridgeSettings
from loopwatch.bridge.storage import DATABASE_NAME, Delivery, Storage, Worker
from loopwatch.bridge.watcher import Watcher
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.json_codec import parse_object
from loopwatch.kafka.connection import connection_options
from loopwatch.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

# Of --advice-wait-s. The agent can do nothing meanwhile, and a warning can still follow the call.
_SHARE_BEFORE_A_CALL = 0.25
_PROBE_WAIT_S = 4


async def run_bridge(kafka: KafkaSettings, settings: BridgeSettings, data_dir: Path) -> None:
    """Run until cancelled. Kafka need not be there."""
    connection_options(kafka)  # An unreadable certificate or password file is refused at the start.
    if not log.isEnabledFor(logging.DEBUG):
        # It would log each of its retries. The link says once a minute what is wrong.
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    if not shutil.which("git"):
        log.warning("Without git the bridge cannot tell which files are ignored, and so publishes none")
    with private_folder(data_dir) as folder, Worker() as worker:
        storage = await worker.run(Storage, folder / DATABASE_NAME, int(settings.spool_max_mb * 2**20))
        finder = CauseFinder(data_dir)
        try:
            recorder = Recorder(settings, storage, folder, finder)
            inbox = Inbox()
            link = Link(kafka, storage, worker, inbox)
            watcher = Watcher(recorder, worker, settings.debounce_s, link.send_soon)
            handler = _CallHandler(
                settings, recorder, storage, worker, inbox, Replies(settings, inbox), link, watcher
            )
            async with asyncio.TaskGroup() as tasks:
                # It can take seconds. Calls are taken meanwhile, and queue behind it.
                tasks.create_task(worker.run(recorder.restore))
                tasks.create_task(link.run())
                tasks.create_task(watcher.run())
                tasks.create_task(serve_calls(folder, handler.handle))
        except ExceptionGroup as faults:
            raise faults.exceptions[0] from None
        finally:
            worker.submit(finder.close)
            worker.submit(storage.close)


@dataclass(frozen=True)
class _CallHandler:
    settings: BridgeSettings
    recorder: Recorder
    storage: Storage
    worker: Worker
    inbox: Inbox
    replies: Replies
    link: Link
    watcher: Watcher
    recent_calls: RecentCalls = field(default_factory=RecentCalls)

    async def handle(self, source: str, request: bytes, send: Send) -> None:
        try:
            payload = parse_object(request, MAX_REQUEST_BYTES)
        except BadInputError as error:
            raise ValueError(f"{source:.30} sent no JSON object: {error}") from None
        if source == "ping":
            send(ALL_IS_WELL)
        elif source == "probe":
            await self._probe(send)
        elif source == "check":
            await self._check(msgspec.convert(payload, Check), send)
        else:
            agent = caller(source, payload)
            if self.recent_calls.is_new(source, payload) and (call := agent.read(payload)):
                await self._hook(agent, call, send)

    async def _hook(self, agent: Agent, call: HookCall, send: Send) -> None:
        recorded = await self.worker.run(self.recorder.hook, call)
        self.watcher.look_soon(recorded.root)
        self.link.send_soon()
        wait_s, outage = self.settings.advice_wait_s, ""
        if call.phase is Phase.BEFORE_TOOL:
            recorded, wait_s = recorded._replace(event_ids=[]), wait_s * _SHARE_BEFORE_A_CALL
            # A proposal that waited in the spool would be judged after the call.
            if call.proposed and self.replies.can_answer_before(call) and self.link.is_answering:
                recorded = await self.worker.run(self.recorder.propose, call, self.inbox.is_unguarded)
        elif not call.allows:
            return
        is_start = call.phase is Phase.START and not is_compaction(call)
        with self.inbox.claim(recorded.event_ids) as objections:
            is_answered = await self.link.wait_for_advice(recorded, wait_s, insist=is_start)
        if is_start and wait_s and not is_answered:
            outage = self.link.why_unanswered()
        answer = self.replies.to_call(call, recorded, objections, outage)
        if (rendered := agent.render(call, answer.reply)) and send(rendered):
            self._note_delivery(answer, recorded, agent.name, call.allows)
            if answer.reply.deny:
                self.worker.submit(self.recorder.refused, call)

    async def _check(self, check: Check, send: Send) -> None:
        recorded = await self.worker.run(self.recorder.check, check)
        with self.inbox.claim(recorded.event_ids):
            await self.link.wait_for_advice(recorded, self.settings.advice_wait_s)
        answer = self.replies.to_check(recorded.session_id)
        if answer.reply.context and send(answer.reply.context.encode()):
            self._note_delivery(answer, recorded, "check", {"context"})

    async def _probe(self, send: Send) -> None:
        recorded = await self.worker.run(self.recorder.probe)
        is_answered = await self.link.wait_for_advice(recorded, _PROBE_WAIT_S, insist=True)
        send(ALL_IS_WELL if is_answered else self.link.why_unanswered().encode(errors="replace"))

    def _note_delivery(
        self, answer: Answer, recorded: Recorded, agent: str, channels: Collection[str]
    ) -> None:
        answer.delivered()
        for name, text in asdict(answer.reply).items():
            if text and name in channels:
                delivery = Delivery(
                    datetime.now(UTC), recorded.session_id, recorded.project, agent, name, text
                )
                self.worker.submit(self.storage.log_delivery, delivery)
