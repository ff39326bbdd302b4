"""Tokens and statements from a tree-sitter parse. The walk keeps its own stack, so any depth is safe."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal
from zlib import crc32

from msgspec import Struct
from tree_sitter import Node

from loopwatch.analysis.changes.tokens import (
    Filler,
    Function,
    Kind,
    Statement,
    Token,
    comment_words,
    string_lines,
)
from loopwatch.analysis.parsing import parse_or_give_up
from loopwatch.analysis.tokens import code_of
from loopwatch.languages import Language, formats
from loopwatch.languages.language import Nodes

_WORD = re.compile(r'(?<!\\)"(?:[^"\\\n]|\\.)*+"|\w+|[^\s\\]')
_USUAL_BINDING_FIELDS = ("name", "pattern", "declarator", "parameter")
_HEADER_FIELDS = ("init", "initializer", "condition", "update", "increment")


class _Visit(Struct, gc=False):
    node: Node
    parent: Node
    statement: Statement
    place: Literal["", "condition", "entry", "type", "doc"]
    binds: bool
    depth: int


def read_syntax(
    lines: Sequence[str], numbers: Sequence[int], language: Language, changed: set[int]
) -> list[Token] | None:
    """Read `lines`, which stand at `numbers` in their file. None if the `changed` ones do not parse."""
    reader = _Reader(lines, numbers, language)
    code = code_of("\n".join(lines), language.dialect)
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


def _is_statement(kind: str, field: str, types: Nodes) -> bool:
    return kind in types.clauses or (kind.endswith("_statement") and field not in _HEADER_FIELDS)


def _shape_name(node: Node, kind: str, types: Nodes) -> str:
    if kind in types.tuples:
        return f"tuple{node.named_child_count}" if any(child.type == "," for child in node.children) else ""
    return "" if kind in types.transparent or kind in types.blocks else kind


class _Reader:
    def __init__(self, lines: Sequence[str], numbers: Sequence[int], language: Language) -> None:
        self.tokens: list[Token] = []
        self.source = "\n".join([*lines, ""]).encode(errors="replace")
        self._is_ascii = self.source.isascii()
        self._numbers = [*numbers, numbers[-1] if numbers else 0]
        self._language, self._types = language, language.nodes
        self._imports = language.nodes.imports | language.definitions.imports
        self._binding_fields = {
            kind: (field,) for field, kinds in language.nodes.bindings.items() for kind in kinds
        }
        self._never_statements = (
            (self._types.blocks - self._types.clauses) | self._types.comments | self._types.headers
        )
        self._is_indented = language.dialect.indentation == "nesting"
        self._read_bytes = 0
        # Both wait for the next token that has meaning.
        self._shape = 0
        self._indent: int | None = None

    def line_range(self, node: Node) -> tuple[int, int]:
        return self._numbers[node.start_point[0]], self._numbers[node.end_point[0]]

    def read(self, visit: _Visit) -> list[_Visit]:
        """Take the node's tokens, or return its children."""
        node, kind, types = visit.node, visit.node.type, self._types
        is_comment = kind in types.comments or self._is_docstring(node, visit.parent)
        is_string = kind in types.strings and node.is_named
        if node.child_count and not (is_comment or is_string or kind in types.names):
            return self._children(visit)
        if self.source[self._read_bytes : node.start_byte].strip(b" \t\r\n\\"):
            self._add_hidden(visit)
        self._read_bytes = node.end_byte
        if is_comment:
            for word in comment_words(*self._located(node), visit.statement):
                word.place = "" if kind in types.comments else "doc"
                self.tokens.append(word)
        elif is_string:
            pieces = string_lines(*self._located(node), visit.statement, self._language.dialect)
            joined = visit.parent.type == "concatenated_string"
            pieces[0].continues = joined and node.start_byte > visit.parent.start_byte
            for piece in pieces:
                self._add(piece, visit)
        elif kind in types.running_text or kind in types.running_code:
            for word in _words(
                *self._located(node), "string" if kind in types.running_text else "name", visit
            ):
                self._add(word, visit)
        elif kind != "line_continuation":
            self._add_leaf(visit)
        return []

    def _children(self, visit: _Visit) -> list[_Visit]:
        node, kind, types = visit.node, visit.node.type, self._types
        # Python's grammar reads a type in parentheses as an expression, so types have no shape.
        if visit.place != "type" and node != visit.parent and (shape := _shape_name(node, kind, types)):
            self._shape = crc32(shape.encode(), self._shape)
        if kind in types.functions and (name := self._function_name(node, visit.parent)):
            visit.statement.function = Function(name, *self.line_range(node))
        is_block = _is_block(node, types)
        binding_fields = self._binding_fields.get(kind, _USUAL_BINDING_FIELDS)
        inherits = visit.binds and kind in types.destructuring
        if visit.binds and kind == "qualified_identifier":
            binding_fields = ("name",)
        depth = visit.depth + (kind == "block")
        visits = []
        owner = visit.statement
        for index, child in enumerate(node.children):
            field, child_kind = node.field_name_for_child(index) or "", child.type
            if child_kind == "else" and (
                kind == "if_statement" or (kind == "if_expression" and _spans_lines(node))
            ):
                # Some grammars have no node for the clause.
                owner = owner.add_child()
            statement, place = owner, visit.place
            if child_kind in self._never_statements:
                pass
            elif child.is_named and (is_block or _is_statement(child_kind, field, types)):
                statement, place = owner.add_child(), ""
                statement.is_import = child_kind in self._imports or self._begins_import(child)
                statement.ends_with_condition = child_kind in types.trailing_conditions
            elif field == "condition" or child_kind in types.comparisons:
                place = "condition"
            elif child_kind in types.types:
                place = "type"
            elif child_kind in types.collections and not place:
                place = "entry"
            visits.append(_Visit(child, node, statement, place, inherits or field in binding_fields, depth))
        if self._is_indented and visit.parent.type in ("block", "module") and node != visit.parent:
            self._indent = 2 * visit.depth + self._is_misaligned(node, visit.parent)
        return visits

    def _begins_import(self, node: Node) -> bool:
        syntax = self._language.definitions
        head = self.source[node.start_byte : node.start_byte + 40].decode(errors="replace")
        return node.type in syntax.imports_by_line and bool(re.match(syntax.import_line, head))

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
        if node.type in self._types.numbers and node.is_named:
            kind = "number"
        elif "identifier" in node.type or node.type in self._types.names:
            kind = "name"
        token = Token(kind, text, line, column, visit.statement, text)
        if kind == "name":
            before = [previous.text for previous in self.tokens[-2:]]
            own_attribute = len(before) == 2 and before[0] in formats.OWN_OBJECT and before[1] in (".", "->")
            token.binds = (
                visit.binds
                or before[-1:] == [self._types.binding_keyword]
                or (own_attribute and self._is_assigned(node))
            )
        else:
            token.value = self._types.synonyms.get(text, text)
            token.filler = _filler_of(text, node, parent, self._language)
        self._add(token, visit)

    def _add_hidden(self, visit: _Visit) -> None:
        """Add the text before a leaf that the tree has no node for, such as Kotlin's `!is` and `;`."""
        start, end = self._read_bytes, visit.node.start_byte
        row = visit.node.start_point[0] - self.source.count(b"\n", start, end)
        column = len(self.source[self.source.rfind(b"\n", 0, start) + 1 : start].decode(errors="replace"))
        for token in _words(self.source[start:end].decode(errors="replace"), row, column, "symbol", visit):
            token.line = self._numbers[token.line]
            if token.text == ";" and self.tokens:
                token.statement, token.filler = self.tokens[-1].statement, "end"
            self._add(token, visit)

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
            self._is_indented
            and node.type == "expression_statement"
            and parent.type in ("block", "module")
            and [child.type for child in node.children] == ["string"]
        )

    def _function_name(self, node: Node, parent: Node) -> str | None:
        name = node.child_by_field_name("name") or node.child_by_field_name("declarator")
        if name is None and parent.type in self._language.definitions.assignments:
            name = parent.child_by_field_name("name")
        while name is not None and name.type.endswith("declarator"):
            name = name.child_by_field_name("declarator") or name.named_child(0)
        return self._located(name)[0] if name else None

    def _located(self, node: Node) -> tuple[str, int, int]:
        start, (row, column) = node.start_byte, node.start_point
        if not self._is_ascii:
            column = len(self.source[start - column : start].decode(errors="replace"))
        return self.source[start : node.end_byte].decode(errors="replace"), self._numbers[row], column


