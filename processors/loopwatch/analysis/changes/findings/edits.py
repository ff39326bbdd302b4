"""Findings for edits within a statement: their words, their pattern, and the lesson that may recur."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.aligned_change import AlignedChange, Edit, label_of, name_ending_at, values
from loopwatch.analysis.changes.findings import Finding, Lesson
from loopwatch.analysis.changes.tokens import CLOSERS, CONSTANTS, NULLS, OPENERS, Statement, Token
from loopwatch.analysis.quoting import MAX_QUOTE_CHARS, contrast, listing, quote_code
from loopwatch.analysis.secrets import MASK
from loopwatch.events.outputs import Pattern
from loopwatch.languages import IDIOMS, Language, formats, words

# Up to this length, a whole statement says more than the part of it that changed.
_SHORT_STATEMENT_CHARS = 50
_HANDLING, _UNCHECKED = words(IDIOMS.handling), words(IDIOMS.unchecked)
_POSITIONAL, _REGEX_CALLS = words(IDIOMS.positional), words(IDIOMS.regex_calls)
_PLACEHOLDER = re.compile(r"(?<!\{)\$?\{[^{}]{1,200}\}")
# A call outside any function that runs over more lines than this is a table of settings.
_MAX_CALL_LINES = 4
_MAX_CORE_TOKENS = 4
# Which of two of these is right depends on the place.
_OPERATORS = words("< <= > >= == != + - * / // % and or && || += -=")
_LOCAL_LOGIC = words("not ! + - * / ( )")


def edit_findings(change: AlignedChange, edits: Iterable[Edit]) -> Iterator[Finding]:
    """Items that came into one list are one finding, and so are those that left it."""
    groups: dict[object, list[Edit]] = {}
    for index, edit in enumerate(edits):
        key = index if edit.old and edit.new else (edit.pair, *edit.owner, bool(edit.new))
        groups.setdefault(key, []).append(edit)
    return (_edit_finding(change, group) for group in groups.values())


def _edit_finding(change: AlignedChange, edits: list[Edit]) -> Finding:
    edit = edits[0]
    old, new = edit.pair
    pattern = pattern_of(edit, change.comparison.language) if change.is_code else "modification"
    before, after = change.old.text(old.code), change.new.text(new.code)
    finding = Finding(pattern, "", "", new, before=before, after=after)
    finding = _replaced(change, edit, finding) if edit.old and edit.new else _items(change, edits, finding)
    if (
        change.edit_counts[edit.pair] > len(edits)
        and max(len(before), len(after)) <= MAX_QUOTE_CHARS
        and before != after
    ):
        was, now = quote_code(before), quote_code(after)
        return replace(finding, summary=f"{was} became {now}", advice=f"use {now} instead of {was}")
    return finding


def _replaced(change: AlignedChange, edit: Edit, finding: Finding) -> Finding:
    old, new = _telling_lines(change, edit)
    was, now = change.old.text(old), change.new.text(new)
    if MASK in was and (was == now or MASK not in now):
        return _secret(was, now, finding)
    lesson = edit_lesson(change, edit)
    longest = max(len(finding.before), len(finding.after))
    place = _place(change, edit)
    is_whole = change.is_code and old is edit.old and " … " not in finding.before
    if only_callee_changed(edit):
        was, now, place = lesson.old, lesson.new, ""
    elif longest <= _SHORT_STATEMENT_CHARS and is_whole:
        was, now, place = finding.before, finding.after, ""
    elif lesson.topic.startswith("value") and len(edit.swaps) == 1 and len(was) > 2 * len(lesson.old) + 10:
        was, now, place = lesson.old, lesson.new, f" in {contrast(was, now)[0]}"
    elif 2 * len(was) < len(finding.before) <= MAX_QUOTE_CHARS and is_whole:
        place = f" in {quote_code(finding.before)}"
    is_respaced = (len(was) > MAX_QUOTE_CHARS or old is not edit.old) and was.split() == now.split()
    was, now = (quote_code(now, 60),) * 2 if is_respaced else contrast(was, now)
    summary, advice = f"{was} became {now}{place}", f"use {now} instead of {was}{place}"
    if was == now:
        summary = f"changed the whitespace in {now}{place}"
        advice = f"keep the whitespace in {now}{place} as it now is"
        return replace(finding, summary=summary, advice=advice)
    if lesson.topic in ("operator", "keyword"):
        summary = f"{quote_code(lesson.old)} became {quote_code(lesson.new)}"
    return replace(finding, summary=summary, advice=advice, lesson=lesson)


def _telling_lines(change: AlignedChange, edit: Edit) -> tuple[list[Token], list[Token]]:
    """Where a string runs over lines, the first place whose words differ, or else the beginning."""
    swaps = [(old, new) for old, new in edit.swaps if change.is_asked(old + new)]
    if not any(token.value.endswith("\n") for token in edit.old):
        return edit.old, edit.new
    for old, new in swaps:
        if "".join(values(old)).split() != "".join(values(new)).split():
            return (old, new) if old and new else (edit.old, edit.new)
    return edit.old[:3], edit.new[:3]


def _items(change: AlignedChange, edits: list[Edit], finding: Finding) -> Finding:
    """Arguments, parameters or entries came or went."""
    edit, statement = edits[0], edits[0].pair.new
    was, now = change.old.text(edit.old), change.new.text(edit.new)
    item = listing([quote_code(change.old.text(each.old) or change.new.text(each.new), 80) for each in edits])
    owner = quote_code(change.new.text(edit.owner or statement.code))
    topic = f"item of {owner}"
    if edit.owner_is_called and edit.bracket != "(":
        owner = _call(change, edit)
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
    option = change.new.text(label_of(edit.new)) if now else change.old.text(label_of(edit.old))
    option *= (edit.old or edit.new)[-1].text not in CONSTANTS
    lesson = Lesson(topic, was and (option or was), now and (option or now), advice)
    at = None if is_parameter else statement
    return replace(finding, summary=summary, advice=advice, lesson=lesson, at=at)


def _secret(was: str, now: str, finding: Finding) -> Finding:
    if was == now:
        advice = f"keep the secret that is now in {quote_code(finding.after)}; do not make one up"
        return replace(finding, summary=f"replaced the secret in {quote_code(finding.after)}", advice=advice)
    general = "do not write a secret into the code"
    lesson = Lesson("secret", "literal", "looked up", general)
    summary, advice = f"{quote_code(was)} became {quote_code(now)}", f"{general}: use {quote_code(now)}"
    return replace(finding, summary=summary, advice=advice, lesson=lesson)


def _call(change: AlignedChange, edit: Edit) -> str:
    """Of many calls to one function, a first argument that is a string tells which."""
    code = edit.pair.new.code
    at = code.index(edit.owner[-1]) + 2
    name, first = change.new.text(edit.owner), code[at : at + 2]
    if values(first[1:]) == (",",) and first[0].kind == "string" and first[0] not in edit.new:
        return quote_code(f"{name}({change.new.text(first[:1])}, …)")
    return f"the call to {quote_code(name)}"


def _place(change: AlignedChange, edit: Edit) -> str:
    parent = edit.pair.new.parent
    if edit.owner:
        return (
            f" in {_call(change, edit) if edit.owner_is_called else quote_code(change.new.text(edit.owner))}"
        )
    if parent and parent.code and change.comparison.dialect.kind == "data":
        name = change.new.text(parent.code).rstrip("{[: ")
        return f" under {quote_code(name, 50)}" if name else ""
    return ""


def pattern_of(edit: Edit, language: Language | None) -> Pattern:
    old, new = edit.pair
    changed = [token for token in edit.removed + edit.added if not token.filler]
    texts = {token.text for token in changed}
    if new.is_import:
        return "bug_fix"
    if _is_respelled(edit, language):
        return "style_change"
    if roles.is_handler(old) or roles.is_handler(new):
        return "error_handling"
    if changed and all(token.is_literal for token in changed) and len(edit.old) and len(edit.new):
        return "bug_fix" if _steers(edit, changed) else "modification"
    if adds_handling(edit) or roles.handles_errors(new) or roles.raises(new) or roles.raises(old):
        return "error_handling"
    if new.parent and roles.handles_errors(new.parent):
        return "error_handling"
    if changed and (
        texts <= formats.MUTABILITY or _is_shorthand(edit.old, edit.new) or _is_shorthand(edit.new, edit.old)
    ):
        return "refactor"
    if language and language.returns_last_value and texts == {"return"} and _ends_function(new):
        return "refactor"
    if changed and (texts <= formats.VISIBILITY or only_types(changed) or _only_data(edit)):
        return "modification"
    return "bug_fix"


def _is_respelled(edit: Edit, language: Language | None) -> bool:
    """`1000` and `1_000`; in JavaScript, `{"a": 1}` and `{a: 1}`, or `x => y` and `(x) => y`."""
    is_script = language is not None and language.has_bare_keys

    def plain(tokens: list[Token]) -> list[str]:
        words = [
            token.text.replace("_", "").lower() if token.kind == "number" else token.value for token in tokens
        ]
        if is_script and words[1:2] == [":"] and edit.bracket == "[":
            words[0] = words[0].strip('"')
        if (
            is_script
            and "=>" in words
            and (at := words.index("=>")) >= 3
            and words[at - 3 : at : 2] == ["(", ")"]
        ):
            words[at - 3 : at] = [words[at - 2]]
        return words

    return bool(edit.swaps) and plain(edit.old) == plain(edit.new)


def _steers(edit: Edit, literals: list[Token]) -> bool:
    """Whether changed literals are logic, and not wording or a setting."""
    statement = edit.pair.new
    if roles.is_assertion(statement):
        return False
    if all(token.kind == "string" for token in literals):
        is_regex = literals[0].text[:1] == "/" or not _REGEX_CALLS.isdisjoint(values(edit.owner))
        return is_regex or _only_placeholders(edit) or _neighbour(edit) == "["
    if any(token.place == "condition" for token in literals):
        return True
    if any(token.kind == "number" for token in literals):
        is_offset = _neighbour(edit) in ("[", "+", "-") and {"0", "1"} & {token.text for token in literals}
        is_loop = roles.keyword_of(statement) in formats.LOOPS
        return bool(is_offset) or is_loop or not _POSITIONAL.isdisjoint(values(edit.owner))
    return statement.function is not None and edit.bracket != "["


def _neighbour(edit: Edit) -> str:
    """The token before the first new one."""
    index = edit.new.index(edit.added[0]) if edit.added else 0
    return edit.new[index - 1].text if index else ""


def _only_placeholders(edit: Edit) -> bool:
    """The words of a string stayed, and what is put into it changed."""
    old, new = ("".join(token.text for token in side) for side in (edit.removed, edit.added))
    is_template = any(text.startswith(("f", "`")) and _PLACEHOLDER.search(text) for text in (old, new))
    return is_template and _PLACEHOLDER.sub("", old).lstrip("f") == _PLACEHOLDER.sub("", new).lstrip("f")


def adds_handling(edit: Edit) -> bool:
    added, removed = ({token.text for token in side} for side in (edit.added, edit.removed))
    if (added - removed) & _HANDLING or removed & _UNCHECKED:
        return True
    if any(token.text == "?" and token.place != "type" for token in edit.added) and ":" not in values(
        edit.new
    ):
        return True
    # `x is not None and …`, `x && …`: a test put in front of the use of a value.
    joins = added & {"and", "&&", "or", "||"}
    tested = [token for token in edit.added if token.kind == "name" and token.text not in NULLS]
    guards_use = (
        bool(tested) and set(values(tested)) <= set(values(edit.old)) and len(tested) >= len(added) - 2
    )
    return bool(joins) and not edit.removed and (bool(added & NULLS) or guards_use)


def _is_shorthand(long: Sequence[Token], short: Sequence[Token]) -> bool:
    """`x = x + y` and `x += y`; `x += 1` and `x++`."""
    left, right = values(long), values(short)
    for index, word in enumerate(right):
        if word in ("+=", "-=", "*=", "/=", "|="):
            return left == (*right[:index], "=", *right[:index], word[0], *right[index + 1 :])
        if word in ("++", "--"):
            return left == (*right[:index], word[0] + "=", "1")
    return False


def _ends_function(statement: Statement) -> bool:
    parent = statement.parent
    return parent is not None and parent.opens_function and parent.children[-1] is statement


def only_types(changed: list[Token]) -> bool:
    return all(token.place == "type" or token.text in (":", "->") for token in changed)


def _only_data(edit: Edit) -> bool:
    sides = [side for side in (edit.old, edit.new) if side]
    if not all(map(roles.is_data, sides)) or all(
        token.text in ("=", ":=", "+=", "-=") for token in edit.added or edit.removed
    ):
        return False
    statement = edit.pair.new
    is_table = not statement.function and statement.code[-1].line - statement.code[0].line >= _MAX_CALL_LINES
    is_wording = all(token.kind == "string" for side in sides for token in side)
    return edit.bracket != "(" or is_table or (is_wording and roles.is_output(statement))


def edit_lesson(change: AlignedChange, edit: Edit) -> Lesson:
    head, tail = _common_ends(edit)
    old, new = _swapped_callees(edit) or (
        edit.old[head : len(edit.old) - tail],
        edit.new[head : len(edit.new) - tail],
    )
    was, now = change.old.text(old), change.new.text(new)
    if _swapped_callees(edit):
        return Lesson("code", was, now, _instead(was, now))
    if not (edit.removed and edit.added) and _annotates(edit.removed or edit.added):
        text = "write type annotations" if edit.added else "leave out type annotations"
        return Lesson("types", "written" * bool(edit.removed), "written" * bool(edit.added), text)
    if was in _OPERATORS and now in _OPERATORS:
        return Lesson(
            "operator", was, now, f"check each {quote_code(was)}: it has had to become {quote_code(now)}"
        )
    core = [*old, *new] if old and new and len(old) + len(new) <= _MAX_CORE_TOKENS else []
    if core and all(token.kind == "string" for token in core):
        return Lesson("value", was, now, _instead(was, now))
    if core and all(token.is_literal for token in core):
        if subject := change.new.text(label_of(edit.new) or edit.owner):
            return Lesson(f"value of {subject}", was, now, f"{_instead(was, now)} for {quote_code(subject)}")
        was, now = change.old.text(edit.old), change.new.text(edit.new)
        return Lesson("code", was, now, _instead(was, now))
    if core and all(
        token.kind in ("keyword", "symbol") and token.text not in OPENERS | CLOSERS for token in core
    ):
        return Lesson("keyword", was, now, _instead(was, now))
    changed = {*edit.removed, *edit.added}
    old, new = _expression(edit.old, changed), _expression(edit.new, changed)
    if not change.is_code:
        old, new = (old, new) if not was or not now else (edit.removed, edit.added)
        was, now = change.old.text(old), change.new.text(new)
        return Lesson("text", was, now, _instead(was, now))
    was, now = change.old.text(old), change.new.text(new)
    # To negate, regroup or add one is right only for these very operands.
    if all(token.text in _LOCAL_LOGIC or token.kind == "number" for token in changed):
        return Lesson("code", was, now, _instead(was, now))
    return Lesson(
        "code", change.old.outline(old, changed), change.new.outline(new, changed), _instead(was, now)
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
