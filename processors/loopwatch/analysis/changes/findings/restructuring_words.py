"""Words for a refactoring."""

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.findings.finding import Finding, Lesson
from loopwatch.analysis.changes.findings.passages import passage
from loopwatch.analysis.changes.quoting import contrast, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import Statement


def describe(
    scene: Scene, old: list[Statement], new: list[Statement], *, is_inverted: bool = False
) -> Finding:
    main_old, main_new = max(old or new, key=_prominence), max(new, key=_prominence)
    before, after = scene.old.text(main_old.code) if old else "", scene.new.text(main_new.code)
    was, now = contrast(before, after)
    rehoused = [pair for pair in scene.kept if pair.old.parent in old or pair.new.parent in new]
    whole = (
        passage(scene.old, old + [pair.old for pair in rehoused]),
        passage(scene.new, new + [pair.new for pair in rehoused]),
    )
    if all(whole) and not is_inverted:
        was, now = whole
    old_names, new_names = roles.function_names(old), roles.function_names(new)
    loops = [any(roles.keyword_of(each) in roles.LOOPS for each in side) for side in (old, new)]
    at: Statement | None = new[0]
    summary, advice = f"restructured {was} as {now}", f"write {now} instead of {was}"
    if len(new_names) > len(old_names):
        helper = min((each for each in new if each.opens_function), key=scene.counterpart.__contains__)
        name = quote(roles.function_names([helper])[0])
        summary = f"extracted the function {name}"
        advice = f"keep {quote(scene.new.brief(helper))} as a function of its own, and call {name}"
        lesson, at = (
            Lesson("helper", "", "function", "move a self-contained step into its own function"),
            None,
        )
    elif len(old_names) > len(new_names):
        name = quote(next((each for each in old_names if each not in new_names), old_names[0]))
        summary, advice = f"inlined {name}", f"write {quote(after)} directly, without a helper {name}"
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
            "form", scene.old.outline(main_old.code) if old else "", scene.new.outline(main_new.code), advice
        )
    return Finding("refactor", summary, advice, at, len(old) + len(new), lesson, before, after)


def _prominence(statement: Statement) -> tuple[bool, int]:
    return bool(statement.children), len(statement.words)
