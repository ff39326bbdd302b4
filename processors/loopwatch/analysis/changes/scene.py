"""A change as the judges in `findings` see it: matched statements, cut down to the hunks asked about."""

from collections import Counter
from collections.abc import Iterable, Sequence

from loopwatch.analysis.changes.alignment import Gap, Pair, align, statements_of
from loopwatch.analysis.changes.comparison import Comparison
from loopwatch.analysis.changes.edits import edits_of
from loopwatch.analysis.changes.quoting import Source
from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.analysis.lines import Hunk
from loopwatch.analysis.secrets import secret_values

# Each is searched for in the text round every quote.
_MAX_KNOWN_SECRETS = 50


class Scene:
    def __init__(self, comparison: Comparison, hunks: Sequence[Hunk]) -> None:
        old, new = comparison.old, comparison.new
        self.comparison, self.hunks = comparison, hunks
        self.is_code = comparison.dialect.kind == "code"
        self.old_tokens = [token for hunk in hunks for token in old.between(hunk.old_start, hunk.old_end)]
        self.new_tokens = [token for hunk in hunks for token in new.between(hunk.new_start, hunk.new_end)]
        self._asked = {*self.old_tokens, *self.new_tokens}

        read = [side.lines[index] for side in (old, new) for index in side.excerpt]
        secrets = secret_values("\n".join(read))[:_MAX_KNOWN_SECRETS]
        self.old, self.new = Source(old, secrets), Source(new, secrets)

        alignment = align(statements_of(old.tokens), statements_of(new.tokens))
        self.counterpart = alignment.counterpart
        # Also those outside the hunks: a rename is consistent only with all of them.
        self.all_edits = [edit for pair in alignment.edited for edit in edits_of(pair)]
        self.edits = [edit for edit in self.all_edits if self.is_asked(edit.removed + edit.added)]
        self.edit_counts = Counter(edit.pair for edit in self.edits)
        self.all_kept = alignment.kept
        self.kept = self._asked_pairs(alignment.kept)
        self.moved = self._asked_pairs(alignment.moved)
        self.edited = self._asked_pairs(alignment.edited)
        gaps = [Gap(*map(self._asked_statements, gap)) for gap in alignment.gaps]
        self.gaps = [gap for gap in gaps if gap.removed or gap.added]
        self.removed = [statement for gap in self.gaps for statement in gap.removed]
        self.added = [statement for gap in self.gaps for statement in gap.added]

    def is_asked(self, tokens: Iterable[Token]) -> bool:
        return not self._asked.isdisjoint(tokens)

    def hunks_with_destinations(self) -> list[Hunk]:
        """Add the hunks that statements were moved to: what only moved was not taken away."""
        arrived = [pair.new for pair in self.moved + self.edited if not self.is_asked(pair.new.tokens)]
        lines = {token.line for statement in arrived for token in statement.tokens}
        asked = set(self.hunks)
        others = [
            hunk
            for hunk in self.comparison.hunks
            if hunk not in asked and not lines.isdisjoint(range(hunk.new_start, hunk.new_end))
        ]
        return sorted([*asked, *others])

    def _asked_pairs(self, pairs: list[Pair]) -> list[Pair]:
        return [pair for pair in pairs if self.is_asked(pair.old.tokens) or self.is_asked(pair.new.tokens)]

    def _asked_statements(self, statements: list[Statement]) -> list[Statement]:
        return [statement for statement in statements if self.is_asked(statement.tokens)]
