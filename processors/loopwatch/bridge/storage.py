"""The bridge's database: the spool of events not yet in Kafka, and what it knows of each workspace."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from loopwatch.errors import LoopwatchError

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_BATCH_EVENTS = 200
_BATCH_BYTES = 4 * 1024 * 1024
_WARN_EVERY_S = 60

_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 262144;
PRAGMA wal_autocheckpoint = 64;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS spool (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS workspaces (root BLOB PRIMARY KEY, state BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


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
        self._spool_bytes = self._size_up_to(2**62)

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

    def workspaces(self) -> Iterable[tuple[bytes, bytes]]:
        return self._database.execute("SELECT root, state FROM workspaces ORDER BY rowid").fetchall()

    def keep_workspace(self, root: bytes, state: bytes | None) -> None:
        with self._database as database:
            database.execute("DELETE FROM workspaces WHERE root = ?", [root])
            if state is not None:
                database.execute("INSERT INTO workspaces VALUES (?, ?)", [root, state])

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


class Worker(ThreadPoolExecutor):
    """The one thread that uses the database. It also reads files and runs git, so events keep their order."""

    def __init__(self) -> None:
        super().__init__(max_workers=1, thread_name_prefix="bridge")

    async def run(self, job: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self, job, *arguments)
