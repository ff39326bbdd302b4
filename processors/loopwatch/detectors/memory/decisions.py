"""People have the last word: they list what a project remembers, forget or pin an item, and mute advice.

A decision is an event like any other, so a replay agrees with the processors, and it survives a restart.
"""

from typing import get_args

from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections import overwrites
from loopwatch.detectors.memory import known_fixes, lessons
from loopwatch.detectors.memory.wishes import MUTES, WISHES
from loopwatch.events.inputs import Event, ToolUse
from loopwatch.events.outputs import Memory, MemoryItem, Mute, NoticeKind, StuckKind
from loopwatch.events.wire import Decision
from loopwatch.state.transaction import State

MUTABLE_KINDS = (
    *("all", "stuck", "notice", "known_fix", "lesson", "overwrite", "correction", "retry_hint"),
    *get_args(StuckKind),
    *get_args(NoticeKind),
)
_MAX_FORGOTTEN = 10_000
_MAX_MUTES = 200
_MAX_LISTED_A_KIND = 200


def observe(event: Event, context: Context) -> None:
    state = context.state
    if isinstance(event, ToolUse) and (decision := event.decision):
        items, error = _carry_out(decision, state)
        mutes = stored.mutes if (stored := state.get(MUTES)) else []
        context.emit(Memory(action=decision.action, items=items, mutes=mutes, error=error))
    elif context.starts_session:
        # A decision holds for as long as the project has sessions.
        if state.get(WISHES):
            state.edit(WISHES)
        if state.get(MUTES):
            state.edit(MUTES)


def remembered(state: State, most_a_kind: int | None = None) -> list[MemoryItem]:
    kinds = known_fixes.items(state), lessons.list_lessons(state), overwrites.list_protected(state)
    return [item for items in kinds for item in items[:most_a_kind]]


def _carry_out(decision: Decision, state: State) -> tuple[list[MemoryItem], str | None]:
    if decision.action == "list":
        return remembered(state, _MAX_LISTED_A_KIND), None
    if decision.action in ("mute", "unmute"):
        return [], _set_mute(decision, state)
    found = [item for item in remembered(state) if decision.item and item.id.startswith(decision.item)]
    if len(found) != 1:
        return [], f"{len(found)} items have an id that starts so" if found else "no item has that id"
    [item] = found
    if decision.action == "forget":
        _forget(item, state)
        return found, None
    pin = {"known_fix": known_fixes.pin, "lesson": lessons.pin_lesson, "correction": overwrites.pin_protected}
    pin[item.kind](state, item.id, decision.text)
    return [pinned for pinned in remembered(state) if pinned.id == item.id], None


def _forget(item: MemoryItem, state: State) -> None:
    if item.kind == "lesson":
        lessons.forget_lesson(state, item.id)
    elif item.kind == "correction":
        overwrites.forget_protected(state, item.id)
    else:
        known_fixes.forget(state, item.id)
        wishes = state.edit(WISHES)
        wishes.forgotten = [*wishes.forgotten[1 - _MAX_FORGOTTEN :], item.id]


def _set_mute(decision: Decision, state: State) -> str | None:
    if decision.kind not in MUTABLE_KINDS:
        return f"the kind must be one of {', '.join(MUTABLE_KINDS)}"
    mute, stored = Mute(kind=str(decision.kind), session=decision.session), state.edit(MUTES)
    if decision.action == "unmute" and mute not in stored.mutes:
        return "that is not muted"
    stored.mutes = [other for other in stored.mutes if other != mute] + [mute] * (decision.action == "mute")
    if len(stored.mutes) > _MAX_MUTES:
        # The project's own are few. The oldest of a session is the least likely to matter still.
        stored.mutes.remove(next(other for other in stored.mutes if other.session))
    return None
