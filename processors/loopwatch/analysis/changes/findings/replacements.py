"""Words for an edit within a statement."""

from collections.abc import Sequence
from dataclasses import replace

from loopwatch.analysis.changes.edits import Edit, label_of, name_ending_at, values
from loopwatch.analysis.changes.findings.edit_patterns import pattern_of
from loopwatch.analysis.changes.findings.finding import Finding, Lesson
from loopwatch.analysis.changes.quoting import contrast, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import CLOSERS, OPENERS, Token, word_set
from loopwatch.analysis.secrets import MASK

# Up to this length, a whole statement says more than the part of it that changed.
_SHORT_STATEMENT_CHARS = 70
_MAX_CORE_TOKENS = 4
# Which of two of these is right depends on the place.
_OPERATORS = word_set("< <= > >= == != + - * / // % and or && || += -=")


def edit_finding(scene: Scene, edit: Edit) -> Finding:
    old, new = edit.pair
    pattern = pattern_of(edit) if scene.is_code else "modification"
    before, after = scene.old.text(old.code), scene.new.text(new.code)
    finding = Finding(pattern, "", "", new, before=before, after=after)
    if not edit.old or not edit.new:
        return _item(scene, edit, finding)
    was, now = scene.old.text(edit.old), scene.new.text(edit.new)
    if MASK in was:
        return _secret(scene, edit, finding)
    if names := _swapped_callee(edit):
        was, now = scene.old.text(names[0]), scene.new.text(names[1])
        advice = f"use {quote(now)} instead of {quote(was)}"
        lesson = Lesson("code", was, now, advice)
        return replace(finding, summary=f"{quote(was)} became {quote(now)}", advice=advice, lesson=lesson)

    is_short = max(len(before), len(after)) <= _SHORT_STATEMENT_CHARS
    shown = contrast(before, after) if is_short else contrast(was, now)
    place = "" if is_short and scene.is_code else _place(scene, edit)
    advice = f"use {shown[1]} instead of {shown[0]}{place}"
    summary = f"{shown[0]} became {shown[1]}{place}"
    lesson = _lesson(scene, edit)
    if lesson.topic in ("operator", "keyword"):
        summary = f"{quote(lesson.old)} became {quote(lesson.new)}"
    return replace(finding, summary=summary, advice=advice, lesson=lesson)


def _item(scene: Scene, edit: Edit, finding: Finding) -> Finding:
    """An argument, parameter or entry came or went."""
    was, now = scene.old.text(edit.old), scene.new.text(edit.new)
    item, statement = quote(was or now), edit.pair.new
    owner = quote(scene.new.text(edit.owner or statement.code))
    is_parameter = statement.opens_function and any(token.binds for token in edit.old + edit.new)
    if is_parameter:
        advice = f"give {owner} the parameter {item}" if now else f"leave the parameter {item} out of {owner}"
    elif edit.bracket == "(":
        advice = f"pass {item} to {owner}" if now else f"do not pass {item} to {owner}"
    else:
        advice = f"include {item} in {owner}" if now else f"leave {item} out of {owner}"
    summary = f"added {item} to {owner}" if now else f"removed {item} from {owner}"
    # The same option is the same lesson, whatever value it is given.
    option = scene.new.text(label_of(edit.new)) if now else scene.old.text(label_of(edit.old))
    lesson = Lesson(f"item of {owner}", was and (option or was), now and (option or now), advice)
    at = None if is_parameter else statement
    return replace(finding, summary=summary, advice=advice, lesson=lesson, at=at)


def _secret(scene: Scene, edit: Edit, finding: Finding) -> Finding:
    was, now = scene.old.text(edit.old), scene.new.text(edit.new)
    if MASK not in now:
        general = "do not write a secret into the code"
        lesson = Lesson("secret", "literal", "looked up", general)
        summary, advice = f"{quote(was)} became {quote(now)}", f"{general}: use {quote(now)}"
        return replace(finding, summary=summary, advice=advice, lesson=lesson)
    if was == now:
        advice = f"keep the secret that is now in {quote(finding.after)}; do not make one up"
        return replace(finding, summary=f"replaced the secret in {quote(finding.after)}", advice=advice)
    was, now = contrast(was, now)
    return replace(finding, summary=f"{was} became {now}", advice=f"use {now} instead of {was}")


def _place(scene: Scene, edit: Edit) -> str:
    parent = edit.pair.new.parent
    if edit.owner:
        return f" in {'the call to ' * (edit.bracket == '(')}{quote(scene.new.text(edit.owner))}"
    if parent and parent.code and scene.comparison.dialect.kind == "data":
        name = scene.new.text(parent.code).rstrip("{[: ")
        return f" under {quote(name, 50)}" if name else ""
    return ""


def _swapped_callee(edit: Edit) -> tuple[Sequence[Token], Sequence[Token]] | None:
    """The two names, if all that changed is the function that is called."""
    head, _ = _common_ends(edit)
    sides = []
    for tokens in (edit.old, edit.new):
        end = next((at for at in range(head, len(tokens)) if tokens[at].text == "("), 0)
        name = name_ending_at(tokens, end)
        sides.append((name, values(tokens[: end - len(name)]), values(tokens[end:])))
    (old_name, *old_rest), (new_name, *new_rest) = sides
    return (old_name, new_name) if old_name and new_name and old_rest == new_rest else None


def _common_ends(edit: Edit) -> tuple[int, int]:
    old, new = values(edit.old), values(edit.new)
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    return head, next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)


def _lesson(scene: Scene, edit: Edit) -> Lesson:
    """Keep what differs, and of its surroundings only what it needs to make sense."""
    head, tail = _common_ends(edit)
    old, new = edit.old[head : len(edit.old) - tail], edit.new[head : len(edit.new) - tail]
    was, now = scene.old.text(old), scene.new.text(new)
    if was in _OPERATORS and now in _OPERATORS:
        return Lesson("operator", was, now, f"check each {quote(was)}: it has had to become {quote(now)}")
    is_small = old and new and len(old + new) <= _MAX_CORE_TOKENS
    if is_small and all(
        token.kind in ("keyword", "symbol") and not _is_bracket(token) for token in old + new
    ):
        return Lesson("keyword", was, now, f"use {quote(now)} instead of {quote(was)}")
    if is_small and all(token.is_literal for token in old + new):
        subject = scene.new.text(label_of(edit.new) or edit.owner)
        is_text = all(token.kind == "string" for token in old + new)
        if is_text or subject:
            shown, place = contrast(was, now), "" if is_text else f" for {quote(subject)}"
            return Lesson(f"value{place}", was, now, f"use {shown[1]} instead of {shown[0]}{place}")
    was, now = _blanked(scene, edit)
    shown = contrast(was, now)
    return Lesson("code", was, now, f"use {shown[1]} instead of {shown[0]}")


def _is_bracket(token: Token) -> bool:
    return token.text in OPENERS or token.text in CLOSERS


def _blanked(scene: Scene, edit: Edit) -> tuple[str, str]:
    """Both sides with `…` for the operands that they share: `…[…]` and `….get(…)`."""
    changed = {*edit.removed, *edit.added}
    sides = []
    for source, tokens in ((scene.old, edit.old), (scene.new, edit.new)):
        label = label_of(tokens)
        if label and changed.isdisjoint(tokens[: (start := tokens.index(label[-1]) + 2)]):
            tokens = tokens[start:]
        elif tokens[0].text in ("return", "if", "elif", "while") and tokens[0] not in changed:
            tokens = tokens[1:]
        sides.append(source.outline(tokens, changed) if scene.is_code else source.text(tokens))
    return sides[0], sides[1]
