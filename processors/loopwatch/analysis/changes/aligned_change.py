"""A change as matched statements, cut down to the hunks asked about. All findings are made from it.

The statements of the two versions are matched: first those that are equal, then those that are alike. Each
changed statement is then narrowed down to the arguments, entries or expressions that differ.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import Indel

from loopwatch.analysis.changes.comparison import Comparison
from loopwatch.analysis.changes.masked_source import MaskedSource
from loopwatch.analysis.changes.tokens import CLOSERS, OPENERS, Statement, Token
from loopwatch.analysis.lines import Hunk, diff_lines
from loopwatch.analysis.secrets import secret_values
from loopwatch.languages.formats import MEMBER_ACCESS

_ALIKE_IN_PLACE = 0.55
_ALIKE_ELSEWHERE = 0.75
_OTHER_KEYWORD_PENALTY = 0.25
_COMPARED_CHARS = 300
# With more candidates than this, a statement is compared only with the one in the same position.
_MAX_COMPARISONS = 2_500
# Shorter statements are alike by chance.
_MIN_MOVED_WORDS = 3
_MAX_DEPTH = 12


class Pair(NamedTuple):
    old: Statement
    new: Statement


class Gap(NamedTuple):
    """Statements with no counterpart, which stand in the same place."""

    removed: list[Statement]
    added: list[Statement]


@dataclass
class Alignment:
    kept: list[Pair] = field(default_factory=list)
    moved: list[Pair] = field(default_factory=list)
    edited: list[Pair] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # In both directions.
    counterpart: dict[Statement, Statement] = field(default_factory=dict)

    def match(self, pairs: list[Pair], old: Statement, new: Statement) -> None:
        pairs.append(Pair(old, new))
        self.counterpart[old], self.counterpart[new] = new, old

    def unmatched(self, statements: Sequence[Statement]) -> list[Statement]:
        return [statement for statement in statements if statement not in self.counterpart]


def differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    numbers: dict[Hashable, int] = {}
    left, right = ([str(numbers.setdefault(item, len(numbers))) for item in side] for side in (old, new))
    return diff_lines(left, right)


def statements_of(tokens: Sequence[Token]) -> list[Statement]:
    every = dict.fromkeys(token.statement for token in tokens if token.kind != "comment")
    return [statement for statement in every if statement.words]


def align(old: list[Statement], new: list[Statement]) -> Alignment:
    alignment = Alignment()
    hunks = differences(
        [_meaning(statement) for statement in old], [_meaning(statement) for statement in new]
    )
    gaps = [Gap(old[hunk.old_start : hunk.old_end], new[hunk.new_start : hunk.new_end]) for hunk in hunks]
    removed = [statement for gap in gaps for statement in gap.removed]
    added = [statement for gap in gaps for statement in gap.added]
    differing = {*removed, *added}
    for pair in zip(*([each for each in side if each not in differing] for side in (old, new)), strict=True):
        alignment.match(alignment.kept, *pair)
    _match_moved(alignment, removed, added)
    for gap in gaps:
        _match_alike(alignment, gap.removed, gap.added, _ALIKE_IN_PLACE)
    removed, added = (
        [each for each in side if len(each.words) > _MIN_MOVED_WORDS] for side in (removed, added)
    )
    _match_alike(alignment, removed, added, _ALIKE_ELSEWHERE)
    for gap in gaps:
        rest = Gap(alignment.unmatched(gap.removed), alignment.unmatched(gap.added))
        if len(gap.removed) == len(gap.added) == len(rest.removed) == len(rest.added) == 1:
            alignment.match(alignment.edited, rest.removed[0], rest.added[0])
        elif rest.removed or rest.added:
            alignment.gaps.append(rest)
    alignment.edited.sort(key=lambda pair: pair.new.code[0].line)
    return alignment


def _meaning(statement: Statement) -> Hashable:
    return statement.words, tuple(
        token.shape for token in statement.code if not (token.filler or token.continues)
    )


def _match_moved(alignment: Alignment, removed: list[Statement], added: list[Statement]) -> None:
    waiting: dict[Hashable, deque[Statement]] = defaultdict(deque)
    for statement in added:
        waiting[_meaning(statement)].append(statement)
    for statement in removed:
        if equal := waiting[_meaning(statement)]:
            alignment.match(alignment.moved, statement, equal.popleft())


def _match_alike(alignment: Alignment, old: list[Statement], new: list[Statement], threshold: float) -> None:
    old, new = alignment.unmatched(old), alignment.unmatched(new)
    if len(old) * len(new) <= _MAX_COMPARISONS:
        candidates = [(i, j) for i in range(len(old)) for j in range(len(new))]
    else:
        candidates = [(i, i) for i in range(min(len(old), len(new)))]
    left, right = [_traits(each) for each in old], [_traits(each) for each in new]
    scored = []
    for i, j in candidates:
        score = Indel.normalized_similarity(left[i].text, right[j].text)
        if i == j and len(old) == len(new) and left[i].form == right[j].form:
            score = max(score, _ALIKE_IN_PLACE)
        if left[i].keyword != right[j].keyword:
            score -= _OTHER_KEYWORD_PENALTY
        elif left[i].subject and left[i].subject == right[j].subject:
            score = max(score, threshold)
        if score >= threshold and bool(old[i].children) == bool(new[j].children):
            scored.append((-score, abs(i - j), i, j))
    for *_, i, j in sorted(scored):
        if old[i] not in alignment.counterpart and new[j] not in alignment.counterpart:
            alignment.match(alignment.edited, old[i], new[j])


class _Traits(NamedTuple):
    text: str
    # Without names and values.
    form: list[str]
    keyword: str
    # A call up to the string that says what it is about: `add_argument("--name"`.
    subject: tuple[str, ...]


def _traits(statement: Statement) -> _Traits:
    first, head = statement.code[0], statement.words[:8]
    at = head.index("(") if "(" in head else len(head)
    return _Traits(
        " ".join(statement.words)[:_COMPARED_CHARS],
        [token.text if token.kind in ("symbol", "keyword") else token.kind for token in statement.code],
        first.text if first.kind == "keyword" else "",
        head[: at + 2] if head[at + 2 : at + 3] == (",",) and head[at + 1].endswith('"') else (),
    )


@dataclass(frozen=True)
class Edit:
    """A whole statement, or whole items of one pair of brackets. Either side may be empty."""

    pair: Pair
    old: list[Token]
    new: list[Token]
    bracket: str = ""
    # What the brackets belong to in the new version: the function called, or the name given a value.
    owner: Sequence[Token] = ()
    owner_is_called: bool = False

    @cached_property
    def swaps(self) -> list[tuple[list[Token], list[Token]]]:
        """The runs of tokens that differ."""
        return [
            (self.old[hunk.old_start : hunk.old_end], self.new[hunk.new_start : hunk.new_end])
            for hunk in differences(values(self.old), values(self.new))
        ]

    @cached_property
    def removed(self) -> list[Token]:
        return [token for old, _ in self.swaps for token in old]

    @cached_property
    def added(self) -> list[Token]:
        return [token for _, new in self.swaps for token in new]


def values(tokens: Sequence[Token]) -> tuple[str, ...]:
    return tuple(token.value for token in tokens)


def edits_of(pair: Pair) -> list[Edit]:
    return list(_narrow(Edit(pair, pair.old.code, pair.new.code), 0))


def name_ending_at(tokens: Sequence[Token], end: int) -> Sequence[Token]:
    """The dotted name, such as `os.path.join`, just before `end`."""
    start = end - 1 - (end > 1 and tokens[end - 1].text == "!")
    if start < 0 or tokens[start].kind != "name":
        return []
    while start >= 2 and tokens[start - 1].text in MEMBER_ACCESS and tokens[start - 2].kind == "name":
        start -= 2
    return tokens[start:end]


def label_of(tokens: Sequence[Token]) -> Sequence[Token]:
    """The name or key that the tokens give a value to."""
    for index, token in enumerate(tokens):
        if token.text in OPENERS or token.place == "condition":
            break
        if token.text in ("=", ":", ":=") and index:
            return name_ending_at(tokens, index) or tokens[index - 1 : index]
    return []


def _narrow(edit: Edit, depth: int) -> Iterator[Edit]:
    (old_outside, old_groups), (new_outside, new_groups) = _split(edit.old), _split(edit.new)
    if depth == _MAX_DEPTH or not old_groups or values(old_outside) != values(new_outside):
        yield edit
        return
    inner = []
    for old_group, new_group in zip(old_groups, new_groups, strict=True):
        opener = edit.new[new_group.start - 1]
        called = name_ending_at(edit.new, new_group.start - 1) if opener.text == "(" else []
        label = label_of(edit.new)
        owner, is_called = called or label or edit.owner, bool(called) or (not label and edit.owner_is_called)
        bracket = "(" if called else "" if opener.filler else "["
        old, new = _items(edit.old[old_group]), _items(edit.new[new_group])
        for hunk in differences([values(item) for item in old], [values(item) for item in new]):
            items = _paired(old[hunk.old_start : hunk.old_end], new[hunk.new_start : hunk.new_end])
            inner += [Edit(edit.pair, *sides, bracket, owner, is_called) for sides in items]
    is_reordered = not {values(each.old) for each in inner if each.old}.isdisjoint(
        values(each.new) for each in inner
    )
    if is_reordered or any(not each.bracket and not (each.old and each.new) for each in inner):
        yield edit
        return
    for each in inner:
        yield from _narrow(each, depth + 1)


def _paired(old: list[list[Token]], new: list[list[Token]]) -> Iterator[tuple[list[Token], list[Token]]]:
    """Pair items by their labels if they have them, and else by position."""
    labelled = {values(label_of(item)): item for item in new}
    if () in labelled or len(labelled) < len(new) or len(old) == len(new) == 1:
        for index in range(max(len(old), len(new))):
            yield old[index] if index < len(old) else [], new[index] if index < len(new) else []
        return
    for item in old:
        yield item, labelled.pop(values(label_of(item)), [])
    for item in labelled.values():
        yield [], item


def _split(tokens: list[Token]) -> tuple[list[Token], list[slice]]:
    """The tokens outside brackets, and what each outermost pair holds. A subscript is not opened."""
    outside: list[Token] = []
    groups: list[slice] = []
    depth = start = 0
    for index, token in enumerate(tokens):
        if token.text in CLOSERS and depth:
            depth -= 1
            if not depth:
                before = tokens[start - 2] if start > 1 else None
                if token.text == "]" and before and (before.kind == "name" or before.text in CLOSERS):
                    outside += tokens[start:index]
                else:
                    groups.append(slice(start, index))
        if not depth:
            outside.append(token)
            start = index + 1
        depth += token.text in OPENERS
    return outside + tokens[start:], groups


def _items(tokens: list[Token]) -> list[list[Token]]:
    items: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token.text in OPENERS) - (token.text in CLOSERS)
        if token.text == "for" and token.kind == "keyword" and not depth:
            return [tokens]
        if token.text == "," and not depth:
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]


class AlignedChange:
    def __init__(self, comparison: Comparison, hunks: Sequence[Hunk]) -> None:
        old, new = comparison.old, comparison.new
        self.comparison, self.hunks = comparison, hunks
        self.is_code = comparison.dialect.kind == "code"
        self.old_tokens = [token for hunk in hunks for token in old.between(hunk.old_start, hunk.old_end)]
        self.new_tokens = [token for hunk in hunks for token in new.between(hunk.new_start, hunk.new_end)]
        self._asked = {*self.old_tokens, *self.new_tokens}

        read = [side.lines[index] for side in (old, new) for index in side.excerpt]
        secrets = secret_values("\n".join(read))
        self.old, self.new = (MaskedSource(side, secrets, comparison.language) for side in (old, new))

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
