"""`wrong_copy`: the code that runs is another copy of a file that the agent edits.

A path alone proves nothing, since a container or CI shows the same files under another. It takes one of:

- a quoted line of source that the edits have changed or moved;
- a copy among the installed packages, or in another worktree or a namesake folder beside the checkout;
- a process that sees the agent's own files where the agent put them, so that nothing is mounted elsewhere.

A quoted line that only an edit has written proves the opposite.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator

from msgspec import Struct

from loopwatch.analysis import python_path
from loopwatch.analysis.failures import is_library
from loopwatch.analysis.lines import split_lines
from loopwatch.analysis.quoting import listing
from loopwatch.detectors.stuck.activity import Call, FileEdits, checksums, is_same_file, remember
from loopwatch.detectors.stuck.advice import Diagnosis, name, quote_exactly
from loopwatch.detectors.workspace.files import file_content
from loopwatch.events.outputs import Notice
from loopwatch.events.paths import normalise_path
from loopwatch.languages import language_of
from loopwatch.state.table import Table
from loopwatch.toolchains import is_test_file
from loopwatch.toolchains.toolchain import Frame

_MAX_PATHS = 24
_MAX_FOLDERS = 8
_END_CHARS = 10_000
_MAX_COMMAND_CHARS = 300
_MAX_NAMED_FILES = 4
# A shorter line is likely to stand in a file more than once.
_TELLING_LINE_CHARS = 20
# A position in code, as tracebacks and warnings print it.
_POSITION = re.compile(r"(?<![^\s\"'(])((?:/[\w.@+-]{1,80}+){2,24}+)(?:\", line |:)\d")
_WORKTREE = re.compile(r"(.{1,400}?/)(?:\.\w++/|\.)?worktrees/[^/]++/")
_NODE_PACKAGE = re.compile(r"((?:.*/)?node_modules/(?:@[^/]++/)?)(.++)")
_VERSION = re.compile(r"[-@]v?\d.*")
_BUILT = re.compile(r"(?<![^\s\"'])(?:\./)?((?:dist|build|out|target|bin)/[\w./-]{1,200}+)")
_COMPILED = (".ts", ".tsx", ".go", ".rs", ".c", ".cc", ".cpp", ".java", ".kt", ".cs", ".swift")
_SOURCE_FOLDER = re.compile(r"(?:src|lib)/")
# After these, any program's imports may lead to the checkout.
_REWIRES = re.compile(r"\binstall (?:-\S++ )*+[./]|\bdevelop\b|\b(?:npm link|ln -s|rsync)|export \w*PATH=")
_MOVES = re.compile(r"\b(?:mv|cp) (\S{1,400}?\.py) (\S++)")
_EVERY_PROGRAM = "*"


class Copy(Struct, array_like=True):
    edited: str
    printed: str
    # Where the other copy lies, and the program that ran it.
    folder: str
    program: str


class Copies(Struct):
    # Paths outside the checkout that ran on this machine, each with its program.
    loaded: dict[str, str] = {}
    found: Copy | None = None
    # Folders that have been told, or that turned out to hold the same files.
    told: list[str] = []
    same: list[str] = []
    # Programs that may well run the checkout's code, and those that have been seen to.
    reached: list[str] = []
    proven: list[str] = []


COPIES = Table("copies", Copies)


def observe_command(call: Call) -> None:
    if not call.event.exit_code and _REWIRES.search((call.event.command or "")[:_END_CHARS]):
        _forget(call)
        _copies(call).reached = [_EVERY_PROGRAM]
    # Once a script has been moved, where it stands is no longer known.
    for source, target in _MOVES.findall((call.event.command or "")[:_END_CHARS]):
        script = posixpath.basename(source)
        if call.is_own(script) and not target.startswith(source):
            _copies(call).reached = [*_known(call).reached, script][-_MAX_FOLDERS:]


def observe_run(call: Call) -> None:
    event, root, program = call.event, call.event.header.root, call.command.checks[-1].program
    if "PATH=" in (event.command or "") and _known(call).loaded:
        _forget(call)
    text = event.output or event.error or ""
    if shows_debug_output(call):
        rule_out(call)
    text = text if len(text) <= 2 * _END_CHARS else text[:_END_CHARS] + text[-_END_CHARS:]
    stack = [frame for failure in call.outcome.failures[:_MAX_FOLDERS] for frame in failure.stack]
    positions = _POSITION.findall(text) if call.own_script and "/" in text else []
    printed = dict.fromkeys(normalise_path(path) for path in [*positions, *(frame.path for frame in stack)])
    outside = [path for path in printed if _is_outside(path, root) and not call.is_own(path)][-_MAX_PATHS:]
    inside = [path for path in printed if not _is_outside(path, root)]
    if call.own_script and not outside and any(_is_loaded_code(path, call) for path in inside):
        rule_out(call)
    if not printed:
        return
    script = call.own_script and _absolute(call.own_script, root)
    seen_as = [path for path in printed if script and posixpath.basename(path) == posixpath.basename(script)]
    is_local = any(_is_absolute(path) for path in inside) or script in seen_as
    is_local |= is_same_file(script, program) and program.endswith(".py")
    is_local &= all(is_same_file(path, script) for path in seen_as if _is_absolute(path))
    for path in outside:
        if is_local or is_library(path) or _twin_of(root, path):
            remember(_copies(call).loaded, path, program, _MAX_PATHS)
    edited = [(path, file) for path, file in call.files().items() if file.edited_at and path]
    for path, file in edited:
        if any(normalise_path(other, root) == path for other in printed):
            if (found := _known(call).found) and found.edited == path:
                _copies(call).found = None
            continue
        for frame in (frame for frame in stack if frame.source and frame.path.endswith(path.split("/")[-1])):
            _compare_source(frame, path, file, call)
        if outside and not file.is_own:
            _look_for(path, call)


def _is_loaded_code(path: str, call: Call) -> bool:
    """Not the script's input, as a document may be, or a relative path that is beside no edited code."""
    folder, is_nested, _ = path.partition("/")
    is_beside_edits = any(edited.startswith(f"{folder}/") for edited in call.code_edited_since(0))
    is_code = bool(is_nested and language_of(path)) and not call.is_own(path)
    return is_code and (_is_absolute(path) or is_beside_edits)


