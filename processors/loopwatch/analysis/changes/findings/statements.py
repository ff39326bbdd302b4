"""Findings for whole statements that were added, removed, moved or written anew, error handling included."""

from collections.abc import Iterator

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.aligned_change import AlignedChange, Gap, Pair
from loopwatch.analysis.changes.findings import INCIDENTAL, Finding, Lesson
from loopwatch.analysis.changes.masked_source import MaskedSource
from loopwatch.analysis.changes.tokens import Statement
from loopwatch.analysis.quoting import listing, quote_code
from loopwatch.events.outputs import Pattern

# A long run of statements is still one decision.
_MAX_WEIGHT = 3
# A person who adds a handler has mostly done that, whatever else had to change for it.
_WEIGHT = 2


def gap_findings(change: AlignedChange, gap: Gap) -> Iterator[Finding]:
    removed, added = _outermost(change, gap.removed), _outermost(change, gap.added)
    if change.is_code:
        yield from (added_handling(change, each) for each in added if is_handling(each))
        yield from (removed_handling(change, each) for each in removed if _is_handling_block(each))
        added = [each for each in added if not is_handling(each)]
        removed = [each for each in removed if not _is_handling_block(each)]
    wrapping = {each for each in removed + added if _wrapped(change, each) and not each.opens_function}
    yield from (_wrapper(change, each, is_added=True) for each in added if each in wrapping)
    yield from (_wrapper(change, each, is_added=False) for each in removed if each in wrapping)
    removed, added = ([each for each in side if each not in wrapping] for side in (removed, added))
    # A function that came or went does not stand in for the statements beside it.
    for is_function in (False, True):
        old, new = (
            [each for each in side if each.opens_function == is_function] for side in (removed, added)
        )
        if old or new:
            yield _run(change, old, new)


def _outermost(change: AlignedChange, statements: list[Statement]) -> list[Statement]:
    """A new `catch` is told with its new `try`, though the covered statements stand between them."""
    every = set(statements)
    return [
        each
        for each in statements
        if each.parent not in every
        and not each.is_import
        and not (roles.is_handler(each) and _is_new_try(change, each.parent))
    ]


def _is_new_try(change: AlignedChange, statement: Statement | None) -> bool:
    return (
        statement is not None
        and statement.words[:1] == ("try",)
        and statement not in change.counterpart
        and change.is_asked(statement.tokens)
    )


def _is_handling_block(statement: Statement) -> bool:
    is_conditional = roles.is_branch(statement) or statement.ends_with_condition
    return roles.is_handler(statement) or (is_conditional and is_handling(statement))


def _wrapped(change: AlignedChange, statement: Statement) -> list[Statement]:
    return [child for child in statement.children if child in change.counterpart]


def _wrapper(change: AlignedChange, statement: Statement, is_added: bool) -> Finding:
    """A block header came or went, and its body stayed."""
    source = change.new if is_added else change.old
    text = source.text(statement.code)
    header, body = quote_code(text), quote_code(source.text(_wrapped(change, statement)[0].code), 70)
    pattern: Pattern = "bug_fix" if change.is_code else "modification"
    if is_added:
        lesson = Lesson("block", "", text, f"put such code under {header}")
        summary, advice = f"put {body} under {header}", f"put {body} under {header}"
        return Finding(pattern, summary, advice, statement, lesson=lesson, after=text)
    lesson = Lesson("block", text, "", f"do not put such code under {header}")
    summary, advice = f"removed {header} from around {body}", f"do not put {body} under {header}"
    return Finding(pattern, summary, advice, statement, lesson=lesson, before=text)


def _run(change: AlignedChange, removed: list[Statement], added: list[Statement]) -> Finding:
    every = removed + added
    logic = [each for each in every if change.is_code and not _is_inert(each)]
    pattern: Pattern = "bug_fix" if logic else "modification"
    weight = min(max(len(removed), len(added)), len(logic or every), _MAX_WEIGHT)
    was, now = _named(change.old, removed), _named(change.new, added)
    if removed and added:
        summary, advice = f"{was} became {now}", f"use {now} instead of {was}"
    elif added:
        place = "" if added[0].opens_function or len(added) > 1 else beside(change.new, added[0])
        summary, advice = f"added {now}", f"{'add' if change.is_code else 'include'} {now}{place}"
    else:
        summary, advice = f"removed {was}", f"leave out {was}"
    old, new = _gist(change.old, removed), _gist(change.new, added)
    call = "calls to " * all(not each.children and roles.has_call(each.code) for each in every)
    general = (
        f"use {quote_code(new)} instead of {quote_code(old)}"
        if old
        else f"do not forget {call}{quote_code(new)}"
    )
    lesson = Lesson("code", old, new, general if new else f"do not add {call}{quote_code(old)} unasked")
    before = "\n".join(change.old.text(each.code) for each in removed[:3])
    after = "\n".join(change.new.text(each.code) for each in added[:3])
    at = every[0].parent if every[0].opens_function else every[0]
    is_noise = all(each.words == ("pass",) for each in every)
    return Finding(pattern, summary, advice, at, INCIDENTAL if is_noise else weight, lesson, before, after)


