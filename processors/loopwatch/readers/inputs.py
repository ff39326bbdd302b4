"""Files, folders and standard input as one run of events. `replay` and `publish` share this."""

import json
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, groupby, islice
from pathlib import Path

import orjson
from msgspec.structs import replace

from loopwatch.agents.logs import DocumentLog, Log, TextLog
from loopwatch.agents.registry import LOGS
from loopwatch.agents.tools import text_of
from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Envelope, Event
from loopwatch.events.json_codec import MAX_RECORD_BYTES, Json, parse_object
from loopwatch.events.rebanker import holds_packet
from loopwatch.events.timestamps import parse_timestamp
from loopwatch.readers.containers import SQLITE_MARK, UnknownDatabaseError, database_records, decompressed
from loopwatch.readers.json_records import Numbered, read_lines, read_values, split_lines, utf8_chunks
from loopwatch.toolchains import LIBRARY_FOLDERS

STDIN = Path("-")
CHUNK_BYTES = 64 * 1024
# Such a file is read line by line, however bad its first lines are.
LINE_SUFFIXES = (".jsonl", ".ndjson")
LOG_SUFFIXES = (*LINE_SUFFIXES, ".json", ".traj", ".md", ".db", ".jsonl.zst")

_DOUBTFUL_SUFFIXES = (".json", ".md", ".db")
_STDIN_FD = 0
_CHUNKS_SEARCHED_FOR_TIME = 64
_SKIPPED_FOLDERS = LIBRARY_FOLDERS | {".git", "__pycache__"}
_ISO_TIMESTAMP = re.compile(rb'"(?:timestamp|startTime)"\s*:\s*"(\d{4}-[^"]{1,40})"')
_LOG_KEYS = frozenset(
    {
        "sessionId",
        "uuid",
        "id",
        "$set",
        "$rewindTo",
        "record_type",
        "_role",
        "role",
        "messages",
        "payload",
        "data",
    }
)
# Of an envelope that says nothing, and of a saved output.
_ENVELOPE_KEYS = frozenset({"envelope", "patch_data", "patch_id", "caused_by"})
_ARRAY_START = re.compile(r'\[\s*(?:[{\[\]"]|(?:-?[\d.]+|null|true|false)\s*[,\]])')
_EVENT_FIELD = re.compile(r'"(?:tool|envelope|patch_data|rebanker_raw|rebanker_result)"\s*:|patch_envelope')
# Bad lines may come before the first record of JSON Lines, but a page of prose with one example is not that.
_MAX_LINES_PER_OBJECT = 5
# So many lines with no whole record among them are one value, and no JSON Lines that were cut.
_MAX_UNENDED_LINES = 100
# Further bad records in a row are only counted.
_MAX_PROBLEMS_IN_A_ROW = 100
# A log of entries as `jq` leaves it.
_INDENTED = re.compile(r"\[\s*\{|[\[{][ \t]*\n")


@dataclass(frozen=True)
class Source:
    path: Path
    # The session of records that name none. No two files of a run share one.
    name: str
    # A .json, .md or .db file that was found in a folder, where most such files are something else.
    is_doubtful: bool = False
    # False if the person named this very file.
    was_found: bool = False

    def __str__(self) -> str:
        return self.name if self.path == STDIN else str(self.path)


@dataclass(frozen=True, slots=True)
class Entry:
    source: Source
    line: int
    record: Json
    event: Event
    has_own_id: bool

    @property
    def says_something(self) -> bool:
        """Any JSON object decodes as an envelope, since all of its fields are optional."""
        event = self.event
        if not isinstance(event, Envelope) or event.failure or event.passed or event.source:
            return True
        return not _ENVELOPE_KEYS.isdisjoint(self.record)


@dataclass(frozen=True)
class Problem:
    source: Source
    line: int | None
    cause: str
    # How many bad records it stands for.
    count: int = 1

    def __str__(self) -> str:
        return f"{self.source}{'' if self.line is None else f':{self.line}'}: {self.cause}"


