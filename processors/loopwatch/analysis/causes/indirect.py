"""Evidence for code that runs with no call by its name: through a table, a decorator or another name."""

import re
from collections.abc import Iterator
from itertools import takewhile

from loopwatch.analysis.causes.evidence import Site
from loopwatch.analysis.causes.navigation import Navigator
from loopwatch.analysis.causes.symptoms import CALLED, GIVES_VALUE, IDENTIFIER, SHORT_STRING
from loopwatch.analysis.causes.units import MAX_PLACE_LINES, SourceFile, Unit

_MAX_MODULES = 3
_MAX_KEYS = 12
_MAX_CHARS = 8000
# `"md": pipe_row`, `"-" => Some(minus)` and `register("md", pipe_row)`.
_ENTRY = re.compile(
    r"""(?:["']([^"'\s]{1,40})["'](?:,|:| =>|\] =)|\b(\w++):) (?:Some\(|\w++(?:\.|::))?(\w++)(?![(.])"""
)
_DECORATOR = re.compile(r"\s*@(?:(\w++)\.)?(\w++)")
_RENAMING = re.compile(r"\b(\w++) as (\w++)")


def keys_in(test: Site) -> set[str]:
    """Return the words of the test's short strings, any of which may choose a function."""
    text = "\n".join(test.file.lines[test.unit.start_line : test.line])[-_MAX_CHARS:]
    return set([key for _, string in SHORT_STRING.findall(text) for key in string.split()][-_MAX_KEYS:])


def chosen_by(keys: set[str], user: Unit, navigator: Navigator) -> Iterator[Unit]:
    """Yield the functions that `user` lists under one of the keys or, if it is a table, that join it."""
    file = navigator.file(user.path)
    text = "\n".join(file.lines[user.start_line - 1 : user.end_line])[:_MAX_CHARS]
    has_key = any(f'"{key}"' in text or f"'{key}'" in text or f"{key}:" in text for key in keys)
    for quoted, bare, name in _ENTRY.findall(text) if has_key else ():
        if (quoted or bare) in keys:
            yield from (u for u, _ in navigator.definitions(name, user)[:1] if u.kind == "function")
    for unit in file.units if user.kind == "value" else ():
        heading = file.lines[unit.start_line - 1][:400].lstrip()
        if heading.startswith("@") and any(key in keys for _, key in SHORT_STRING.findall(heading)):
            yield unit


def renamed(test: Site, code: str, navigator: Navigator) -> Iterator[tuple[Unit, str, str]]:
    """Yield the lines of a package's front file that rename what `code` calls, with both names."""
    imported = test.file.imported_words
    names = {name for name in CALLED.findall(code) if name in imported and not navigator.named(name)}
    extension = test.file.path.rpartition(".")[2]
    fronts = [
        path
        for stem in (test.file.language.folder_files.split() if names else ())
        for path in navigator.codebase.paths_named(f"{stem}.{extension}")
        if path.rpartition("/")[0].rpartition("/")[2] in imported
    ]
    for file in map(navigator.file, fronts[:_MAX_MODULES]):
        for number, line in enumerate(file.code_lines[:MAX_PLACE_LINES], 1):
            for old, new in _RENAMING.findall(line[:400]):
                if new in names and navigator.named(old):
                    yield Unit(file.path, "import", new, None, number, number, file.is_test), old, new


def dropping_result(unit: Unit, navigator: Navigator) -> Iterator[tuple[Unit, int]]:
    """Yield the decorators of `unit` that throw its result away, each with the line that does."""
    file = navigator.file(unit.path)
    lines = file.code_lines[unit.start_line - 1 : unit.end_line]
    for match in takewhile(bool, map(_DECORATOR.match, lines)):
        if match and GIVES_VALUE.search("\n".join(lines)):
            for decorator, likelihood in navigator.definitions(match[2], unit, match[1] or ""):
                if likelihood > 0.5 and (line := _bare_call(navigator.file(decorator.path), decorator)):
                    yield decorator, line


def _bare_call(file: SourceFile, decorator: Unit) -> int | None:
    """Return the line at which a wrapper that returns nothing calls a parameter of its decorator."""
    lines = [code[:400].strip() for code in file.code_lines[decorator.start_line - 1 : decorator.end_line]]
    outer = [line for line in lines if line.startswith(("def ", "async def "))][:-1]
    # Each outer function returns the next, so only a further `return` can give the result.
    if sum(line.startswith("return ") for line in lines) > len(outer):
        return None
    parameters = IDENTIFIER.findall(" ".join(heading.partition("(")[2] for heading in outer))
    calls = enumerate((re.match(r"(?:await )?(\w++)\(", line) for line in lines), decorator.start_line)
    return next((number for number, call in calls if call and call[1] in parameters), None)