def _is_inert(statement: Statement) -> bool:
    """It changes what is said, offered or tested, and not what the existing code does."""
    return (
        statement.opens_function
        or roles.keyword_of(statement) in ("class", "pass")
        or roles.is_output(statement)
        or roles.is_assertion(statement)
        or (not statement.function and not statement.children and roles.is_data(statement.code))
    )


def _named(source: MaskedSource, statements: list[Statement]) -> str:
    """Name the statements that say most, in their order."""
    telling = sorted(statements, key=lambda each: not (each.children or roles.has_call(each.code)))[:2]
    names = [_name(source, each) for each in statements if each in telling]
    rest = len(statements) - len(telling)
    return listing([*names, f"{rest} more statement{'s' * (rest > 1)}"] if rest else names)


def _name(source: MaskedSource, statement: Statement) -> str:
    if statement.function and statement.opens_function:
        return f"the function {quote_code(statement.function.name)}"
    return quote_code(source.brief(statement))


def _gist(source: MaskedSource, statements: list[Statement]) -> str:
    """What recurs when the same is done elsewhere: the function called, or else the statement."""
    gists = []
    for statement in statements[:_MAX_WEIGHT]:
        callee = [] if statement.children else roles.callee_of(statement.code)
        gists.append(source.text(callee or statement.code))
    return "; ".join(dict.fromkeys(gists))


def is_handling(statement: Statement) -> bool:
    parent = statement.parent
    in_test = statement.function is not None and statement.function.name.lower().startswith("test")
    return (
        roles.is_handler(statement)
        or roles.is_guard(statement)
        or roles.handles_errors(statement)
        or roles.raises(statement)
        or (roles.is_check(statement) and not in_test)
        or ("match" in statement.words and any(map(roles.handles_errors, statement.children)))
        or (parent is not None and roles.handles_errors(parent) and statement.words != ("pass",))
    )


def added_handling(change: AlignedChange, statement: Statement) -> Finding:
    source = change.new
    text = source.text(statement.code)
    catch, covered = _catch_of(statement)
    if catch:
        header = source.text(catch.code)
        what = quote_code(source.brief(catch))
        around = listing([quote_code(source.text(each.code), 80) for each in covered], 1)
        summary = f"added {quote_code(header)} around {around}" if around else f"added {quote_code(header)}"
        advice = f"handle a failure of {around} with {what}" if around else f"handle failures with {what}"
        lesson = Lesson("handler", "", _caught(source, catch), f"handle failures with {quote_code(header)}")
    else:
        wrapped = [child for child in statement.children if child in change.counterpart]
        summary = f"added the check {quote_code(text)}" if statement.children else f"added {quote_code(text)}"
        if wrapped:
            advice = f"run {quote_code(source.text(wrapped[0].code))} only {quote_code(text)}"
        else:
            advice = f"add {quote_code(source.brief(statement))}{beside(source, statement)}"
        form = source.outline(statement.code)
        lesson = Lesson("guard", "", form, f"include checks such as {quote_code(source.brief(statement))}")
    weight = _WEIGHT if statement.children or roles.raises(statement) or roles.is_check(statement) else 1
    return Finding(
        "error_handling", summary, advice, statement, weight, lesson, after=source.brief(statement)
    )


def removed_handling(change: AlignedChange, statement: Statement) -> Finding:
    source = change.old
    catch, covered = _catch_of(statement)
    text = source.text((catch or statement).code)
    around = "".join(f" around {quote_code(source.text(each.code), 70)}" for each in covered[:1])
    if catch:
        lesson = Lesson("handler", _caught(source, catch), "", f"do not add {quote_code(text)} unasked")
        advice = f"leave out the handler {quote_code(source.brief(catch))}"
    else:
        lesson = Lesson(
            "guard", source.outline(statement.code), "", f"leave out checks such as {quote_code(text)}"
        )
        advice = f"leave out the check {quote_code(source.brief(statement))}"
        if wrapped := [child for child in statement.children if child in change.counterpart]:
            advice = f"run {quote_code(source.text(wrapped[0].code))} without the check {quote_code(text)}"
    # To take a condition away changes what runs; it adds no safety.
    pattern: Pattern = "error_handling" if catch else "bug_fix"
    weight = _WEIGHT if catch else 1
    return Finding(
        pattern, f"removed {quote_code(text)}{around}", advice, statement, weight, lesson, before=text
    )


