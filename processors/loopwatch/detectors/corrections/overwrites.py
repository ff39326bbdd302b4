"""Warns an agent that undoes a person's correction, before the edit runs if it is proposed first.

Corrections are protected per project and path, apart from the file's own state, which they outlive.
"""

from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct, field
from msgspec.structs import replace

from loopwatch.analysis.lines import Hunk
from loopwatch.analysis.quoting import excerpt, quote, quote_lines
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections import requests
from loopwatch.detectors.corrections.fingerprints import (
    MAX_FINGERPRINTS,
    Fingerprint,
    KeyedDiff,
    fingerprints_of,
    missing_at,
    undone_at,
)
from loopwatch.detectors.corrections.lost_work import PERSONS_LINES
from loopwatch.detectors.corrections.silent import adds_note
from loopwatch.detectors.workspace.authorship import Diff, diff_of
from loopwatch.events.outputs import Correction, MemoryItem, Overwrite
from loopwatch.state.retention import Lifetime
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_PER_PROJECT = 1000
MAX_PER_FILE = 32
_MAX_WARNINGS_PER_EVENT = 5
_MAX_WARNED_TURNS = 16
_MAX_QUOTED_CHARS = 800
_MAX_SENTENCE_CHARS = 400


class Protected(Struct):
    # Empty once a person has had it forgotten.
    fingerprints: list[Fingerprint] = field(default_factory=list, name="marks")
    user_content: str = ""
    summary: str = ""
    # Digests of each session and turn in which an agent was told: after its edit, and before.
    warned: list[str] = []
    forewarned: list[str] = []
    path: str = ""
    # What the person said about the edit.
    reason: str = ""
    told: int = 0
    heeded: int = 0
    pinned: bool = False
    is_revert: bool = False


class FileIndex(Struct):
    # Oldest first.
    divergence_ids: list[str] = []


class ProjectIndex(Struct):
    # The digest of each protected correction's path, by divergence id; oldest first.
    files: dict[str, str] = {}


PROTECTED = Table("protected", Protected, Lifetime.PROJECT)
BY_FILE = Table("protected-by-file", FileIndex, Lifetime.PROJECT)
BY_PROJECT = Table("protected-by-project", ProjectIndex, Lifetime.PROJECT)


def protect(context: Context, correction: Correction, diff: Diff, hunks: list[Hunk], adds: bool) -> None:
    """Protect `hunks` in place of the correction's earlier ones or, with `adds`, beside them."""
    state, divergence_id, path = context.state, correction.divergence_id, correction.file_path or ""
    earlier = state.get(PROTECTED, divergence_id)
    if earlier and not earlier.fingerprints:
        return
    fingerprints = fingerprints_of(diff, [hunk for hunk in hunks if not adds_note(diff, hunk)])
    fingerprints += (
        [each for each in earlier.fingerprints if each not in fingerprints] if earlier and adds else []
    )
    if not fingerprints:
        release(state, divergence_id)
        return
    # The same correction made again takes over, so that one undoing brings one warning.
    same = [(each.rejected, each.wanted) for each in fingerprints]
    for other_id, other in list(_protected_in(state, path)):
        if other_id != divergence_id:
            _keep(state, other_id, [x for x in other.fingerprints if (x.rejected, x.wanted) not in same])
    texts = {"user_content": correction.user_content, "summary": correction.diff_summary, "path": path}
    protected = replace(
        earlier or Protected(), fingerprints=fingerprints[:MAX_FINGERPRINTS], warned=[], **texts
    )
    protected.is_revert = correction.pattern == "revert"
    state.put(PROTECTED, divergence_id, value=protected)
    _index(state, divergence_id, path)


def explain(state: State, divergence_id: str, reason: str) -> None:
    if (protected := state.get(PROTECTED, divergence_id)) and not protected.pinned:
        state.edit(PROTECTED, divergence_id).reason = reason


