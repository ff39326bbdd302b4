"""Tells a file's format from its start. To read another agent's log, add its module to LOG_READERS."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Protocol

import orjson

from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.json_codec import Json, parse_object
from loopwatch.readers import aider, claude_code, json_records, mini_swe_agent, swe_agent
from loopwatch.readers.json_records import Numbered
from loopwatch.readers.text import text_lines, utf8_chunks

HEAD_BYTES = 64 * 1024
# Such a file is read line by line, however bad its first lines are.
LINE_SUFFIXES = (".jsonl", ".ndjson")

_ARRAY_START = re.compile(r'\[\s*(?:[{\[\]"]|(?:-?[\d.]+|null|true|false)\s*[,\]])')
_EVENT_FIELD = re.compile(r'"(?:tool|envelope|patch_data|rebanker_raw|rebanker_result)"\s*:|patch_envelope')
# Bad lines may come before the first record of JSON Lines, but a page of prose with one example is not that.
_MAX_LINES_PER_OBJECT = 5


class LogReader(Protocol):
    def recognises(self, head: str) -> bool:
        """`head` is up to the first 64 KB. From a pipe it may be as little as one line."""

    def read(self, lines: Iterable[str], name: str) -> Iterator[Numbered]:
        """`lines` keep their ends. `name` is the file's name."""


LOG_READERS: tuple[LogReader, ...] = (claude_code, swe_agent, mini_swe_agent, aider)


class UnknownFormatError(LoopwatchError):
    def __init__(self) -> None:
        super().__init__(
            "unknown format: expected events as JSON or JSON Lines, "
            "or a log of Claude Code, Aider, mini-swe-agent or SWE-agent"
        )


def read_records(raw_chunks: Iterator[bytes], name: str, is_doubtful: bool = False) -> Iterator[Numbered]:
    """Read no further ahead than it takes to tell the format, so that a live pipe is not kept waiting.

    JSON that `is_doubtful` is read only if it names a field of an event near its start.
    """
    chunks = utf8_chunks(raw_chunks)
    start = b""
    while True:
        chunk = next(chunks, b"")
        start = start + chunk if start.strip() else b"\n" * start.count(b"\n") + chunk
        content = start.lstrip()
        head = content[:HEAD_BYTES].decode(errors="replace").replace("\r\n", "\n")
        is_all = not chunk or len(content) >= HEAD_BYTES
        whole = chain([start], chunks)
        if reader := next((reader for reader in LOG_READERS if reader.recognises(head)), None):
            return _within_limits(reader.read(text_lines(whole), name))
        if is_doubtful and not _EVENT_FIELD.search(head):
            raise UnknownFormatError
        lines = [line for line in head.split("\n") if line.strip()]
        first_line_is_json = bool(lines) and _is_json(lines[0])
        if first_line_is_json and head.startswith("{"):
            return json_records.read_lines(whole)
        if not is_all and not _holds_event(head):
            continue
        if _spans_lines(lines) or (
            _ARRAY_START.match(head) and not (first_line_is_json and _has_objects(lines))
        ):
            return json_records.read_values(whole)
        if not lines or head.startswith("{") or _has_objects(lines) or name.lower().endswith(LINE_SUFFIXES):
            return json_records.read_lines(whole)
        if is_all:
            raise UnknownFormatError


def _is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _holds_event(head: str) -> bool:
    return bool(re.search(r'"(?:tool|rebanker_raw|rebanker_result)"\s*:[^}]*+\}', head[:HEAD_BYTES]))


def _spans_lines(lines: list[str]) -> bool:
    return len(lines) > 1 and lines[0].startswith("{") and lines[1].lstrip().startswith(('"', "}"))


def _has_objects(lines: list[str]) -> bool:
    objects = sum(bool(re.match(r'\s*\{\s*"', line)) for line in lines)
    return objects > 0 and objects * _MAX_LINES_PER_OBJECT >= len(lines)


def _within_limits(records: Iterator[Numbered]) -> Iterator[Numbered]:
    """Hold a log's records to the limits that they would meet on Kafka."""
    line = 1
    try:
        for line, record in records:
            yield line, record if isinstance(record, BadInputError) else _as_if_sent(record)
    except BadInputError as error:
        yield line, error
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        detail = f"the log has an unexpected shape after this line ({type(error).__name__}: {error!s:.100})"
        yield line, BadInputError(Cause.WRONG_TYPE, detail)


def _as_if_sent(record: Json) -> Json | BadInputError:
    try:
        raw = orjson.dumps(record)
    except orjson.JSONEncodeError:
        # Half characters, which `parse_object` mends.
        raw = json.dumps(record).encode()
    try:
        return parse_object(raw)
    except BadInputError as error:
        return error