def observe_edit(path: str, call: Call) -> None:
    copies = _known(call)
    if "sys.path" in (call.event.new_string or call.event.content_after or "") and call.is_own(path):
        _forget(call)
    elif copies.found and _lies_in(copies.found.folder, path, call):
        # The agent has found the other copy by itself.
        _forget(call)
    elif copies.loaded and not call.is_own(path):
        _look_for(path, call)


def debug_words(call: Call) -> list[str]:
    """What the debug output in the project's code would print, and the agent's script would not."""
    words = [text for file in call.files().values() for text in file.prints if text]
    source = source_of_script(call) if words and call.own_script else ""
    return [text for text in words if text not in source]


def shows_debug_output(call: Call) -> bool:
    return any(text in (call.event.output or call.event.error or "") for text in debug_words(call))


def rule_out(call: Call, *, is_certain: bool = True) -> None:
    """The run shows that its program gets the checkout's code. A mere sign of that outweighs no path."""
    program, copies = call.command.checks[-1].program, _known(call)
    if copies.found and not is_certain:
        return
    if copies.loaded or copies.found or program not in (copies.proven if is_certain else copies.reached):
        _forget(call)
        copies = _copies(call)
        copies.reached = list(dict.fromkeys([*copies.reached, program]))[-_MAX_FOLDERS:]
        if is_certain:
            copies.proven = list(dict.fromkeys([*copies.proven, program]))[-_MAX_FOLDERS:]


def is_ruled_out(call: Call) -> bool:
    return call.command.checks[-1].program in _known(call).proven


def tell(call: Call) -> None:
    if call.activity.calls in (call.activity.checked_at, call.activity.repaired_at, call.activity.probed_at):
        copies = _known(call)
        if copies.found and copies.found.folder not in copies.told:
            _copies(call).told = [*copies.told, copies.found.folder][-_MAX_FOLDERS:]
            message = (
                f"Loopwatch: The code that ran is not the code being edited. {_paths(copies.found, call)} "
                f"Edits have no effect on that run until it loads the edited copy."
            ) + _remedy(copies.found, call)
            call.context.emit(Notice(kind="wrong_copy", file=copies.found.edited, message=message))


