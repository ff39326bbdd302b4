"""Tokens and statements: the one form in which parsed code and other text are compared."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Kind = Literal["name", "keyword", "symbol", "number", "string", "comment"]
Filler = Literal["", "comma", "group", "wrap", "block", "end"]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


OPENERS = frozenset("([{")
CLOSERS = frozenset(")]}")
CONSTANTS = word_set("True False None true false null nil undefined NULL nullptr")

_COMMENT_MARKS = re.compile(
    r"""^\s*(?:#+|//[/!]?|/\*+|\*(?!/)|--|<!--|[rR]?(?:"{3}|'{3}))|(?:\*/|-->|"{3}|'{3})\s*$"""
)
_STRING = re.compile(r"""([A-Za-z]{0,3})("{3}|'{3}|["'`])(.*)\2""", re.DOTALL)


@dataclass(eq=False)
class Statement:
    """A simple statement, or the header of a block. In text that was not parsed, a line."""

    parent: "Statement | None" = None
    # The function that this statement stands in, or opens.
    function: "Function | None" = None
    tokens: "list[Token]" = field(default_factory=list)
    children: "list[Statement]" = field(default_factory=list)
    is_import: bool = False

    def add_child(self) -> "Statement":
        self.children.append(Statement(self, self.function))
        return self.children[-1]

    def descendants(self) -> "list[Statement]":
        """This statement and all below it, in the order of the text."""
        found, pending = [], [self]
        while pending:
            found.append(pending.pop())
            pending += reversed(found[-1].children)
        return found

    @cached_property
    def code(self) -> "list[Token]":
        """The tokens without optional commas, and without the punctuation that ends them."""
        code = [token for token in self.tokens if token.filler != "comma"]
        while code and (code[-1].filler == "block" or code[-1].text in (":", ";")):
            code.pop()
        return code[1:] if code and code[0].filler == "block" else code

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(value for _, value in joined([token for token in self.code if not token.filler]))

    @property
    def opens_function(self) -> bool:
        return self.function is not None and self.function is not (self.parent and self.parent.function)


@dataclass(slots=True, eq=False)
class Function:
    name: str
    start_line: int
    end_line: int


@dataclass(slots=True, eq=False)
class Token:
    """Never spans lines: a long string is a token a line, and a comment a token a word."""

    kind: Kind
    text: str
    # Both from 0, in the whole file.
    line: int
    column: int
    statement: Statement
    # What is compared: for a string, its content without the choice of quotes.
    value: str = ""
    # Stands for the syntax that begins here. Equal text in another shape has another meaning.
    shape: int = 0
    # The nesting of the statement that begins here, where indentation decides it.
    indent: int | None = None
    # Punctuation that has no meaning of its own.
    filler: Filler = ""
    # Where it stands. "entry" is in a literal list or map; "doc" is a docstring.
    place: Literal["", "condition", "entry", "type", "doc"] = ""
    # A name that is declared or assigned here.
    binds: bool = False
    # A string that goes on from the literal before it.
    continues: bool = False

    @property
    def is_literal(self) -> bool:
        return self.kind in ("string", "number") or self.text in CONSTANTS


def joined(tokens: Sequence[Token]) -> list[tuple[Token, str]]:
    """Each token with its value. A string written in several pieces counts as one."""
    found: list[tuple[Token, list[str]]] = []
    for token in tokens:
        if token.continues and found and found[-1][0].kind == "string":
            pieces = found[-1][1]
            pieces[-1:] = pieces[-1][:-1], token.value.partition('"')[2] or token.value
        else:
            found.append((token, [token.value]))
    return [(token, "".join(pieces)) for token, pieces in found]


def string_value(text: str, free_quotes: bool) -> str:
    match = _STRING.fullmatch(text) if free_quotes else None
    if not match:
        return text
    prefix, quote, content = match[1].lower(), match[2], match[3]
    if "r" in prefix:
        content = content.replace("\\", "\\\\")
    else:
        content = re.sub(r"""\\(.)""", lambda escape: escape[1] if escape[1] in "'\"" else escape[0], content)
    if "f" not in prefix and quote != "`":
        content = content.replace("{", "{{").replace("}", "}}")
    return f'{"b" * ("b" in prefix)}"{content}"'


def string_lines(text: str, line: int, column: int, statement: Statement, free_quotes: bool) -> list[Token]:
    if "\n" not in text:
        return [Token("string", text, line, column, statement, string_value(text, free_quotes))]
    plain = text.replace("'''", '"""') if free_quotes else text
    return [
        Token("string", piece, line + offset, 0 if offset else column, statement, value + "\n")
        for offset, (piece, value) in enumerate(zip(text.split("\n"), plain.split("\n"), strict=True))
    ]


def comment_words(text: str, line: int, column: int, statement: Statement) -> Iterator[Token]:
    for offset, piece in enumerate(text.split("\n")):
        unmarked = _COMMENT_MARKS.sub(lambda mark: " " * len(mark[0]), piece)
        for word in re.finditer(r"\S+", unmarked):
            start = word.start() + (0 if offset else column)
            yield Token("comment", word[0], line + offset, start, statement, word[0])


def mark_trailing_commas(tokens: list[Token], has_tuples: bool) -> None:
    """Mark each comma before a closing bracket, but for the one that makes `(a,)` or `x[a,]` a tuple."""
    code = [token for token in tokens if token.kind != "comment"]
    # For each open bracket, whether a comma in it would be the one that makes a tuple.
    makes_tuple: list[bool] = []
    for index, token in enumerate(code):
        if token.kind != "symbol":
            continue
        previous = code[index - 1]
        if token.text in OPENERS:
            applied = previous.line == token.line and (previous.kind == "name" or previous.text in ")]!>")
            is_list = token.statement.is_import or previous.text == "with"
            makes_tuple.append(has_tuples and not is_list and token.text == ("[" if applied else "("))
        elif token.text in CLOSERS:
            del makes_tuple[-1:]
        elif token.text == ",":
            following = code[index + 1].text if index + 1 < len(code) else ""
            is_last = following in CLOSERS and previous.text not in ",[" and makes_tuple[-1:] != [True]
            if is_last or following == ">":
                token.filler = "comma"
            makes_tuple[-1:] = [False]
