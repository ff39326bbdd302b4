"""Which lines of a file an agent wrote, and what the file was before its latest changes.

An agent owns the lines that it adds, changes or moves. A change by anyone else ends that, except that
a line which is only moved or restyled (spaces, wrapping, quotes) keeps its author.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.changes import without_layout
from loopwatch.analysis.lines import Hunk, diff_files, file_lines

MAX_SPANS = 10_000
_MAX_STEPS = 8
_MAX_STEP_CHARS = 200_000
# What a stored line or patch takes beside its text.
_OVERHEAD_CHARS = 8
_STYLE_MARKS = str.maketrans("", "", " \t\r'\"`,;()\\")
MAX_JUDGED_HUNKS = 2_000
# In a larger change, lines that are moved or restyled lose their author.
_MAX_FOLLOWED_LINES = 40_000


class Author(Struct, frozen=True, array_like=True):
    # A checksum of the session's id, which may be long.
    session: int
    turn: int
    time_s: float

    @classmethod
    def of(cls, session_id: str, turn: int, time_s: float) -> "Author":
        return cls(crc32(session_id.encode()), turn, time_s)

    def is_of(self, session_id: str) -> bool:
        return self.session == crc32(session_id.encode())


class Span(Struct, frozen=True, array_like=True):
    start: int
    end: int
    author: Author


class Step(Struct, frozen=True, array_like=True):
    """One change, to be read backwards: each patch is a range of the new lines and what stood there."""

    author: Author | None
    patches: list[tuple[int, int, list[str]]]
    chars: int


Authors = list[Author | None]


class Ownership(Struct, frozen=True):
    spans: list[Span] = []
    # Newest first.
    steps: list[Step] = []

    @property
    def line_count(self) -> int:
        return sum(span.end - span.start for span in self.spans)

    def authors(self, line_count: int) -> Authors:
        authors: Authors = [None] * line_count
        for span in self.spans:
            authors[span.start : span.end] = [span.author] * (span.end - span.start)
        return authors[:line_count]

    def since(self, time_s: float) -> "Ownership":
        """Without what agents did before `time_s`."""
        steps = [
            Step(None, step.patches, step.chars) if step.author and step.author.time_s < time_s else step
            for step in self.steps
        ]
        return Ownership([span for span in self.spans if span.author.time_s >= time_s], steps)

    def after(self, diff: "Diff", written: Collection[Hunk], author: Author | None) -> "Ownership":
        """Follow a change. The `written` hunks become `author`'s; in the rest, lines keep theirs."""
        old, new, hunks = diff.old, diff.new, diff.hunks
        if not hunks or not (self.spans or self.steps or author):
            return self
        before = self.authors(len(old))
        others = [hunk for hunk in hunks if hunk not in written]
        size = sum(hunk.old_end - hunk.old_start + hunk.new_end - hunk.new_start for hunk in others)
        if size > _MAX_FOLLOWED_LINES:
            others = []
        moved = {
            _bare(old[index]): before[index]
            for hunk in others
            for index in range(hunk.old_start, hunk.old_end)
        }
        authors: Authors = []
        done = 0
        for hunk in hunks:
            authors += before[done : hunk.old_start]
            lines = new[hunk.new_start : hunk.new_end]
            if hunk in written:
                authors += [author] * len(lines)
            elif not others:
                authors += [None] * len(lines)
            else:
                was = slice(hunk.old_start, hunk.old_end)
                authors += _rewrapped(old[was], before[was], lines) or [moved.get(_bare(x)) for x in lines]
            done = hunk.old_end
        return Ownership(spans_of(authors + before[done:]), self._steps_with(old, hunks, author))

    def earlier_versions(self, lines: Sequence[str]) -> Iterator[tuple[Step, list[str]]]:
        """Yield each remembered change by an agent and the file as it was before, the latest first."""
        for step in self.steps:
            lines = patched(lines, step.patches)
            if step.author:
                yield step, lines

    def _steps_with(self, old: Sequence[str], hunks: Sequence[Hunk], author: Author | None) -> list[Step]:
        patches = [(h.new_start, h.new_end, list(old[h.old_start : h.old_end])) for h in hunks]
        chars = sum(sum(map(len, lines)) + _OVERHEAD_CHARS * (len(lines) + 1) for _, _, lines in patches)
        steps = [Step(author, patches, chars), *self.steps[: _MAX_STEPS - 1]]
        while steps and (steps[-1].author is None or sum(step.chars for step in steps) > _MAX_STEP_CHARS):
            steps.pop()
        return steps