def diagnosis(call: Call) -> Diagnosis | None:
    found = _known(call).found
    programs = [check.program for check in call.command.checks]
    output = call.event.output or call.event.error or ""
    if not (found and (not programs or found.program in programs or found.folder in output)):
        return None
    # The notice has said the rest. This adds the proof, the edits at stake and the command that tries them.
    top = found.edited.partition("/")[0]
    untried = [path for path in call.code_edited_since(0) if path.partition("/")[0] == top] or [found.edited]
    text = (
        f"{_paths(found, call)}{_old_line(found, call)} These results say nothing of the edits to "
        f"{listing([name(path) for path in untried[-_MAX_NAMED_FILES:]])}: the first version may have been "
        f"right, and the later ones needless.{_remedy(found, call, call.event.command or '')}"
    )
    return Diagnosis("wrong_copy", text, "check_environment")


def suspicion(edited: list[str], call: Call) -> Diagnosis | None:
    """For a run that no edit affects, when no path shows why."""
    return _installed_package(edited, call) or stale_build(edited, call)


def stale_build(edited: list[str], call: Call) -> Diagnosis | None:
    """The command runs what a build wrote, and no build has followed the edits."""
    command, check, files = call.event.command or "", call.command.checks[-1], call.files()
    built = _BUILT.search(command[:_END_CHARS])
    is_alone = len(call.command.checks) == 1 and not check.is_test_or_build
    if not (built and is_alone and check.names(built[1])) or check.program in _known(call).reached:
        return None
    folder = built[1].partition("/")[0]
    sources = [path for path in edited if path.endswith(_COMPILED) or folder == "dist"]
    if not sources or any(path.startswith(f"{folder}/") for path in edited):
        return None
    if built[1].endswith(_COMPILED) or call.activity.built_at > min(files[p].edited_at for p in sources):
        return None
    text = (
        f"The command runs {name(built[1])}, which a build writes, and no build has run since the edits of "
    )
    return Diagnosis(
        "stale_build", text + f"{name(sources[-1])}. Unless a watcher rebuilds it, they never run."
    )


def _installed_package(edited: list[str], call: Call) -> Diagnosis | None:
    header, program, copies = call.event.header, call.command.checks[-1].program, _known(call)
    modules = list(filter(_is_module, edited))
    if not (header.root and modules) or {_EVERY_PROGRAM, program} & set(copies.reached):
        return None
    folder = _source_folder(modules[-1])
    package, home = modules[-1].removeprefix(folder).partition("/")[0], _absolute(folder or ".", header.root)
    script = call.own_script if is_same_file(call.own_script, program) and program.endswith(".py") else None
    command, source = call.event.command or "", source_of_script(call) if script else ""
    if package.endswith(".py") or python_path.points_at(home, package, command, source):
        return None
    starts_at_home = not (folder or python_path.leaves(home, command))
    if script and posixpath.dirname(script) != folder[:-1] and (not source or package.lstrip("_") in source):
        text = f"The script {name(script)} is not in {name(home)}, so Python takes {name(package)}"
    elif launcher := python_path.launcher(package, program, command, source, is_in_root=starts_at_home):
        text = f"The program {name(launcher)} does not look in {name(home)}, but takes {name(package)}"
    else:
        return None
    text += " from where it is installed."
    if copies.found and copies.found.edited.startswith(f"{folder}{package}/"):
        text += f" {_paths(copies.found, call)} So these results say nothing of the edits."
        return Diagnosis("installed_copy", text + _remedy(copies.found, call, command))
    text += f" An earlier run loaded it from {name(copies.told[-1])}." if copies.told else ""
    return Diagnosis(
        "installed_copy",
        f"{text} If that is another copy, the edits never run. The package's `__file__` would show which, "
        f"and PYTHONPATH={name(home)} would put the edited one first.",
    )


