"""Advice that has come from Kafka, held until a hook can take it to the agent or to the person."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, TypeVar

from loopwatch.bridge.recorder import FileEvent
from loopwatch.events.outputs import (
    Ack,
    Correction,
    KnownFix,
    Lesson,
    Memory,
    Notice,
    Output,
    Overwrite,
    Recovered,
    Stuck,
)

K = TypeVar("K")
T = TypeVar("T")
Advice = Stuck | Overwrite | Notice | KnownFix | Correction | Lesson
# An edit would undo a person's work.
Objection = Overwrite | Notice
Audience = Literal["agent", "person"]

_MAX_SESSIONS = 1000
_MAX_PER_SESSION = 20
MAX_REMEMBERED = 20_000
# By then the agent has moved on, as when the event waited in the spool.
_EXPIRES_S = 1800


class Inbox:
    def __init__(self) -> None:
        # Only this bridge's sessions, least recently heard first.
        self._held: dict[str, dict[Audience, list[Advice]]] = {}
        self._acks: dict[tuple[str, str], Ack] = {}
        self._arrived: dict[str, None] = {}
        # The events that a call is waiting for, each with that call's objections.
        self._claims: dict[str, list[Objection]] = {}
        # Each project and path that has been corrected since the last connection, by anyone.
        self._corrected: set[tuple[str, str | None]] = set()

    def follow(self, session_id: str) -> None:
        self._held[session_id] = self._held.pop(session_id, defaultdict(list))
        trim(self._held, _MAX_SESSIONS)

    def receive(self, message: Output | Ack) -> bool:
        """Return whether it is for one of this bridge's sessions."""
        if isinstance(message, Correction):
            if len(self._corrected) >= MAX_REMEMBERED:
                self.forget_answers()
            self._corrected.add((message.project, message.file_path))
        elif isinstance(message, Memory) and message.action == "mute":
            self._drop_muted(message)
        held = self._held.get(message.session_id)
        if held is None:
            return False
        if isinstance(message, Ack):
            self._acks[message.session_id, message.caused_by] = message
            trim(self._acks, MAX_REMEMBERED)
            return True
        self._arrived[message.id] = None
        trim(self._arrived, MAX_REMEMBERED)
        for waiting in held.values():
            waiting[:] = [advice for advice in waiting if not _supersedes(message, advice)]
        if isinstance(message, Objection) and message.proposed:
            # Once the call has gone on it is of no use: the edit itself will bring the same warning.
            if not message.shadow:
                self._claims.get(message.caused_by, []).append(message)
        elif isinstance(message, Advice):
            for audience in _audiences(message):
                held[audience] = [*held[audience][1 - _MAX_PER_SESSION :], message]
        return True

    def _drop_muted(self, memory: Memory) -> None:
        """The processor marks only what it says from now on."""
        for waiting in (waiting for held in self._held.values() for waiting in held.values()):
            waiting[:] = [
                advice
                for advice in waiting
                if advice.project != memory.project or not any(mute.covers(advice) for mute in memory.mutes)
            ]

    def is_answered(self, session_id: str, event_id: str) -> bool:
        ack = self._acks.get((session_id, event_id))
        return ack is not None and all(output_id in self._arrived for output_id in ack.output_ids)

    def is_unguarded(self, event: FileEvent) -> bool:
        """Whether no edit of the file can meet an objection. If so, the processor need not be asked."""
        ack = self._acks.get((event.session_id, event.event_id))
        return bool(ack and ack.file_is_unguarded) and (event.project, event.path) not in self._corrected

    def forget_answers(self) -> None:
        """Corrections may have been missed since they were given."""
        self._acks.clear()
        self._corrected.clear()

    @contextlib.contextmanager
    def claim(self, event_ids: list[str]) -> Iterator[list[Objection]]:
        """Keep these events' advice from calls that run at the same time, and gather objections to them."""
        objections: list[Objection] = []
        self._claims |= dict.fromkeys(event_ids, objections)
        try:
            yield objections
        finally:
            for event_id in event_ids:
                self._claims.pop(event_id, None)

    def ready(self, session_id: str, audience: Audience = "agent") -> list[Advice]:
        oldest_s = time.time() - _EXPIRES_S
        return [
            advice
            for advice in self._held.get(session_id, {}).get(audience, [])
            if advice.caused_by not in self._claims
            and not (
                isinstance(advice, Stuck | Notice | KnownFix) and advice.timestamp.timestamp() < oldest_s
            )
        ]

    def mark_delivered(self, session_id: str, delivered: list[Advice], audience: Audience = "agent") -> None:
        waiting = self._held.get(session_id, {}).get(audience, [])
        waiting[:] = [advice for advice in waiting if advice not in delivered]


def _audiences(advice: Advice) -> list[Audience]:
    # What the person said, the agent has heard.
    is_told = isinstance(advice, Correction) and (advice.retracted or advice.source == "verbal")
    if advice.shadow or is_told:
        return []
    is_for_both = isinstance(advice, Overwrite) or (
        isinstance(advice, Notice) and advice.kind != "wrong_copy"
    )
    return ["agent", "person"] if is_for_both or is_handover(advice) else ["agent"]


def is_handover(advice: Advice) -> bool:
    return isinstance(advice, Stuck) and advice.strategy == "human_review"


def _supersedes(new: Output, old: Advice) -> bool:
    if isinstance(old, Correction):
        return isinstance(new, Correction) and new.divergence_id == old.divergence_id
    if not isinstance(old, Stuck):
        return False
    if isinstance(new, Recovered):
        return new.stuck_id in (old.id, old.loop_id) or (new.file is not None and new.file == old.file)
    return isinstance(new, Stuck) and new.step > old.step and (new.kind, new.file) == (old.kind, old.file)


def trim(entries: dict[K, T], limit: int) -> None:
    if len(entries) > limit:
        del entries[next(iter(entries))]
