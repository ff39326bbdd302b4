"""The store that detectors see: changes wait in memory until a checkpoint has committed them."""

import time

from loopwatch.processor.local_copy import Bookmark, Changes, LocalCopy
from loopwatch.state.retention import HEADER, RetentionSettings


class BufferedStore:
    def __init__(self, copy: LocalCopy) -> None:
        self.copy = copy
        self.changed_bytes = 0
        self._changed: dict[bytes, bytes | None] = {}
        self._committing: Changes = {}

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def get(self, key: bytes) -> bytes | None:
        if key in self._changed:
            value = self._changed[key]
        elif key in self._committing:
            value = self._committing[key]
        else:
            value = self.copy.get(key)
        return value if value is not None and len(value) > HEADER.size else None

    def put(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            previous = self.get(key)
            if previous is None:
                return
            # Compaction drops a tombstone in time, and a copy that missed it would keep the value.
            # A bare header stays until the value would have expired in every copy.
            version, lifetime, _ = HEADER.unpack_from(previous)
            value = HEADER.pack(version, lifetime, time.time())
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