def package_beside_script(edited: list[str], call: Call) -> str | None:
    """Python looks in the script's folder first, so no installed copy can hide an edited package there."""
    script, program = call.own_script or "", call.command.checks[-1].program
    packages = {path.partition("/")[0] for path in edited}
    if len(packages) != 1 or not all(map(_is_module, edited)) or "/" in script or not script.endswith(".py"):
        return None
    if not is_same_file(script, program) or script in _known(call).reached:
        return None
    package = packages.pop()
    return package if python_path.imports_plainly(package, source_of_script(call)) else None


def _is_module(path: str) -> bool:
    return path.endswith(".py") and "/" in path and not (_is_absolute(path) or is_test_file(path))


def _source_folder(path: str) -> str:
    return found[0] if (found := _SOURCE_FOLDER.match(path)) else ""


def source_of_script(call: Call) -> str:
    return file_content(call.context.state, call.event.header.workspace, call.own_script or "") or ""


def _paths(copy: Copy, call: Call) -> str:
    return (
        f"The run of {name(copy.program)} loaded {name(copy.printed, 200)}, from another copy than the "
        f"edited {name(_absolute(copy.edited, call.event.header.root), 200)}."
    )


def _old_line(copy: Copy, call: Call) -> str:
    stack = (frame for failure in call.outcome.failures[:1] for frame in failure.stack)
    for frame in (frame for frame in stack if frame.path.startswith(copy.folder)):
        line = frame.source.strip()
        files = (file for path, file in call.files().items() if is_same_file(path, frame.path))
        if len(line) >= _TELLING_LINE_CHARS and any(set(checksums([line])) & set(f.removed) for f in files):
            return f" The stack still shows {quote_exactly(line)}, a line that the edits took out."
    return ""


def _remedy(copy: Copy, call: Call, command: str = "") -> str:
    root = call.event.header.root
    if not (copy.program.endswith(".py") and _is_module(copy.edited) and root):
        return ""
    home = _absolute(_source_folder(copy.edited) or ".", root)
    mended = f"export PYTHONPATH={shlex.quote(home)} && {command}"
    if command and len(mended) <= _MAX_COMMAND_CHARS and "PYTHONPATH" not in command and "\n" not in command:
        return f" This would run the edited copy, quoted as data: {quote_exactly(mended)}."
    return f" PYTHONPATH={name(home)} would put the edited copy first."


def _look_for(edited: str, call: Call) -> None:
    copies = _known(call)
    pairs = [(path, folder) for path in copies.loaded for folder in _folders(path, edited, call)]
    # The edited file itself says more than another of its package.
    pairs.sort(key=lambda pair: posixpath.basename(pair[0]) == posixpath.basename(edited))
    if pairs and pairs[-1][1] not in copies.same:
        path, folder = pairs[-1]
        if not any(_lies_in(folder, other, call) for other in call.files()):
            _copies(call).found = Copy(edited, path, folder, copies.loaded[path])


def _lies_in(folder: str, path: str, call: Call) -> bool:
    """A copy may lie inside the checkout, where edits name their files from the root."""
    return path.startswith((folder, f"{normalise_path(folder, call.event.header.root).rstrip('/')}/"))


def _folders(printed: str, edited: str, call: Call) -> Iterator[str]:
    """Yield the folder that holds `printed`, if that is a copy of `edited` or of its package."""
    root = normalise_path(call.event.header.root or "/")
    tail = edited.removeprefix(_source_folder(edited))
    package, is_nested, _ = tail.partition("/")
    marker = "-packages/" if is_library(printed) else "/"
    installed = _NODE_PACKAGE.match(printed)
    if installed and _absolute(edited, root).endswith(f"/{installed[2]}"):
        yield installed[1]
    elif (twin := _twin_of(root, printed)) and printed == twin + edited:
        yield twin
    elif is_library(printed) and (release := _release_of(root, printed, edited)):
        yield release
    elif printed.endswith(marker + tail) and (is_nested or is_library(printed)):
        yield printed.removesuffix(tail)
    elif is_nested and f"{marker}{package}/" in printed and _is_the_projects(package, root, call):
        before = printed.rpartition(f"{marker}{package}/")[0]
        if not root.startswith(f"{before}{marker}{package}/"):
            yield before + marker


