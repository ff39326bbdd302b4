"""Agents' lines for the long term: a checksum of each line of a file, and which runs an agent wrote.

Contents and authorship expire with their sessions. This stays, per project and path, so that a line is still
known as an agent's on a later day, or in a commit that any checkout sees. A few versions of a file are kept,
since branches and checkouts differ.
"""

import struct
from collections.abc import Sequence
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.lines import Hunk, diff_files, diff_lines
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.workspace.authorship import Diff, Ownership, Span, Version, lines_of, spans_of
from loopwatch.state.retention import Lifetime
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_FILES = 10_000
_MAX_LINES = 20_000
_MAX_VERSIONS = 4
_MAX_JUDGED = 64


class Outline(Struct, array_like=True):
    # Each later state of the same working file replaces this one.
    lineage: str
    workspace: str
    checksums: bytes
    spans: list[Span]
    # Of the whole text, to know the version that the next edit starts from.
    text_checksum: int | None = None


class AgentLines(Struct):
    # Newest first.
    versions: list[Outline] = []
    # Digests of the latest hunks that counted as corrections.
    judged: list[str] = []


AGENT_LINES = Table("agent-lines", AgentLines, Lifetime.PROJECT)


class Slot(Struct):
    path: str = ""
    # Only in the slot without a number: how many files have been given one.
    taken: int = 0


# A ring of paths, so that the oldest file is dropped without reading a list of them all.
SLOTS = Table("agent-lines-slots", Slot, Lifetime.PROJECT)


def remember(context: Context, path: str, lineage: str, version: Version) -> None:
    lines = lines_of(version.text)
    if len(lines) <= _MAX_LINES:
        record, workspace = _record(context.state, path), context.header.workspace
        others = [each for each in record.versions if each.lineage != lineage][: _MAX_VERSIONS - 1]
        before = context.change.known if context.change else None
        checksums = _patched_checksums(record, before, version.text) or _checksums(lines)
        outline = Outline(
            lineage, workspace, checksums, version.ownership.spans, crc32(version.text.encode())
        )
        record.versions = [outline, *others]


def recalled(state: State, path: str, version: Version, workspace: str | None = None) -> Version:
    """`version`, with the authors of the lines that are recognised from one workspace, or from any."""
    record = state.get(AGENT_LINES, path)
    outlines = [each for each in record.versions if workspace in (None, each.workspace)] if record else []
    if not outlines:
        return version
    lines = lines_of(version.text)
    authors = version.ownership.authors(len(lines))
    for outline in outlines:
        places = _places(outline, lines)
        for span in outline.spans:
            found = [places[index] for index in range(span.start, span.end) if index in places]
            # A few lines of a run, such as braces, match in any file.
            if 2 * len(found) >= span.end - span.start:
                for index in found:
                    authors[index] = authors[index] or span.author
    return Version(version.text, Ownership(spans_of(authors), version.ownership.steps))


def unseen_hunks(state: State, path: str, diff: Diff, hunks: list[Hunk]) -> list[Hunk]:
    """The hunks of a commit that are news: not an agent's own work, nor a change that was judged before."""
    record = state.get(AGENT_LINES, path) or AgentLines()
    hunks = [hunk for hunk in hunks if _digest(diff, hunk) not in record.judged]
    for age, outline in enumerate(record.versions if hunks else ()):
        old, new = (set(_places(outline, lines).values()) for lines in (diff.old, diff.new))
        hunks = [
            hunk
            for hunk in hunks
            if not new.issuperset(range(hunk.new_start, hunk.new_end))
            or any(index in old and diff.old[index].strip() for index in range(hunk.old_start, hunk.old_end))
            # An older version may lack deleted lines because they had not been written yet.
            or (age and hunk.new_start == hunk.new_end)
        ]
    return hunks


def note_judged(state: State, path: str, diff: Diff, hunks: list[Hunk]) -> None:
    record = _record(state, path)
    digests = [_digest(diff, hunk) for hunk in hunks[:_MAX_JUDGED]]
    record.judged = list(dict.fromkeys(digests + record.judged))[:_MAX_JUDGED]


def copy(state: State, old_path: str, new_path: str) -> None:
    """Other checkouts may still have the file at its old path."""
    if old := state.get(AGENT_LINES, old_path):
        new = _record(state, new_path)
        new.versions, new.judged = (old.versions + new.versions)[:_MAX_VERSIONS], old.judged


def _record(state: State, path: str) -> AgentLines:
    if state.get(AGENT_LINES, path) is None:
        ring = state.edit(SLOTS)
        slot = state.edit(SLOTS, str(ring.taken % MAX_FILES))
        state.put(AGENT_LINES, slot.path, value=None)
        slot.path, ring.taken = path, ring.taken + 1
    return state.edit(AGENT_LINES, path)


def _checksums(lines: Sequence[str]) -> bytes:
    return struct.pack(f">{len(lines)}I", *map(crc32, map(str.encode, map(str.strip, lines))))


def _patched_checksums(record: AgentLines, before: str | None, after: str) -> bytes | None:
    """If the version before an edit is remembered, only the changed lines need new checksums."""
    wanted = crc32(before.encode()) if before else -1
    old = next((each.checksums for each in record.versions if each.text_checksum == wanted), None)
    if not (before and old):
        return None
    lines, parts, done = lines_of(after), list[bytes](), 0
    for hunk in diff_files(before, after):
        parts += old[4 * done : 4 * hunk.old_start], _checksums(lines[hunk.new_start : hunk.new_end])
        done = hunk.old_end
    return b"".join(parts) + old[4 * done :]


def _places(outline: Outline, lines: Sequence[str]) -> dict[int, int]:
    """Where each line of the outline stands in `lines`, if it does."""
    if outline.checksums == (checksums := _checksums(lines)):
        return dict(enumerate(range(len(lines))))
    old, new = (packed.hex(" ", 4).split() for packed in (outline.checksums, checksums))
    places: dict[int, int] = {}
    old_at = new_at = 0
    for hunk in [*diff_lines(old, new), Hunk(len(old), len(old), len(new), len(new))]:
        places.update(zip(range(old_at, hunk.old_start), range(new_at, hunk.new_start), strict=True))
        old_at, new_at = hunk.old_end, hunk.new_end
    return places


def _digest(diff: Diff, hunk: Hunk) -> str:
    return stable_id(diff.old[hunk.old_start : hunk.old_end], diff.new[hunk.new_start : hunk.new_end])[:12]
