"""A file's bytes as UTF-8 with no byte-order mark, however it was saved."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

CHUNK_BYTES = 64 * 1024

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_WIDE_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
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
    marked = next((encoding for mark, encoding in _WIDE_MARKS if start.startswith(mark)), None)
    # Every format starts in ASCII, so UTF-16 with no mark shows in its zero bytes.
    zeros = tuple(byte == 0 for byte in start[:_MARK_BYTES])
    unmarked = {(False, True, False, True): "utf-16-le", (True, False, True, False): "utf-16-be"}
    return marked or next((encoding for shape, encoding in unmarked.items() if zeros == shape), None)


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
