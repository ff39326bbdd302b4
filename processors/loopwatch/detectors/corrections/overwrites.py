"""Warns an agent that undoes a person's correction.

Corrections are protected per project and path, apart from the file's own state, which they outlive.
"""

from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct, field

from loopwatch.analysis.lines import Hunk
from loopwatch.analysis.quoting import cut
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections.fingerprints import (
    MAX_FINGERPRINTS,
    Fingerprint,
    KeyedDiff,
    fingerprints_of,
    missing_at,
    undone_at,
)
from loopwatch.detectors.workspace.authorship import (
    Diff,
    diff_of,
)
from loopwatch.events.outputs import Correction, Overwrite
from loopwatch.state.retention import Lifetime
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_PER_PROJECT = 1000
MAX_PER_FILE = 32
_MAX_WARNINGS_PER_EVENT = 5
_MAX_WARNED_TURNS = 16
_MAX_QUOTED_CHARS = 800


class Protected(Struct):
    fingerprints: list[Fingerprint] = field(default_factory=list, name="marks")
    user_content: str = ""
    summary: str = ""
    # Digests of each session and turn in which an agent was told.
    warned: list[str] = []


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
    state, divergence_id, file = context.state, correction.divergence_id, stable_id(correction.file_path)
    earlier = state.get(PROTECTED, divergence_id) or Protected()
    fingerprints = fingerprints_of(diff, hunks)
    fingerprints += [each for each in earlier.fingerprints if adds and each not in fingerprints]
    if not fingerprints:
        _release(state, divergence_id)
        return
    # The same correction made again takes over, so that one undoing brings one warning.
    for other_id, other in list(_protected_in(state, file)):
        if other_id != divergence_id:
            same = [(each.rejected, each.wanted) for each in fingerprints]
            _keep(
                state,
                other_id,
                [each for each in other.fingerprints if (each.rejected, each.wanted) not in same],
            )
    protected = Protected(fingerprints[:MAX_FINGERPRINTS], correction.user_content, correction.diff_summary)
    state.put(PROTECTED, divergence_id, value=protected)
    in_file, in_project = state.edit(BY_FILE, file).divergence_ids, state.edit(BY_PROJECT).files
    if divergence_id not in in_file:
        in_file.append(divergence_id)
    in_project[divergence_id] = file
    if len(in_file) > MAX_PER_FILE:
        _release(state, in_file[0])
    if len(in_project) > MAX_PER_PROJECT:
        _release(state, next(iter(in_project)))


def check(context: Context, path: str, diff: Diff) -> None:
    _warn(context, path, lambda: diff, undone_at)


def check_unseen(context: Context, path: str, content: str) -> None:
    """Check a whole file that an agent wrote over one whose content is not known."""
    _warn(context, path, lambda: diff_of("", content), missing_at)


def release_undone(context: Context, path: str, diff: Diff) -> None:
    """What a person undoes needs no protection."""
    edit = cache(lambda placed: KeyedDiff(diff, diff.hunks, placed))
    for divergence_id, protected in list(_protected_in(context.state, stable_id(path))):
        _keep(
            context.state,
            divergence_id,
            [m for m in protected.fingerprints if not undone_at(m, edit(m.placed))],
        )


def _warn(
    context: Context,
    path: str,
    diff: Callable[[], Diff],
    locate: Callable[[Fingerprint, KeyedDiff], list[int]],
) -> None:
    edit = cache(lambda placed: KeyedDiff(diff(), diff().hunks, placed))
    turn = stable_id(context.header.session_id, context.turn)
    warnings = 0
    for divergence_id, protected in _protected_in(context.state, stable_id(path)):
        if turn in protected.warned or warnings == _MAX_WARNINGS_PER_EVENT:
            continue
        if lines := [
            index + 1 for each in protected.fingerprints for index in locate(each, edit(each.placed))
        ]:
            warnings += 1
            warned = [*protected.warned[1 - _MAX_WARNED_TURNS :], turn]
            context.state.edit(PROTECTED, divergence_id).warned = warned
            context.emit(_overwrite(divergence_id, protected, path, min(lines), max(lines)))


def _overwrite(divergence_id: str, protected: Protected, path: str, start: int, end: int) -> Overwrite:
    place = f"line {start}" if start == end else f"lines {start} to {end}"
    message = (
        f"This edit undoes a correction that a person made in {path}, at {place}. "
        f"Their change: {protected.summary.rstrip('.')}. "
        f"Their version was:\n{cut(protected.user_content, _MAX_QUOTED_CHARS)}"
    )
    return Overwrite(
        divergence_id=divergence_id,
        file=path,
        start_line=start,
        end_line=end,
        user_content=protected.user_content,
        message=message,
    )


def _protected_in(state: State, file: str) -> Iterator[tuple[str, Protected]]:
    index = state.get(BY_FILE, file)
    for divergence_id in reversed(index.divergence_ids if index else []):
        if protected := state.get(PROTECTED, divergence_id):
            yield divergence_id, protected


def _keep(state: State, divergence_id: str, fingerprints: list[Fingerprint]) -> None:
    protected = state.get(PROTECTED, divergence_id)
    if not fingerprints:
        _release(state, divergence_id)
    elif protected and fingerprints != protected.fingerprints:
        state.edit(PROTECTED, divergence_id).fingerprints = fingerprints


def _release(state: State, divergence_id: str) -> None:
    state.put(PROTECTED, divergence_id, value=None)
    if file := state.edit(BY_PROJECT).files.pop(divergence_id, None):
        left = [other for other in state.edit(BY_FILE, file).divergence_ids if other != divergence_id]
        state.put(BY_FILE, file, value=FileIndex(left) if left else None)
