"""One correction per file and turn.

A person's first save that corrects an agent opens a draft, which keeps the file as it was: the baseline.
Each later save of the turn is judged against the baseline, and revises or retracts the correction.
What others change meanwhile is applied to the baseline too, so that it is never taken for the person's.
If they change the person's own lines, what was published is settled: it stays in every later revision.
"""

from bisect import bisect_left
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.lines import Hunk
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections import explanations, overwrites, report
from loopwatch.detectors.corrections.activity import activity_of
from loopwatch.detectors.corrections.ownership import Author, patched
from loopwatch.detectors.corrections.touching import corrected_hunks
from loopwatch.detectors.corrections.versions import Version, diff_of, text_of
from loopwatch.detectors.memory import lessons
from loopwatch.detectors.sessions import SESSIONS
from loopwatch.detectors.settings import CorrectionSettings
from loopwatch.detectors.workspace.files import is_trackable
from loopwatch.events.outputs import Correction
from loopwatch.state.table import Table


class Turn(Struct, frozen=True):
    """When a save came, by the count of its own session, of the file's agent and of the workspace."""

    session_id: str
    number: int
    agent: str
    agents_number: int
    prompts: int
    time_s: float

    def goes_on_in(self, now: "Turn") -> bool:
        """A session that only reports saves has no turns of its own, so the agent's count."""
        same_for_agent = (self.agent, self.agents_number) == (now.agent, now.agents_number)
        if now.session_id != self.session_id:
            return same_for_agent and self.prompts == now.prompts
        return same_for_agent or self.session_id in (self.agent, now.agent)


class Draft(Struct):
    turn: Turn
    baseline: Version
    published: Correction
    settled: Correction | None = None
    inferred: bool = False


DRAFTS = Table("correction-drafts", Draft)


class Drafting:
    def __init__(self, context: Context, settings: CorrectionSettings, path: str) -> None:
        self._context, self._settings, self._path = context, settings, path

    def starts_from(self, text: str, agent: str) -> bool:
        """Some publishers give each save of a turn with the agent's text as its `content_before`."""
        draft = self._open_draft(agent)
        return draft is not None and draft.baseline.text == text

    def save(self, current: Version, text: str, agent: str, inferred: bool) -> Version:
        """Judge a person's save, and return the file as it leaves it."""
        context, path = self._context, self._path
        draft, turn = self._open_draft(agent), self._turn(agent)
        owned = current.ownership.since(turn.time_s - self._settings.ownership_s)
        baseline = draft.baseline if draft else Version(current.text, owned)
        diff = diff_of(baseline.text, text)
        hunks = corrected_hunks(path, diff, baseline.ownership)
        if hunks:
            inferred = inferred or (draft is not None and draft.inferred)
            is_late = all(self._is_late(author, turn) for author in hunks.values())
            found = report.silent_correction(
                path, diff, list(hunks), baseline.ownership, context.turn, inferred=inferred, late=is_late
            )
            if draft is None:
                terms = explanations.terms_of_edit(path, diff, list(hunks))
                said_id = explanations.note_edit(context, agent, terms, hunks.values())
                draft = Draft(turn, baseline, self._first_revision(found, said_id))
            else:
                self._revise(draft, report.joined(draft.settled, found) if draft.settled else found)
            draft.inferred = inferred
        elif draft:
            self._revise(draft, draft.settled or report.retraction(draft.published))
        if draft:
            overwrites.protect(context, draft.published, diff, list(hunks), adds=draft.settled is not None)
        self._put(draft)
        return baseline.changed(text, list(hunks))

    def rebase(
        self, current: Version, text: str, agent: str, follow: Callable[[Version, str], Version]
    ) -> Version:
        """Apply a change that is not the person's to the file, which is returned, and to the baseline."""
        version = follow(current, text)
        draft = self._context.state.get(DRAFTS, self._context.header.workspace, self._path)
        if draft is None or text == current.text:
            return version
        if self._is_over(draft.turn):
            self.close()
            return version
        baseline = _without_persons_hunks(draft.baseline.text, current.text, text)
        if baseline is not None and is_trackable(baseline):
            draft.baseline = follow(draft.baseline, baseline)
        else:
            draft.baseline = version
            draft.settled = None if draft.published.retracted else draft.published
        self._put(draft)
        return version

    def close(self) -> None:
        self._put(None)

    def _first_revision(self, correction: Correction, said_id: str | None) -> Correction:
        header = self._context.header
        own_id = stable_id(
            header.project, header.session_id, header.event_id, self._path, correction.turn_number
        )
        correction.divergence_id, correction.revision = (said_id, 2) if said_id else (own_id, 1)
        lessons.publish(self._context, correction, self._settings)
        return correction

    def _revise(self, draft: Draft, correction: Correction) -> None:
        last = draft.published
        if not report.says_the_same(last, correction):
            identity = {"divergence_id": last.divergence_id, "turn_number": last.turn_number}
            draft.published = replace(correction, revision=last.revision + 1, **identity)
            lessons.publish(self._context, draft.published, self._settings)

    def _open_draft(self, agent: str) -> Draft | None:
        draft = self._context.state.get(DRAFTS, self._context.header.workspace, self._path)
        if draft is None or self._is_over(draft.turn):
            return None
        return draft if draft.turn.goes_on_in(self._turn(agent)) else None

    def _is_over(self, turn: Turn) -> bool:
        session = self._context.state.get(SESSIONS, turn.session_id)
        is_recent = self._context.header.timestamp_s - turn.time_s <= self._settings.ownership_s
        return not (is_recent and session and session.turn == turn.number)

    def _put(self, draft: Draft | None) -> None:
        self._context.state.put(DRAFTS, self._context.header.workspace, self._path, value=draft)

    def _turn(self, agent: str) -> Turn:
        context, header = self._context, self._context.header
        session = context.state.get(SESSIONS, agent)
        prompts = activity_of(context).prompts
        agents_number = session.turn if session else 0
        return Turn(header.session_id, context.turn, agent, agents_number, prompts, header.timestamp_s)

    @staticmethod
    def _is_late(author: Author, turn: Turn) -> bool:
        """Whether the save comes after the turn that follows the author's."""
        for session_id, number in ((turn.session_id, turn.number), (turn.agent, turn.agents_number)):
            if author.is_of(session_id):
                return number > author.turn + 1
        return True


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
