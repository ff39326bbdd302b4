"""What a statement is for, read from its tokens so that one rule serves every language."""

from collections.abc import Sequence

from loopwatch.analysis.changes.aligned_change import name_ending_at
from loopwatch.analysis.changes.tokens import NULLS, Statement, Token
from loopwatch.languages import IDIOMS, formats, words

_RAISES, _CHECKS, _ERROR_VALUES = words(IDIOMS.raises), words(IDIOMS.checks), words(IDIOMS.error_values)
_EXITS = _RAISES | formats.JUMPS
_MAX_HEAD_WORDS = 6
_MAX_GUARD_STATEMENTS = 4


def keyword_of(statement: Statement) -> str:
    return statement.words[0] if statement.words else ""


def callee_of(tokens: Sequence[Token]) -> Sequence[Token]:
    for index, token in enumerate(tokens):
        if token.text == "(" and (name := name_ending_at(tokens, index)):
            return name
    return []


def has_call(tokens: Sequence[Token]) -> bool:
    return bool(callee_of(tokens))


def function_names(statements: Sequence[Statement]) -> list[str]:
    return [each.function.name for each in statements if each.function and each.opens_function]


def is_branch(statement: Statement) -> bool:
    return keyword_of(statement) in formats.BRANCHES


def is_handler(statement: Statement) -> bool:
    return keyword_of(statement) in formats.HANDLERS


def raises(statement: Statement) -> bool:
    return not _RAISES.isdisjoint(_head(statement))


def exits(statement: Statement) -> bool:
    return not _EXITS.isdisjoint(_head(statement))


def is_check(statement: Statement) -> bool:
    return not statement.children and not _CHECKS.isdisjoint(_head(statement))


def is_assertion(statement: Statement) -> bool:
    return any(word.lower().startswith(("assert", "expect")) for word in _head(statement))


def is_output(statement: Statement) -> bool:
    return not statement.children and any(formats.OUTPUT_WORD.search(word) for word in _head(statement))


def is_guard(statement: Statement) -> bool:
    """A branch that leaves early or tests for a missing value."""
    if statement.ends_with_condition:
        return exits(statement)
    if not is_branch(statement):
        return False
    body = statement.children
    leaves = 0 < len(body) <= _MAX_GUARD_STATEMENTS and exits(body[-1])
    leaves_inline = not body and not _EXITS.isdisjoint(statement.words)
    return leaves or leaves_inline or not (NULLS | {"Some"}).isdisjoint(statement.words)


def handles_errors(statement: Statement) -> bool:
    """A `catch`, a branch on an error value, or a branch that raises."""
    if keyword_of(statement) in formats.CATCHES or (
        statement.words[:2] == ("Err", "(") and "=>" in statement.words
    ):
        return True
    if keyword_of(statement) == "let" and statement.words[-1] == "else":
        return True
    return is_branch(statement) and (
        not _ERROR_VALUES.isdisjoint(statement.words) or any(map(raises, statement.children[-1:]))
    )


def is_data(tokens: Sequence[Token]) -> bool:
    """Literals, with the names that they are given to."""
    return any(token.is_literal for token in tokens) and all(
        token.is_literal
        or token.kind == "symbol"
        or token.binds
        or token.place == "type"
        or _is_label(tokens, at)
        for at, token in enumerate(tokens)
    )


def _is_label(tokens: Sequence[Token], index: int) -> bool:
    is_declaring = tokens[index].text in formats.DATA_PREFIXES
    return is_declaring or (index + 1 < len(tokens) and tokens[index + 1].text in ("=", ":"))


def _head(statement: Statement) -> list[str]:
    """The words before the first argument or value: `return Err`, `self . io . tool_output`."""
    head: list[str] = []
    for token in statement.code[:_MAX_HEAD_WORDS]:
        if token.text in ("(", "=", ":=") or token.kind == "string":
            return [] if token.text in ("=", ":=") else head
        head.append(token.value)
    return head
