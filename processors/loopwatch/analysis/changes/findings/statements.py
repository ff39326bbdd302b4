"""Whole statements that were added, removed or written anew."""

from collections.abc import Iterator

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.alignment import Gap
from loopwatch.analysis.changes.findings.finding import INCIDENTAL, Finding, Lesson
from loopwatch.analysis.changes.findings.handling import added_handling, beside, is_handling, removed_handling
from loopwatch.analysis.changes.quoting import Source, listing, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement
from loopwatch.events.outputs import Pattern

# A long run of statements is still one decision.
_MAX_WEIGHT = 3


def gap_findings(scene: Scene, gap: Gap) -> Iterator[Finding]:
    removed, added = _outermost(scene, gap.removed), _outermost(scene, gap.added)
    if scene.is_code:
        yield from (added_handling(scene, each) for each in added if is_handling(each))
        yield from (removed_handling(scene, each) for each in removed if _is_handling_block(each))
        added = [each for each in added if not is_handling(each)]
        removed = [each for each in removed if not _is_handling_block(each)]
    wrapping = {each for each in removed + added if _wrapped(scene, each) and not each.opens_function}
    yield from (_wrapper(scene, each, is_added=True) for each in added if each in wrapping)
    yield from (_wrapper(scene, each, is_added=False) for each in removed if each in wrapping)
    removed, added = ([each for each in side if each not in wrapping] for side in (removed, added))
    # A function that came or went does not stand in for the statements beside it.
    for is_function in (False, True):
        old, new = (
            [each for each in side if each.opens_function == is_function] for side in (removed, added)
        )
        if old or new:
            yield _run(scene, old, new)


def _outermost(scene: Scene, statements: list[Statement]) -> list[Statement]:
    """A new `catch` is told with its new `try`, though the covered statements stand between them."""
    every = set(statements)
    return [
        each
        for each in statements
        if each.parent not in every
        and not each.is_import
        and not (roles.is_handler(each) and _is_new_try(scene, each.parent))
    ]


def _is_new_try(scene: Scene, statement: Statement | None) -> bool:
    return (
        statement is not None
        and statement.words[:1] == ("try",)
        and statement not in scene.counterpart
        and scene.is_asked(statement.tokens)
    )


def _is_handling_block(statement: Statement) -> bool:
    return roles.is_handler(statement) or (roles.is_branch(statement) and is_handling(statement))


def _wrapped(scene: Scene, statement: Statement) -> list[Statement]:
    return [child for child in statement.children if child in scene.counterpart]


def _wrapper(scene: Scene, statement: Statement, is_added: bool) -> Finding:
    """A block header came or went, and its body stayed."""
    source = scene.new if is_added else scene.old
    text = source.text(statement.code)
    header, body = quote(text), quote(source.text(_wrapped(scene, statement)[0].code), 70)
    pattern: Pattern = "bug_fix" if scene.is_code else "modification"
    if is_added:
        lesson = Lesson("block", "", text, f"put such code under {header}")
        summary, advice = f"put {body} under {header}", f"put {body} under {header}"
        return Finding(pattern, summary, advice, statement, lesson=lesson, after=text)
    lesson = Lesson("block", text, "", f"do not put such code under {header}")
    summary, advice = f"removed {header} from around {body}", f"do not put {body} under {header}"
    return Finding(pattern, summary, advice, statement, lesson=lesson, before=text)


def _run(scene: Scene, removed: list[Statement], added: list[Statement]) -> Finding:
    every = removed + added
    logic = [each for each in every if scene.is_code and not _is_inert(each)]
    pattern: Pattern = "bug_fix" if logic else "modification"
    weight = min(max(len(removed), len(added)), len(logic or every), _MAX_WEIGHT)
    was, now = _named(scene.old, removed), _named(scene.new, added)
    if removed and added:
        summary, advice = f"{was} became {now}", f"use {now} instead of {was}"
    elif added:
        place = "" if added[0].opens_function or len(added) > 1 else beside(scene.new, added[0])
        summary, advice = f"added {now}", f"{'add' if scene.is_code else 'include'} {now}{place}"
    else:
        summary, advice = f"removed {was}", f"leave out {was}"
    old, new = _gist(scene.old, removed), _gist(scene.new, added)
    call = "calls to " * all(not each.children and roles.has_call(each.code) for each in every)
    general = f"use {quote(new)} instead of {quote(old)}" if old else f"do not forget {call}{quote(new)}"
    lesson = Lesson("code", old, new, general if new else f"do not add {call}{quote(old)} unasked")
    before = "\n".join(scene.old.text(each.code) for each in removed[:3])
    after = "\n".join(scene.new.text(each.code) for each in added[:3])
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


def _named(source: Source, statements: list[Statement]) -> str:
    """Name the statements that say most, in their order."""
    telling = sorted(statements, key=lambda each: not (each.children or roles.has_call(each.code)))[:2]
    names = [_name(source, each) for each in statements if each in telling]
    rest = len(statements) - len(telling)
    return listing([*names, f"{rest} more statement{'s' * (rest > 1)}"] if rest else names)


def _name(source: Source, statement: Statement) -> str:
    if statement.function and statement.opens_function:
        return f"the function {quote(statement.function.name)}"
    return quote(source.brief(statement))


def _gist(source: Source, statements: list[Statement]) -> str:
    """What recurs when the same is done elsewhere: the function called, or else the statement."""
    gists = []
    for statement in statements[:_MAX_WEIGHT]:
        callee = [] if statement.children else roles.callee_of(statement.code)
        gists.append(source.text(callee or statement.code))
    return "; ".join(dict.fromkeys(gists))
