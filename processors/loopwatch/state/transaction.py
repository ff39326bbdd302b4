"""One event's view of its project's state. Nothing is stored unless the whole event succeeds."""

from typing import Any, TypeVar

from msgspec import Struct

from loopwatch.state.retention import HEADER, REFRESH_SHARE, RetentionSettings
from loopwatch.state.store import Store
from loopwatch.state.table import Table

T = TypeVar("T")

# Below the changelog topic's limit on a record.
MAX_VALUE_BYTES = 6 * 1024 * 1024


class _Entry(Struct):
    key: bytes
    stored: bytes | None
    value: Any
    changed: bool = False


class State:
    def __init__(self, store: Store, retention: RetentionSettings, project: str, now_s: float) -> None:
        self._store = store
        self._retention = retention
        self._project = project
        self._entries: dict[tuple[Table[Any], tuple[str, ...]], _Entry] = {}
        # The processor's clock at arrival. For eviction only: it must never show in an output.
        self.now_s = now_s

    def get(self, table: Table[T], *key: str) -> T | None:
        """Return the value to read. Changes to it are kept only after `edit` or `put`."""
        value: T | None = (self._entries.get((table, key)) or self._load(table, key)).value
        return value

    def edit(self, table: Table[T], *key: str) -> T:
        """Return the value to change in place, a default one if there is none. This keeps it alive."""
        entry = self._entries.get((table, key)) or self._load(table, key)
        if entry.value is None:
            entry.value = table.value_type()
        entry.changed = True
        value: T = entry.value
        return value

    def put(self, table: Table[T], *key: str, value: T | None) -> None:
        """Replace the value. None deletes it."""
        entry = self._entries.get((table, key)) or self._load(table, key)
        entry.value = value
        entry.changed = True

    def commit(self) -> None:
        writes: list[tuple[bytes, bytes | None]] = []
        for (table, _), entry in self._entries.items():
            if not entry.changed:
                continue
            encoded = None if entry.value is None else table.encode(entry.value, self.now_s)
            if encoded and len(encoded) > MAX_VALUE_BYTES:
                raise ValueError(f"a value of table {table.name} would take {len(encoded)} bytes")
            if self._needs_writing(entry.stored, encoded):
                writes.append((entry.key, encoded))
        for key, encoded in writes:
            self._store.put(key, encoded)

    def _needs_writing(self, stored: bytes | None, encoded: bytes | None) -> bool:
        if stored is None or encoded is None:
            return stored is not encoded
        return (
            len(stored) != len(encoded)
            or not stored.endswith(memoryview(encoded)[HEADER.size :])
            or self._retention.age_share(stored, self.now_s) > REFRESH_SHARE
        )

    def _load(self, table: Table[Any], parts: tuple[str, ...]) -> _Entry:
        key = table.key(self._project, parts)
        stored = self._store.get(key)
        value = (
            table.decode(stored) if stored and not self._retention.is_expired(stored, self.now_s) else None
        )
        entry = self._entries[table, parts] = _Entry(key, stored, value)
        return entry
