"""The one way to a tree-sitter parser. It screens out text that would crash it, and bounds its work.

The grammars are native code, so a fault in one ends the process. `python -m benchmarks.fuzz` looks for more.
The bound is counted in bytes read, so that every process agrees on it.
"""

import re

from tree_sitter import Node, Parser, Point

from loopwatch.languages import Language, patterns

_CHUNK_BYTES = 256
_CONTINUATION_BYTES = range(0x80, 0xC0)
# On some broken text, such as many unclosed comments, a parser reads all that follows again at each token.
_MAX_READINGS = 10
_SPARE_BYTES = 50_000
# Python's grammar overruns a buffer from 383 open blocks on, and each has a margin of its own.
_MAX_MARGINS = 200
_MARGIN = re.compile(rb"\n(?:[ \t\r\f]++|\\\r?\n)++")
# On long runs of misplaced operators, as a model writes when it degenerates, error recovery takes cubic time.
_AS_WORD = bytes(ord("a") if chr(n).isalnum() or n > 127 or n in b'_"' else n for n in range(256))
_DEGENERATE = re.compile(rb"([-+*&<>!~|/@:?].{0,7}?)\1{30}")
_MAX_WORDLESS_BYTES = 200


def parse_or_give_up(language: Language, source: bytes, code: str) -> Node | None:
    """Return the root, whose nodes have no `text`. `code` is `source` without comments and strings."""
    if _is_fatal(language, source) or _is_degenerate(code):
        return None
    # Kotlin's grammar never returns from some last lines that have no line end.
    source += b"" if source[-1:] in b"\n" else b"\n"
    budget, end = _MAX_READINGS * len(source) + _SPARE_BYTES, 0

    def read(offset: int, _: Point) -> bytes:
        nonlocal budget, end
        if budget <= 0:
            # The text ends early, and it too with a line end.
            return b"\n" if offset == end else b""
        budget -= _CHUNK_BYTES
        end = offset + _CHUNK_BYTES
        # tree-sitter asks again for a character that was cut in two, and crashes if it then gets nothing.
        while end < len(source) and source[end] in _CONTINUATION_BYTES:
            end += 1
        return source[offset:end]

    root = Parser(language.grammar).parse(read).root_node
    return root if budget > 0 else None


def _is_degenerate(code: str) -> bool:
    marks = list(filter(None, code.encode(errors="replace").translate(_AS_WORD, b" \t\r\n").split(b"a")))
    return max(map(len, marks), default=0) >= _MAX_WORDLESS_BYTES or bool(
        _DEGENERATE.search(b"a".join(marks))
    )


def _is_fatal(language: Language, source: bytes) -> bool:
    if len(set(_MARGIN.findall(source))) >= _MAX_MARGINS:
        return True
    return any(re.search(pattern, source.decode("latin-1")) for pattern in patterns(language.fatal))
