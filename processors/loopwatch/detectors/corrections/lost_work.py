"""Tells an agent that its write drops lines of a person's which corrected nothing.

An agent may delete a person's lines on purpose. It is taken for an accident when the write comes from a stale
copy, which lacks all that the person has saved since the file was last read, or when a whole file is written
again, much as it was, without them.
"""

from itertools import pairwise

from msgspec import Struct

from loopwatch.analysis.changes import without_layout
from loopwatch.analysis.lines import Hunk
from loopwatch.analysis.quoting import quote, quote_lines
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections import requests
from loopwatch.detectors.corrections.fingerprints import KeyedDiff
from loopwatch.detectors.corrections.silent import adds_note, adds_probe, is_note
from loopwatch.detectors.workspace.authorship import MAX_JUDGED_HUNKS, Diff, diff_of, lines_of
from loopwatch.events.inputs import ToolUse
from loopwatch.events.outputs import Notice
from loopwatch.state.table import Table

_MAX_KEYS = 500
_MAX_QUOTED_CHARS = 1500


class PersonsLines(Struct):
    # By key, whether an agent has read the line since the person saved it.
    added: dict[bytes, bool] = {}
    # Keys of what the person replaced: bringing these back is no rewording.
    replaced: list[bytes] = []


PERSONS_LINES = Table("persons-lines", PersonsLines)


def note_save(context: Context, path: str, diff: Diff, corrections: list[Hunk]) -> None:
    hunks = without_layout(path, diff.before, diff.after, diff.hunks[:MAX_JUDGED_HUNKS])
    edit = KeyedDiff(diff, [hunk for hunk in hunks if not adds_probe(diff, hunk)], placed=False)
    protected = [hunk for hunk in corrections if not adds_note(diff, hunk)]
    corrected = {index for hunk in protected for index in range(hunk.new_start, hunk.new_end)}
    lines = context.state.get(PERSONS_LINES, context.header.workspace, path) or PersonsLines()
    added = {key: is_read for key, is_read in lines.added.items() if key not in edit.lost}
    added |= {key: False for key, at in edit.gained.items() if not corrected.issuperset(at)}
    lines = PersonsLines(dict(list(added.items())[-_MAX_KEYS:]), [*lines.replaced, *edit.lost][-_MAX_KEYS:])
    context.state.put(PERSONS_LINES, context.header.workspace, path, value=lines if added else None)


def note_read(context: Context, path: str) -> None:
    if context.state.get(PERSONS_LINES, context.header.workspace, path):
        lines = context.state.edit(PERSONS_LINES, context.header.workspace, path)
        lines.added = dict.fromkeys(lines.added, True)


def check(context: Context, call: ToolUse, path: str, before: str, after: str, proposed: bool) -> None:
    state, workspace = context.state, context.header.workspace
    if not state.get(PERSONS_LINES, workspace, path):
        return
    diff = diff_of(before, after)
    lines, edit = state.edit(PERSONS_LINES, workspace, path), KeyedDiff(diff, diff.hunks, placed=False)
    # An agent has seen the lines that it quotes.
    dropped = [] if call.old_string else _dropped(lines, edit, is_rewrite=call.tool == "Write")
    if dropped and not requests.asks_for(requests.latest(context), path, [diff.old[x] for x in dropped], []):
        verb, remedy = ("would drop", "keep them") if proposed else ("dropped", "put them back")
        shown = quote_lines(_with_gaps(lines_of(mask_secrets(before)), dropped), _MAX_QUOTED_CHARS)
        message = (
            f"This write {verb} lines that a person added to {quote(path)}:\n{shown}\n"
            f"Read the file again and {remedy}, unless they asked for this."
        )
        context.emit(Notice(kind="lost_work", file=path, message=message, proposed=proposed))
    if not proposed:
        lines.added = {key: is_read for key, is_read in lines.added.items() if key not in edit.lost}


def _dropped(lines: PersonsLines, edit: KeyedDiff, is_rewrite: bool) -> list[int]:
    gone = [
        key
        for key, is_read in lines.added.items()
        if key in edit.lost and not (is_read and _answers_note(edit.diff, edit.lost[key][0]))
    ]
    if not gone:
        return []
    replaced = set(lines.replaced)
    dropped = [key for key in gone if not edit.rewords(edit.lost[key][0], but_for=replaced)]
    unread = [key for key, is_read in lines.added.items() if not is_read]
    is_stale = any(key in edit.lost for key in unread) and not any(
        key in edit.result and key not in edit.lost for key in unread
    )
    is_much_the_same = 2 * (len(edit.lost) - len(gone)) < len(edit.result) - len(edit.gained)
    if 2 * len(dropped) <= len(gone) or not (is_stale or (is_rewrite and is_much_the_same)):
        return []
    return sorted(index for key in gone for index in edit.lost[key])


def _answers_note(diff: Diff, index: int) -> bool:
    """Whether the old line is part of a note, such as a TODO, and new lines take its place."""
    hunk = next(hunk for hunk in diff.hunks if index < hunk.old_end)
    return hunk.new_start < hunk.new_end and is_note(diff.old[hunk.old_start : index + 1])


def _with_gaps(lines: list[str], indexes: list[int]) -> str:
    """Lines without a word, such as closing braces, have no key and are shown with their neighbours."""
    shown = [lines[indexes[0]]]
    for previous, index in pairwise(indexes):
        shown += lines[previous + 1 : index + 1] if index - previous <= 3 else ["...", lines[index]]
    return "\n".join(shown)
