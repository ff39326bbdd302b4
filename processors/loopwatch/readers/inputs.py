"""Files, folders and standard input as one run of events. `replay` and `publish` share this."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import orjson
from msgspec.structs import replace

from loopwatch.events.bad_input import BadInputError
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Event
from loopwatch.events.json_codec import Json
from loopwatch.readers.formats import LINE_SUFFIXES, UnknownFormatError, read_records
from loopwatch.readers.text import CHUNK_BYTES, utf8_chunks

STDIN = Path("-")

LOG_SUFFIXES = (*LINE_SUFFIXES, ".json", ".traj", ".md")

_STDIN_FD = 0
_SKIPPED_FOLDERS = frozenset({".git", ".venv", "node_modules", "__pycache__"})
_ISO_TIMESTAMP = re.compile(rb'"timestamp"\s*:\s*"(\d{4}-[^"]{1,40})"')
_EVENT_KEYS = frozenset({"tool", "envelope", "metadata", "patch_data", "patch_id", "session_id", "session"})


@dataclass(frozen=True)
class Source:
    path: Path
    # The session of records that name none. No two files of a run share one.
    name: str
    # A .json or .md file that was found in a folder, where most such files are something else.
    is_doubtful: bool = False

    def __str__(self) -> str:
        return self.name if self.path == STDIN else str(self.path)


@dataclass(frozen=True, slots=True)
class Entry:
    source: Source
    line: int
    record: Json
    event: Event
    has_own_id: bool


@dataclass(frozen=True)
class Problem:
    source: Source
    line: int | None
    cause: str
    is_error: bool = True

    def __str__(self) -> str:
        return f"{self.source}{'' if self.line is None else f':{self.line}'}: {self.cause}"


@dataclass(frozen=True)
class Skipped:
    """A folder's file that is no log."""

    source: Source


def find_sources(paths: Iterable[Path]) -> list[Source]:
    sources = []
    owners: dict[str, str] = {}
    for path in paths:
        is_folder = path != STDIN and os.path.isdir(path)  # noqa: PTH112 (never raises)
        for file in sorted(_files_under(path), key=_first_time) if is_folder else [path]:
            name = "stdin" if file == STDIN else _as_unicode(file.name)
            if owners.setdefault(name, os.path.realpath(file)) != os.path.realpath(file):
                name = f"{name} ({_as_unicode(file.parent.as_posix())[-500:]})"
            sources.append(Source(file, name, is_folder and file.suffix.lower() in (".json", ".md")))
    return sources


def _as_unicode(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _first_time(file: Path) -> bytes:
    """Transcripts have random names, and a session's corrections concern only the sessions after it."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                found = _ISO_TIMESTAMP.search(next(utf8_chunks(iter([stream.read(CHUNK_BYTES)])), b""))
            return found[1] if found else b""
    return b""


def _files_under(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names) if name.lower().endswith(LOG_SUFFIXES))
    # Opening these fails too, and is reported then.
    yield from (Path(error.filename) for error in unreadable)


def read_events(
    sources: Iterable[Source], on_read: Callable[[int], None] = lambda size: None
) -> Iterator[Entry | Problem | Skipped]:
    """`on_read` is told each read's size in bytes once it is used up, before the next read can block."""
    openings: Counter[bytes] = Counter()
    for source in sources:
        try:
            yield from _file_events(source, _MadeUpIds(openings), on_read)
        except OSError as error:
            yield Problem(source, None, f"cannot be read: {error.strerror or error}")
        except UnknownFormatError as error:
            yield Skipped(source) if source.is_doubtful else Problem(source, 1, str(error))


def _chunks(source: Source, on_read: Callable[[int], None]) -> Iterator[bytes]:
    is_stdin = source.path == STDIN
    with open(_STDIN_FD if is_stdin else source.path, "rb", 0, closefd=not is_stdin) as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
            on_read(len(chunk))


def _file_events(
    source: Source, ids: "_MadeUpIds", on_read: Callable[[int], None]
) -> Iterator[Entry | Problem]:
    timestamp_s = 0.0
    has_records = has_events = False
    for line, record in read_records(_chunks(source, on_read), source.name, source.is_doubtful):
        try:
            if isinstance(record, BadInputError):
                raise record
            has_records = True
            has_events = has_events or not _EVENT_KEYS.isdisjoint(record)
            event = decode_event(
                record, Fallbacks(session_id=source.name, event_id="", timestamp_s=timestamp_s)
            )
        except BadInputError as error:
            yield Problem(source, line, str(error))
            continue
        if event is None:
            continue
        has_events = has_events or "message" in record or "content" in record
        header = event.header
        if not header.names_event_id:
            # As the processor will see it once `publish` has written the id in.
            made_up = ids.next(header.session_id, record)
            event = replace(event, header=replace(header, event_id=made_up, names_event_id=True))
        timestamp_s = header.timestamp_s
        yield Entry(source, line, record, event, header.names_event_id)
    if has_records and not has_events:
        yield Problem(source, None, "holds JSON, but no envelope and no tool usage", is_error=False)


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
