"""A partition's state: changes wait in memory for their checkpoint, and then go to RocksDB.

RocksDB is therefore a copy of the changelog's committed records, and never ahead of them.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

import msgspec
from rocksdict import Rdict, WriteBatch

from loopwatch.kafka.topic_kinds import CAP_MARGIN_BYTES, SMALLEST_CAP_BYTES
from loopwatch.state.retention import HEADER, RetentionSettings
from loopwatch.state.store import StorageError

Changes = Mapping[bytes, bytes | None]

# Table keys are MessagePack arrays, so they sort after this one.
_BOOKKEEPING_KEY = b"\x00bookkeeping"
_FIRST_TABLE_KEY = b"\x01"
# In place of a format version, so that an older release refuses it by name.
_IN_PARTS = 255
_PART_BYTES = SMALLEST_CAP_BYTES - 4 * CAP_MARGIN_BYTES


class Bookmark(msgspec.Struct, frozen=True):
    """The last checkpoint that the copy holds."""

    # Names the changelog: a topic that was recreated has another.
    lineage: str
    offset: int


class Bookkeeping(msgspec.Struct, frozen=True):
    version: int
    bookmark: Bookmark | None = None
    key_count: int = 0
    byte_count: int = 0


class DamagedCopyError(StorageError):
    """The files can be deleted and restored from the changelog."""


@contextmanager
def disk_errors(path: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rocksdict raises plain Exception.
        raise _disk_error(path, error) from error


def _disk_error(path: object, error: Exception) -> StorageError:
    is_damage = isinstance(error, msgspec.DecodeError) or str(error).startswith("Corruption")
    return (DamagedCopyError if is_damage else StorageError)(f"cannot use the state in {path}: {error}")


class LocalCopy:
    def __init__(self, db: Rdict) -> None:
        self._db = db
        self._path = db.path()
        stored = self.get(_BOOKKEEPING_KEY)
        with disk_errors(self._path):
            self.bookkeeping = msgspec.json.decode(stored, type=Bookkeeping) if stored else Bookkeeping(1)

    def get(self, key: bytes) -> bytes | None:
        try:
            value: bytes | None = self._db.get(key)
        except Exception as error:
            raise _disk_error(self._path, error) from error
        return value

    def apply(self, changes: Changes, bookmark: Bookmark | None) -> None:
        """Write the changes and the bookmark in one atomic step."""
        key_count, byte_count = self.bookkeeping.key_count, self.bookkeeping.byte_count
        batch = WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if (previous := self.get(key)) is not None:
                key_count, byte_count = key_count - 1, byte_count - len(key) - len(previous)
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
                key_count, byte_count = key_count + 1, byte_count + len(key) + len(value)
        bookkeeping = Bookkeeping(1, bookmark, key_count, byte_count)
        batch.put(_BOOKKEEPING_KEY, msgspec.json.encode(bookkeeping))
        with disk_errors(self._path):
            self._db.write(batch)
        self.bookkeeping = bookkeeping

    def clear(self) -> None:
        batch = WriteBatch(raw_mode=True)
        batch.delete_range(b"", b"\xff")
        with disk_errors(self._path):
            self._db.write(batch)
        self.bookkeeping = Bookkeeping(1)

    def scan(self, after: bytes | None, count: int) -> list[tuple[bytes, bytes]]:
        """Return the next `count` keys and values, from the start if `after` is None."""
        with disk_errors(self._path):
            items = self._db.items(from_key=_FIRST_TABLE_KEY if after is None else after + b"\x00")
            return list(islice(items, count))  # type: ignore[arg-type]


class BufferedStore:
    """The store that detectors see.

    A value too large for the smallest topic is kept in parts, under keys of their own. Its own key then
    holds their number. All have its lifetime and time of writing, so unused parts expire by themselves.
    """

    def __init__(self, copy: LocalCopy) -> None:
        self.copy = copy
        self.changed_bytes = 0
        self._changed: dict[bytes, bytes | None] = {}
        self._committing: Changes = {}

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def get(self, key: bytes) -> bytes | None:
        value = self._record(key)
        if value is None or value[0] != _IN_PARTS:
            return value
        parts = [self._record(_part_key(key, number)) for number in range(value[HEADER.size])]
        # Parts expire with their value, and the sweep may have reached some of them first.
        return b"".join(part[HEADER.size :] for part in parts if part) if all(parts) else None

    def put(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            previous = self._record(key)
            if previous is None:
                return
            # Compaction drops a tombstone in time, and a copy that missed it would keep the value.
            # A bare header stays until the value would have expired in every copy.
            version, lifetime, _ = HEADER.unpack_from(previous)
            value = HEADER.pack(version, lifetime, time.time())
        elif len(value) > _PART_BYTES:
            header = bytes([_IN_PARTS]) + value[1 : HEADER.size]
            starts = range(0, len(value), _PART_BYTES)
            for number, start in enumerate(starts):
                self._change(_part_key(key, number), header + value[start : start + _PART_BYTES])
            value = header + bytes([len(starts)])
        self._change(key, value)

    def _record(self, key: bytes) -> bytes | None:
        if key in self._changed:
            value = self._changed[key]
        elif key in self._committing:
            value = self._committing[key]
        else:
            value = self.copy.get(key)
        return value if value is not None and len(value) > HEADER.size else None

    def _change(self, key: bytes, value: bytes) -> None:
        self.changed_bytes += len(value) - len(self._changed.get(key) or b"")
        self._changed[key] = value

    def begin_checkpoint(self) -> Changes:
        self._committing, self._changed, self.changed_bytes = self._changed, {}, 0
        return self._committing

    def end_checkpoint(self, bookmark: Bookmark) -> None:
        self.copy.apply(self._committing, bookmark)
        self._committing = {}

    def drop_expired(
        self, after: bytes | None, count: int, retention: RetentionSettings, now_s: float
    ) -> bytes | None:
        """Look at the next `count` values. Return where to go on, or None at the end."""
        items = self.copy.scan(after, count)
        for key, value in items:
            if (
                retention.is_expired(value, now_s)
                and key not in self._changed
                and key not in self._committing
            ):
                self._changed[key] = None
                self.changed_bytes += len(key)
        return items[-1][0] if len(items) == count else None


def _part_key(key: bytes, number: int) -> bytes:
    """No table's key has anything after its MessagePack array."""
    return key + bytes([number])
