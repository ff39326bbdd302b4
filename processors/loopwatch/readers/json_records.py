"""Cuts a file into lines or JSON records as it arrives, holding at most one record in memory."""

import codecs
import json
import re
import sys
from collections.abc import Callable, Iterator
from itertools import chain

from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import MAX_DEPTH, MAX_RECORD_BYTES, Json, parse_object

# A record, or why it is bad, with the line on which it starts.
Numbered = tuple[int, Json | BadInputError]

# A string, as far as its line goes; a bracket, comma or line end; or what stands between those.
_TOKEN = re.compile(rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+(?:"|(\\?)\Z)?|[{}\[\],\n]|[^"{}\[\],\n]+')
# Past this depth the brackets may never close, so they no longer tell where a record ends.
_HOPELESS_DEPTH = 10 * MAX_DEPTH


def utf8_chunks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The bytes as UTF-8 with no byte-order mark, however they were saved."""
    start = b""
    while len(start) < len(codecs.BOM_UTF32) and (more := next(chunks, b"")):
        start += more
    if not (encoding := json.detect_encoding(start)).startswith("utf-8"):
        chunks = (text.encode() for text in codecs.iterdecode(chain([start], chunks), encoding, "replace"))
        start = next(chunks, b"")
    chunks = chain([start.removeprefix(codecs.BOM_UTF8)], chunks)
    if b"\n" not in start and b"\r" in start[:-1]:
        chunks = (chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") for chunk in chunks)
    return filter(None, chunks)


def split_lines(chunks: Iterator[bytes], keep_bytes: int = sys.maxsize) -> Iterator[bytes]:
    """Lines without LF or CRLF. A lone CR, as in a progress bar, ends no line."""
    begun = bytearray()
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        if ended:
            ended[0], begun = b"".join((begun, ended[0])), bytearray()
        yield from (line.removesuffix(b"\r") for line in ended)
        begun += rest if len(begun) <= keep_bytes else b""
    yield from [bytes(begun)] if begun else []


def read_lines(chunks: Iterator[bytes]) -> Iterator[Numbered]:
    """JSON Lines."""
    for number, line in enumerate(split_lines(chunks, 2 * MAX_RECORD_BYTES), 1):
        # Files that were joined with `cat` keep their marks.
        if record := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, _parsed(record)


def read_values(
    chunks: Iterator[bytes], parse_any_size: Callable[[bytes], Json | BadInputError] | None = None
) -> Iterator[Numbered]:
    """Arrays of records, and records that span lines. Whether each is valid is left to the parser."""
    parse, keep_bytes = (parse_any_size, sys.maxsize) if parse_any_size else (_parsed, MAX_RECORD_BYTES)
    value, opened = bytearray(), bytearray()
    line = first_line = 1
    in_array = follows_colon = False
    for kind, text, rest in _tokens(chunks):
        # No object holds a value without a key: the record was cut, and this is the next one.
        is_next_record = kind == b"{" and opened.endswith(b"{") and not follows_colon
        if value and (is_next_record or (not opened and kind in b"\n,]{")):
            yield first_line, parse(bytes(value))
            value, opened = bytearray(), bytearray()
        line += kind == b"\n"
        is_blank = not text.strip()
        if not value and kind == (b"]" if in_array else b"["):
            in_array = not in_array
        elif value or not (is_blank or kind == b","):
            first_line = first_line if value else line
            value += text if len(value) <= keep_bytes else b""
            follows_colon = follows_colon if is_blank else text.rstrip().endswith(b":")
            if kind in b"{[":
                opened += kind
            elif kind in b"}]" and opened and opened.pop() and not opened:
                yield first_line, parse(bytes(value))
                value = bytearray()
        if len(opened) > _HOPELESS_DEPTH:
            detail = f"nested more than {MAX_DEPTH} levels deep; from here on only whole lines are read"
            yield first_line, BadInputError(Cause.TOO_DEEP, detail)
            for number, whole in enumerate(split_lines(chain([bytes(rest)], chunks), MAX_RECORD_BYTES), line):
                if whole.startswith(b'{"') and whole.endswith(b"}"):
                    yield number, _parsed(whole)
            return
    if value:
        yield first_line, parse(bytes(value))
    if in_array and not opened:
        yield line, BadInputError(Cause.NOT_JSON, "the file ends before the array's closing `]`")


def _tokens(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bytes, memoryview]]:
    """Each token's first byte, its text, and the rest of its chunk. A string may come in several pieces."""
    reopening = b""
    for chunk in chunks:
        skip, text = len(reopening), memoryview(reopening + chunk)
        for token in _TOKEN.finditer(text):
            yield token[0][:1], token[0][skip:], text[token.end() :]
            skip, reopening = 0, b"" if token[1] is None else b'"' + token[1]


def _parsed(raw: bytes) -> Json | BadInputError:
    if len(raw) > MAX_RECORD_BYTES:
        return BadInputError(Cause.TOO_LARGE, f"the record is over the limit of {MAX_RECORD_BYTES} bytes")
    try:
        return parse_object(raw)
    except BadInputError as error:
        return error
