"""One checkout's source files, read once and kept in SQLite with a full-text index of their functions.

It is a cache: any process may update it, and deleting it loses nothing.
"""

import contextlib
import json
import os
import sqlite3
import stat
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

import msgspec

from loopwatch import __version__
from loopwatch.analysis.causes import MAX_NAMED, Address, SourceFile, Unit, read_file
from loopwatch.analysis.failures import is_library
from loopwatch.analysis.outline import MAX_READ_CHARS, Outline
from loopwatch.bridge.git import git_text, run_git
from loopwatch.bridge.workspace import is_env_file
from loopwatch.errors import LoopwatchError
from loopwatch.languages import LANGUAGES, language_of

MAX_FILES = 50_000
# A folder that is no repository may be a whole home folder, which nobody asked to have indexed.
MAX_LOOSE_FILES = 2000
# Raised whenever `read_file` gives another result for the same text.
_FORMAT = 4
_MAX_INDEXES = 32
# A unit's id is its file's id times this, plus its position.
_UNITS_A_FILE = 4096
_MAX_FOUND = 40
_MAX_SEARCH_WORDS = 40
# A search costs as much as its words have matches.
_MAX_MATCHES = 8000

_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4000000;
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, path TEXT UNIQUE, file_name TEXT, stamp TEXT,
    searchable INTEGER, changed_ns INTEGER
);
CREATE INDEX IF NOT EXISTS files_by_name ON files (file_name);
CREATE TABLE IF NOT EXISTS contents (id INTEGER PRIMARY KEY, content BLOB);
CREATE TABLE IF NOT EXISTS units (
    id INTEGER PRIMARY KEY, name TEXT, owner TEXT, is_test INTEGER, digest INTEGER, changed_ns INTEGER
);
CREATE INDEX IF NOT EXISTS units_by_name ON units (name, is_test, owner);
CREATE TABLE IF NOT EXISTS unit_contents (id INTEGER PRIMARY KEY, content BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (words, content = '', tokenize = 'ascii');
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (texts, row);
"""
_ADDRESS = f"SELECT path, units.id % {_UNITS_A_FILE}, owner, is_test"
_ADDRESSES = f"{_ADDRESS} FROM units JOIN files ON files.id = units.id / {_UNITS_A_FILE}"
_decode = msgspec.msgpack.Decoder(SourceFile).decode
_decode_unit = msgspec.msgpack.Decoder(Unit).decode

# Wraps the parsing of a file, which is native code and may crash or hang.
Guard = Callable[[str], AbstractContextManager[object]]


class Index:
    """A `Codebase`. `scan` finds the files that have changed, and `catch_up` reads them."""

    def __init__(self, root: Path, git_options: Sequence[str], folder: Path) -> None:
        self.root = root
        self.git_options = git_options
        self.database_file = _database_file(root, folder)
        self._db = sqlite3.connect(self.database_file or "", isolation_level=None, timeout=30)
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            self.discard()
            raise
        # Paths with their stamps, or "" for a file that is gone. The latest saved is last, and read first.
        self.pending: list[tuple[str, str]] = []
        self.file_count = 0
        # Until then, a file that is new to the index need not be new.
        self._was_complete = False
        self.size = 0
        self._visible: dict[str, str] = {}
        self._count = lru_cache(maxsize=20_000)(self._count_units_with)

    def close(self) -> None:
        self._db.close()

    def discard(self) -> None:
        self.close()
        if self.database_file:
            _delete(self.database_file)

    def git(self, *arguments: str, stdin: bytes = b"") -> tuple[int, bytes]:
        return run_git(self.root, *self.git_options, *arguments, stdin=stdin)

    def scan(self, *, is_asked_for: bool = False) -> None:
        paths = list(filter(_is_source, dict.fromkeys(_listed(self.root, self.git_options))))
        if len(paths) > (limit := MAX_LOOSE_FILES if self.git_options and not is_asked_for else MAX_FILES):
            raise LoopwatchError(f"{self.root} has more than {limit:,} source files, and is not searched")
        stored = dict(self._db.execute("SELECT path, stamp FROM files"))
        stamps = {path: _stamp(f"{self.root}/{path}") for path in paths}
        changed = [(path, stamp) for path, stamp in stamps.items() if stamp != stored.get(path, "")]
        self.pending = sorted(changed, key=lambda file: file[1]) + [
            (p, "") for p in stored if p not in stamps
        ]
        self._was_complete |= not self.pending
        self.file_count = len(paths)

    def look_at(self, path: str) -> bool:
        """Like `scan`, for one file. Return False if only a scan can tell whether it may be read."""
        row = self._db.execute("SELECT stamp FROM files WHERE path = ?", [path]).fetchone()
        if row and (stamp := _stamp(f"{self.root}/{path}")) != row[0]:
            self.pending = [*(file for file in self.pending if file[0] != path), (path, stamp)]
        return bool(row)

    def ignores_any(self, paths: Sequence[str]) -> bool:
        """Where git cannot say, a file counts as ignored."""
        by_repository: dict[Path, list[str]] = {}
        for path in paths:
            nested = (self.root / folder for folder in Path(path).parents[:-1])
            root = next((folder for folder in nested if (folder / ".git").exists()), self.root)
            by_repository.setdefault(root, []).append(f"./{(self.root / path).relative_to(root)}")
        return any(
            run_git(root, *(self.git_options if root == self.root else ()), "check-ignore", *names)[0] != 1
            for root, names in by_repository.items()
        )

    def catch_up(self, seconds: float, guard: Guard) -> None:
        deadline = time.monotonic() + seconds
        if self.pending:
            with self._transaction("IMMEDIATE"):
                while self.pending and time.monotonic() < deadline:
                    path, stamp = self.pending.pop()
                    self._store(path, stamp, self._read(path, guard) if stamp else None)
        self._was_complete |= not self.pending

    def skip(self, path: str) -> None:
        """Leave the file out until it changes."""
        with self._transaction("IMMEDIATE"):
            self._store(path, _stamp(f"{self.root}/{path}"), None)
        self.pending = [file for file in self.pending if file[0] != path]

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction("DEFERRED"):
            self._visible.clear()
            (size,) = self._db.execute("SELECT coalesce(sum(searchable), 0) FROM files").fetchone()
            # Counting a word costs a pass over its matches, and a few edits hardly change its share.
            if size < 2000 or abs(size - self.size) > size / 100:
                self.size = size
                self._count.cache_clear()
            yield

    def changed_since(self, time_ns: int) -> list[Address]:
        query = f"""{_ADDRESS} FROM files CROSS JOIN units
            WHERE units.id BETWEEN files.id * {_UNITS_A_FILE} AND (files.id + 1) * {_UNITS_A_FILE} - 1
            AND files.changed_ns > ?1 AND units.changed_ns > ?1"""
        return self._addresses(query, time_ns)

    def file(self, path: str) -> SourceFile | None:
        query = "SELECT content FROM files JOIN contents USING (id) WHERE path = ?"
        row = self._db.execute(query, [path]).fetchone()
        return _decode(zlib.decompress(row[0])) if row else None

    def unit(self, address: Address) -> Unit:
        query = f"""SELECT content FROM unit_contents
            WHERE id = (SELECT id FROM files WHERE path = ?) * {_UNITS_A_FILE} + ?"""
        return _decode_unit(self._db.execute(query, address[:2]).fetchone()[0])

    def paths_named(self, file_name: str) -> Sequence[str]:
        query = "SELECT path FROM files JOIN contents USING (id) WHERE file_name = ? ORDER BY path"
        return [path for (path,) in self._db.execute(query, [file_name])]

    def named(self, name: str, near: SourceFile | None = None) -> Sequence[Address]:
        if near is None:
            return sorted(
                self._addresses(f"{_ADDRESSES} WHERE name = ? ORDER BY is_test LIMIT {MAX_NAMED}", name)
            )
        if near.path not in self._visible:
            self._visible[near.path] = self._files_visible_from(near)
        query = f"""{_ADDRESS} FROM units CROSS JOIN files ON files.id = units.id / {_UNITS_A_FILE}
            WHERE name = ? AND units.id / {_UNITS_A_FILE} IN (SELECT value FROM json_each(?))
            ORDER BY path != ? LIMIT {2 * MAX_NAMED}"""
        return self._addresses(query, name, self._visible[near.path], near.path)

    def _files_visible_from(self, file: SourceFile) -> str:
        """The ids, as JSON, of the file, those that it seems to import, and those that need no import."""
        folder, extension = file.path.rpartition("/")[0], file.path.rpartition(".")[2]
        names = json.dumps([f"{word}.{extension}" for word in file.imported_words])
        query = "SELECT id FROM files WHERE path = ? OR file_name IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(query, [file.path, names]).fetchall()
        if file.language.shares_folder:
            rows += self._db.execute(
                "SELECT id FROM files WHERE path = ? || file_name", [folder and f"{folder}/"]
            )
        return json.dumps([file_id for (file_id,) in rows])

    def search(self, words: Sequence[str]) -> Sequence[Address]:
        chosen, budget = [], _MAX_MATCHES
        for word in words[:_MAX_SEARCH_WORDS]:
            if self._count(word) <= budget:
                budget -= self._count(word)
                chosen.append(f'"{word}"')
        best = f"SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT {_MAX_FOUND}"
        return sorted(
            self._addresses(f"{_ADDRESSES} WHERE units.id IN ({best})", " OR ".join(chosen) or '""')
        )

    def share_with(self, word: str) -> float:
        return self._count(word) / (self.size + 1)

    def _count_units_with(self, word: str) -> int:
        row = self._db.execute("SELECT doc FROM vocabulary WHERE term = ?", [word]).fetchone()
        return int(row[0]) if row else 0

    def _addresses(self, query: str, *values: object) -> list[Address]:
        return list(map(Address._make, self._db.execute(query, values)))

    @contextlib.contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        self._db.execute(f"BEGIN {kind}")
        with self._db:
            yield

    def _read(self, path: str, guard: Guard) -> SourceFile | None:
        file, language = self.root / path, language_of(path)
        try:
            # A link may lead to a file that is ignored, or outside the checkout.
            if file.resolve() != file or language is None:
                return None
            data = file.read_bytes()
        except OSError:
            return None
        text = data.decode(json.detect_encoding(data), errors="replace")
        with guard(path):
            return None if "\0" in text else read_file(path, Outline(text, language))

    def _store(self, path: str, stamp: str, file: SourceFile | None) -> None:
        """A unit keeps the time of its last change for as long as its lines stay the same."""
        run = self._db.execute
        old = self.file(path)
        ages: dict[int, int] = {}
        if row := run("SELECT id FROM files WHERE path = ?", [path]).fetchone():
            first = row[0] * _UNITS_A_FILE
            span = [first, first + _UNITS_A_FILE - 1]
            ages = dict(run("SELECT digest, changed_ns FROM units WHERE id BETWEEN ? AND ?", span))
            self._db.executemany(
                "INSERT INTO texts (texts, rowid, words) VALUES ('delete', ?, ?)", _texts(old, first)
            )
            run("DELETE FROM units WHERE id BETWEEN ? AND ?", span)
            run("DELETE FROM unit_contents WHERE id BETWEEN ? AND ?", span)
            run("DELETE FROM contents WHERE id = ?", row)
            run("DELETE FROM files WHERE id = ?", row)
        if not stamp:
            return
        changed_ns = int(stamp.partition(" ")[0]) if old or self._was_complete else 0
        values = [path, path.rpartition("/")[2], stamp, len(_texts(file, 0)), changed_ns]
        file_id = run("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)", values).lastrowid
        if file is None or file_id is None:
            return
        first = file_id * _UNITS_A_FILE
        run("INSERT INTO contents VALUES (?, ?)", [file_id, zlib.compress(msgspec.msgpack.encode(file), 1)])
        self._db.executemany("INSERT INTO texts (rowid, words) VALUES (?, ?)", _texts(file, first))
        for unit_id, unit in enumerate(file.units, first):
            digest = zlib.crc32("\n".join(file.lines[unit.start_line - 1 : unit.end_line]).encode())
            values = [unit_id, unit.name, unit.owner, unit.is_test, digest, ages.get(digest, changed_ns)]
            run("INSERT INTO units VALUES (?, ?, ?, ?, ?, ?)", values)
            run("INSERT INTO unit_contents VALUES (?, ?)", [unit_id, msgspec.msgpack.encode(unit)])


def _listed(root: Path, git_options: Sequence[str]) -> list[str]:
    """The files that git does not ignore, with those of submodules and of a plain folder's repositories.

    Any other repository inside a repository is left out: it is most often a worktree, and so a copy.
    """
    code, listed = run_git(root, *git_options, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if code:
        raise LoopwatchError(f"git cannot list the files of {root}, so none of them is searched")
    paths = listed.decode(errors="replace").split("\0")[:-1]
    nested = [path[:-1] for path in paths if path.endswith("/")] if git_options else []
    if (root / ".gitmodules").exists():
        declared = git_text(root, "config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$")
        nested += sorted({entry.partition("\n")[2] for entry in declared.split("\0")}.intersection(paths))
    for folder in nested:
        if len(paths) <= 4 * MAX_FILES and not is_library(f"{folder}/") and _is_repository(root / folder):
            with contextlib.suppress(LoopwatchError):
                paths += [f"{folder}/{path}" for path in _listed(root / folder, ())]
    return paths


def _is_repository(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / ".git").exists()


def _texts(file: SourceFile | None, first_id: int) -> list[tuple[int, str]]:
    return [
        (n, unit.words) for n, unit in enumerate(file.units if file else (), first_id) if not unit.is_test
    ]


@lru_cache(maxsize=MAX_FILES)
def _is_source(path: str) -> bool:
    return bool(language_of(path)) and not (is_library(path) or is_env_file(path.rpartition("/")[2]))


def _stamp(file: str) -> str:
    """It begins with the time of the last change, which no program can set back."""
    try:
        status = os.lstat(file)
    except OSError:
        return ""
    is_readable = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_READ_CHARS
    return f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_size}" if is_readable else ""


def _database_file(root: Path, folder: Path) -> Path | None:
    """None where nothing can be kept, as in a sandbox with a read-only home."""
    key = os.fsencode(f"{root} {__version__} {_FORMAT} {sorted(LANGUAGES)}")
    file = folder / f"{blake2b(key, digest_size=8).hexdigest()}.sqlite3"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
    except OSError:
        return None
    # Another process may be deleting the same ones.
    with contextlib.suppress(OSError):
        for unused in sorted(folder.glob("*.sqlite3"), key=lambda one: -one.stat().st_mtime_ns)[
            _MAX_INDEXES:
        ]:
            _delete(unused)
    return file


def _delete(database_file: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{database_file}{ending}").unlink(missing_ok=True)
