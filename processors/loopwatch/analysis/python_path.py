"""Where Python looks for a package, as far as a command and the script that it runs show.

It looks beside the script, or for `python -m` in the current folder, and then among the installed packages.
"""

import re

_MAX_CHARS = 50_000
_SETTING = re.compile(r"PYTHONPATH(.{0,400})")
_ADDITION = re.compile(r"sys\.path(?:\.insert\(\d, ?|\.append\(| ?\+?= ?|\[)(.{0,400})")
_WRITTEN_OUT = re.compile(r"""=?["']?(/[\w./@+-]*+)(?::\$PYTHONPATH)?["']?(?:[\s)]|$)""")
_CHANGES_FOLDER = re.compile(r"\bcd (/[\w./@+-]*+)")
_STARTS_PROGRAMS = re.compile(r"\bsubprocess\b|\bos\.system\(")


def first_import(package: str, source: str) -> int | None:
    found = re.search(rf"^(?:import|from) {re.escape(package)}\b", source[:_MAX_CHARS], re.MULTILINE)
    return found.start() if found else None


def points_at(folder: str, package: str, command: str, source: str) -> bool:
    """Whether the folder may have been put on the path. After the import, that comes too late."""
    command, source = command[:_MAX_CHARS], source[:_MAX_CHARS]
    values = _SETTING.findall(f"{command}\n{source}") + _ADDITION.findall(
        source[: first_import(package, source)]
    )
    return any(not (path := _WRITTEN_OUT.match(value)) or path[1].rstrip("/") == folder for value in values)


def imports_plainly(package: str, source: str) -> bool:
    """Whether the script imports the package, and neither changes the path nor starts other programs."""
    source = source[:_MAX_CHARS]
    is_indirect = "sys.path" in source or _STARTS_PROGRAMS.search(source)
    return first_import(package, source) is not None and not is_indirect


def leaves(folder: str, command: str) -> bool:
    """Whether the command says that it runs in another folder."""
    return any(path.rstrip("/") != folder for path in _CHANGES_FOLDER.findall(command[:_MAX_CHARS])[-1:])


def launcher(package: str, program: str, command: str, source: str, *, is_in_root: bool) -> str | None:
    """The package's own installed program, such as `sphinx-build`, if the command or the script starts it."""
    stem = re.escape(package.lstrip("_"))
    if is_in_root and re.search(rf"-m\W{{1,4}}{stem}\b", f"{command[:_MAX_CHARS]} {source[:_MAX_CHARS]}"):
        return None
    starts = source[:_MAX_CHARS] if _STARTS_PROGRAMS.search(source) else ""
    if re.search(rf"-m {stem}\b", command[:_MAX_CHARS]) and re.match(rf"{stem}\.", program):
        return program
    found = re.search(rf"""["']({stem}(?:-\w++)?)["' ]""", f"'{program}' {starts}")
    return found[1] if found else None
