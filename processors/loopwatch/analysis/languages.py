"""The languages that have a grammar."""

from functools import cache
from importlib import import_module
from typing import Literal

import tree_sitter

Language = Literal["python", "javascript", "typescript", "tsx", "go", "rust", "java", "c", "cpp"]

# File extensions, and names as publishers give them in `language`.
_SPELLINGS: dict[Language, str] = {
    "python": "python py pyi pyw",
    "javascript": "javascript js jsx mjs cjs",
    "typescript": "typescript ts mts cts",
    "tsx": "tsx",
    "go": "go golang",
    "rust": "rust rs",
    "java": "java",
    "c": "c",
    # The C++ grammar reads C headers too.
    "cpp": "cpp c++ cc cxx h hh hpp hxx",
}
_BY_SPELLING = {word: language for language, words in _SPELLINGS.items() for word in words.split()}


def language_of(path: str | None, stated: str | None = None) -> Language | None:
    extension = path.rpartition(".")[2].lower() if path and "." in path else ""
    return _BY_SPELLING.get(extension) or _BY_SPELLING.get((stated or "").lower())


@cache
def grammar(language: Language) -> tree_sitter.Language:
    if language in ("typescript", "tsx"):
        load = getattr(import_module("tree_sitter_typescript"), f"language_{language}")
    else:
        load = import_module(f"tree_sitter_{language}").language
    return tree_sitter.Language(load())
