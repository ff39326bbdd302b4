"""Tokens and statements from a tree-sitter parse. The walk keeps its own stack, so any depth is safe."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from zlib import crc32

from tree_sitter import Node

from loopwatch.analysis.changes import node_types as types
from loopwatch.analysis.changes.dialects import Dialect, comments_and_strings
from loopwatch.analysis.changes.fillers import SCRIPTS, filler_of, only_wraps
from loopwatch.analysis.changes.tokens import (
    Function,
    Kind,
    Statement,
    Token,
    comment_words,
    string_lines,
)
from loopwatch.analysis.languages import Language
from loopwatch.analysis.parsing import parse_or_give_up

_WORD = re.compile(r'"(?:[^"\\\n]|\\.)*+"|\w+|[^\s\\]')


class _Visit(NamedTuple):
    node: Node
    parent: Node
    statement: Statement
    place: Literal["", "condition", "entry", "type", "doc"]
    binds: bool
    depth: int


def read_syntax(
    lines: Sequence[str], numbers: Sequence[int], language: Language, dialect: Dialect, changed: set[int]
) -> list[Token] | None:
    """Read `lines`, which stand at `numbers` in their file. None if the `changed` ones do not parse."""
    reader = _Reader(lines, numbers, language)
    # A comment or string that is never closed runs to the last line end. The parser reads that as code.
    text = "\n".join([*lines, ""])
    code = comments_and_strings(dialect).sub(lambda part: part[0] if part.end() == len(text) else '""', text)
    if (root := parse_or_give_up(language, reader.source, code)) is None:
        return None
    pending = [_Visit(root, root, Statement(), "", False, 0)]
    while pending:
        visit = pending.pop()
        node = visit.node
        if node.is_error or node.is_missing:
            first, last = reader.line_range(node)
            if not changed.isdisjoint(range(first, last + 1)):
                return None
        pending += reversed(reader.read(visit))
    _order_children(reader.tokens)
    return reader.tokens


def _order_children(tokens: list[Token]) -> None:
    """The walk meets an `else` before the statements of the block in front of it."""
    statements = dict.fromkeys(token.statement for token in tokens if token.kind != "comment")
    ranks = {statement: rank for rank, statement in enumerate(statements)}
    for statement in statements:
        statement.children.sort(key=lambda child: ranks.get(child, 0))


def _shape_name(node: Node, kind: str) -> str:
    if kind in types.TUPLES:
        return f"tuple{node.named_child_count}" if any(child.type == "," for child in node.children) else ""
    return "" if kind in types.TRANSPARENT or kind in types.BLOCKS else kind


class _Reader:
    def __init__(self, lines: Sequence[str], numbers: Sequence[int], language: Language) -> None:
        self.tokens: list[Token] = []
        self.source = "\n".join([*lines, ""]).encode(errors="replace")
        self._is_ascii = self.source.isascii()
        self._numbers = [*numbers, numbers[-1] if numbers else 0]
        self._language = language
        # Both wait for the next token that has meaning.
        self._shape = 0
        self._indent: int | None = None

    def line_range(self, node: Node) -> tuple[int, int]:
        return self._numbers[node.start_point[0]], self._numbers[node.end_point[0]]

    def read(self, visit: _Visit) -> list[_Visit]:
        """Take the node's tokens, or return its children."""
        node, kind = visit.node, visit.node.type
        if kind in types.COMMENTS or self._is_docstring(node, visit.parent):
            for word in comment_words(*self._located(node), visit.statement):
                word.place = "" if kind in types.COMMENTS else "doc"
                self.tokens.append(word)
        elif kind in types.STRINGS and node.is_named:
            pieces = string_lines(*self._located(node), visit.statement, self._language in SCRIPTS)
            joined = visit.parent.type == "concatenated_string"
            pieces[0].continues = joined and node.start_byte > visit.parent.start_byte
            for piece in pieces:
                self._add(piece, visit)
        elif node.child_count:
            return self._children(visit)
        elif kind in types.RUNNING_TEXT:
            self._add_words(visit)
        elif kind != "line_continuation":
            self._add_leaf(visit)
        return []

    def _children(self, visit: _Visit) -> list[_Visit]:
        node, kind = visit.node, visit.node.type
        # Python's grammar reads a type in parentheses as an expression, so types have no shape.
        if visit.place != "type" and node != visit.parent and (shape := _shape_name(node, kind)):
            self._shape = crc32(shape.encode(), self._shape)
        if kind in types.FUNCTIONS and (name := self._function_name(node, visit.parent)):
            visit.statement.function = Function(name, *self.line_range(node))
        is_block = kind in types.BLOCKS and not (self._language == "rust" and only_wraps(node))
        binding_fields = types.BINDING_FIELDS.get(kind, types.USUAL_BINDING_FIELDS)
        inherits = visit.binds and kind in types.PATTERNS
        if visit.binds and kind == "qualified_identifier":
            binding_fields = ("name",)
        depth = visit.depth + (kind == "block")
        visits = []
        owner = visit.statement
        for index, child in enumerate(node.children):
            field, child_kind = node.field_name_for_child(index) or "", child.type
            if child_kind == "else" and kind == "if_statement":
                # Go and Java have no node for the clause.
                owner = owner.add_child()
            statement, place = owner, visit.place
            if child_kind in types.BLOCKS or child_kind in types.COMMENTS:
                pass
            elif child.is_named and (is_block or types.is_statement(child_kind, field)):
                statement, place = owner.add_child(), ""
                statement.is_import = child_kind in types.IMPORTS
            elif field == "condition" or child_kind in types.COMPARISONS:
                place = "condition"
            elif child_kind in types.TYPES:
                place = "type"
            elif child_kind in types.COLLECTIONS and not place:
                place = "entry"
            visits.append(_Visit(child, node, statement, place, inherits or field in binding_fields, depth))
        if self._language == "python" and visit.parent.type in ("block", "module") and node != visit.parent:
            self._indent = 2 * visit.depth + self._is_misaligned(node, visit.parent)
        return visits

    def _is_misaligned(self, node: Node, block: Node) -> bool:
        """The grammar accepts indentation that Python refuses."""
        column = node.start_point[1]
        begins_line = not self.source[node.start_byte - column : node.start_byte].strip()
        return begins_line and column != (block.start_point[1] if block.type == "block" else 0)

    def _add_leaf(self, visit: _Visit) -> None:
        node, parent = visit.node, visit.parent
        text, line, column = self._located(node)
        if not text.strip():
            return
        kind: Kind = "keyword" if text[0].isalpha() else "symbol"
        if node.type in types.NUMBERS and node.is_named:
            kind = "number"
        elif "identifier" in node.type or node.type in ("self", "this"):
            kind = "name"
        token = Token(kind, text, line, column, visit.statement, text)
        if kind == "name":
            own_attribute = [previous.text for previous in self.tokens[-2:]] in (["self", "."], ["this", "."])
            token.binds = visit.binds or (own_attribute and self._is_assigned(node))
        elif kind == "symbol":
            token.filler = filler_of(text, node, parent, self._language)
        self._add(token, visit)

    def _add_words(self, visit: _Visit) -> None:
        text, line, column = self._located(visit.node)
        kind: Kind = "string" if visit.node.type == "jsx_text" else "name"
        for offset, piece in enumerate(text.split("\n")):
            for word in _WORD.finditer(piece):
                start = word.start() + (0 if offset else column)
                own_kind = "number" if word[0].isdigit() else "string" if word[0][0] == '"' else kind
                self._add(Token(own_kind, word[0], line + offset, start, visit.statement, word[0]), visit)

    def _add(self, token: Token, visit: _Visit) -> None:
        token.place = visit.place
        if token.filler not in ("group", "wrap"):
            token.shape, token.indent = self._shape, self._indent
            self._shape, self._indent = 0, None
        self.tokens.append(token)
        token.statement.tokens.append(token)

    def _is_assigned(self, node: Node) -> bool:
        following = self.source[node.end_byte : node.end_byte + 8].lstrip()
        return following.startswith(b"=") and not following.startswith(b"==")

    def _is_docstring(self, node: Node, parent: Node) -> bool:
        return (
            self._language == "python"
            and node.type == "expression_statement"
            and parent.type in ("block", "module")
            and [child.type for child in node.children] == ["string"]
        )

    def _function_name(self, node: Node, parent: Node) -> str | None:
        name = node.child_by_field_name("name") or node.child_by_field_name("declarator")
        if name is None and parent.type in ("variable_declarator", "public_field_definition"):
            name = parent.child_by_field_name("name")
        while name is not None and name.type.endswith("declarator"):
            name = name.child_by_field_name("declarator") or name.named_child(0)
        return self._located(name)[0] if name else None

    def _located(self, node: Node) -> tuple[str, int, int]:
        start, (row, column) = node.start_byte, node.start_point
        if not self._is_ascii:
            column = len(self.source[start - column : start].decode(errors="replace"))
        return self.source[start : node.end_byte].decode(errors="replace"), self._numbers[row], column
