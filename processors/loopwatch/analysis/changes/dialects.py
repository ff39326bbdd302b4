"""What a file's name says about its text: comments, strings, and where whitespace has meaning."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from loopwatch.analysis.languages import language_of

# An unclosed block runs to the end of the text, which keeps every scan linear.
_SLASH_BLOCK = r"/\*(?s:.*?)(?:\*/|\Z)"
_SLASHES = rf"//.*|{_SLASH_BLOCK}"
_HASH = r"#.*"
_SPACED_HASH = r"(?<!\S)#.*"
_MARKUP = r"<!--(?s:.*?)(?:-->|\Z)"
_DOUBLE = r'"(?:[^"\\\n]++|\\(?s:.))*+"'
_SINGLE = r"'(?:[^'\\\n]++|\\(?s:.))*+'"
_QUOTED = f"{_DOUBLE}|{_SINGLE}"
_TRIPLE = "|".join(rf"{q * 3}(?:[^{q}\\]++|\\(?s:.)?|{q}(?!{q * 2}))*+(?:{q * 3}|\Z)" for q in "\"'")
_TEMPLATE = r"`(?:[^`\\]++|\\(?s:.)?)*+(?:`|\Z)"
_CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,8})'"
_LONG_DOUBLE = r'"(?:[^"\\]++|\\(?s:.)?)*+(?:"|\Z)'
_RUST_RAW = r'r(?P<hashes>#{1,8})"(?s:.*?)(?:"(?P=hashes)|\Z)'
_CPP_RAW = r'R"(?P<tag>\w{0,16})\((?s:.*?)(?:\)(?P=tag)"|\Z)'
_FENCE = r"(?m:^```(?s:.*?)(?:^```|\Z))"
_NEVER = r"(?!)"


@dataclass(frozen=True)
class Dialect:
    kind: Literal["code", "data", "prose"] = "code"
    comment: str = _SLASHES
    string: str = f"{_TRIPLE}|{_QUOTED}"
    indentation: Literal["free", "nesting", "tab"] = "free"
    # A line end closes a command or an entry, and a space parts words.
    line_based: bool = False
    optional_commas: bool = True
    # 'a' and "a" are the same value.
    free_quotes: bool = False


_PYTHON = Dialect(comment=_HASH, indentation="nesting", free_quotes=True)
_SCRIPT = Dialect(string=f"{_TEMPLATE}|{_QUOTED}", free_quotes=True)
_C = Dialect(string=f"{_CPP_RAW}|{_DOUBLE}|{_CHARACTER}")
_SHELL = Dialect(comment=_SPACED_HASH, string=_QUOTED, line_based=True, optional_commas=False)
_CONFIG = replace(_SHELL, kind="data", free_quotes=True)
_PROSE = Dialect("prose", _MARKUP, _FENCE, optional_commas=False)
STYLESHEET = Dialect("data", _SLASH_BLOCK, _QUOTED, free_quotes=True)

_BY_LANGUAGE = {
    "python": _PYTHON,
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "tsx": _SCRIPT,
    "go": Dialect(string=rf"`[^`]*+(?:`|\Z)|{_QUOTED}"),
    "rust": Dialect(string=f"{_RUST_RAW}|{_LONG_DOUBLE}|{_CHARACTER}"),
    "java": Dialect(),
    "c": _C,
    "cpp": _C,
}
_SPELLINGS = {
    "cs kt kts swift scala dart groovy gradle php zig proto sol m mm": Dialect(),
    "vue svelte astro": _SCRIPT,
    "rb ex exs pl r jl nix tf hcl cmake ps1": Dialect(comment=_SPACED_HASH),
    "pyx bzl star gd nim coffee": _PYTHON,
    "hs elm fs": Dialect(comment=r"--.*", string=_DOUBLE, indentation="nesting", optional_commas=False),
    "sql lua": Dialect(comment=rf"--.*|{_SLASH_BLOCK}", optional_commas=False),
    "sh bash zsh fish dockerfile containerfile": _SHELL,
    "makefile gnumakefile mk": replace(_SHELL, indentation="tab"),
    "yaml yml": replace(_CONFIG, indentation="nesting"),
    "env gitignore dockerignore csv tsv": _CONFIG,
    "toml ini cfg conf properties": Dialect("data", _SPACED_HASH, free_quotes=True),
    "json jsonl ipynb": Dialect("data", _NEVER, _DOUBLE, optional_commas=False),
    "jsonc json5": Dialect("data"),
    "css": STYLESHEET,
    "scss less": replace(STYLESHEET, comment=rf"(?<!:)//.*|{_SLASH_BLOCK}"),
    "html htm xml svg": Dialect("data", _MARKUP, _QUOTED, optional_commas=False, free_quotes=True),
    "md mdx markdown rst txt adoc tex": _PROSE,
}
_BY_SPELLING = {word: dialect for words, dialect in _SPELLINGS.items() for word in words.split()}
_UNKNOWN = Dialect("data", rf"{_SPACED_HASH}|(?<!\S)//.*", _QUOTED)


def dialect_of(path: str, text: str) -> Dialect:
    if language := language_of(path):
        return _BY_LANGUAGE[language]
    parts = path.rpartition("/")[2].lower().split(".")
    if known := _BY_SPELLING.get(parts[-1]) or _BY_SPELLING.get(parts[0]):
        return known
    if text.startswith("#!"):
        interpreter = text[:100].partition("\n")[0]
        return _PYTHON if "python" in interpreter else _SCRIPT if "node" in interpreter else _SHELL
    return _UNKNOWN


@cache
def comments_and_strings(dialect: Dialect) -> re.Pattern[str]:
    # The look-ahead lets the scan pass over ordinary characters about three times as fast.
    return re.compile(rf"(?=[#/<\-\"'`rR])(?:{dialect.comment}|{dialect.string})")