@dataclass(frozen=True)
class Skipped:
    """A folder's file that is no log."""

    source: Source


def find_sources(
    paths: Iterable[Path], in_time_order: bool = False, were_found: bool = False
) -> list[Source]:
    """A folder's files are always in the order of time."""
    sources = []
    owners: dict[str, str] = {}
    for path in paths:
        is_folder = path != STDIN and os.path.isdir(path)  # noqa: PTH112 (never raises)
        for file in sorted(_files_under(path), key=_first_time) if is_folder else [path]:
            name = "stdin" if file == STDIN else _as_unicode(file.name)
            if owners.setdefault(name, os.path.realpath(file)) != os.path.realpath(file):
                name = f"{name} ({_as_unicode(file.parent.as_posix())[-500:]})"
            was_found = is_folder or were_found
            sources.append(
                Source(file, name, was_found and file.suffix.lower() in _DOUBTFUL_SUFFIXES, was_found)
            )
    return sorted(sources, key=lambda source: _first_time(source.path)) if in_time_order else sources


def _as_unicode(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _first_time(file: Path) -> float:
    """Transcripts have random names, and a session's corrections concern only the sessions after it."""
    with suppress(OSError, BadInputError):
        if file != STDIN and file.is_file():
            with closing(_chunks(Source(file, ""), lambda size: None)) as chunks:
                # An entry's time follows its message, which may hold an image.
                for chunk in islice(utf8_chunks(chunks), _CHUNKS_SEARCHED_FOR_TIME):
                    if found := _ISO_TIMESTAMP.search(chunk):
                        return parse_timestamp(found[1].decode(errors="replace"))
    return 0.0


def _files_under(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names) if name.lower().endswith(LOG_SUFFIXES))
    # Opening these fails too, and is reported then.
    yield from (Path(error.filename) for error in unreadable)


def read_events(
    sources: Iterable[Source],
    on_read: Callable[[int], None] = lambda size: None,
    placed: Callable[[Json], Json] = lambda record: record,
) -> Iterator[Entry | Problem | Skipped]:
    """`on_read` is told each read's size in bytes once it is used up, before the next read can block.

    `placed` may move a record to another project.
    """
    openings: Counter[bytes] = Counter()
    # A sub-agent's calls may stand both in its own file and in its parent's.
    of_sub_agents: set[tuple[str, str]] = set()
    for source in sources:
        try:
            for item in _briefly(_file_events(source, _MadeUpIds(openings), on_read, placed)):
                if isinstance(item, Entry) and "/agent-" in item.event.header.session_id:
                    key = item.event.header.session_id, item.event.header.event_id
                    if key in of_sub_agents:
                        continue
                    of_sub_agents.add(key)
                yield item
        except OSError as error:
            yield Problem(source, None, f"cannot be read: {error.strerror or error}")
        except (UnknownFormatError, UnknownDatabaseError) as error:
            yield Skipped(source) if source.is_doubtful else Problem(source, 1, str(error))


def _briefly(items: Iterator[Entry | Problem | Skipped]) -> Iterator[Entry | Problem | Skipped]:
    for is_bad, run in groupby(items, lambda item: isinstance(item, Problem)):
        yield from islice(run, _MAX_PROBLEMS_IN_A_ROW if is_bad else None)
        for count, last in deque(enumerate(run, 1), maxlen=1):
            assert isinstance(last, Problem)
            yield Problem(last.source, last.line, f"{count} more bad records, the last: {last.cause}", count)


def _chunks(source: Source, on_read: Callable[[int], None]) -> Generator[bytes, None, None]:
    is_stdin = source.path == STDIN
    with open(_STDIN_FD if is_stdin else source.path, "rb", 0, closefd=not is_stdin) as file:
        if source.path.suffix.lower() == ".zst":
            packed = file.read()
            yield from decompressed(packed, CHUNK_BYTES)
            on_read(len(packed))
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
            on_read(len(chunk))


