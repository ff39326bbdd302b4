"""The bridge's database: events not yet in Kafka (the spool), its workspaces, and what it has delivered."""

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import TypeVar, TypeVarTuple

import msgspec
import orjson

from loopwatch.errors import LoopwatchError

log = logging.getLogger(__name__)

DATABASE_NAME = "spool.sqlite3"
FORMAT_VERSION = 2
_BATCH_EVENTS = 200
_BATCH_BYTES = 4 * 1024 * 1024
_WARN_EVERY_S = 60

_MAX_DELIVERIES = 2000

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 262144;
PRAGMA wal_autocheckpoint = 64;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS spool (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS workspaces (root BLOB PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS files (root BLOB, path TEXT, state BLOB NOT NULL, UNIQUE (root, path));
CREATE TABLE IF NOT EXISTS deliveries (number INTEGER PRIMARY KEY AUTOINCREMENT, delivery BLOB NOT NULL);
"""

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Delivery(msgspec.Struct, tag_field="type", tag="delivery"):
    """Text that a hook or a check has really handed on."""

    timestamp: datetime
    session_id: str
    project: str
    agent: str
    # A field of `Reply`: context, for_person, deny, ask, stop_run or send_back.
    channel: str
    text: str


class Storage:
    def __init__(self, file: Path, spool_max_bytes: int) -> None:
        self._max_bytes = spool_max_bytes
        self._dropped = 0
        self._next_warning_s = 0.0
        try:
            self._open(file)
        except sqlite3.OperationalError as error:
            raise LoopwatchError(f"Cannot use {file}: {error}.") from None
        except sqlite3.DatabaseError as error:
            self._database.close()
            kept = file.rename(file.with_suffix(".damaged"))
            log.error("%s is damaged (%s). It is kept as %s, and a new one is begun.", file, error, kept.name)
            self._open(file)

    def _open(self, file: Path) -> None:
        file.touch(0o600)
        self._database = sqlite3.connect(file)
        [version] = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            self._database.close()
            raise LoopwatchError(f"{file} has format {version}, from a later Loopwatch: upgrade this one.")
        self._database.executescript(_SCHEMA)
        if version < FORMAT_VERSION:
            with self._database as database:
                database.execute("BEGIN")
                self._move_files_to_their_table()
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self._spool_bytes = self._size_up_to(2**62)

    def _move_files_to_their_table(self) -> None:
        """Format 1 kept them in the workspace's state, which every hook call rewrites."""
        for root, stored, _ in self.workspaces():
            # A state that cannot be read is reported when it is restored.
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                state = orjson.loads(stored)
                files = state.pop("files", {})
                for file in files.values():
                    written_s = file["stamp"][0] / 1e9 if file["stamp"] and file["writer"] else 0
                    file |= {
                        "first_written_s": written_s,
                        "used_s": time.time(),
                        "versions": [file["digest"]],
                    }
                self._write_workspace(
                    root, orjson.dumps(state), {p: orjson.dumps(f) for p, f in files.items()}
                )

    def close(self) -> None:
        self._database.close()

    def append(self, events: list[bytes]) -> None:
        with self._database as database:
            database.executemany("INSERT INTO spool (event) VALUES (?)", [(event,) for event in events])
        self._spool_bytes += sum(map(len, events))
        if self._spool_bytes > self._max_bytes:
            self._drop_oldest()

    def oldest(self) -> list[tuple[int, bytes]]:
        """The next events to send, with their numbers."""
        batch, size = [], 0
        query = "SELECT number, event FROM spool ORDER BY number LIMIT ?"
        for number, event in self._database.execute(query, [_BATCH_EVENTS]):
            batch.append((number, event))
            size += len(event)
            if size >= _BATCH_BYTES:
                break
        return batch

    def remove_up_to(self, number: int) -> None:
        size = self._size_up_to(number)
        with self._database as database:
            database.execute("DELETE FROM spool WHERE number <= ?", [number])
        self._spool_bytes -= size

    def workspaces(self) -> list[tuple[bytes, bytes, dict[str, bytes]]]:
        """Each one's root, state and files, the least recently changed first."""
        files = "SELECT path, state FROM files WHERE root = ? ORDER BY rowid"
        rows = self._database.execute("SELECT root, state FROM workspaces ORDER BY rowid").fetchall()
        return [(root, state, dict(self._database.execute(files, [root]))) for root, state in rows]

    def keep_workspace(self, root: bytes, state: bytes, changed_files: Mapping[str, bytes | None]) -> None:
        """A file of None is dropped."""
        with self._database:
            self._write_workspace(root, state, changed_files)

    def drop_workspace(self, root: bytes) -> None:
        with self._database as database:
            database.execute("DELETE FROM workspaces WHERE root = ?", [root])
            database.execute("DELETE FROM files WHERE root = ?", [root])

    def _write_workspace(self, root: bytes, state: bytes, files: Mapping[str, bytes | None]) -> None:
        self._database.execute("REPLACE INTO workspaces VALUES (?, ?)", [root, state])
        for path, file in files.items():
            if file is None:
                self._database.execute("DELETE FROM files WHERE root = ? AND path = ?", [root, path])
            else:
                self._database.execute("REPLACE INTO files VALUES (?, ?, ?)", [root, path, file])

    def log_delivery(self, delivery: Delivery) -> None:
        with self._database as database:
            row = database.execute(
                "INSERT INTO deliveries (delivery) VALUES (?)", [msgspec.json.encode(delivery)]
            )
            database.execute("DELETE FROM deliveries WHERE number <= ? - ?", [row.lastrowid, _MAX_DELIVERIES])

    def _size_up_to(self, number: int) -> int:
        query = "SELECT total(length(event)) FROM spool WHERE number <= ?"
        return int(self._database.execute(query, [number]).fetchone()[0])

    def _drop_oldest(self) -> None:
        excess, last = self._spool_bytes - self._max_bytes, 0
        for number, size in self._database.execute("SELECT number, length(event) FROM spool ORDER BY number"):
            if excess <= 0:
                break
            excess, last = excess - size, number
            self._dropped += 1
        self.remove_up_to(last)
        if time.monotonic() >= self._next_warning_s:
            self._next_warning_s = time.monotonic() + _WARN_EVERY_S
            log.warning("The spool is full (--spool-max-mb): %d of the oldest events dropped", self._dropped)


def read_deliveries(folder: Path, after: int) -> list[tuple[int, Delivery]]:
    """Those with a higher number than `after`. The bridge may be running or not."""
    file = folder.absolute() / DATABASE_NAME
    try:
        with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
            rows = database.execute(
                "SELECT number, delivery FROM deliveries WHERE number > ?", [after]
            ).fetchall()
    except sqlite3.Error as error:
        raise LoopwatchError(
            f"Cannot read {file} ({error}). Has a bridge run with this --data-dir?"
        ) from None
    return [(number, msgspec.json.decode(delivery, type=Delivery)) for number, delivery in rows]


class Worker(ThreadPoolExecutor):
    """The one thread that uses the database. It also reads files and runs git, so events keep their order."""

    def __init__(self) -> None:
        super().__init__(max_workers=1, thread_name_prefix="bridge")

    async def run(self, job: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self, job, *arguments)
