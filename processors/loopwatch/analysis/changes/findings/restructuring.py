"""A refactoring says the same things in another structure.

Behaviour cannot be proved the same, so the evidence is the vocabulary: the calls, values and operators
of the changed statements are those that were there before, while the statements are arranged anew.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.aligned_change import AlignedChange, Pair, statements_of, values
from loopwatch.analysis.changes.findings import Finding, Lesson
from loopwatch.analysis.changes.masked_source import MaskedSource
from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.analysis.quoting import contrast, quote_code
from loopwatch.languages import IDIOMS, formats, words

# Of the vocabulary, so that a large restructuring may bring a few new words.
_MAX_NEW_SHARE = 0.15
_OPERATORS = words("< <= > >= == != === !== + - * / // % not ! await break try except catch raise throw")
_NEGATIONS = words("not ! == != === !== < <= > >= continue")
_ITERATION = words(IDIOMS.iteration)
# If a statement with a word of the first set comes or goes, so do the words of the second.
_COMPANIONS = (
    (words("switch match"), words("== === break")),
    (words("with"), words("close")),
    (words("then"), words("then await")),
)
_NEUTRAL = words("self this cls")
_FORMATTING = words("+ % format str")
_WORD = re.compile(r"\w\w+")
_MAX_STATEMENTS = 3
_MAX_PASSAGE_CHARS = 200
_MAX_HUNKS = 20


def restructuring(change: AlignedChange) -> Finding | None:
    removed, added = (
        [each for each in side if not each.is_import] for side in (change.removed, change.added)
    )
    # The places that call a helper which came or went belong to the change, whoever wrote them.
    helpers = set(roles.function_names(removed + added))
    callers = [edit.pair for edit in change.all_edits if not helpers.isdisjoint(values(edit.old + edit.new))]
    edited = [pair for pair in dict.fromkeys(change.edited + callers) if not pair.new.is_import]
    old = [*removed, *(pair.old for pair in edited)]
    new = [*added, *(pair.new for pair in edited)]
    if not change.is_code or not old + new:
        return None
    if not added and not edited:
        return _without_else(change, removed)
    if not removed and not added and not any(_is_recast(pair) for pair in edited):
        return _reformatted(change, old, new)
    if not _is_rearranged(change, removed, added, edited):
        return None
    recast = [each for pair in filter(_is_recast, edited) for each in pair]
    excused = _NEUTRAL | _declared(removed + added + recast) | _idioms(change, removed, old, new)
    was, now = _vocabulary(old) - excused, _vocabulary(new) - excused
    # What moved into a helper or out of one is part of the evidence.
    carried = _vocabulary(pair.new for pair in change.moved + change.kept) if helpers else set()
    allowed = _MAX_NEW_SHARE * len(was | now | carried) if removed and added else 0
    if not (was or now or carried or recast) or len((was ^ now) - carried) > allowed:
        return None
    return describe(change, old, new, is_inverted=_is_inverted(change))


def _idioms(
    change: AlignedChange, removed: list[Statement], old: list[Statement], new: list[Statement]
) -> frozenset[str]:
    """The words that come and go with the form of a loop or a branch."""
    found: frozenset[str] = frozenset()
    if any(roles.keyword_of(each) in formats.LOOPS for each in old + new):
        # With the types that the loop's variables were declared with.
        heads = [word for each in removed if roles.keyword_of(each) == "for" for word in each.words]
        found |= _ITERATION | {word for word in heads[2:3] if word.istitle()}
    if _is_inverted(change):
        found |= _NEGATIONS
    if _branches(removed) and not _branches(new):
        found |= formats.BOOLEANS
    old_words, new_words = ({word for each in side for word in each.words} for side in (old, new))
    return found.union(*(excused for marks, excused in _COMPANIONS if marks & (old_words ^ new_words)))


def _is_rearranged(
    change: AlignedChange, removed: list[Statement], added: list[Statement], edited: list[Pair]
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
        for edit in change.edits
        if edit.removed and edit.added
        for token in edit.removed + edit.added
    }
    dropped_branch = any(roles.keyword_of(each) in {"else", "if", *formats.LOOPS} for each in removed)
    if any(pair.new.words[0] == "with" != pair.old.words[0] for pair in edited):
        return True
    return (
        bool(swapped & _declared(removed + added))
        or _is_inverted(change)
        or (dropped_branch and any(edit.added for edit in change.edits))
    )


def _is_recast(pair: Pair) -> bool:
    """A loop that counted or called back now iterates, or the reverse."""
    if roles.keyword_of(pair.old) == roles.keyword_of(pair.new) == "for":
        old, new = ({"range", "len"} <= set(each.words) or "<" in each.words for each in pair)
        return old != new and "<=" not in pair.old.words + pair.new.words
    return any(
        roles.keyword_of(one) == "for" and "forEach" in other.words for one, other in (pair, pair[::-1])
    )


def _without_else(change: AlignedChange, removed: list[Statement]) -> Finding | None:
    """After a branch that leaves, `else` says nothing."""
    for clause in removed:
        branch = clause.parent
        if clause.words != ("else",) or not branch or not any(map(roles.exits, branch.children[-2:-1])):
            return None
    branch = removed[0].parent or removed[0]
    text = quote_code(change.old.text(branch.code))
    lesson = Lesson("else after an exit", "else", "", "leave out `else` after a branch that returns")
    advice = f"leave out the `else` after {text}, which already leaves"
    return Finding("refactor", f"removed the `else` after {text}", advice, branch, 1, lesson)


def _is_inverted(change: AlignedChange) -> bool:
    """A condition was turned round to leave early."""
    leaves = any(roles.exits(each) for each in [*change.added, *(pair.new for pair in change.moved)])
    return leaves and any(
        roles.is_branch(edit.pair.new) and {token.text for token in edit.removed + edit.added} & _NEGATIONS
        for edit in change.edits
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


def _reformatted(change: AlignedChange, old: list[Statement], new: list[Statement]) -> Finding | None:
    """The same text is built by interpolation where it was joined or formatted, or the reverse."""
    changed = [token for edit in change.edits for token in edit.removed + edit.added]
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
    return describe(change, old, new) if was == now and interpolates[0] != interpolates[1] else None


def describe(
    change: AlignedChange, old: list[Statement], new: list[Statement], *, is_inverted: bool = False
) -> Finding:
    main_old, main_new = max(old or new, key=_prominence), max(new, key=_prominence)
    before, after = change.old.text(main_old.code) if old else "", change.new.text(main_new.code)
    was, now = contrast(before, after)
    rehoused = [pair for pair in change.kept if pair.old.parent in old or pair.new.parent in new]
    whole = (
        passage(change.old, old + [pair.old for pair in rehoused]),
        passage(change.new, new + [pair.new for pair in rehoused]),
    )
    if all(whole) and not is_inverted:
        was, now = whole
    old_names, new_names = roles.function_names(old), roles.function_names(new)
    loops = [any(roles.keyword_of(each) in formats.LOOPS for each in side) for side in (old, new)]
    at: Statement | None = new[0]
    summary, advice = f"restructured {was} as {now}", f"write {now} instead of {was}"
    if len(new_names) > len(old_names):
        helper = min((each for each in new if each.opens_function), key=change.counterpart.__contains__)
        name = quote_code(roles.function_names([helper])[0])
        summary = f"extracted the function {name}"
        advice = f"keep {quote_code(change.new.brief(helper))} as a function of its own, and call {name}"
        lesson, at = (
            Lesson("helper", "", "function", "move a self-contained step into its own function"),
            None,
        )
    elif len(old_names) > len(new_names):
        name = quote_code(next((each for each in old_names if each not in new_names), old_names[0]))
        summary, advice = f"inlined {name}", f"write {quote_code(after)} directly, without a helper {name}"
        lesson = Lesson("helper", "function", "", "do not wrap a simple step in a function of its own")
    elif loops[0] and not loops[1]:
        lesson = Lesson(
            "iteration", "loop", "expression", "prefer one expression to a loop that builds a value"
        )
    elif is_inverted:
        summary = f"{was} became an early exit on {now}"
        advice = f"leave early on {now} instead of nesting under {was}"
        lesson = Lesson("branching", "nested", "early", "leave early instead of nesting")
    else:
        lesson = Lesson(
            "form",
            change.old.outline(main_old.code) if old else "",
            change.new.outline(main_new.code),
            advice,
        )
    return Finding("refactor", summary, advice, at, len(old) + len(new), lesson, before, after)


def _prominence(statement: Statement) -> tuple[bool, int]:
    return bool(statement.children), len(statement.words)


def passage(source: MaskedSource, statements: Sequence[Statement]) -> str:
    """Quote the statements with their bodies. Empty if that is too long."""
    every = set(statements)
    outermost = [each for each in statements if each.parent not in every]
    if len(outermost) > _MAX_STATEMENTS:
        return ""
    texts = [source.block(each) for each in sorted(outermost, key=lambda each: each.code[0].line)]
    fits = sum(map(len, texts)) <= _MAX_PASSAGE_CHARS
    return ", then ".join(quote_code(text, _MAX_PASSAGE_CHARS) for text in texts) if fits else ""


def as_passages(change: AlignedChange, findings: list[Finding]) -> list[Finding]:
    """Quote a short rewritten passage whole, which is clearer than a finding for each of its steps."""
    unmatched = {*change.removed, *change.added}
    changed = unmatched.union(*change.edited, *change.moved)
    for hunk in change.hunks[:_MAX_HUNKS]:
        old = statements_of(change.comparison.old.between(hunk.old_start, hunk.old_end))
        new = statements_of(change.comparison.new.between(hunk.new_start, hunk.new_end))
        # A statement that was only indented belongs to the passage too.
        present = {*old, *new}
        old, new = (
            [
                each
                for each in side
                if each in changed or (not each.children and change.counterpart.get(each) in present)
            ]
            for side in (old, new)
        )
        here = {*old, *new}
        steps = [each for each in findings if each.at in here and each.pattern != "style_change"]
        if len(steps) < 2 or unmatched.isdisjoint(here) or any(each.opens_function for each in here):
            continue
        # What came from elsewhere, or went there, would seem to be added or lost.
        if any(change.counterpart.get(each, each) not in here for each in here):
            continue
        if not all(_is_whole(side, changed) for side in (old, new)):
            continue
        if (was := passage(change.old, old)) and (now := passage(change.new, new)):
            whole = replace(
                steps[0], summary=f"{was} became {now}", advice=f"write {now} instead of {was}", lesson=None
            )
            findings = [whole if each is steps[0] else each for each in findings if each not in steps[1:]]
    return findings


def _is_whole(statements: list[Statement], changed: set[Statement]) -> bool:
    """They are neighbours in one block, and nothing in their bodies changed in another hunk."""
    every = set(statements)
    outermost = [each for each in statements if each.parent not in every]
    inner = (inner for each in outermost for inner in each.descendants())
    parents = {each.parent for each in outermost}
    return len(parents) == 1 and parents.isdisjoint(changed) and every.issuperset(changed.intersection(inner))
