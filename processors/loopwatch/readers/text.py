"""A file's bytes as UTF-8 with no byte-order mark, however it was saved."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

CHUNK_BYTES = 64 * 1024

# Every format starts in ASCII, so wide text shows in its zero bytes. A mark without them is a damaged line.
_WIDE_STARTS = (
    (rb"\xff\xfe\0\0|\0\0\xfe\xff", "utf-32"),
    (rb"\xff\xfe(?:[^\0]\0|\Z)|\xfe\xff(?:\0|\Z)", "utf-16"),
    (rb"[^\0]\0[^\0]\0", "utf-16-le"),
    (rb"\0[^\0]\0[^\0]", "utf-16-be"),
)
_MARK_BYTES = 4


def utf8_chunks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    start = b""
    while len(start) < _MARK_BYTES and (more := next(chunks, b"")):
        start += more
    if encoding := _wide_encoding(start):
        chunks = (text.encode() for text in codecs.iterdecode(chain([start], chunks), encoding, "replace"))
        start = next(chunks, b"")
    chunks = chain([start.removeprefix(codecs.BOM_UTF8)], chunks)
    if b"\n" not in start and b"\r" in start[:-1]:
        chunks = _ending_lines_at_returns(chunks)
    return filter(None, chunks)


def _wide_encoding(start: bytes) -> str | None:
    return next((encoding for shape, encoding in _WIDE_STARTS if re.match(shape, start)), None)


def _ending_lines_at_returns(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return (chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for chunk in chunks)


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def as_stream(chunks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_ChunkStream(chunks), CHUNK_BYTES)


def text_lines(chunks: Iterator[bytes]) -> Iterator[str]:
    """Lines with their ends, CRLF as LF. A lone CR, as in a progress bar, ends no line."""
    for line in as_stream(chunks):
        yield (line[:-2] + b"\n" if line.endswith(b"\r\n") else line).decode(errors="replace")
