"""The pattern of one edit within a statement."""

import re
from collections.abc import Sequence

from loopwatch.analysis.changes import roles
from loopwatch.analysis.changes.edits import Edit, values
from loopwatch.analysis.changes.tokens import Statement, Token, word_set
from loopwatch.analysis.languages import language_of
from loopwatch.events.outputs import Pattern

_HANDLING = word_set("""
    ?. ?? err catch throws unwrap_or unwrap_or_else unwrap_or_default map_err ok_or ok_or_else Result Ok Err
    orElse orElseThrow ofNullable isinstance hasattr typeof instanceof
""")
_DECLARING = word_set("var let const final mut")
_VISIBILITY = word_set("public private protected pub export readonly static")
_POSITIONAL = word_set("range slice substring substr splice")
_REGEX_CALLS = word_set("re regex regexp Regex RegExp Pattern")
_PLACEHOLDER = re.compile(r"(?<!\{)\$?\{[^{}]{1,200}\}")
# A call outside any function that runs over more lines than this is a table of settings.
_MAX_CALL_LINES = 4


def pattern_of(edit: Edit, path: str) -> Pattern:
    old, new = edit.pair
    changed = [token for token in edit.removed + edit.added if not token.filler]
    texts = {token.text for token in changed}
    if new.is_import:
        return "bug_fix"
    if _is_respelled(edit, path):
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
        texts <= _DECLARING or _is_shorthand(edit.old, edit.new) or _is_shorthand(edit.new, edit.old)
    ):
        return "refactor"
    if path.endswith(".rs") and texts == {"return"} and _ends_function(new):
        return "refactor"
    if changed and (texts <= _VISIBILITY or only_types(changed) or _only_data(edit)):
        return "modification"
    return "bug_fix"


def _is_respelled(edit: Edit, path: str) -> bool:
    """`1000` and `1_000`; in JavaScript, `{"a": 1}` and `{a: 1}`, or `x => y` and `(x) => y`."""
    is_script = language_of(path) in ("javascript", "typescript", "tsx")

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
        is_loop = roles.keyword_of(statement) in roles.LOOPS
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
    if (added - removed) & _HANDLING or removed & {"unwrap", "expect"}:
        return True
    if "?" in added and ":" not in values(edit.new):
        return True
    # `x is not None and …`, `x && …`: a test put in front of the use of a value.
    joins = added & {"and", "&&", "or", "||"}
    tested = [token for token in edit.added if token.kind == "name" and token.text not in roles.NULLS]
    guards_use = (
        bool(tested) and set(values(tested)) <= set(values(edit.old)) and len(tested) >= len(added) - 2
    )
    return bool(joins) and not edit.removed and (bool(added & roles.NULLS) or guards_use)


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
