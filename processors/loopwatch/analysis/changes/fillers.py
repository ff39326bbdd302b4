"""Punctuation that a grammar keeps but that has no meaning of its own."""

from tree_sitter import Node

from loopwatch.analysis.changes import node_types as types
from loopwatch.analysis.changes.tokens import Filler
from loopwatch.analysis.languages import Language

SCRIPTS = ("python", "javascript", "typescript", "tsx")


def filler_of(text: str, node: Node, parent: Node, language: Language) -> Filler:
    if text in ("(", ")") and parent.type in types.OPTIONAL_PARENTHESES and parent.named_child_count:
        return "wrap" if parent.start_point[0] < parent.end_point[0] else "group"
    if text in ("{", "}") and parent.type in types.BLOCKS:
        return "wrap" if language == "rust" and only_wraps(parent) else "block"
    # Formatters add these separators when they wrap a type, a clause or a match arm.
    if text == "|" and parent.type == "union_type" and node.start_byte == parent.start_byte:
        return "comma"
    if text in (";", ",") and parent.type in ("interface_body", "object_type") and language != "java":
        return "comma"
    is_last = node.end_byte == parent.end_byte
    if text == "," and is_last and parent.type in ("where_clause", "match_arm"):
        return "comma"
    return "end" if text == ";" and is_last and language in SCRIPTS else ""


def only_wraps(node: Node) -> bool:
    """Braces that rustfmt puts around the one expression of a closure or a match arm."""
    if node.type != "block" or node.named_child_count != 1:
        return False
    parent, body = node.parent, node.named_children[0]
    is_expression = not body.type.endswith(("_statement", "_declaration", "_item", "comment"))
    return is_expression and parent is not None and parent.type in ("closure_expression", "match_arm")
