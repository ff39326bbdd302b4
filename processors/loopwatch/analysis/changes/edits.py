"""Narrow a changed statement down to the arguments, entries or expressions that differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwatch.analysis.changes.alignment import Pair, differences
from loopwatch.analysis.changes.tokens import CLOSERS, OPENERS, Token

_MAX_DEPTH = 12
_JOINERS = (".", "::", "->", "?.")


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
    while start >= 2 and tokens[start - 1].text in _JOINERS and tokens[start - 2].kind == "name":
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
