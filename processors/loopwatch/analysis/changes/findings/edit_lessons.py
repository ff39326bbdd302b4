"""What recurs in an edit: the part that differs, with only the surroundings that it needs to make sense."""

from collections.abc import Sequence

from loopwatch.analysis.changes.edits import Edit, label_of, name_ending_at, values
from loopwatch.analysis.changes.findings.edit_patterns import only_types
from loopwatch.analysis.changes.findings.finding import Lesson
from loopwatch.analysis.changes.quoting import contrast, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import CLOSERS, OPENERS, Token, word_set

_MAX_CORE_TOKENS = 4
# Which of two of these is right depends on the place.
_OPERATORS = word_set("< <= > >= == != + - * / // % and or && || += -=")
_LOCAL_LOGIC = word_set("not ! + - * / ( )")


def edit_lesson(scene: Scene, edit: Edit) -> Lesson:
    head, tail = _common_ends(edit)
    old, new = _swapped_callees(edit) or (
        edit.old[head : len(edit.old) - tail],
        edit.new[head : len(edit.new) - tail],
    )
    was, now = scene.old.text(old), scene.new.text(new)
    if _swapped_callees(edit):
        return Lesson("code", was, now, _instead(was, now))
    if not (edit.removed and edit.added) and _annotates(edit.removed or edit.added):
        text = "write type annotations" if edit.added else "leave out type annotations"
        return Lesson("types", "written" * bool(edit.removed), "written" * bool(edit.added), text)
    if was in _OPERATORS and now in _OPERATORS:
        return Lesson("operator", was, now, f"check each {quote(was)}: it has had to become {quote(now)}")
    core = [*old, *new] if old and new and len(old) + len(new) <= _MAX_CORE_TOKENS else []
    if core and all(token.kind == "string" for token in core):
        return Lesson("value", was, now, _instead(was, now))
    if core and all(token.is_literal for token in core):
        if subject := scene.new.text(label_of(edit.new) or edit.owner):
            return Lesson(f"value of {subject}", was, now, f"{_instead(was, now)} for {quote(subject)}")
        was, now = scene.old.text(edit.old), scene.new.text(edit.new)
        return Lesson("code", was, now, _instead(was, now))
    if core and all(
        token.kind in ("keyword", "symbol") and token.text not in OPENERS | CLOSERS for token in core
    ):
        return Lesson("keyword", was, now, _instead(was, now))
    changed = {*edit.removed, *edit.added}
    old, new = _expression(edit.old, changed), _expression(edit.new, changed)
    if not scene.is_code:
        old, new = (old, new) if not was or not now else (edit.removed, edit.added)
        was, now = scene.old.text(old), scene.new.text(new)
        return Lesson("text", was, now, _instead(was, now))
    was, now = scene.old.text(old), scene.new.text(new)
    # To negate, regroup or add one is right only for these very operands.
    if all(token.text in _LOCAL_LOGIC or token.kind == "number" for token in changed):
        return Lesson("code", was, now, _instead(was, now))
    return Lesson(
        "code", scene.old.outline(old, changed), scene.new.outline(new, changed), _instead(was, now)
    )


def only_callee_changed(edit: Edit) -> bool:
    names = _swapped_callees(edit)
    return names is not None and {*edit.removed, *edit.added} <= {*names[0], *names[1]}


def _annotates(tokens: list[Token]) -> bool:
    return bool(tokens) and tokens[0].text in (":", "->") and only_types(tokens)


def _instead(was: str, now: str) -> str:
    was, now = contrast(was, now)
    return f"use {now} instead of {was}"


def _swapped_callees(edit: Edit) -> tuple[Sequence[Token], Sequence[Token]] | None:
    """The two names, if the edit begins with one function called in place of another."""
    head, _ = _common_ends(edit)
    names, starts = [], []
    for tokens in (edit.old, edit.new):
        end = next((at for at in range(head, len(tokens)) if tokens[at].text == "("), 0)
        names.append(name_ending_at(tokens, end))
        starts.append(end - len(names[-1]))
    old, new = names
    if not old or not new or starts[0] != starts[1] or starts[0] > head or values(old) == values(new):
        return None
    # In `f(x)` to `g(f(x))`, nothing took the place of `f`.
    is_wrapped = any(
        name[-1].text in values(other[starts[0] + len(own) :])
        for name, other, own in ((old, edit.new, new), (new, edit.old, old))
        if name[-1].text != own[-1].text
    )
    return None if is_wrapped else (old, new)


def _common_ends(edit: Edit) -> tuple[int, int]:
    old, new = values(edit.old), values(edit.new)
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    return head, next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)


def _expression(tokens: list[Token], changed: set[Token]) -> list[Token]:
    """Drop an unchanged `name =`, `return` or `if`."""
    label = label_of(tokens)
    start = tokens.index(label[-1]) + 2 if label else int(tokens[0].text in ("return", "if", "elif", "while"))
    return tokens[start:] if changed.isdisjoint(tokens[:start]) and tokens[start:] else tokens
