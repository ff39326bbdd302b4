"""A file's text together with who wrote it, and how each kind of change leads to the next."""

from functools import lru_cache

from msgspec import Struct

from loopwatch.analysis.changes import without_layout
from loopwatch.analysis.lines import Hunk, diff_lines, split_lines
from loopwatch.detectors.corrections.ownership import Author, Ownership, Span

MAX_JUDGED_HUNKS = 10_000


class Diff(Struct, frozen=True):
    before: str
    after: str
    old: list[str]
    new: list[str]
    hunks: list[Hunk]


def lines_of(text: str) -> list[str]:
    return split_lines(text.removeprefix("\ufeff"))


def text_of(lines: list[str]) -> str:
    return "\n".join([*lines, ""])


# Ownership, drafts and protection each look at the same change.
@lru_cache(maxsize=2)
def diff_of(before: str, after: str) -> Diff:
    old, new = lines_of(before), lines_of(after)
    return Diff(before, after, old, new, diff_lines(old, new))


class Version(Struct, frozen=True):
    text: str
    ownership: Ownership

    def changed(
        self, text: str, written: list[Hunk] | None = None, author: Author | None = None
    ) -> "Version":
        if text == self.text:
            return self
        diff = diff_of(self.text, text)
        return Version(text, self.ownership.after(diff.old, diff.new, diff.hunks, set(written or ()), author))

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