def beside(source: MaskedSource, statement: Statement) -> str:
    """Say where a statement stands by its neighbour."""
    parent = statement.parent
    siblings = [each for each in parent.children if each.code or each is statement] if parent else [statement]
    index = siblings.index(statement)
    if len(siblings) == 1 and parent and parent.code and not parent.opens_function:
        return f" under {quote_code(source.text(parent.code), 60)}"
    if index:
        previous = quote_code(source.text(siblings[index - 1].code), 80)
        return f" after the block {previous}" if siblings[index - 1].children else f" after {previous}"
    return "".join(f" before {quote_code(source.text(each.code), 60)}" for each in siblings[1:2])


def _catch_of(statement: Statement) -> tuple[Statement | None, list[Statement]]:
    """The catching clause of a `try`, and the statements that it covers."""
    if not roles.is_handler(statement):
        return None, []
    block = statement if roles.keyword_of(statement) == "try" else statement.parent or statement
    is_try = roles.keyword_of(block) == "try"
    covered = [child for child in block.children if is_try and child.code and not roles.is_handler(child)]
    clauses = [child for child in statement.children if roles.is_handler(child)]
    catching = [child for child in clauses if roles.keyword_of(child) != "try"]
    return catching[0] if catching else statement, covered


def _caught(source: MaskedSource, catch: Statement) -> str:
    return (
        source.text([token for token in catch.code if token.kind != "symbol" and token.text[0].isupper()])
        or "any"
    )


def move_findings(change: AlignedChange) -> Iterator[Finding]:
    moved = {pair.new for pair in change.moved}
    # Unparsed text is nested by its indentation, which most languages leave free.
    has_nesting = change.comparison.reading == "syntax" or change.comparison.dialect.indentation == "nesting"
    for pair in [*change.moved, *(change.all_kept + change.edited if has_nesting else ())]:
        old, new = pair
        if new.is_import or not all(_persists(change, each.parent) for each in pair):
            continue
        if _changed_block(change, pair):
            if any(change.is_asked(each.tokens) for each in (old, new, old.parent, new.parent) if each):
                yield _renested(change, pair)
        elif new in moved and new.parent not in moved:
            yield _reordered(change, pair)


def _block(statement: Statement) -> Statement | None:
    return statement.parent if statement.parent and statement.parent.words else None


def _persists(change: AlignedChange, block: Statement | None) -> bool:
    """A block that came or went is a finding of its own."""
    return block is None or not block.words or block in change.counterpart


def _changed_block(change: AlignedChange, pair: Pair) -> bool:
    old, new = _block(pair.old), _block(pair.new)
    return (old and change.counterpart[old]) is not new


def _renested(change: AlignedChange, pair: Pair) -> Finding:
    old, new = _block(pair.old), _block(pair.new)
    text = change.new.text(pair.new.code)
    left = quote_code(change.old.text(old.code), 70) if old else ""
    entered = quote_code(change.new.text(new.code), 70) if new else ""
    if old and (new is None or _is_inside(change.counterpart[old], new)):
        summary, advice = (
            f"moved {quote_code(text)} out of {left}",
            f"put {quote_code(text)} outside {left}, not in it",
        )
    else:
        summary, advice = (
            f"moved {quote_code(text)} into {entered}",
            f"put {quote_code(text)} inside {entered}",
        )
    is_handling = any(block and roles.is_handler(block) for block in (old, new, pair.new))
    pattern: Pattern = "error_handling" if is_handling else "bug_fix" if change.is_code else "modification"
    lesson = Lesson(f"block of {text}", left, entered, advice)
    return Finding(pattern, summary, advice, pair.new, 1, lesson, text, text)


def _is_inside(statement: Statement | None, block: Statement) -> bool:
    while statement and statement is not block:
        statement = statement.parent
    return statement is block


def _reordered(change: AlignedChange, pair: Pair) -> Finding:
    statement = pair.new
    text = change.new.text(statement.code)
    # The order of definitions does not change what they do.
    is_definition = statement.opens_function or not statement.function
    pattern: Pattern = "modification" if not change.is_code else "refactor" if is_definition else "bug_fix"
    place = beside(change.new, statement)
    at = statement.parent if statement.opens_function else statement
    summary, advice = (
        f"moved {quote_code(text)}{place}",
        f"put {quote_code(text)}{place or ' where it now stands'}",
    )
    lesson = Lesson(f"place of {text}", beside(change.old, pair.old), place, advice)
    return Finding(pattern, summary, advice, at, 1, lesson, text, text)
