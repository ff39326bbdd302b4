"""Match the statements of two versions: first those that are equal, then those that are alike."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rapidfuzz.distance import Indel

from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.analysis.lines import Hunk, diff_lines

_ALIKE_IN_PLACE = 0.55
_ALIKE_ELSEWHERE = 0.75
_OTHER_KEYWORD_PENALTY = 0.25
_COMPARED_CHARS = 300
# With more candidates than this, a statement is compared only with the one in the same position.
_MAX_COMPARISONS = 2_500
# Shorter statements are alike by chance.
_MIN_MOVED_WORDS = 3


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
