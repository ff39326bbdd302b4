"""The files of one workspace as they were last seen."""

import os
import stat
import time
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from loopwatch.events.json_codec import Json

# Two contents must fit in one record.
MAX_FILE_BYTES = 1024 * 1024
MAX_FILES = 1000
# A file's times come from a coarser clock than ours.
CLOCK_SLACK_S = 0.01
_MAX_KEPT_BYTES = 16 * 1024 * 1024
_MAX_DIGESTS = 32


class Stamp(NamedTuple):
    written_ns: int
    changed_ns: int
    size: int
    inode: int


class KnownFile(Struct):
    """It is stored, so it holds no content."""

    # None while the file is gone, as on another branch.
    stamp: Stamp | None
    digest: str
    # The session that last wrote it. Only such files are watched.
    writer: str | None = None
    # False if it was only looked at ahead of a tool call.
    is_published: bool = True
    first_written_s: float = 0
    # When an agent last wrote it, or first read it.
    used_s: float = 0
    # Digests of the contents that were made here, and of the changes in commits that have been judged.
    versions: list[str] = []
    committed_changes: list[str] = []
    # A commit hook made its last change.
    was_changed_by_hook: bool = False

    def has_held(self, content: bytes | None) -> bool:
        """Git may store the content with other line ends."""
        return content is not None and _version(content) in self.versions

    def goes_back(self, old: bytes, new: bytes) -> bool:
        """Whether `new` was given up here for `old`."""
        ages = {version: age for age, version in enumerate(reversed(self.versions))}
        return ages.get(_version(new), -1) > ages.get(_version(old), _MAX_DIGESTS)

    def remember(self, content: bytes | None) -> None:
        if content is not None:
            add_digest(self.versions, _version(content))


def add_digest(digests: list[str], digest: str) -> None:
    digests[:] = [*(other for other in digests if other != digest), digest][-_MAX_DIGESTS:]


def digest_of(content: bytes) -> str:
    return blake2b(content.decode(errors="replace").encode(), digest_size=8).hexdigest()


def _version(content: bytes) -> str:
    return digest_of(content.replace(b"\r\n", b"\n"))


def if_text(content: bytes | None) -> bytes | None:
    """None for what is binary or too large."""
    return None if content is None or len(content) > MAX_FILE_BYTES or b"\0" in content else content


def as_text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="replace")


def stamp_of(path: Path | str) -> Stamp | None:
    """Changes with every save. None unless it is a plain file."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return Stamp(status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino) if is_file else None


class Files:
    def __init__(self, root: Path, known: dict[str, KnownFile]) -> None:
        self._root = root
        # Least recently used first.
        self.known = known
        # The paths whose entries the database lacks, or must drop.
        self.unstored: set[str] = set()
        self._contents: dict[str, bytes] = {}
        for path, file in known.items():
            content = self.read(path)[1]
            if content is not None and digest_of(content) == file.digest:
                self._contents[path] = content

    def content(self, path: str) -> bytes | None:
        return self._contents.get(path)

    def read(self, path: str) -> tuple[Stamp | None, bytes | None]:
        file = self._root / path
        stamp = stamp_of(file)
        # A folder on the way may have become a link to somewhere else.
        if stamp is None or Path(os.path.realpath(file)) != file:
            return stamp, None
        try:
            with file.open("rb") as stream:
                return stamp, if_text(stream.read(MAX_FILE_BYTES + 1))
        except OSError:
            return stamp, None

    def changed(self) -> Iterator[tuple[str, Stamp | None]]:
        """The files that were saved since they were noted, or have gone."""
        for path, file in list(self.known.items()):
            if (stamp := stamp_of(f"{self._root}/{path}")) != file.stamp:
                yield path, stamp

    def note(
        self, path: str, stamp: Stamp | None, content: bytes | None, writer: str | None = None
    ) -> KnownFile:
        now_s = time.time()
        file = self.known.get(path) or KnownFile(stamp, "", used_s=now_s)
        self.forget(path)
        file.stamp, file.digest = stamp, digest_of(content or b"")
        if writer:
            file.writer, file.used_s, file.first_written_s = writer, now_s, file.first_written_s or now_s
            file.was_changed_by_hook = False
            file.remember(content)
        self.known[path] = file
        if content is not None:
            self._contents[path] = content
        while len(self.known) > MAX_FILES or sum(map(len, self._contents.values())) > _MAX_KEPT_BYTES:
            unwatched = (name for name, other in self.known.items() if not other.writer and name != path)
            self.forget(next(unwatched, next(iter(self.known))))
        return file

    def rename(self, old_path: str, path: str) -> None:
        """The file then counts as changed, in case it was edited as well."""
        file, content = self.known[old_path], self.content(old_path)
        self.forget(old_path)
        self.forget(path)
        self.known[path], file.stamp = file, None
        if content is not None:
            self._contents[path] = content

    def forget(self, path: str) -> None:
        self.known.pop(path, None)
        self._contents.pop(path, None)
        self.unstored.add(path)

    def needs_read(self, path: str) -> bool:
        """Whether the processor lacks the file as it is now, and no change of it is waiting for an author."""
        file = self.known.get(path)
        if file is None or not file.is_published:
            return True
        return not file.writer and file.stamp != stamp_of(self._root / path)

    def whole_read(self, path: str) -> Json | None:
        """Note a file, and return it as a read."""
        stamp, content = self.read(path)
        if content is None:
            return None
        self.note(path, stamp, content).is_published = True
        return {"tool": "Read", "actor": "tool", "file_path": path, "content_after": as_text(content)}


def edit_record(path: str, actor: str, before: str | None, after: str | None) -> Json:
    """Here None is content that is not known. On the wire, a null `content_before` is a new file."""
    contents = {"content_before": before, "content_after": after}
    known = {name: text for name, text in contents.items() if text is not None}
    return {"tool": "Edit", "actor": actor, "file_path": path, **known}
