"""All that Loopwatch knows about programming languages. A new one is a module here and a line in `_ALL`."""

from loopwatch.languages import c, csharp, formats, go, java, javascript, kotlin, php, python, ruby, rust
from loopwatch.languages.language import Dialect, Errors, Idioms, Language, patterns, words

__all__ = ["Dialect", "Language", "patterns", "words"]

_ALL = (
    python.PYTHON,
    *(javascript.JAVASCRIPT, javascript.TYPESCRIPT, javascript.TSX),
    go.GO,
    rust.RUST,
    java.JAVA,
    *(c.C, c.CPP),
    csharp.CSHARP,
    kotlin.KOTLIN,
    php.PHP,
    ruby.RUBY,
)
LANGUAGES = {language.name: language for language in _ALL}
_BY_SPELLING = {word: language for language in _ALL for word in (language.name, *language.spellings.split())}

# These are pooled. An error may come from any tool, and a language with no module borrows the others' words.
ERRORS = Errors(*map("\n".join, zip(*{each.errors: 0 for each in _ALL}, formats.ERRORS, strict=True)))
IDIOMS = Idioms(*map("\n".join, zip(*{each.idioms: 0 for each in _ALL}, formats.IDIOMS, strict=True)))


def language_of(path: str | None, stated: str | None = None) -> Language | None:
    """Go by the file's extension, else by the name that a publisher stated."""
    extension = path.rpartition(".")[2].lower() if path and "." in path else ""
    return _BY_SPELLING.get(extension) or _BY_SPELLING.get((stated or "").lower())


def dialect_of(path: str, text: str) -> Dialect:
    """Return the lexical rules of any file, with or without a grammar."""
    language = language_of(path)
    return language.dialect if language else formats.dialect_of(path, text)
