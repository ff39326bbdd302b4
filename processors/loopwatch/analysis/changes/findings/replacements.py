"""Words for an edit within a statement."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from loopwatch.analysis.changes.edits import Edit, label_of, values
from loopwatch.analysis.changes.findings.edit_lessons import edit_lesson, only_callee_changed
from loopwatch.analysis.changes.findings.edit_patterns import pattern_of
from loopwatch.analysis.changes.findings.finding import Finding, Lesson
from loopwatch.analysis.changes.quoting import MAX_QUOTE_CHARS, contrast, listing, quote
from loopwatch.analysis.changes.scene import Scene
from loopwatch.analysis.changes.tokens import CONSTANTS, Token
from loopwatch.analysis.secrets import MASK

# Up to this length, a whole statement says more than the part of it that changed.
_SHORT_STATEMENT_CHARS = 50


def edit_findings(scene: Scene, edits: Iterable[Edit]) -> Iterator[Finding]:
    """Items that came into one list are one finding, and so are those that left it."""
    groups: dict[object, list[Edit]] = {}
    for index, edit in enumerate(edits):
        key = index if edit.old and edit.new else (edit.pair, *edit.owner, bool(edit.new))
        groups.setdefault(key, []).append(edit)
    return (_edit_finding(scene, group) for group in groups.values())


def _edit_finding(scene: Scene, edits: list[Edit]) -> Finding:
    edit = edits[0]
    old, new = edit.pair
    pattern = pattern_of(edit, scene.comparison.path) if scene.is_code else "modification"
    before, after = scene.old.text(old.code), scene.new.text(new.code)
    finding = Finding(pattern, "", "", new, before=before, after=after)
    finding = _replaced(scene, edit, finding) if edit.old and edit.new else _items(scene, edits, finding)
    if (
        scene.edit_counts[edit.pair] > len(edits)
        and max(len(before), len(after)) <= MAX_QUOTE_CHARS
        and before != after
    ):
        was, now = quote(before), quote(after)
        return replace(finding, summary=f"{was} became {now}", advice=f"use {now} instead of {was}")
    return finding


def _replaced(scene: Scene, edit: Edit, finding: Finding) -> Finding:
    old, new = _telling_lines(scene, edit)
    was, now = scene.old.text(old), scene.new.text(new)
    if MASK in was and (was == now or MASK not in now):
        return _secret(was, now, finding)
    lesson = edit_lesson(scene, edit)
    longest = max(len(finding.before), len(finding.after))
    place = _place(scene, edit)
    is_whole = scene.is_code and old is edit.old and " … " not in finding.before
    if only_callee_changed(edit):
        was, now, place = lesson.old, lesson.new, ""
    elif longest <= _SHORT_STATEMENT_CHARS and is_whole:
        was, now, place = finding.before, finding.after, ""
    elif lesson.topic.startswith("value") and len(edit.swaps) == 1 and len(was) > 2 * len(lesson.old) + 10:
        was, now, place = lesson.old, lesson.new, f" in {contrast(was, now)[0]}"
    elif 2 * len(was) < len(finding.before) <= MAX_QUOTE_CHARS and is_whole:
        place = f" in {quote(finding.before)}"
    is_respaced = (len(was) > MAX_QUOTE_CHARS or old is not edit.old) and was.split() == now.split()
    was, now = (quote(now, 60),) * 2 if is_respaced else contrast(was, now)
    summary, advice = f"{was} became {now}{place}", f"use {now} instead of {was}{place}"
    if was == now:
        summary = f"changed the whitespace in {now}{place}"
        advice = f"keep the whitespace in {now}{place} as it now is"
        return replace(finding, summary=summary, advice=advice)
    if lesson.topic in ("operator", "keyword"):
        summary = f"{quote(lesson.old)} became {quote(lesson.new)}"
    return replace(finding, summary=summary, advice=advice, lesson=lesson)


def _telling_lines(scene: Scene, edit: Edit) -> tuple[list[Token], list[Token]]:
    """Where a string runs over lines, the first place whose words differ, or else the beginning."""
    swaps = [(old, new) for old, new in edit.swaps if scene.is_asked(old + new)]
    if not any(token.value.endswith("\n") for token in edit.old):
        return edit.old, edit.new
    for old, new in swaps:
        if "".join(values(old)).split() != "".join(values(new)).split():
            return (old, new) if old and new else (edit.old, edit.new)
    return edit.old[:3], edit.new[:3]


def _items(scene: Scene, edits: list[Edit], finding: Finding) -> Finding:
    """Arguments, parameters or entries came or went."""
    edit, statement = edits[0], edits[0].pair.new
    was, now = scene.old.text(edit.old), scene.new.text(edit.new)
    item = listing([quote(scene.old.text(each.old) or scene.new.text(each.new), 80) for each in edits])
    owner = quote(scene.new.text(edit.owner or statement.code))
    topic = f"item of {owner}"
    if edit.owner_is_called and edit.bracket != "(":
        owner = _call(scene, edit)
    is_parameter = statement.opens_function and any(token.binds for token in edit.old + edit.new)
    if is_parameter:
        item = f"the parameter{'s' * (len(edits) > 1)} {item}"
        advice = f"give {owner} {item}" if now else f"leave {item} out of {owner}"
    elif edit.bracket == "(":
        advice = f"pass {item} to {owner}" if now else f"do not pass {item} to {owner}"
    else:
        advice = f"include {item} in {owner}" if now else f"leave {item} out of {owner}"
    summary = f"added {item} to {owner}" if now else f"removed {item} from {owner}"
    # The same option is the same lesson whatever its value, unless that switches it on or off.
    option = scene.new.text(label_of(edit.new)) if now else scene.old.text(label_of(edit.old))
    option *= (edit.old or edit.new)[-1].text not in CONSTANTS
    lesson = Lesson(topic, was and (option or was), now and (option or now), advice)
    at = None if is_parameter else statement
    return replace(finding, summary=summary, advice=advice, lesson=lesson, at=at)


def _secret(was: str, now: str, finding: Finding) -> Finding:
    if was == now:
        advice = f"keep the secret that is now in {quote(finding.after)}; do not make one up"
        return replace(finding, summary=f"replaced the secret in {quote(finding.after)}", advice=advice)
    general = "do not write a secret into the code"
    lesson = Lesson("secret", "literal", "looked up", general)
    summary, advice = f"{quote(was)} became {quote(now)}", f"{general}: use {quote(now)}"
    return replace(finding, summary=summary, advice=advice, lesson=lesson)


def _call(scene: Scene, edit: Edit) -> str:
    """Of many calls to one function, a first argument that is a string tells which."""
    code = edit.pair.new.code
    at = code.index(edit.owner[-1]) + 2
    name, first = scene.new.text(edit.owner), code[at : at + 2]
    if values(first[1:]) == (",",) and first[0].kind == "string" and first[0] not in edit.new:
        return quote(f"{name}({scene.new.text(first[:1])}, …)")
    return f"the call to {quote(name)}"


def _place(scene: Scene, edit: Edit) -> str:
    parent = edit.pair.new.parent
    if edit.owner:
        return f" in {_call(scene, edit) if edit.owner_is_called else quote(scene.new.text(edit.owner))}"
    if parent and parent.code and scene.comparison.dialect.kind == "data":
        name = scene.new.text(parent.code).rstrip("{[: ")
        return f" under {quote(name, 50)}" if name else ""
    return ""
