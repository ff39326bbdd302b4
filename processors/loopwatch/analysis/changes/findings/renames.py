"""A rename changes a name where it is declared and wherever that declaration is seen."""

import re
from collections.abc import Sequence

from loopwatch.analysis.changes.aligned_change import AlignedChange, Edit, values
from loopwatch.analysis.changes.findings import Finding, Lesson
from loopwatch.analysis.changes.roles import keyword_of
from loopwatch.analysis.changes.tokens import Statement, Token
from loopwatch.analysis.quoting import quote_code
from loopwatch.languages import Dialect
from loopwatch.languages.formats import CATCHES, LOOPS

# Each costs a search of its scope, which may be the file.
_MAX_RENAMES = 20
_NAME = re.compile(r"([$@]{0,2})(\w+)")
_CASES = {
    "snake_case": re.compile(r"[a-z][a-z\d]*_[a-z\d_]+"),
    "UPPER_CASE": re.compile(r"[A-Z][A-Z\d_]+"),
    "camelCase": re.compile(r"[a-z][a-z\d]*[A-Z][A-Za-z\d]*"),
    "PascalCase": re.compile(r"[A-Z][A-Za-z\d]+"),
}

Renames = dict[str, tuple[Token, Token]]


def find_renames(change: AlignedChange) -> Renames:
    """Return, by old name, the old and new token of each declaration that was consistently renamed."""
    declared: Renames = {}
    for edit in change.all_edits if change.is_code else ():
        for old_run, new_run in edit.swaps:
            for old, new in zip(old_run, new_run, strict=True) if len(old_run) == len(new_run) else ():
                if old.binds and new.binds and old.text != "_" and len(declared) < _MAX_RENAMES:
                    declared.setdefault(old.text, (old, new))
    comparison = change.comparison
    return {
        name: (old, new)
        for name, (old, new) in declared.items()
        if not _is_seen(name, new, comparison.new.lines, comparison.dialect)
        and not _is_seen(new.text, old, comparison.old.lines, comparison.dialect)
    }


def is_renaming(edit: Edit, renames: Renames) -> bool:
    """Whether the renames explain the whole edit, also where a name stands inside a string."""

    def renamed(token: Token) -> str:
        return _NAME.sub(new_name, token.value)

    def new_name(match: re.Match[str]) -> str:
        # The sigil is part of the name in PHP and Ruby, and marks an interpolation in Kotlin.
        if match[0] in renames:
            return renames[match[0]][1].text
        return match[1] + renames[match[2]][1].text if match[2] in renames else match[0]

    # JavaScript's `{name}` has to become `{name: renamed}`.
    if len(edit.old) == 1 and values(edit.new) == (edit.old[0].value, ":", renamed(edit.old[0])):
        return edit.old[0].value in renames
    return (
        bool(renames)
        and len(edit.old) == len(edit.new)
        and all(new.value in (old.value, renamed(old)) for old, new in zip(edit.old, edit.new, strict=True))
    )


def rename_findings(change: AlignedChange, renames: Renames) -> list[Finding]:
    findings = []
    asked = {token.text for edit in change.edits for token in edit.removed}
    for name, (old, new) in renames.items():
        if name in asked:
            before, after = change.old.text([old]), change.new.text([new])
            advice = f"use the name {quote_code(after)} instead of {quote_code(before)}"
            findings.append(
                Finding(
                    "variable_rename",
                    f"renamed {quote_code(before)} to {quote_code(after)}",
                    advice,
                    None if names_function(new) else new.statement,
                    lesson=_respelling(before, after) or Lesson("name", before, after, advice),
                    before=change.old.text(old.statement.code),
                    after=change.new.text(new.statement.code),
                )
            )
    return findings


def _respelling(old: str, new: str) -> Lesson | None:
    """The same words in another case teach the convention, and not the name."""
    if old.replace("_", "").lower() != new.replace("_", "").lower():
        return None
    was, now = (
        next((case for case, form in _CASES.items() if form.fullmatch(name.lstrip("$@"))), "")
        for name in (old, new)
    )
    text = f"write names such as {quote_code(new)} in {now}, not in {was}"
    return Lesson("naming", was, now, text) if was and now and was != now else None


def names_function(token: Token) -> bool:
    function = token.statement.function
    name = function.name.rpartition("::")[2] if function else None
    return token.statement.opens_function and name == token.text


def _is_seen(name: str, declaration: Token, lines: Sequence[str], dialect: Dialect) -> bool:
    """Whether `name` is used in the scope of `declaration`."""
    statement = declaration.statement
    index = statement.tokens.index(declaration)
    is_attribute = index > 0 and statement.tokens[index - 1].text in (".", "->")
    scope = None if is_attribute or names_function(declaration) else _local_scope(statement)
    text = "\n".join(lines[scope] if scope else lines)
    if name not in text:
        return False
    # `x.name`, `f(name=…)` and `{name: …}` are not the variable.
    word = re.escape(name)
    use = rf"(?:\.|->){word}\b" if is_attribute else rf"(?<![\w.]){word}\b(?!=[^=\s]|: )"
    if scope:
        # Nor is the function itself, or another that it calls.
        use += r"(?!\()"
    return re.search(use, dialect.comments_and_strings.sub(" ", text)) is not None


def _local_scope(statement: Statement) -> slice | None:
    if statement.children and keyword_of(statement) in LOOPS | CATCHES:
        lines = [token.line for inner in statement.descendants() for token in inner.tokens]
        return slice(min(lines), max(lines) + 1)
    function = statement.function
    return slice(function.start_line, function.end_line + 1) if function else None
