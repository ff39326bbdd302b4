"""Reads the definitions out of a syntax tree."""

import re
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from loopwatch.analysis.scope.definitions import MAX_NAME_CHARS, Definition, Kind
from loopwatch.analysis.scope.syntax import Syntax

_MAX_DEPTH = 100
# These begin above the definition that they wrap, and are part of it.
_WRAPPERS = ("decorated_definition", "template_declaration")
# An anonymous function or type is named after what it is given to.
_NAMING_FIELDS = ("name", "left", "key", "property", "pattern", "declarator")
_NAMING_PARENTS = re.compile(
    r"variable_declarator|assignment(_expression)?|pair|(public_)?field_definition|let_declaration"
    r"|short_var_declaration|var_spec|init_declarator|type_definition"
)
_NAME = re.compile(r"[#~]?[\w$]+|operator\W{1,3}")


def definitions_in(root: Node, source: bytes, syntax: Syntax) -> Iterator[tuple[Definition, bool]]:
    """Yield each definition, and whether it holds a syntax error."""
    kinds = _kinds(syntax)
    # Parents are carried along, as `Node.parent` searches from the root.
    pending: list[tuple[tuple[Node, ...], int, bool]] = [((root, root, root), 0, False)]
    while pending:
        (_, grandparent, parent), depth, in_function = pending.pop()
        for node in parent.named_children:
            kind = kinds.get(node.type)
            if kind and not (in_function and kind == "value"):
                definition = _definition(kind, node, parent, grandparent, source)
                if definition:
                    yield definition, node.has_error
            inside = in_function or kind == "function"
            # Most nodes are parts of one-line statements in functions, and define nothing.
            spans_lines = node.start_point[0] != node.end_point[0]
            if (spans_lines or not inside) and depth < _MAX_DEPTH and node.named_child_count:
                pending.append(((grandparent, parent, node), depth + 1, inside and kind != "class"))


@cache
def _kinds(syntax: Syntax) -> dict[str, Kind]:
    types: dict[Kind, str] = {
        "function": syntax.functions,
        "class": syntax.classes,
        "value": syntax.values,
        "import": syntax.imports,
    }
    return {node_type: kind for kind, words in types.items() for node_type in words.split()}


def _definition(kind: Kind, node: Node, parent: Node, grandparent: Node, source: bytes) -> Definition | None:
    start_line = (parent if parent.type in _WRAPPERS else node).start_point[0] + 1
    end_row, end_column = node.end_point
    end_line = max(start_line, end_row + (end_column > 0))
    value = node.child_by_field_name("value") if kind == "value" else None
    if kind == "import" or (value and _text(value, source).startswith("require(")):
        return Definition("import", None, start_line, end_line)
    # `struct point p;` only mentions the type.
    if node.type.endswith("_specifier") and node.child_by_field_name("body") is None:
        return None
    owner, name = _name(node, kind, source)
    if name is None and kind != "value":
        holder = grandparent if parent.type == "expression_list" else parent
        if _NAMING_PARENTS.fullmatch(holder.type):
            name = _name(holder, "value", source)[1]
    if name is None and kind != "function":
        return None
    if receiver := node.child_by_field_name("receiver"):
        owner = next(reversed(re.findall(r"\w+", _text(receiver, source).partition("[")[0])), None)
    return Definition(kind, name, start_line, end_line, owner)


def _name(node: Node, kind: Kind, source: bytes) -> tuple[str | None, str | None]:
    """Return the qualifier and the bare name."""
    fields: tuple[str, ...] = _NAMING_FIELDS if kind == "value" else ("name", "declarator")
    if node.type == "impl_item":
        fields = ("type",)
    named = next(filter(None, map(node.child_by_field_name, fields)), None)
    # C wraps a name in declarators: `*(*name)(int)`.
    while named and named.type.endswith("declarator"):
        if named.type.startswith("abstract"):
            return None, None
        named = named.child_by_field_name("declarator") or next(iter(named.named_children), None)
    if named is None:
        return None, None
    *qualifiers, name = re.sub(r"<[^<>]*>", "", _text(named, source)).strip("'\"&").split("::")
    name = name.rpartition(".")[2]
    if not _NAME.fullmatch(name):
        return None, None
    return qualifiers[-1] if qualifiers else None, name[:MAX_NAME_CHARS]


def _text(node: Node, source: bytes) -> str:
    return source[node.start_byte : min(node.end_byte, node.start_byte + 200)].decode(errors="replace")
