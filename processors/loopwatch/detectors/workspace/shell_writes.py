"""What a shell command does to files, as far as its text shows. For publishers that do not watch the disk."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from loopwatch.analysis.commands import read_command
from loopwatch.analysis.replacements import Replacement, apply_replacements
from loopwatch.analysis.shell import Step, steps
from loopwatch.events.paths import normalise_path

_MAX_WRITES = 16
# Spares most commands from being parsed.
_MAY_WRITE = re.compile(
    r"\b(?:cat|tee|echo|printf|sed|perl|mv|cp|checkout|restore|reset|switch|stash|pull|merge|rebase)\b"
)
_SWITCHES = ("checkout", "switch", "stash", "pull", "merge", "rebase", "reset")


class ShellWrite(NamedTuple):
    """`restore` brings back committed text, of all files if `path` is `.`; `switch` brings another tree."""

    kind: Literal["write", "restore", "move", "switch"]
    path: str = ""
    # Where a moved file was.
    source: str = ""
    here_document: str = ""
    appends: bool = False
    replacement: Replacement | None = None

    def result(self, content: str) -> str | None:
        """What the file holds afterwards, if the command shows that."""
        if self.here_document:
            return content * self.appends + self.here_document
        is_certain = self.replacement and content.count(self.replacement.old) == 1
        return apply_replacements(content, [self.replacement]) if self.replacement and is_certain else None


def shell_writes(command: str | None, root: str | None) -> list[ShellWrite]:
    return list(islice(_writes(command, root), _MAX_WRITES)) if command and _MAY_WRITE.search(command) else []


def _writes(command: str, root: str | None) -> Iterator[ShellWrite]:
    folder, every = "", steps(command)
    for step in every:
        if step.program in ("cd", "pushd"):
            folder = posixpath.join(folder, *step.arguments[:1])
        for write in _writes_of(step):
            if step.edits_in_place and sum(each.edits_in_place for each in every) == 1:
                pair = read_command(command).replacement
                write = write._replace(replacement=Replacement(*pair) if pair else None)
            path, source = (
                name and normalise_path(posixpath.join(folder, name) + "/", root) for name in write[1:3]
            )
            if not path.startswith("/dev/"):
                is_root = root and path == normalise_path(root)
                yield write._replace(path="." if is_root else path, source=source)


def _writes_of(step: Step) -> Iterator[ShellWrite]:
    program, arguments = step.program, step.arguments
    if program == "git" and arguments:
        program, *arguments = arguments
    elif program in (*_SWITCHES, "restore"):
        return
    names = [word for word in arguments if not word.startswith("-")]
    if program in ("cat", "tee", "echo", "printf"):
        text = step.here_document if program == "tee" or (program == "cat" and not names) else ""
        for path in names if program == "tee" else step.redirects:
            yield ShellWrite("write", path, here_document=text, appends=step.appends or "-a" in arguments)
    elif step.edits_in_place:
        yield from (ShellWrite("write", path) for path in names[1:] if "/" not in path[1:2] + path[-2:])
    elif program in ("mv", "cp") and len(names) > 1:
        *sources, target = names
        for source in sources:
            name = posixpath.basename(source)
            is_folder = target.endswith("/") or sources[1:] or ("." in name and "." not in target[-8:])
            path = posixpath.join(target, name) if is_folder else target
            yield ShellWrite("move" if program == "mv" else "write", path, source)
    elif program == "restore" or (program == "checkout" and "--" in arguments):
        if "--staged" not in arguments or "--worktree" in arguments:
            yield from (ShellWrite("restore", path) for path in names)
    elif program in _SWITCHES:
        yield ShellWrite("switch")
        if program == "reset" and "--hard" in arguments and names in ([], ["HEAD"]):
            yield ShellWrite("restore", ".")
        elif program == "checkout":
            # A branch's name is taken for a file that nobody knows.
            yield from (ShellWrite("restore", path) for path in names)
