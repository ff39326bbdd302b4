"""Tokens for text with no grammar, and for code that does not parse."""

import re
from collections.abc import Sequence
from functools import cache

from loopwatch.analysis.changes.dialects import STYLESHEET, Dialect
from loopwatch.analysis.changes.tokens import (
    CLOSERS,
    OPENERS,
    Function,
    Kind,
    Statement,
    Token,
    comment_words,
    string_lines,
    word_set,
)
from loopwatch.analysis.lines import indent_of

_DECLARING = word_set("def fn func fun function class struct let var val const local for as mut")
_CONDITIONAL = word_set("if elif elsif while unless until")
_OTHER_KEYWORDS = word_set("""
    and or not in is else try catch except rescue finally raise throw return break continue await async new
    with yield assert import from then do
""")
_KEYWORDS = _DECLARING | _CONDITIONAL | _OTHER_KEYWORDS
_IMPORT = re.compile(r"\s*(?:import\s|from\s+\S+\s+import\s|#include\b|using\s+[\w.]+;|use\s|require\s)")
_FUNCTION = re.compile(r"\b(?:def|fn|fun|function|func(?: \([^()]{0,80}\))?)\s+(\w+)|^(\w+)\(\)\s*\{")
_CLAUSE = re.compile(r"[\s}]*+(?:catch|except|finally|else|elif)\b")
_OPERATOR = r"===|!==|\.\.\.|[-+*/%&|^<>=!:]=|&&|\|\||\?[.?]|->|=>|::|\+\+|--|\*\*|<<"


@cache
def _scanner(dialect: Dialect) -> re.Pattern[str]:
    name = r"\w+" if dialect.kind == "code" and not dialect.line_based else r"(?:--?|#)?\w++(?:['-]\w++)*+"
    prefix = r"(?:[bfruBFRU]{1,2}(?=[\"']))?" if dialect.kind == "code" else ""
    number = r"\d[\w%]*+(?:\.\d\w*+)*+(?!-\w)"
    return re.compile(
        rf"(?P<comment>{dialect.comment})|(?P<string>{prefix}(?:{dialect.string}))"
        rf"|(?P<number>{number})|(?P<name>{name})|(?P<symbol>-{{3,}}|{_OPERATOR}|\S)"
    )


def lex(lines: Sequence[str], numbers: Sequence[int], dialect: Dialect) -> list[Token]:
    """Read `lines`, which stand at `numbers` in their file."""
    text = "\n".join(lines)
    tokens: list[Token] = []
    outline = _Outline(dialect, numbers[-1] if numbers else 0)
    statement = Statement()
    previous: Token | None = None
    row = line_start = position = depth = 0
    continued = False
    for match in _scanner(dialect).finditer(text):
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
            statement = outline.begin(lines[row], line)
        found = _read(match, line, column, statement, dialect)
        # Inside brackets, YAML and Python leave the layout free. A shell does not.
        if not depth or (dialect.kind == "code" and dialect.line_based):
            found[0].indent = outline.indent if begins else None
            found[0].shape = _spacing(previous, found[0], begins, lines[row], dialect)
        depth = max(0, depth + (word in OPENERS) - (word in CLOSERS))
        statement.tokens += found
        tokens += found
        previous = found[-1]
    if dialect.kind == "code":
        for statement in outline.statements:
            _guess_roles(statement.tokens)
    return tokens


def _read(
    match: re.Match[str], line: int, column: int, statement: Statement, dialect: Dialect
) -> list[Token]:
    word = match[0]
    if match.lastgroup == "string":
        return string_lines(word, line, column, statement, dialect.free_quotes)
    kind: Kind = "name" if match["name"] else "number" if match["number"] else "symbol"
    if dialect.kind == "code" and word in _KEYWORDS:
        kind = "keyword"
    # The width of a rule, as under a table's head, is layout.
    return [Token(kind, word, line, column, statement, word[:3] if word.startswith("---") else word)]


def _spacing(previous: Token | None, token: Token, begins: bool, line: str, dialect: Dialect) -> int:
    """Number the whitespace before a token, where it has meaning."""
    touches = previous and (previous.line, previous.column + len(previous.text)) == (token.line, token.column)
    if dialect.line_based:
        return 2 if begins else int(not touches)
    if dialect.string == STYLESHEET.string and dialect.free_quotes and "{" in line[token.column :]:
        # `a .b` and `a.b` select different elements.
        return int(bool(touches and previous and previous.kind == "name" and token.text[0] in ".#:["))
    return 0


def _guess_roles(tokens: list[Token]) -> None:
    in_condition = False
    for index, token in enumerate(tokens):
        in_condition = in_condition or token.text in _CONDITIONAL
        token.place = "condition" if in_condition else ""
        if token.kind == "name":
            before = tokens[index - 1].text if index else ""
            assigned = index + 1 < len(tokens) and tokens[index + 1].text in ("=", ":=")
            token.binds = before in _DECLARING or (assigned and before not in ("(", ",", "."))
        elif (token.text, index) in (("}", 0), ("{", len(tokens) - 1)):
            token.filler = "block"


class _Outline:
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
        if closed and self._dialect.kind == "code" and _CLAUSE.match(text):
            parent = closed
        statement = parent.add_child() if parent else Statement()
        if self._dialect.kind == "code":
            statement.is_import = bool(_IMPORT.match(text))
            if header := _FUNCTION.search(text):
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
