"""Parsing with a bound on the work, which is counted in bytes read so that every process agrees on it.

On some broken text, such as many unclosed comments, tree-sitter reads the rest of the file again at
each token. On long runs of misplaced operators, as a model writes when it degenerates, its recovery
takes cubic time without reading anything, so those are screened out. Either takes minutes for 40 KB.
"""

import re

from tree_sitter import Node, Parser, Point

from loopwatch.languages import Language

_CHUNK_BYTES = 256
_CONTINUATION_BYTES = range(0x80, 0xC0)
_MAX_READINGS = 10
_SPARE_BYTES = 50_000
# The Python grammar's stack of indents has a fixed size.
_TOO_DEEP = (b"\n" + b" " * 200, b"\n" + b"\t" * 200)
_WORD = re.compile(r'[\w"]+')
_DEGENERATE = re.compile(r"([-+*&<>!~|/@:?].{0,7}?)\1{30}|(?<![^a])[^a]{200}")


def parse_or_give_up(language: Language, source: bytes, code: str) -> Node | None:
    """Return the root, whose nodes have no `text`. `code` is `source` without comments and strings."""
    shape = "".join(_WORD.sub("a", code).split())
    if any(indent in source for indent in _TOO_DEEP) or _DEGENERATE.search(shape):
        return None
    budget = _MAX_READINGS * len(source) + _SPARE_BYTES

    def read(offset: int, _: Point) -> bytes:
        nonlocal budget
        budget -= _CHUNK_BYTES
        end = offset + _CHUNK_BYTES
        # tree-sitter asks again for a character that was cut in two, and crashes if it then gets nothing.
        while end < len(source) and source[end] in _CONTINUATION_BYTES:
            end += 1
        return source[offset:end] if budget > 0 else b""

    root = Parser(language.grammar).parse(read).root_node
    return root if budget > 0 else None