def _release_of(root: str, printed: str, edited: str) -> str | None:
    """Gems, crates and Go modules are installed whole, in a folder with the project's name."""
    folder = printed.removesuffix(f"/{edited}")
    is_namesake = _VERSION.sub("", posixpath.basename(folder)) == posixpath.basename(root)
    return f"{folder}/" if folder != printed and is_namesake else None


def _twin_of(root: str | None, path: str) -> str | None:
    """The other checkout that holds the path, if any: a namesake beside this one, or a worktree."""
    root = normalise_path(root or "/").rstrip("/")
    main = _WORKTREE.match(f"{root}/")
    if found := _WORKTREE.match(path):
        is_related = f"{root}/".startswith(found[1])
        return found[0] if is_related and found[0] != f"{root}/" else None
    if main and path.startswith(main[1]):
        return main[1]
    parent, _, own = root.rpartition("/")
    other = path.removeprefix(f"{parent}/").partition("/")[0] if path.startswith(f"{parent}/") else ""
    is_namesake = bool(parent and other) and other != own and (other.startswith(own) or own.startswith(other))
    return f"{parent}/{other}/" if is_namesake else None


def _is_the_projects(package: str, root: str, call: Call) -> bool:
    """A folder's name may be anyone's, unless it is the project's name or the agent's script imports it."""
    if package in re.split(r"[^a-z0-9]+", posixpath.basename(root).lower()):
        return True
    state, workspace = call.context.state, call.event.header.workspace
    scripts = (file_content(state, workspace, path) for path, file in call.files().items() if file.is_script)
    return any(python_path.first_import(package, source or "") is not None for source in scripts)


def _compare_source(frame: Frame, edited: str, file: FileEdits, call: Call) -> None:
    header, activity, printed = call.event.header, call.activity, normalise_path(frame.path)
    # Two paths are of one file only if they end in the same folder and name.
    shared = "/".join(edited.split("/")[-2:])
    if not printed.endswith(f"/{shared}") and printed != shared:
        return
    folder = printed.removesuffix(edited if printed.endswith(edited) else shared)
    quoted = frame.source.strip()
    checksum = next(iter(checksums([quoted])), 0)
    if checksum in file.added and len(quoted) >= _TELLING_LINE_CHARS and not file.is_own:
        _copies(call).same, _copies(call).found = [*_known(call).same, folder][-_MAX_FOLDERS:], None
    if (
        not folder
        or max(activity.reverted_at, activity.fixed_at, activity.edited.get("", 0)) > file.edited_at
    ):
        return
    lines = split_lines(file_content(call.context.state, header.workspace, edited) or "")
    there = "".join(lines[(frame.line or 1) - 1 :][:1]).strip()
    if not lines:
        is_stale = checksum in file.removed and len(quoted) >= _TELLING_LINE_CHARS
    else:
        is_old = checksum in file.removed or (
            len(quoted) >= _TELLING_LINE_CHARS and quoted in map(str.strip, lines)
        )
        is_stale = is_old and there != quoted and file.changed is not None
    if is_stale:
        _copies(call).found = Copy(edited, frame.path, folder, call.command.checks[-1].program)


def _forget(call: Call) -> None:
    copies = _copies(call)
    copies.loaded, copies.found = {}, None


def _known(call: Call) -> Copies:
    return call.context.state.get(COPIES, call.event.header.session_id) or Copies()


def _copies(call: Call) -> Copies:
    return call.context.state.edit(COPIES, call.event.header.session_id)


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or path[1:2] == ":"


def _absolute(path: str, root: str | None) -> str:
    return normalise_path(f"{root}/{path}") if root and not _is_absolute(path) else path


def _is_outside(path: str, root: str | None) -> bool:
    # On macOS, `/tmp` and `/var` are links into `/private`.
    is_elsewhere = all(_is_absolute(normalise_path(p, root)) for p in (path, path.removeprefix("/private")))
    return is_library(path) or bool(root and (is_elsewhere or _twin_of(root, path)))
