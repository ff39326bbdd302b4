"""The latest source that was checked, for each file of a session's failed envelopes."""

from zlib import crc32

from msgspec import Struct

from loopwatch.detectors.context import Context
from loopwatch.detectors.stuck.attempts import Attempts, FileHistory
from loopwatch.detectors.workspace.files import MAX_FILE_BYTES
from loopwatch.state.table import Table

# Sources kept with the histories are written again at every failure, so they are few and short.
_MAX_INLINE_CHARS = 4000
_MAX_INLINE_FILES = 2


class Source(Struct):
    text: str = ""


SOURCES = Table("attempt-sources", Source)


def source_of(key: str, history: FileHistory, context: Context) -> str | None:
    if history.source_crc is None:
        return history.source
    stored = context.state.get(SOURCES, context.header.session_id, key)
    return stored.text if stored else None


def take_source(source: str, key: str, attempts: Attempts, context: Context) -> None:
    """Keep the source, and move the file's failures to where they stand in it."""
    history = attempts.files[key]
    if source == history.source:
        return
    is_inline = len(source) <= _MAX_INLINE_CHARS and len(attempts.files) <= _MAX_INLINE_FILES
    encoded = b"" if is_inline else source.encode()
    crc = None if is_inline else crc32(encoded)
    if crc is not None and crc == history.source_crc:
        return
    if history.sightings and (old := source_of(key, history, context)) is not None:
        attempts.follow(key, old, source)
    if is_inline or len(encoded) > MAX_FILE_BYTES:
        forget_source(key, history, context)
    else:
        context.state.put(SOURCES, context.header.session_id, key, value=Source(source))
    history.source, history.source_crc = source if is_inline else None, crc


def forget_source(key: str, history: FileHistory, context: Context) -> None:
    if history.source_crc is not None:
        context.state.put(SOURCES, context.header.session_id, key, value=None)
