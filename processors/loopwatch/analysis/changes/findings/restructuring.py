"""A refactoring says the same things in another structure.

Behaviour cannot be proved the same, so the evidence is the vocabulary: the calls, values and operators
of the changed statements are those that were there before, while the statements are arranged anew.
"""

import re
from collections.abc import Iterable
from itertools import chain

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.alignment import Pair
from loopwatch.analysis.changes.edits import values
from loopwatch.analysis.changes.findings.finding import Finding, Lesson
from loopwatch.analysis.changes.findings.restructuring_words import describe
from loopwatch.analysis.changes.quoting import quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement, Token, word_set

# Of the vocabulary, so that a large restructuring may bring a few new words.
_MAX_NEW_SHARE = 0.15
_OPERATORS = word_set("< <= > >= == != === !== + - * / // % not ! await break try except catch raise throw")
_NEGATIONS = word_set("not ! == != === !== < <= > >= continue")
_BOOLEANS = word_set("True False true false")
_ITERATION = word_set("""
    append push push_back add map mapToInt filter reduce forEach for_each sum any all some every range len
    length size enumerate items iter into_iter collect stream toList list Vec new ArrayList get 0 + < _
""")
# If a statement with a word of the first set comes or goes, so do the words of the second.
_IDIOMS = (
    (word_set("switch match"), word_set("== === break")),
    (word_set("with"), word_set("close")),
    (word_set("then"), word_set("then await")),
)
_NEUTRAL = word_set("self this cls")
_FORMATTING = word_set("+ % format str")
_WORD = re.compile(r"\w\w+")


def restructuring(scene: Scene) -> Finding | None:
    removed, added = ([each for each in side if not each.is_import] for side in (scene.removed, scene.added))
    # The places that call a helper which came or went belong to the change, whoever wrote them.
    helpers = set(roles.function_names(removed + added))
    callers = [edit.pair for edit in scene.all_edits if not helpers.isdisjoint(values(edit.old + edit.new))]
    edited = [pair for pair in dict.fromkeys(scene.edited + callers) if not pair.new.is_import]
    old = [*removed, *(pair.old for pair in edited)]
    new = [*added, *(pair.new for pair in edited)]
    if not scene.is_code or not old + new:
        return None
    if not added and not edited:
        return _without_else(scene, removed)
    if not removed and not added and not any(_is_recast(pair) for pair in edited):
        return _reformatted(scene, old, new)
    if not _is_rearranged(scene, removed, added, edited):
        return None
    recast = [each for pair in filter(_is_recast, edited) for each in pair]
    excused = _NEUTRAL | _declared(removed + added + recast) | _idioms(scene, removed, old, new)
    was, now = _vocabulary(old) - excused, _vocabulary(new) - excused
    # What moved into a helper or out of one is part of the evidence.
    carried = _vocabulary(pair.new for pair in scene.moved + scene.kept) if helpers else set()
    allowed = _MAX_NEW_SHARE * len(was | now | carried) if removed and added else 0
    if not (was or now or carried or recast) or len((was ^ now) - carried) > allowed:
        return None
    return describe(scene, old, new, is_inverted=_is_inverted(scene))


def _idioms(
    scene: Scene, removed: list[Statement], old: list[Statement], new: list[Statement]
) -> frozenset[str]:
    """The words that come and go with the form of a loop or a branch."""
    words: frozenset[str] = frozenset()
    if any(roles.keyword_of(each) in roles.LOOPS for each in old + new):
        # With the types that the loop's variables were declared with.
        heads = [word for each in removed if roles.keyword_of(each) == "for" for word in each.words]
        words |= _ITERATION | {word for word in heads[2:3] if word.istitle()}
    if _is_inverted(scene):
        words |= _NEGATIONS
    if _branches(removed) and not _branches(new):
        words |= _BOOLEANS
    old_words, new_words = ({word for each in side for word in each.words} for side in (old, new))
    return words.union(*(excused for marks, excused in _IDIOMS if marks & (old_words ^ new_words)))


def _is_rearranged(
    scene: Scene, removed: list[Statement], added: list[Statement], edited: list[Pair]
) -> bool:
    """Something was taken apart and put together again. A guard, or one more call, is only added."""
    if any(map(roles.is_handler, added)) != any(map(roles.is_handler, removed)):
        return False
    bodies = [each for each in [*removed, *added, *chain(*edited)] if not each.opens_function]
    helpers = set(roles.function_names(removed)) ^ set(roles.function_names(added))
    if helpers:
        return helpers <= {word for each in bodies for word in each.words}
    if bool(removed) == bool(added):
        return True
    # A name that came or went must stand in for something in the edited statements.
    swapped = {
        token.text
        for edit in scene.edits
        if edit.removed and edit.added
        for token in edit.removed + edit.added
    }
    dropped_branch = any(roles.keyword_of(each) in {"else", "if", *roles.LOOPS} for each in removed)
    if any(pair.new.words[0] == "with" != pair.old.words[0] for pair in edited):
        return True
    return (
        bool(swapped & _declared(removed + added))
        or _is_inverted(scene)
        or (dropped_branch and any(edit.added for edit in scene.edits))
    )


def _is_recast(pair: Pair) -> bool:
    """A loop that counted or called back now iterates, or the reverse."""
    if roles.keyword_of(pair.old) == roles.keyword_of(pair.new) == "for":
        old, new = ({"range", "len"} <= set(each.words) or "<" in each.words for each in pair)
        return old != new and "<=" not in pair.old.words + pair.new.words
    return any(
        roles.keyword_of(one) == "for" and "forEach" in other.words for one, other in (pair, pair[::-1])
    )


def _without_else(scene: Scene, removed: list[Statement]) -> Finding | None:
    """After a branch that leaves, `else` says nothing."""
    for clause in removed:
        branch = clause.parent
        if clause.words != ("else",) or not branch or not any(map(roles.exits, branch.children[-2:-1])):
            return None
    branch = removed[0].parent or removed[0]
    text = quote(scene.old.text(branch.code))
    lesson = Lesson("else after an exit", "else", "", "leave out `else` after a branch that returns")
    advice = f"leave out the `else` after {text}, which already leaves"
    return Finding("refactor", f"removed the `else` after {text}", advice, branch, 1, lesson)


def _is_inverted(scene: Scene) -> bool:
    """A condition was turned round to leave early."""
    leaves = any(roles.exits(each) for each in [*scene.added, *(pair.new for pair in scene.moved)])
    return leaves and any(
        roles.is_branch(edit.pair.new) and {token.text for token in edit.removed + edit.added} & _NEGATIONS
        for edit in scene.edits
    )


def _branches(statements: list[Statement]) -> bool:
    return any(map(roles.is_branch, statements))


def _declared(statements: list[Statement]) -> frozenset[str]:
    names = [token.text for each in statements for token in each.code if token.binds]
    types = [
        token.text for each in statements if each.opens_function and each.children for token in each.code
    ]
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
    return describe(scene, old, new) if was == now and interpolates[0] != interpolates[1] else None
