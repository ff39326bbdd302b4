"""Cuts JSON text into records as it arrives, holding at most one record in memory."""

import codecs
import re
from collections.abc import Iterator

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import MAX_DEPTH, MAX_RECORD_BYTES, Json, parse_object
from loopwatch.readers.text import as_stream

# A record, or why it is bad, with the line on which it starts.
Numbered = tuple[int, Json | BadInputError]

_VALUE_START = re.compile(rb"[^\s,]")
_SCALAR_END = re.compile(rb'[\n,\]{"]')
_STRUCTURE = re.compile(rb'["{}\[\]]')
_STRING_BODY = re.compile(rb'[^"\\\n]*+(?:\\.[^"\\\n]*+)*+')


def read_lines(chunks: Iterator[bytes]) -> Iterator[Numbered]:
    """JSON Lines."""
    stream, number = as_stream(chunks), 0
    limit = MAX_RECORD_BYTES + len(b"\r\n")
    while line := stream.readline(limit):
        number += 1
        if len(line) == limit and not line.endswith(b"\n"):
            while (rest := stream.readline(limit)) and not rest.endswith(b"\n"):
                pass
            yield number, _too_large()
        # Files that were joined with `cat` keep their marks.
        elif record := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, _parsed(record)


def read_values(chunks: Iterator[bytes]) -> Iterator[Numbered]:
    """Arrays of records, and records that span lines."""
    scanner = _Scanner(chunks)
    in_array = False
    while first := scanner.skip_to_value():
        if first == (b"]" if in_array else b"["):
            in_array = not in_array
            scanner.position += 1
            continue
        line = scanner.line
        complete = scanner.pass_value(first)
        raw = scanner.take()
        yield line, _too_large() if raw is None else _parsed(raw)
        in_array = in_array and complete
    if in_array:
        yield scanner.line, BadInputError(Cause.NOT_JSON, "the file ends before the array's closing `]`")


def _parsed(raw: bytes) -> Json | BadInputError:
    try:
        return parse_object(raw)
    except BadInputError as error:
        return error


def _too_large() -> BadInputError:
    return BadInputError(Cause.TOO_LARGE, f"the record is over the limit of {MAX_RECORD_BYTES} bytes")


class _Scanner:
    """Finds where values end. Whether they are valid is left to the parser."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._buffer = bytearray()
        self._overflowed = False
        self.position = 0
        # The line on which the buffer starts.
        self.line = 1

    def skip_to_value(self) -> bytes:
        """Return the next value's first byte, or nothing at the end."""
        first = self._advance_to(_VALUE_START)
        self.take()
        return first

    def pass_value(self, first: bytes) -> bool:
        """Move past the value that starts here. False if it has no end."""
        if first not in b'{["':
            self.position += 1
            return bool(self._advance_to(_SCALAR_END))
        opened = bytearray()
        while token := self._advance_to(_STRUCTURE):
            if token == b"{" and opened.endswith(b"{") and not self._follows_colon():
                # No object holds a value without a key: the record was cut, and this is the next one.
                return True
            if token == b"{" and len(opened) > MAX_DEPTH and self._starts_line():
                # These brackets may never close, and must not swallow the lines after them.
                return False
            self.position += 1
            if token == b'"':
                self._pass_string()
            elif token in b"{[":
                opened += token
            else:
                del opened[-1:]
            if not opened:
                return True
        return False

    def take(self) -> bytes | None:
        """Remove and return the text before the position; None if it was too large to keep."""
        taken = None if self._overflowed else bytes(self._buffer[: self.position])
        self._drop(self.position)
        self._overflowed = False
        return taken

    def _starts_line(self) -> bool:
        return self._buffer[self.position - 1 : self.position] == b"\n"

    def _follows_colon(self) -> bool:
        before = self._buffer[max(0, self.position - 8 * MAX_DEPTH) : self.position].rstrip()
        return not before or before.endswith(b":")

    def _pass_string(self) -> None:
        while True:
            body = _STRING_BODY.match(self._buffer, self.position)
            self.position = body.end() if body else self.position
            if bytes(self._buffer[self.position : self.position + 2]) not in (b"", b"\\"):
                self.position += 1
                return
            if not self._read_more():
                return

    def _advance_to(self, pattern: re.Pattern[bytes]) -> bytes:
        while not (found := pattern.search(self._buffer, self.position)):
            self.position = len(self._buffer)
            if not self._read_more():
                return b""
        self.position = found.start()
        return bytes(found[0])

    def _read_more(self) -> bool:
        if self.position > MAX_RECORD_BYTES:
            self._overflowed = True
            self._drop(self.position)
        chunk = next(self._chunks, b"")
        self._buffer += chunk
        return bool(chunk)

    def _drop(self, size: int) -> None:
        self.line += self._buffer.count(b"\n", 0, size)
        del self._buffer[:size]
        self.position -= size