def _filler_of(text: str, node: Node, parent: Node, language: Language) -> Filler:
    types = language.nodes
    if text in ("(", ")") and parent.type in types.optional_parentheses and parent.named_child_count:
        return "wrap" if _spans_lines(parent) else "group"
    if text == "end" == language.definitions.closer:
        return "block"
    if (
        text in ("{", "}")
        and parent.type in types.blocks
        and (parent.type not in types.lambda_bodies or _spans_lines(parent))
    ):
        return "wrap" if _only_wraps(parent, types) else "block"
    # Formatters add these separators when they wrap a type, a clause or a match arm.
    if text == "|" and parent.type == "union_type" and node.start_byte == parent.start_byte:
        return "comma"
    if text in (";", ",") and parent.type in types.loosely_separated:
        return "comma"
    is_last = node.end_byte == parent.end_byte
    if text == "," and is_last and parent.type in types.loosely_ended:
        return "comma"
    return "end" if text == ";" and is_last and language.optional_semicolons else ""


def _is_block(node: Node, types: Nodes) -> bool:
    if node.type in types.lambda_bodies:
        return _spans_lines(node)
    return node.type in types.blocks and not _only_wraps(node, types)


def _spans_lines(node: Node) -> bool:
    return node.start_point[0] < node.end_point[0]


def _only_wraps(node: Node, types: Nodes) -> bool:
    """Braces that a formatter puts around the one expression of a closure or a match arm."""
    if not types.braced_when_wrapped or node.type != "block" or node.named_child_count != 1:
        return False
    parent, body = node.parent, node.named_children[0]
    is_expression = not body.type.endswith(("_statement", "_declaration", "_item", "comment"))
    return is_expression and parent is not None and parent.type in types.braced_when_wrapped


def _words(text: str, line: int, column: int, kind: Kind, visit: _Visit) -> Iterator[Token]:
    for offset, piece in enumerate(text.split("\n")):
        for word in _WORD.finditer(piece):
            start = word.start() + (0 if offset else column)
            own_kind = "number" if word[0].isdigit() else "string" if word[0][0] == '"' else kind
            yield Token(own_kind, word[0], line + offset, start, visit.statement, word[0])