def follow_rename(state: State, old_path: str, new_path: str) -> None:
    """The old path stays protected too: other checkouts may still have the file there."""
    for divergence_id, _ in reversed(list(_protected_in(state, old_path))):
        state.edit(PROTECTED, divergence_id).path = new_path
        _index(state, divergence_id, new_path)


def guards_file(state: State, workspace: str, path: str) -> bool:
    """Whether an edit of the file could undo a correction or drop a person's lines."""
    return bool(state.get(BY_FILE, stable_id(path)) or state.get(PERSONS_LINES, workspace, path))


def check(context: Context, path: str, before: str | None, after: str, proposed: bool = False) -> None:
    """`before` is None where a whole file is written over one whose content is not known."""
    edit = _keyed(before or "", after)
    locate = missing_at if before is None else undone_at
    turn = stable_id(context.header.session_id, context.turn)
    warnings = 0
    for divergence_id, protected in list(_protected_in(context.state, path)):
        if protected.pinned:
            # Editing a value renews it.
            context.state.edit(PROTECTED, divergence_id), context.state.edit(BY_FILE, stable_id(path))
        if turn in protected.warned and not proposed:
            redo = _keyed(after, before or "")
            is_redone = (undone_at(each, redo(each.placed)) for each in protected.fingerprints)
            if protected.heeded < protected.told and any(is_redone):
                context.state.edit(PROTECTED, divergence_id).heeded += 1
            continue
        lines, kept = [], []
        for each in protected.fingerprints:
            found = locate(each, edit(each.placed))
            if not (
                found and _is_asked_for(context, divergence_id, protected, edit(each.placed).diff, found)
            ):
                lines += [index + 1 for index in found]
                kept.append(each)
        if not (proposed or protected.pinned):
            _keep(context.state, divergence_id, kept)
        if lines and warnings < _MAX_WARNINGS_PER_EVENT:
            warnings += 1
            context.emit(
                Overwrite(
                    divergence_id=divergence_id,
                    file=path,
                    start_line=min(lines),
                    end_line=max(lines),
                    user_content=protected.user_content,
                    message=_message(protected, path, min(lines), max(lines), proposed),
                    proposed=proposed,
                )
            )
            _count_warning(context.state.edit(PROTECTED, divergence_id), turn, proposed)


def release_undone(context: Context, path: str, diff: Diff) -> None:
    """What a person undoes needs no protection."""
    edit = _keyed(diff.before, diff.after)
    for divergence_id, protected in list(_protected_in(context.state, path)):
        kept = [each for each in protected.fingerprints if not undone_at(each, edit(each.placed))]
        _keep(context.state, divergence_id, kept)


def list_protected(state: State) -> list[MemoryItem]:
    """Newest first."""
    index = state.get(BY_PROJECT) or ProjectIndex()
    return [
        MemoryItem(
            id=divergence_id,
            kind="correction",
            text=f"{excerpt(each.path)}: {each.summary}" if each.path else each.summary,
            example=each.user_content.strip("\n"),
            evidence=[each.reason] if each.reason else [],
            told=each.told,
            heeded=each.heeded,
            pinned=each.pinned,
        )
        for divergence_id in reversed(index.files)
        if (each := state.get(PROTECTED, divergence_id))
    ]


def forget_protected(state: State, divergence_id: str) -> bool:
    """Return whether it was protected. A later revision of the correction does not bring it back."""
    protected = state.get(PROTECTED, divergence_id)
    if is_known := bool(protected and protected.fingerprints):
        release(state, divergence_id)
        state.put(PROTECTED, divergence_id, value=Protected())
    return is_known


def pin_protected(state: State, divergence_id: str, text: str | None = None) -> bool:
    """Newer corrections no longer push it out. `text` is given to agents as the person's reason."""
    protected = state.get(PROTECTED, divergence_id)
    if not (protected and protected.fingerprints):
        return False
    state.put(
        PROTECTED, divergence_id, value=replace(protected, pinned=True, reason=text or protected.reason)
    )
    state.edit(BY_PROJECT)
    return True


