"""A refactoring says the same things in another structure.

Behaviour cannot be proved the same, so the evidence is the vocabulary: the calls, values and operators
of the changed statements are those that were there before, while the statements are arranged anew.
"""

import re
from collections.abc import Iterable

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.findings.finding import Finding, Lesson
from loopwatch.analysis.changes.quoting import contrast, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement, Token, word_set

# Of the vocabulary, so that a large restructuring may bring a few new words.
_MAX_NEW_SHARE = 0.15
_OPERATORS = word_set("< <= > >= == != === !== + - * / // % not ! await break try except catch raise throw")
_NEGATIONS = word_set("not ! == != === !== < <= > >= continue")
_BOOLEANS = word_set("True False true false")
_ITERATION = word_set("""
    append push push_back add map filter reduce forEach for_each sum any all some every range len length size
    enumerate items iter into_iter collect stream toList list Vec new ArrayList get 0 + < _
""")
_NEUTRAL = word_set("self this cls")
_FORMATTING = word_set("+ % format str")
_WORD = re.compile(r"\w\w+")


def restructuring(scene: Scene) -> Finding | None:
    removed, added = ([each for each in side if not each.is_import] for side in (scene.removed, scene.added))
    edited = [pair for pair in scene.edited if not pair.new.is_import]
    old = [*removed, *(pair.old for pair in edited)]
    new = [*added, *(pair.new for pair in edited)]
    if not scene.is_code or not new:
        return None
    if not removed and not added:
        return _reformatted(scene, old, new)
    excused = _NEUTRAL | _declared(removed + added)
    if any(roles.keyword_of(each) in roles.LOOPS for each in old + new):
        excused |= _ITERATION
    if _branches(old) and (_is_inverted(scene) or any(roles.keyword_of(each) == "else" for each in removed)):
        excused |= _NEGATIONS
    if _branches(removed) and not _branches(new):
        excused |= _BOOLEANS
    was, now = _vocabulary(old) - excused, _vocabulary(new) - excused
    # What moved is part of the evidence, and so is a duplicate that a call has replaced.
    carried = (
        _vocabulary(pair.new for pair in scene.moved + scene.kept) if _functions(removed + added) else set()
    )
    if len((was ^ now) - carried) > _MAX_NEW_SHARE * len(was | now | carried):
        return None
    if not _is_rearranged(scene, removed, added, old):
        return None
    return _finding(scene, removed, added, old, new)


def _is_rearranged(
    scene: Scene, removed: list[Statement], added: list[Statement], old: list[Statement]
) -> bool:
    """Something was taken apart and put together again. A guard, or one more call, is only added."""
    if any(map(roles.is_handler, added)) and not any(map(roles.is_handler, removed)):
        return False
    if removed and added:
        return True
    if not old:
        return any(
            each.opens_function and any(child in scene.counterpart for child in each.children)
            for each in added
        )
    # A name that came or went must be one that the edited statements began or ceased to use.
    used = {token.text for edit in scene.edits for token in (edit.added if added else edit.removed)}
    dropped_branch = any(roles.keyword_of(each) in {"else", "if", *roles.LOOPS} for each in removed)
    gained_words = any(edit.added for edit in scene.edits)
    return bool(used & _declared(removed + added)) or _is_inverted(scene) or (dropped_branch and gained_words)


def _is_inverted(scene: Scene) -> bool:
    """A condition was turned round to leave early."""
    leaves = any(roles.exits(each) for each in [*scene.added, *(pair.new for pair in scene.moved)])
    return leaves and any(
        roles.is_branch(edit.pair.new) and {token.text for token in edit.removed + edit.added} & _NEGATIONS
        for edit in scene.edits
    )


def _branches(statements: list[Statement]) -> bool:
    return any(map(roles.is_branch, statements))


def _functions(statements: list[Statement]) -> list[str]:
    return [each.function.name for each in statements if each.function and each.opens_function]


def _declared(statements: list[Statement]) -> frozenset[str]:
    names = [token.text for each in statements for token in each.code if token.binds]
    types = [token.text for each in statements if each.opens_function for token in each.code]
    return frozenset(names + types)


def _vocabulary(statements: Iterable[Statement]) -> set[str]:
    return {word for each in statements for token in each.code if (word := _word(token))}


def _word(token: Token) -> str:
    if token.kind == "name" or token.is_literal:
        return "" if token.place == "type" else token.value
    operator = token.text.removesuffix("=") if token.text in ("+=", "-=", "*=", "/=") else token.text
    return operator if operator in _OPERATORS else ""


def _reformatted(scene: Scene, old: list[Statement], new: list[Statement]) -> Finding | None:
    """The same text is built by interpolation where it was joined or formatted, or the reverse."""
    changed = [token for edit in scene.edits for token in edit.removed + edit.added]
    if not any(token.text in _FORMATTING for token in changed) or all(
        each.kind != "string" for each in changed
    ):
        return None
    was, now = (
        {word for each in side for word in _WORD.findall(" ".join(each.words))} - _FORMATTING
        for side in (old, new)
    )
    interpolates = [
        any("{" in word.replace("{{", "") for each in side for word in each.words) for side in (old, new)
    ]
    return _finding(scene, [], [], old, new) if was == now and interpolates[0] != interpolates[1] else None


def _finding(
    scene: Scene, removed: list[Statement], added: list[Statement], old: list[Statement], new: list[Statement]
) -> Finding:
    before = scene.old.text(max(old, key=_prominence).code) if old else ""
    after = scene.new.text(max(new, key=_prominence).code)
    was, now = contrast(before, after)
    loops = [any(roles.keyword_of(each) in roles.LOOPS for each in side) for side in (old, new)]
    at: Statement | None = new[0]
    if names := _functions(added):
        summary, advice = (
            f"extracted {quote(names[0])}",
            f"keep this logic in its own function, {quote(names[0])}",
        )
        lesson, at = (
            Lesson("helper", "", "function", "move a self-contained step into its own function"),
            None,
        )
    elif names := _functions(removed):
        summary, advice = (
            f"inlined {quote(names[0])}",
            f"write {now} directly, without a helper {quote(names[0])}",
        )
        lesson = Lesson("helper", "function", "", "do not wrap a simple step in a function of its own")
    elif loops[0] and not loops[1]:
        summary, advice = f"the loop {was} became {now}", f"write {now} instead of the loop {was}"
        lesson = Lesson(
            "iteration", "loop", "expression", "prefer one expression to a loop that builds a value"
        )
    elif _is_inverted(scene):
        summary, advice = (
            f"{was} became an early exit on {now}",
            f"leave early on {now} instead of nesting under {was}",
        )
        lesson = Lesson("branching", "nested", "early", "leave early instead of nesting")
    else:
        summary, advice = f"restructured {was} as {now}", f"write {now} instead of {was}"
        lesson = Lesson("code", before, after, advice)
    return Finding("refactor", summary, advice, at, len(old) + len(new), lesson, before, after)


def _prominence(statement: Statement) -> tuple[bool, int]:
    return bool(statement.children), len(statement.words)
