"""The per-turn edit table: what the agent left in each file, against which a person's saves are judged.

A person's first save that corrects an agent adds a row to the table, a `Draft`, which keeps the file as it
was: the baseline. Each later save of the turn is judged against the baseline, and revises or retracts the
correction, so there is one correction per file and turn. What others change meanwhile is applied to the
baseline too, so that it is never taken for the person's. If they change the person's own lines, what was
published is settled: it stays in every later revision.
"""

from bisect import bisect_left
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.changes import without_layout
from loopwatch.analysis.lines import Hunk
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections import explanations, lost_work, overwrites, silent
from loopwatch.detectors.memory import lessons
from loopwatch.detectors.sessions import SESSIONS
from loopwatch.detectors.workspace import agent_lines
from loopwatch.detectors.workspace.authorship import (
    Author,
    Ownership,
    Version,
    diff_of,
    patched,
    text_of,
)
from loopwatch.detectors.workspace.files import is_trackable
from loopwatch.events.inputs import ToolUse
from loopwatch.events.outputs import Correction
from loopwatch.languages.notebooks import authored_text
from loopwatch.state.table import Table

# No turn lasts longer. And to lines older than this, a change that no event explains is likely git's.
_DAY_S = 24 * 3600

# Takes a version of a file to a new text, and says who wrote each of its lines.
Follow = Callable[[Version, str], Version]


class Turn(Struct, frozen=True):
    """When a save came, by the count of its own session, of the file's agent and of the workspace."""

    session_id: str
    number: int
    agent: str
    agents_number: int
    prompts: int
    time_s: float

    def goes_on_in(self, now: "Turn") -> bool:
        """A session that only reports saves has no turns of its own, so the agent's turns are used."""
        same_for_agent = (self.agent, self.agents_number) == (now.agent, now.agents_number)
        if now.session_id != self.session_id:
            return same_for_agent and self.prompts == now.prompts
        return same_for_agent or self.session_id in (self.agent, now.agent)

    def is_late_for(self, author: Author) -> bool:
        """Whether this is later than the turn that follows the author's."""
        for session_id, number in ((self.session_id, self.number), (self.agent, self.agents_number)):
            if author.is_of(session_id):
                return number > author.turn + 1
        return True


class Draft(Struct):
    turn: Turn
    baseline: Version
    published: Correction
    settled: Correction | None = None
    inferred: bool = False


EDIT_TABLE = Table("correction-drafts", Draft)


def save(context: Context, path: str, turn: Turn, current: Version, text: str, inferred: bool) -> Version:
    """Judge a person's save against the baseline of its turn. Return the file as it is now."""
    header, saved, draft = context.header, diff_of(current.text, text), _open_draft(context, path, turn)
    overwrites.release_undone(context, path, saved)
    if not (draft or inferred):
        current = agent_lines.recalled(context.state, path, current, header.workspace)
    owned = current.ownership.since(turn.time_s - context.settings.corrections.ownership_s)
    baseline = draft.baseline if draft else Version(current.text, owned)
    diff = diff_of(baseline.text, text)
    authors = silent.corrected_hunks(path, diff, baseline.ownership)
    if inferred and not draft:
        authors = {hunk: author for hunk, author in authors.items() if turn.time_s - author.time_s <= _DAY_S}
    said = None
    if hunks := list(authors):
        agent_lines.note_judged(context.state, path, diff, hunks)
        inferred = inferred or (draft is not None and draft.inferred)
        late = all(map(turn.is_late_for, authors.values()))
        found = silent.correction(path, diff, hunks, baseline.ownership, context.turn, inferred, late)
        if draft is None:
            own_id = stable_id(header.project, header.session_id, header.event_id, path, context.turn)
            edit = explanations.Mention(context.turn, explanations.terms_of_edit(path, diff, hunks), own_id)
            said = explanations.note_edit(context, turn.agent, edit, authors.values())
            found.divergence_id, found.revision = (said.divergence_id, 2) if said else (own_id, 1)
            lessons.publish(context, found)
            draft = Draft(turn, baseline, found)
        else:
            _revise(context, draft, silent.joined(draft.settled, found) if draft.settled else found)
        draft.inferred = inferred
    elif draft:
        _revise(context, draft, draft.settled or replace(draft.published, retracted=True, rules=[]))
    if draft:
        overwrites.protect(context, draft.published, diff, hunks, adds=draft.settled is not None)
    if said:
        overwrites.explain(context.state, said.divergence_id, said.text)
    lost_work.note_save(context, path, saved, hunks)
    _put(context, path, draft)
    return baseline.changed(text, hunks)


