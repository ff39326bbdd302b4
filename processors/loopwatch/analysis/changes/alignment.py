"""Match the statements of two versions: first those that are equal, then those that are alike."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rapidfuzz.distance import Indel

from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.analysis.lines import Hunk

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
    left, right = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    found = []
    old_at = new_at = 0
    for block in Indel.editops(left, right).as_matching_blocks():
        if (old_at, new_at) != (block.a, block.b):
            found.append(Hunk(old_at, block.a, new_at, block.b))
        old_at, new_at = block.a + block.size, block.b + block.size
    return found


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
    old_texts, new_texts = ([" ".join(each.words)[:_COMPARED_CHARS] for each in side] for side in (old, new))
    old_forms, new_forms = ([_form(each) for each in side] for side in (old, new))
    scored = []
    for i, j in candidates:
        score = Indel.normalized_similarity(old_texts[i], new_texts[j])
        if i == j and len(old) == len(new) and old_forms[i] == new_forms[j]:
            score = max(score, _ALIKE_IN_PLACE)
        if _keyword(old[i]) != _keyword(new[j]):
            score -= _OTHER_KEYWORD_PENALTY
        elif _subject(old[i]) and _subject(old[i]) == _subject(new[j]):
            score = max(score, threshold)
        if score >= threshold and bool(old[i].children) == bool(new[j].children):
            scored.append((-score, abs(i - j), i, j))
    for *_, i, j in sorted(scored):
        if old[i] not in alignment.counterpart and new[j] not in alignment.counterpart:
            alignment.match(alignment.edited, old[i], new[j])


def _keyword(statement: Statement) -> str:
    return statement.code[0].text if statement.code[0].kind == "keyword" else ""


def _subject(statement: Statement) -> tuple[str, ...]:
    """A call with the string that says what it is about: `add_argument("--name",`."""
    words = statement.words[:8]
    at = words.index("(") if "(" in words else len(words)
    return words[: at + 2] if words[at + 2 : at + 3] == (",",) and words[at + 1].endswith('"') else ()


def _form(statement: Statement) -> list[str]:
    return [token.text if token.kind in ("symbol", "keyword") else token.kind for token in statement.code]