def _keyed(before: str, after: str) -> Callable[[bool], KeyedDiff]:
    """Most files have nothing protected, so the diff is made only when asked for."""
    return cache(lambda placed: KeyedDiff(diff := diff_of(before, after), diff.hunks, placed))


def _is_asked_for(
    context: Context, divergence_id: str, protected: Protected, diff: Diff, indexes: list[int]
) -> bool:
    request = requests.latest(context)
    if divergence_id in request.latest_edits or (protected.is_revert and request.repeats):
        return True
    first, last = min(indexes), max(indexes)
    hunks = [hunk for hunk in diff.hunks if hunk.new_start - 1 <= last and first <= hunk.new_end]
    old = [line for hunk in hunks for line in diff.old[hunk.old_start : hunk.old_end]]
    # Not what else the edit adds there, which any prompt will name.
    new = [diff.new[at] for at in indexes if any(hunk.new_start <= at < hunk.new_end for hunk in hunks)]
    return requests.asks_for(request, protected.path, old, new)


def _count_warning(protected: Protected, turn: str, proposed: bool) -> None:
    """A warning beforehand counts as heeded until the edit runs."""
    if turn not in protected.forewarned:
        protected.told += 1
        protected.heeded += proposed
    elif not proposed:
        protected.heeded = max(protected.heeded - 1, 0)
    turns = protected.forewarned if proposed else protected.warned
    turns[:] = [*(other for other in turns if other != turn), turn][-_MAX_WARNED_TURNS:]


def _message(protected: Protected, path: str, start: int, end: int, proposed: bool) -> str:
    place = f"line {start}" if start == end else f"lines {start} to {end}"
    reason = f"They said: {quote(protected.reason, _MAX_SENTENCE_CHARS)}. " if protected.reason else ""
    verb, remedy = ("would undo", "Keep") if proposed else ("undoes", "Restore")
    version = quote_lines(protected.user_content, _MAX_QUOTED_CHARS) or "(an empty file)"
    return (
        f"This edit {verb} a correction that a person made in {quote(path)}, at {place}. "
        f"Their change: {excerpt(protected.summary, _MAX_SENTENCE_CHARS).rstrip('.')}. {reason}"
        f"Their version:\n{version}\n"
        f"{remedy} their version, unless they asked for this edit."
    )


def _protected_in(state: State, path: str) -> Iterator[tuple[str, Protected]]:
    index = state.get(BY_FILE, stable_id(path))
    for divergence_id in reversed(index.divergence_ids if index else []):
        if (protected := state.get(PROTECTED, divergence_id)) and protected.fingerprints:
            yield divergence_id, protected


def _index(state: State, divergence_id: str, path: str) -> None:
    in_file, in_project = state.edit(BY_FILE, stable_id(path)).divergence_ids, state.edit(BY_PROJECT).files
    # An id is left behind under the old path of a renamed file.
    in_file[:] = [other for other in dict.fromkeys([*in_file, divergence_id]) if state.get(PROTECTED, other)]
    in_project[divergence_id] = stable_id(path)
    for ids, most in ((in_file, MAX_PER_FILE), (in_project, MAX_PER_PROJECT)):
        if len(ids) > most:
            unpinned = (other for other in ids if not (state.get(PROTECTED, other) or Protected()).pinned)
            release(state, next(unpinned, divergence_id))


def _keep(state: State, divergence_id: str, fingerprints: list[Fingerprint]) -> None:
    protected = state.get(PROTECTED, divergence_id)
    if not fingerprints:
        release(state, divergence_id)
    elif protected and fingerprints != protected.fingerprints:
        state.edit(PROTECTED, divergence_id).fingerprints = fingerprints


def release(state: State, divergence_id: str) -> None:
    state.put(PROTECTED, divergence_id, value=None)
    if file := state.edit(BY_PROJECT).files.pop(divergence_id, None):
        left = [other for other in state.edit(BY_FILE, file).divergence_ids if other != divergence_id]
        state.put(BY_FILE, file, value=FileIndex(left) if left else None)
