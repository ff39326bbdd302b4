"""A kind of stored value: its name, type, lifetime and format version."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from loopwatch.state.retention import HEADER, Lifetime
from loopwatch.state.store import StorageError

T = TypeVar("T")

Migration = Callable[[Any], Any]

_encode = msgspec.msgpack.Encoder().encode


class Table(Generic[T]):
    """Values are MessagePack behind a header.

    Adding a field with a default needs nothing more. For any other change, append a migration:
    it takes the previous version as plain dicts and lists, and the version goes up by one.
    """

    def __init__(
        self,
        name: str,
        value_type: type[T],
        lifetime: Lifetime = Lifetime.SESSION,
        migrations: Sequence[Migration] = (),
    ) -> None:
        self.name = name
        self.value_type = value_type
        self.lifetime = lifetime
        self.version = len(migrations) + 1
        self._migrations = migrations
        self._decode = msgspec.msgpack.Decoder(value_type).decode

    def key(self, project: str, parts: tuple[str, ...]) -> bytes:
        return _encode((self.name, project, *parts))

    def encode(self, value: T, now_s: float) -> bytes:
        return HEADER.pack(self.version, self.lifetime, now_s) + _encode(value)

    def decode(self, stored: bytes) -> T:
        version, body = stored[0], memoryview(stored)[HEADER.size :]
        if version > self.version:
            raise StorageError(
                f"table {self.name} holds format {version}, and this Loopwatch reads up to "
                f"{self.version}; run the newer release"
            )
        try:
            if version == self.version:
                return self._decode(body)
            plain = msgspec.msgpack.decode(body)
            for migrate in self._migrations[version - 1 :]:
                plain = migrate(plain)
            return msgspec.convert(plain, self.value_type)
        except msgspec.DecodeError as error:
            raise StorageError(f"table {self.name} holds a value that cannot be read: {error}") from error
