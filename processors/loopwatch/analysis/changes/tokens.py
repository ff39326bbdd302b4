"""Tokens and statements, the one form in which versions are compared, and reading them without a grammar."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from loopwatch.analysis.lines import indent_of
from loopwatch.analysis.tokens import scanner
from loopwatch.languages import IDIOMS, Dialect, formats, words

Kind = Literal["name", "keyword", "symbol", "number", "string", "comment"]
Filler = Literal["", "comma", "group", "wrap", "block", "end"]
OPENERS = frozenset("([{")
CLOSERS = frozenset(")]}")
NULLS = words(IDIOMS.nulls)
CONSTANTS = NULLS | formats.BOOLEANS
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
    ends_with_condition: bool = False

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


def string_value(text: str, dialect: Dialect) -> str:
    match = _STRING.fullmatch(text) if dialect.free_quotes else None
    if not match or (dialect.interpolation and re.search(dialect.interpolation, text)):
        return text
    prefix, quote, content = match[1].lower(), match[2], match[3]
    if "r" in prefix:
        content = content.replace("\\", "\\\\")
    else:
        content = re.sub(r"""\\(.)""", lambda escape: escape[1] if escape[1] in "'\"" else escape[0], content)
    if "f" not in prefix and quote != "`":
        content = content.replace("{", "{{").replace("}", "}}")
    return f'{"b" * ("b" in prefix)}"{content}"'


def string_lines(text: str, line: int, column: int, statement: Statement, dialect: Dialect) -> list[Token]:
    if "\n" not in text:
        return [Token("string", text, line, column, statement, string_value(text, dialect))]
    plain = text.replace("'''", '"""') if dialect.free_quotes else text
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


def lex(lines: Sequence[str], numbers: Sequence[int], dialect: Dialect) -> list[Token]:
    """Read `lines`, which stand at `numbers` in their file."""
    text = "\n".join(lines)
    tokens: list[Token] = []
    nesting = _Nesting(dialect, numbers[-1] if numbers else 0)
    statement = Statement()
    previous: Token | None = None
    row = line_start = position = depth = 0
    continued = False
    for match in scanner(dialect).finditer(text):
        start, word = match.start(), match[0]
        if breaks := text.count("\n", position, start):
            row, line_start = row + breaks, text.rfind("\n", position, start) + 1
        position, line, column = start, numbers[row], start - line_start
        if match.lastgroup == "comment":
            tokens += comment_words(word, line, column, statement)
            continue
        if word == "\\" and text[start + 1 : start + 2] == "\n":
            continued = True
            continue
        begins = previous is None or (line > previous.line and not continued)
        continued = False
        if begins:
            statement = nesting.begin(lines[row], line)
        found = _read(match, line, column, statement, dialect)
        # Inside brackets, YAML and Python leave the layout free. A shell does not.
        if not depth or (dialect.kind == "code" and dialect.line_based):
            found[0].indent = nesting.indent if begins else None
            found[0].shape = _spacing(previous, found[0], begins, lines[row], dialect)
        depth = max(0, depth + (word in OPENERS) - (word in CLOSERS))
        statement.tokens += found
        tokens += found
        previous = found[-1]
    if dialect.kind == "code":
        for statement in nesting.statements:
            _guess_roles(statement.tokens)
    return tokens


def _read(
    match: re.Match[str], line: int, column: int, statement: Statement, dialect: Dialect
) -> list[Token]:
    word = match[0]
    if match.lastgroup == "string":
        return string_lines(word, line, column, statement, dialect)
    kind: Kind = "name" if match["name"] else "number" if match["number"] else "symbol"
    if dialect.kind == "code" and word in formats.KEYWORDS:
        kind = "keyword"
    # The width of a rule, as under a table's head, is layout.
    return [Token(kind, word, line, column, statement, word[:3] if word.startswith("---") else word)]


def _spacing(previous: Token | None, token: Token, begins: bool, line: str, dialect: Dialect) -> int:
    """Number the whitespace before a token, where it has meaning."""
    touches = previous and (previous.line, previous.column + len(previous.text)) == (token.line, token.column)
    if dialect.line_based:
        return 2 if begins else int(not touches)
    if dialect.has_selectors and "{" in line[token.column :]:
        return int(bool(touches and previous and previous.kind == "name" and token.text[0] in ".#:["))
    return 0


def _guess_roles(tokens: list[Token]) -> None:
    in_condition = False
    for index, token in enumerate(tokens):
        in_condition = in_condition or token.text in formats.CONDITIONAL
        token.place = "condition" if in_condition else ""
        if token.kind == "name":
            before = tokens[index - 1].text if index else ""
            assigned = index + 1 < len(tokens) and tokens[index + 1].text in ("=", ":=")
            token.binds = before in formats.DECLARING or (assigned and before not in ("(", ",", "."))
        elif (token.text, index) in (("}", 0), ("{", len(tokens) - 1)):
            token.filler = "block"


class _Nesting:
    """Nests lines by their indentation."""

    def __init__(self, dialect: Dialect, last_line: int) -> None:
        self.statements: list[Statement] = []
        self.indent: int | None = None
        self._dialect = dialect
        self._last_line = last_line
        self._open: list[tuple[int, Statement]] = []

    def begin(self, text: str, line: int) -> Statement:
        width = indent_of(text)
        closed_width, closed = width, None
        while self._open and self._open[-1][0] >= width:
            closed_width, closed = self._open.pop()
            if closed.function and closed.opens_function:
                closed.function.end_line = line - 1
        parent = self._open[-1][1] if self._open else None
        if closed and self._dialect.kind == "code" and formats.CLAUSE_LINE.match(text):
            parent = closed
        statement = parent.add_child() if parent else Statement()
        if self._dialect.kind == "code":
            statement.is_import = bool(formats.IMPORT_LINE.match(text))
            if header := formats.FUNCTION_LINE.search(text):
                statement.function = Function(header[1] or header[2], line, self._last_line)
        is_list_item = self._dialect.kind == "prose" and text[width : width + 2] in ("- ", "* ")
        if self._dialect.indentation == "tab":
            self.indent = int(text.startswith("\t"))
        elif self._dialect.indentation == "nesting" or is_list_item:
            self.indent = 2 * len(self._open) + (closed_width != width)
        else:
            self.indent = None
        self._open.append((width, statement))
        self.statements.append(statement)
        return statement
