"""Where state is kept: bytes under bytes."""

from typing import Protocol

from loopwatch.errors import LoopwatchError


class StorageError(LoopwatchError):
    """State cannot be read or written. This is never the record's fault."""


class Store(Protocol):
    def get(self, key: bytes) -> bytes | None: ...

    def put(self, key: bytes, value: bytes | None) -> None:
        """None deletes the key."""


class MemoryStore:
    def __init__(self) -> None:
        self.values: dict[bytes, bytes] = {}

    def get(self, key: bytes) -> bytes | None:
        return self.values.get(key)

    def put(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            self.values.pop(key, None)
        else:
            self.values[key] = value
