"""Logs that are not plain text: an agent's SQLite database, and a file packed with Zstandard."""

import mmap
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cramjam

from loopwatch.agents.registry import DATABASES
from loopwatch.errors import LoopwatchError
from loopwatch.events.json_codec import Json

SQLITE_MARK = b"SQLite format 3\0"
_MAX_UNPACKED_BYTES = 2**30


class UnknownDatabaseError(LoopwatchError):
    pass


def database_records(file: Path) -> Iterator[Json]:
    """The agent may be running. If it is not, nothing is created beside its file."""
    if not file.is_file():
        raise OSError("a database must be a file, not a pipe")
    mode = "mode=ro" if Path(f"{file.resolve()}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?{mode}", uri=True)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            if not (known := next((one for one in DATABASES if one.tables <= tables), None)):
                raise UnknownDatabaseError(
                    "unknown format: it is an SQLite database, but no agent's that we know"
                )
            yield from known.read(database)
    except sqlite3.Error as error:
        raise OSError(str(error)) from None


def decompressed(packed: bytes, chunk_bytes: int) -> Iterator[bytes]:
    # Only the pages that get filled take memory.
    with mmap.mmap(-1, _MAX_UNPACKED_BYTES) as buffer:
        try:
            size = cramjam.zstd.decompress_into(packed, buffer)
        except cramjam.DecompressionError as error:
            raise OSError(
                f"it is damaged, or unpacks to over {_MAX_UNPACKED_BYTES} bytes ({error})"
            ) from None
        yield from (buffer[start : min(start + chunk_bytes, size)] for start in range(0, size, chunk_bytes))