def spans_of(authors: Authors) -> list[Span]:
    spans = []
    start = 0
    for author, run in groupby(authors):
        end = start + len(list(run))
        if author:
            spans.append(Span(start, end, author))
        start = end
    if len(spans) > MAX_SPANS:
        spans = sorted(spans, key=lambda span: span.author.time_s)[-MAX_SPANS:]
    return spans


def patched(lines: Sequence[str], patches: Sequence[tuple[int, int, list[str]]]) -> list[str]:
    result: list[str] = []
    done = 0
    for start, end, replacement in patches:
        result += [*lines[done:start], *replacement]
        done = end
    return [*result, *lines[done:]]


def _bare(line: str) -> str:
    return line.translate(_STYLE_MARKS)


def _rewrapped(old: Sequence[str], authors: Authors, new: Sequence[str]) -> Authors | None:
    """If only the style differs, give each new line the author of the line that its text starts in."""
    if not any(authors):
        return None
    old_parts, new_parts = [_bare(line) for line in old], [_bare(line) for line in new]
    if "".join(old_parts) != "".join(new_parts):
        return None
    result: Authors = []
    index, old_end, new_start = 0, len(old_parts[0]), 0
    for part in new_parts:
        while part and old_end <= new_start:
            index += 1
            old_end += len(old_parts[index])
        result.append(authors[index])
        new_start += len(part)
    return result


class Diff(Struct, frozen=True):
    before: str
    after: str
    old: list[str]
    new: list[str]
    hunks: list[Hunk]


def lines_of(text: str) -> list[str]:
    return file_lines(text)


def text_of(lines: list[str]) -> str:
    return "\n".join([*lines, ""])


# Cached because authorship, the edit table and overwrites all look at the same change.
@lru_cache(maxsize=2)
def diff_of(before: str, after: str) -> Diff:
    old, new = lines_of(before), lines_of(after)
    return Diff(before, after, old, new, diff_files(before, after))


class Version(Struct, frozen=True):
    """A file's text, with who wrote each line."""

    text: str
    ownership: Ownership

    def changed(self, text: str, written: Collection[Hunk] = (), author: Author | None = None) -> "Version":
        if text == self.text:
            return self
        diff = diff_of(self.text, text)
        return Version(text, self.ownership.after(diff, set(written), author))

    def edited_by(self, author: Author, path: str, text: str) -> "Version":
        """An agent does not come to own lines by laying them out anew."""
        diff = diff_of(self.text, text)
        respaced = [hunk for hunk in diff.hunks[:MAX_JUDGED_HUNKS] if _differs_in_spaces_only(diff, hunk)]
        layout = set(respaced).difference(without_layout(path, self.text, text, respaced))
        return self.changed(text, [hunk for hunk in diff.hunks if hunk not in layout], author)

    def all_by(self, author: Author) -> "Version":
        line_count = len(lines_of(self.text))
        return Version(self.text, Ownership([Span(0, line_count, author)], self.ownership.steps))


def _differs_in_spaces_only(diff: Diff, hunk: Hunk) -> bool:
    old = "".join("".join(diff.old[hunk.old_start : hunk.old_end]).split())
    return bool(old) and old == "".join("".join(diff.new[hunk.new_start : hunk.new_end]).split())