def follow_other(context: Context, path: str, current: str, changed: Version, follow: Follow) -> None:
    """Apply a change that is not the person's, from `current` to `changed`, to the baseline too."""
    if draft := _draft(context, path):
        baseline = _without_persons_hunks(draft.baseline.text, current, changed.text)
        if baseline is not None and is_trackable(baseline):
            draft.baseline = follow(draft.baseline, baseline)
        else:
            draft.baseline = changed
            draft.settled = None if draft.published.retracted else draft.published
    _put(context, path, draft)


def is_baseline(context: Context, path: str, turn: Turn, text: str) -> bool:
    draft = _open_draft(context, path, turn)
    return draft is not None and draft.baseline.text == text


def drop(context: Context, path: str) -> None:
    _put(context, path, None)


def judge_commit(event: ToolUse, path: str, context: Context) -> None:
    """A commit has no turn and no working file. It is judged by itself, against the agents' lines."""
    state, header = context.state, context.header
    before, after = (authored_text(path, text) or "" for text in (event.content_before, event.content_after))
    if event.actor != "user" or not all(text and is_trackable(text) for text in (before, after)):
        return
    diff = diff_of(before, after)
    overwrites.release_undone(context, path, diff)
    owned = agent_lines.recalled(state, path, Version(before, Ownership())).ownership
    owned = owned.since(header.timestamp_s - context.settings.corrections.ownership_s)
    corrected = list(silent.corrected_hunks(path, diff, owned)) if owned.spans else []
    corrected = without_layout(path, _unformatted(before), _unformatted(after), corrected)
    if hunks := agent_lines.unseen_hunks(state, path, diff, corrected):
        correction = silent.correction(path, diff, hunks, owned, context.turn, inferred=False, late=True)
        correction.divergence_id = stable_id(header.project, event.commit, path)
        lessons.publish(context, correction)
        overwrites.protect(context, correction, diff, hunks, adds=False)
        agent_lines.note_judged(state, path, diff, hunks)


def _unformatted(text: str) -> str:
    """Beside the layout, formatters choose the kind of quotes and whether a semicolon ends a line."""
    return text.replace("'", '"').replace(";\n", "\n").replace(";\r\n", "\r\n")


def _revise(context: Context, draft: Draft, correction: Correction) -> None:
    last = draft.published
    shown = ("retracted", "ai_content", "user_content", "diff_summary", "pattern", "diff_analysis")
    if any(getattr(last, name) != getattr(correction, name) for name in shown):
        identity = {"divergence_id": last.divergence_id, "turn_number": last.turn_number}
        draft.published = replace(correction, revision=last.revision + 1, **identity)
        lessons.publish(context, draft.published)


def _draft(context: Context, path: str) -> Draft | None:
    """The file's row, until the session that made the save starts another turn."""
    draft = context.state.get(EDIT_TABLE, context.header.workspace, path)
    if draft is None:
        return None
    session = context.state.get(SESSIONS, draft.turn.session_id)
    is_recent = context.header.timestamp_s - draft.turn.time_s <= _DAY_S
    return draft if is_recent and session and session.turn == draft.turn.number else None


def _open_draft(context: Context, path: str, turn: Turn) -> Draft | None:
    draft = _draft(context, path)
    return draft if draft and draft.turn.goes_on_in(turn) else None


def _put(context: Context, path: str, draft: Draft | None) -> None:
    context.state.put(EDIT_TABLE, context.header.workspace, path, value=draft)


def _without_persons_hunks(baseline: str, current: str, changed: str) -> str | None:
    """Undo in `changed` what the person did from `baseline` to `current`. None if the two changes meet."""
    others, persons = diff_of(current, changed), diff_of(baseline, current)
    ends = [hunk.old_end for hunk in others.hunks]
    patches = []
    for hunk in persons.hunks:
        index = bisect_left(ends, hunk.new_start + 1)
        following = others.hunks[index : index + 1]
        if following and following[0].old_start < hunk.new_end:
            return None
        last = others.hunks[index - 1] if index else Hunk(0, 0, 0, 0)
        shift = last.new_end - last.old_end
        patches.append(
            (hunk.new_start + shift, hunk.new_end + shift, persons.old[hunk.old_start : hunk.old_end])
        )
    return text_of(patched(others.new, patches))
