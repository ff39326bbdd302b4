"""Error handling that came or went as whole statements: handlers, guards and checks."""

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.findings.finding import Finding, Lesson
from loopwatch.analysis.changes.quoting import Source, listing, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement
from loopwatch.events.outputs import Pattern

# A person who adds a handler has mostly done that, whatever else had to change for it.
_WEIGHT = 2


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


def added_handling(scene: Scene, statement: Statement) -> Finding:
    source = scene.new
    text = source.text(statement.code)
    catch, covered = _catch_of(statement)
    if catch:
        header = source.text(catch.code)
        what = quote(source.brief(catch))
        around = listing([quote(source.text(each.code), 80) for each in covered], 1)
        summary = f"added {quote(header)} around {around}" if around else f"added {quote(header)}"
        advice = f"handle a failure of {around} with {what}" if around else f"handle failures with {what}"
        lesson = Lesson("handler", "", _caught(source, catch), f"handle failures with {quote(header)}")
    else:
        wrapped = [child for child in statement.children if child in scene.counterpart]
        summary = f"added the check {quote(text)}" if statement.children else f"added {quote(text)}"
        if wrapped:
            advice = f"run {quote(source.text(wrapped[0].code))} only {quote(text)}"
        else:
            advice = f"add {quote(source.brief(statement))}{beside(source, statement)}"
        form = source.outline(statement.code)
        lesson = Lesson("guard", "", form, f"include checks such as {quote(source.brief(statement))}")
    weight = _WEIGHT if statement.children or roles.raises(statement) or roles.is_check(statement) else 1
    return Finding(
        "error_handling", summary, advice, statement, weight, lesson, after=source.brief(statement)
    )


def removed_handling(scene: Scene, statement: Statement) -> Finding:
    source = scene.old
    catch, covered = _catch_of(statement)
    text = source.text((catch or statement).code)
    around = "".join(f" around {quote(source.text(each.code), 70)}" for each in covered[:1])
    if catch:
        lesson = Lesson("handler", _caught(source, catch), "", f"do not add {quote(text)} unasked")
        advice = f"leave out the handler {quote(source.brief(catch))}"
    else:
        lesson = Lesson(
            "guard", source.outline(statement.code), "", f"leave out checks such as {quote(text)}"
        )
        advice = f"leave out the check {quote(source.brief(statement))}"
        if wrapped := [child for child in statement.children if child in scene.counterpart]:
            advice = f"run {quote(source.text(wrapped[0].code))} without the check {quote(text)}"
    # To take a condition away changes what runs; it adds no safety.
    pattern: Pattern = "error_handling" if catch else "bug_fix"
    weight = _WEIGHT if catch else 1
    return Finding(pattern, f"removed {quote(text)}{around}", advice, statement, weight, lesson, before=text)


def beside(source: Source, statement: Statement) -> str:
    """Say where a statement stands by its neighbour."""
    parent = statement.parent
    siblings = [each for each in parent.children if each.code or each is statement] if parent else [statement]
    index = siblings.index(statement)
    if len(siblings) == 1 and parent and parent.code and not parent.opens_function:
        return f" under {quote(source.text(parent.code), 60)}"
    if index:
        previous = quote(source.text(siblings[index - 1].code), 80)
        return f" after the block {previous}" if siblings[index - 1].children else f" after {previous}"
    return "".join(f" before {quote(source.text(each.code), 60)}" for each in siblings[1:2])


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


def _caught(source: Source, catch: Statement) -> str:
    return (
        source.text([token for token in catch.code if token.kind != "symbol" and token.text[0].isupper()])
        or "any"
    )
