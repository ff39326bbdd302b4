"""The files of one workspace as they were last published."""

import os
import stat
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from loopwatch.bridge.workspace import Workspace
from loopwatch.events.json_codec import Json

# Two contents must fit in one record.
MAX_FILE_BYTES = 1024 * 1024
MAX_FILES = 500
MAX_KEPT_CHARS = 16 * 1024 * 1024


class Stamp(NamedTuple):
    written_ns: int
    changed_ns: int
    size: int
    inode: int


class KnownFile(Struct):
    """It is stored, so it holds no content."""

    stamp: Stamp | None
    digest: str
    git_position: int
    # The session that last wrote it with a tool. Only such files are watched.
    writer: str | None
    # False if it was only looked at ahead of a tool call.
    is_published: bool = True


def as_text(data: bytes) -> str | None:
    """None for what is binary or too large."""
    return None if len(data) > MAX_FILE_BYTES or b"\0" in data else data.decode(errors="replace")


def stamp_of(path: Path) -> Stamp | None:
    """Changes with every save. None unless it is a plain file."""
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino) if is_file else None


class Files:
    def __init__(self, workspace: Workspace, known: dict[str, KnownFile]) -> None:
        self._workspace = workspace
        # Least recently used first.
        self.known = known
        self._contents: dict[str, str] = {}
        for path, file in known.items():
            text = self.read(path)[1]
            if text is not None and _digest(text) == file.digest:
                self._contents[path] = text

    def content(self, path: str) -> str | None:
        return self._contents.get(path)

    def read(self, path: str) -> tuple[Stamp | None, str | None]:
        file = self._workspace.root / path
        stamp = stamp_of(file)
        # A folder on the way may have become a link to somewhere else.
        if stamp is None or Path(os.path.realpath(file)) != file:
            return stamp, None
        try:
            with file.open("rb") as stream:
                return stamp, as_text(stream.read(MAX_FILE_BYTES + 1))
        except OSError:
            return stamp, None

    def saved(self) -> Iterator[tuple[str, Stamp]]:
        """The files saved since they were noted. One that is gone may be in the middle of a save."""
        for path, file in list(self.known.items()):
            stamp = stamp_of(self._workspace.root / path)
            if stamp and stamp != file.stamp:
                yield path, stamp

    def note(self, path: str, stamp: Stamp | None, text: str | None, writer: str | None = None) -> None:
        repository, previous = self._workspace.repository, self.known.get(path)
        self.forget(path)
        position = repository.position() if repository else 0
        writer = writer or (previous.writer if previous else None)
        self.known[path] = KnownFile(stamp, _digest(text or ""), position, writer)
        if text is not None:
            self._contents[path] = text
        while len(self.known) > MAX_FILES or sum(map(len, self._contents.values())) > MAX_KEPT_CHARS:
            unwatched = (name for name, file in self.known.items() if not file.writer and name != path)
            self.forget(next(unwatched, next(iter(self.known))))

    def forget(self, path: str) -> None:
        self.known.pop(path, None)
        self._contents.pop(path, None)

    def change(self, path: str, actor: str, ask_git: bool = True) -> Json | None:
        """Note what the file now holds, and return the edit that led there, if any."""
        before, known = self.content(path), self.known[path]
        stamp, after = self.read(path)
        if after != before and self._workspace.admit(path) != path:
            self.forget(path)
            return None
        self.note(path, stamp, after)
        if after == before:
            self.known[path].is_published = known.is_published
            return None
        if ask_git and self.is_explained_by_git(path, known, after, stamp):
            actor = "tool"
        elif actor == "user" and None in (before, after):
            # It changed while the bridge was not running, or is not text that can be published.
            actor = "unknown"
        return edit_record(path, actor, before, after)

    def is_explained_by_git(
        self, path: str, since: KnownFile, content: str | None, stamp: Stamp | None
    ) -> bool:
        """`content` was written no earlier than `stamp` says."""
        repository = self._workspace.repository
        if repository is None or content is None or stamp is None:
            return False
        return repository.explains(path, since.git_position, content, written_ns=stamp.written_ns)

    def needs_read(self, path: str) -> bool:
        """Whether the processor lacks the file as it is now, and no change of it is waiting for an author."""
        file = self.known.get(path)
        if file is None or not file.is_published:
            return True
        return not file.writer and file.stamp != stamp_of(self._workspace.root / path)

    def whole_read(self, path: str) -> Json | None:
        """Note a file, and return it as a read."""
        stamp, text = self.read(path)
        if text is None:
            return None
        self.note(path, stamp, text)
        return {"tool": "Read", "actor": "tool", "file_path": path, "content_after": text}


def edit_record(path: str, actor: str, before: str | None, after: str | None) -> Json:
    """Here None is content that is not known. On the wire, a null `content_before` is a new file."""
    contents = {"content_before": before, "content_after": after}
    known = {name: text for name, text in contents.items() if text is not None}
    return {"tool": "Edit", "actor": actor, "file_path": path, **known}


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
