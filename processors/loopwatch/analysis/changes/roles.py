"""What a statement is for, read from its tokens so that one rule serves every language."""

import re
from collections.abc import Sequence

from loopwatch.analysis.changes.edits import name_ending_at
from loopwatch.analysis.changes.tokens import Statement, Token, word_set

NULLS = word_set("None null nil undefined NULL nullptr")
LOOPS = word_set("for while loop do")
CATCHES = word_set("except catch rescue")
_HANDLERS = CATCHES | {"try", "finally"}
_BRANCHES = word_set("if elif elsif unless")
_RAISES = word_set("raise throw panic bail abort exit Fatal Fatalf Err perror")
_EXITS = _RAISES | word_set("return continue break goto")
_CHECKS = word_set("assert ensure require requireNonNull checkNotNull checkArgument raise_for_status")
_ERROR_VALUES = word_set("err errno Err is_err")
_OUTPUT = re.compile(r"(?i)print|^(?:log|logger|logging|console|dump|dbg|puts|echo|cout|cerr)$|output|warn")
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
    return keyword_of(statement) in _BRANCHES


def is_handler(statement: Statement) -> bool:
    return keyword_of(statement) in _HANDLERS


def raises(statement: Statement) -> bool:
    return not _RAISES.isdisjoint(_head(statement))


def exits(statement: Statement) -> bool:
    return not _EXITS.isdisjoint(_head(statement))


def is_check(statement: Statement) -> bool:
    return not statement.children and not _CHECKS.isdisjoint(_head(statement))


def is_assertion(statement: Statement) -> bool:
    return any(word.lower().startswith(("assert", "expect")) for word in _head(statement))


def is_output(statement: Statement) -> bool:
    return not statement.children and any(_OUTPUT.search(word) for word in _head(statement))


def is_guard(statement: Statement) -> bool:
    """A branch that leaves early or tests for a missing value."""
    if not is_branch(statement):
        return False
    body = statement.children
    leaves = 0 < len(body) <= _MAX_GUARD_STATEMENTS and exits(body[-1])
    leaves_inline = not body and not _EXITS.isdisjoint(statement.words)
    return leaves or leaves_inline or not (NULLS | {"Some"}).isdisjoint(statement.words)


def handles_errors(statement: Statement) -> bool:
    """A `catch`, a branch on an error value, or a branch that raises."""
    if keyword_of(statement) in CATCHES or (statement.words[:2] == ("Err", "(") and "=>" in statement.words):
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
    is_declaring = tokens[index].text in ("const", "let", "var", "static", "final", "export", "pub", "self")
    return is_declaring or (index + 1 < len(tokens) and tokens[index + 1].text in ("=", ":"))


def _head(statement: Statement) -> list[str]:
    """The words before the first argument or value: `return Err`, `self . io . tool_output`."""
    head: list[str] = []
    for token in statement.code[:_MAX_HEAD_WORDS]:
        if token.text in ("(", "=", ":=") or token.kind == "string":
            return [] if token.text in ("=", ":=") else head
        head.append(token.text)
    return head
