"""Advice that has come from Kafka: it is held until a hook can take it, and then put into words."""

import contextlib
import re
import time
from collections.abc import Iterator
from typing import TypeVar

from loopwatch.bridge.privacy import shortened
from loopwatch.events.outputs import Ack, Correction, Lesson, Output, Overwrite, Recovered, Stuck

T = TypeVar("T")
Advice = Stuck | Overwrite | Lesson | Correction

_MAX_SESSIONS = 1000
_MAX_PER_SESSION = 20
_MAX_REMEMBERED = 20_000
# By then the agent has moved on, as when the event waited in the spool.
_STUCK_EXPIRES_S = 1800

# Claude Code replaces more than 10,000 UTF-16 units by a preview.
MAX_UNITS = 9500
_MAX_CHARS_EACH = 3000
_PREFIX = "Loopwatch: "
_URGENCY = (Stuck, Overwrite, Correction, Lesson)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Inbox:
    def __init__(self) -> None:
        # Only this bridge's sessions, least recently heard first.
        self._held: dict[str, list[Advice]] = {}
        self._acks: dict[str, list[str]] = {}
        self._arrived: dict[str, None] = {}
        self._claims: list[list[str]] = []

    def follow(self, session_id: str) -> None:
        self._held[session_id] = self._held.pop(session_id, [])
        _trim(self._held, _MAX_SESSIONS)

    def receive(self, message: Output | Ack) -> bool:
        """Return whether it is for one of this bridge's sessions."""
        held = self._held.get(message.session_id)
        if held is None:
            return False
        if isinstance(message, Ack):
            self._acks[f"{message.session_id} {message.caused_by}"] = message.output_ids
            _trim(self._acks, _MAX_REMEMBERED)
        else:
            self._arrived[message.id] = None
            _trim(self._arrived, _MAX_REMEMBERED)
            held[:] = [advice for advice in held if not _supersedes(message, advice)]
            if isinstance(message, Advice) and _is_for_agent(message):
                held[:] = [*held[1 - _MAX_PER_SESSION :], message]
        return True

    def is_answered(self, session_id: str, event_id: str) -> bool:
        output_ids = self._acks.get(f"{session_id} {event_id}")
        return output_ids is not None and all(output_id in self._arrived for output_id in output_ids)

    @contextlib.contextmanager
    def claim(self, event_ids: list[str]) -> Iterator[None]:
        """Keep these events' advice from calls that run at the same time."""
        self._claims.append(event_ids)
        try:
            yield
        finally:
            self._claims.remove(event_ids)

    def ready(self, session_id: str) -> list[Advice]:
        claimed = {event_id for event_ids in self._claims for event_id in event_ids}
        oldest_s = time.time() - _STUCK_EXPIRES_S
        return [
            advice
            for advice in self._held.get(session_id, [])
            if advice.caused_by not in claimed
            and not (isinstance(advice, Stuck) and advice.timestamp.timestamp() < oldest_s)
        ]

    def mark_delivered(self, session_id: str, delivered: list[Advice]) -> None:
        held = self._held.get(session_id, [])
        held[:] = [advice for advice in held if advice not in delivered]


def _is_for_agent(advice: Advice) -> bool:
    # What the person said, the agent has heard.
    is_told = isinstance(advice, Correction) and (advice.retracted or advice.source == "verbal")
    return not (advice.shadow or is_told)


def _supersedes(new: Output, old: Advice) -> bool:
    if isinstance(old, Correction):
        return isinstance(new, Correction) and new.divergence_id == old.divergence_id
    if not isinstance(old, Stuck):
        return False
    if isinstance(new, Recovered):
        return new.stuck_id == old.id or (new.file is not None and new.file == old.file)
    return isinstance(new, Stuck) and new.step > old.step and (new.kind, new.file) == (old.kind, old.file)


def _trim(entries: dict[str, T], limit: int) -> None:
    if len(entries) > limit:
        del entries[next(iter(entries))]


def compose(ready: list[Advice]) -> tuple[str, list[Advice]]:
    """Return the text, and the advice that found room in it."""
    text, included = "", []
    for advice in sorted(ready, key=lambda advice: _URGENCY.index(type(advice))):
        paragraph = _PREFIX + shortened(_CONTROL.sub("", _message(advice)), _MAX_CHARS_EACH)
        longer = f"{text}\n\n{paragraph}" if text else paragraph
        if len(longer.encode("utf-16-le")) // 2 <= MAX_UNITS:
            text = longer
            included.append(advice)
    return text, included


def _message(advice: Advice) -> str:
    if isinstance(advice, Correction):
        lesson = advice.correction_candidate.correction_text
        return f"The user changed your code in {advice.file_path} by hand. {lesson}"
    return advice.message.removeprefix(_PREFIX)