def _file_events(
    source: Source, ids: "_MadeUpIds", on_read: Callable[[int], None], placed: Callable[[Json], Json]
) -> Iterator[Entry | Problem | Skipped]:
    timestamp_s = 0.0
    has_content = is_understood = False

    def watched(chunks: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal has_content
        for chunk in chunks:
            has_content = has_content or any(map(chunk.__contains__, b'"#'))
            yield chunk

    chunks = _chunks(source, on_read)
    start = next(chunks, b"")
    if start.startswith(SQLITE_MARK):
        chunks.close()
        records = _within_limits(enumerate(database_records(source.path), 1))
    else:
        records = read_records(watched(chain([start], chunks)), source.name, source.is_doubtful)
    for line, record in records:
        try:
            if isinstance(record, BadInputError):
                raise record
            record = placed(record)
            event = decode_event(
                record, Fallbacks(session_id=source.name, event_id="", timestamp_s=timestamp_s)
            )
        except BadInputError as error:
            is_understood = True
            yield Problem(source, line, str(error))
            continue
        if event is None:
            continue
        header = event.header
        if not header.names_event_id:
            # As the processor will see it once `publish` has written the id in.
            made_up = ids.next(header.session_id, record)
            event = replace(event, header=replace(header, event_id=made_up, names_event_id=True))
        timestamp_s = header.timestamp_s
        entry = Entry(source, line, record, event, header.names_event_id)
        is_understood = is_understood or entry.says_something
        yield entry
    if has_content and not is_understood:
        cause = "nothing could be read: it holds no event, and no call or prompt in a log format that we know"
        yield Skipped(source) if source.was_found else Problem(source, None, cause)


class _MadeUpIds:
    """Ids for one file's records that have none: a count, and a digest of all such records so far.

    They depend on the content alone, not on the file's name, layout or encoding, and never repeat in a run.
    """

    def __init__(self, openings: Counter[bytes]) -> None:
        self._openings = openings
        self._digest = blake2b(digest_size=8)
        self._count = 0

    def next(self, session_id: str, record: Json) -> str:
        self._digest.update(orjson.dumps([session_id, record], option=orjson.OPT_SORT_KEYS))
        if self._count == 0:
            # Tells apart files that start with the same record.
            opening = self._digest.digest()
            self._openings[opening] += 1
            self._digest.update(b"%d" % self._openings[opening])
        self._count += 1
        return f"{self._count}-{self._digest.hexdigest()}"


class UnknownFormatError(LoopwatchError):
    def __init__(self) -> None:
        super().__init__(
            f"unknown format: expected events as JSON or JSON Lines, or a log of {', '.join(LOGS)}"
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
        head = content[:CHUNK_BYTES].decode(errors="replace").replace("\r\n", "\n")
        is_all = not chunk or len(content) >= CHUNK_BYTES
        whole = chain([start], chunks)
        if log := next((log for log in LOGS.values() if log.recognises(head)), None):
            return _within_limits(_log_records(log, whole, head, name))
        if is_doubtful and not _EVENT_FIELD.search(head):
            raise UnknownFormatError
        lines = [line for line in head.split("\n") if line.strip()]
        first_line_is_json = bool(lines) and _is_json(lines[0])
        if first_line_is_json and head.startswith("{"):
            return read_lines(whole)
        if not is_all and not _holds_event(head):
            continue
        if _spans_lines(lines) or (
            _ARRAY_START.match(head) and not (first_line_is_json and _has_objects(lines))
        ):
            return read_values(whole)
        if not lines or head.startswith("{") or _has_objects(lines) or name.lower().endswith(LINE_SUFFIXES):
            return read_lines(whole)
        if is_all:
            raise UnknownFormatError


def _is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _holds_event(head: str) -> bool:
    return bool(re.search(r'"(?:tool|rebanker_raw|rebanker_result)"\s*:[^}]*+\}', head[:CHUNK_BYTES]))


def _spans_lines(lines: list[str]) -> bool:
    """Whether the first record goes on in the next line, or no line at all is a record."""
    if len(lines) < 2 or not lines[0].startswith("{") or _is_json(lines[0]):
        return False
    is_any_whole = any(line.startswith("{") and _is_json(line) for line in lines)
    return lines[1].lstrip().startswith(('"', "}")) or (len(lines) > _MAX_UNENDED_LINES and not is_any_whole)


def _has_objects(lines: list[str]) -> bool:
    objects = sum(bool(re.match(r'\s*\{\s*"', line)) for line in lines)
    return objects > 0 and objects * _MAX_LINES_PER_OBJECT >= len(lines)


def _log_records(log: Log, chunks: Iterator[bytes], head: str, name: str) -> Iterator[Numbered]:
    if isinstance(log, TextLog):
        yield from log.read((line.decode(errors="replace") for line in split_lines(chunks)), name)
    elif isinstance(log, DocumentLog):
        try:
            document = json.loads(b"".join(chunks).decode(errors="replace"), strict=False)
        except json.JSONDecodeError as error:
            yield (
                error.lineno,
                BadInputError(Cause.NOT_JSON, f"the trajectory is cut or damaged: {error.msg}"),
            )
        except RecursionError:
            yield 1, BadInputError(Cause.TOO_DEEP, "the trajectory is nested too deep to be read")
        else:
            yield from ((1, record) for record in log.read(document, name))
    else:
        transcript, number = log.read(name), 1
        is_spread = _INDENTED.match(head) or _spans_lines(head.split("\n"))
        for number, entry in read_values(chunks, _entry) if is_spread else _line_entries(chunks):
            if isinstance(entry, BadInputError) or _is_event(entry):
                yield number, entry
                continue
            try:
                yield from [(number, record) for record in transcript.records(entry)]
            except (AttributeError, TypeError) as error:
                yield number, BadInputError(Cause.WRONG_TYPE, f"not a transcript entry: {error}")
        yield from ((number, record) for record in transcript.end())


def _line_entries(chunks: Iterator[bytes]) -> Iterator[Numbered]:
    for number, line in enumerate(split_lines(chunks), 1):
        if not line.strip():
            continue
        entries = [_entry(line)]
        if isinstance(entries[0], BadInputError) and b"}{" in line:
            # Two processes that append to one log can leave both entries on one line.
            parts = [entry for _, entry in read_values(iter([line]), _entry)]
            entries = parts if all(isinstance(part, dict) for part in parts) else entries
        yield from ((number, entry) for entry in entries)


def _is_event(entry: Json) -> bool:
    """A file of events is taken for a log if it starts like one, and must lose nothing by that."""
    kind = entry.get("type")
    has_own_key = "envelope" in entry or "patch_data" in entry or ("tool" in entry and "state" not in entry)
    if kind == "chat_message" or has_own_key or holds_packet(entry) or _is_chat_envelope(entry):
        return True
    if not _LOG_KEYS.isdisjoint(entry):
        return False
    return kind is None or "content" in entry or "metadata" in entry


def _is_chat_envelope(entry: Json) -> bool:
    if (content := entry.get("content")) is None:
        return False
    text = content if isinstance(content, str) and content.startswith("{") else ""
    return "patch_envelope" in (text or text_of(content, "type"))


def _entry(line: bytes) -> Json | BadInputError:
    """Of any size, since one with an image may be far larger than the record that it gives."""
    try:
        try:
            entry = orjson.loads(line)
        except orjson.JSONDecodeError:
            # The slower parser takes the half characters of a text that was cut.
            entry = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        return BadInputError(Cause.NOT_JSON, str(getattr(error, "msg", error)))
    return entry if isinstance(entry, dict) else BadInputError(Cause.NOT_AN_OBJECT, "expected a JSON object")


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
        if len(raw) <= MAX_RECORD_BYTES and not isinstance(record.get("input"), dict | list):
            return record
    except orjson.JSONEncodeError:
        # Half characters, which `parse_object` mends.
        raw = json.dumps(record).encode()
    try:
        return parse_object(raw)
    except BadInputError as error:
        return error
