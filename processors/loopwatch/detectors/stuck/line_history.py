"""The windowed per-file line history: stuck detection on envelopes.

For each file of a session it keeps the last few failures within a window of time, and moves their lines
through each patch. Three within the tolerance of one of them are a loop; so is one error in three files.
A pass clears all of a session's histories.
This runs for every attempt, so it parses only when an alert is due.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.failures import error_identity, is_environmental
from loopwatch.analysis.failures.environment import unfetchable_package
from loopwatch.analysis.quoting import excerpt, quote
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck.activity import is_same_file
from loopwatch.detectors.stuck.advice import Situation, advise, recover, span, workspace_files
from loopwatch.detectors.stuck.failing_checks import WORDS
from loopwatch.detectors.stuck.following import changed_span, patch_between
from loopwatch.detectors.stuck.loops import MAX_OPEN_LOOPS, Loop, Sighting, recent, start_loop
from loopwatch.detectors.workspace.files import MAX_FILE_BYTES, file_content
from loopwatch.events.inputs import Envelope, ErrorPacket, Event
from loopwatch.languages import language_of
from loopwatch.state.table import Table
from loopwatch.toolchains import is_test_file

_MAX_FILES = 64
# Sources kept with the histories are written again at every failure, so they are few and short.
_MAX_INLINE_CHARS = 4000
_MAX_INLINE_FILES = 2
MAX_MESSAGE_CHARS = 4000
MAX_CODE_CHARS = 200
# Checkers write each attempt to a new temporary file. Those files share this key.
_SCRATCH = ""
_NO_FILE = re.compile(r"unknown|<.*>|\[(?:eval|stdin)\]|-|stdin", re.IGNORECASE)
_TEMP_FOLDER = re.compile(r"(?:/private)?(?:/var)?/(?:tmp|folders)/|/dev/shm/|.*/(?:Temp|TEMP)/")
_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
# Anywhere: tmp-4711-Xy3, .tmp_rebank_1798177012779, temp_1798177012, mktemp's tmp.Xy3kLm9QzA, a UUID.
_GENERATED = re.compile(
    rf"\.?te?mp[-_.](?:[a-z]+[-_])?\d{{4,}}[-\w]*|\.?tmp\.\w{{10}}|\.tmp\w{{6}}|[-\w]*{_UUID}|"
    r"tmp(?=[a-z_]*\d)[a-z0-9_]{6,8}"
)
# Python's names may hold no digit, and then look like a word.
_PYTHON_TEMPFILE = re.compile(r"tmp(?!l_)[a-z0-9_]{8}")
# In a temporary folder: any name with a time or a process id in it.
_NUMBERED = re.compile(r".*\d{5}.*|tmp\w{6,}")


class LineHistory(Struct, array_like=True):
    sightings: list[Sighting] = []
    # A short source is kept here, which saves a stored value for each attempt.
    source: str | None = None
    # Set if the source is stored apart: tells an unchanged one without reading it.
    source_crc: int | None = None
    patches: int = 0
    # The lines that the latest patch changed.
    patched: tuple[int, int] | None = None


class Source(Struct):
    text: str = ""


class LineHistories(Struct, array_like=True):
    # For the `delta` of a retry hint.
    last_error: str | None = None
    # By `_file_key`; the file that failed last comes last.
    files: dict[str, LineHistory] = {}
    loops: list[Loop] = []

    def follow(self, key: str, old_source: str, new_source: str) -> None:
        """Move the file's failures and loops to where they stand in the new source."""
        history = self.files[key]
        lines = [sighting.line for sighting in history.sightings] + [loop.line for loop in self.loops]
        patch = patch_between(old_source, new_source, lines)
        if patch.hunks:
            history.patches += 1
            history.patched = changed_span(patch.hunks)
            patch.move([*history.sightings, *(loop for loop in self.loops if loop.subject == key)])

    def across_files(self, error: str, now_s: float, settings: StuckSettings) -> list[Sighting]:
        """Return the error's failures, oldest first, if they are in enough files for `multi_file`."""
        if len(self.files) < settings.multi_file_after:
            return []
        per_file = [
            [s for s in recent(history.sightings, now_s, settings.window_s) if s.error == error]
            for history in self.files.values()
        ]
        if sum(map(bool, per_file)) < settings.multi_file_after:
            return []
        return sorted((s for sightings in per_file for s in sightings), key=lambda s: s.time_s)


LINE_HISTORIES = Table("attempts", LineHistories)
SOURCES = Table("attempt-sources", Source)


def _cluster_around(member: Sighting, sightings: list[Sighting], tolerance: int) -> list[Sighting]:
    """The line rule: the largest group with `member` in it that lies within `tolerance` of one of them.

    Failures with no line group by their error.
    """
    if member.line is None:
        return [s for s in sightings if s.line is None and s.error == member.error]
    best: list[Sighting] = []
    for centre in dict.fromkeys(s.line for s in sightings):
        if centre is not None and abs(centre - member.line) <= tolerance:
            group = [s for s in sightings if s.line is not None and abs(s.line - centre) <= tolerance]
            best = max(best, group, key=len)
    return best


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, Envelope):
        return
    settings = context.settings.stuck
    if event.passed:
        for loop in clear(context):
            recover(loop, context)
    elif event.failure:
        histories, key = record(event, event.failure, context)
        if (found := _loop_of_latest(histories, key, settings)) and found.is_due(settings):
            sightings = histories.files[key].sightings
            latest = sightings[-1]
            if found.kind == "multi_file":
                line, members = latest.line, histories.across_files(latest.error, latest.time_s, settings)
            else:
                line, members = found.line, _cluster_around(latest, sightings, found.next_tolerance(settings))
            advise(found, describe(found, event, key, line, members or [latest], context), context)


def clear(context: Context) -> list[Loop]:
    """Forget the session's failures, and return the loops that were open."""
    state, session_id = context.state, context.header.session_id
    histories = state.get(LINE_HISTORIES, session_id)
    if histories is None:
        return []
    if histories.loops and histories.files:
        context.failed_source = _source_of(*next(reversed(histories.files.items())), context)
    for key, history in histories.files.items():
        _forget_source(key, history, context)
    state.put(LINE_HISTORIES, session_id, value=None)
    return histories.loops


def record(event: Envelope, failure: ErrorPacket, context: Context) -> tuple[LineHistories, str]:
    """Add the failure to its file's history. Return the histories and that file's key."""
    header, settings = event.header, context.settings.stuck
    now_s, key = header.timestamp_s, _file_key(failure.path)
    histories = context.state.edit(LINE_HISTORIES, header.session_id)
    history = histories.files.pop(key) if key in histories.files else LineHistory()
    histories.files[key] = history
    while (oldest := next(iter(histories.files))) != key and (
        len(histories.files) > _MAX_FILES
        or not recent(histories.files[oldest].sightings, now_s, settings.window_s)
    ):
        _forget_source(oldest, histories.files.pop(oldest), context)
    history.sightings = recent(history.sightings, now_s, settings.window_s)
    if not history.sightings:
        history.patches, history.patched = 0, None
    if event.source is not None:
        _take_source(event.source, key, histories, context)
    digest = digest_packet(failure)
    history.sightings.append(Sighting(header.event_id, now_s, failure.line, digest.error, digest.excerpt))
    del history.sightings[: -max(settings.history_size, settings.stuck_after)]
    return histories, key


def _loop_of_latest(histories: LineHistories, key: str, settings: StuckSettings) -> Loop | None:
    sightings = histories.files[key].sightings
    latest = sightings[-1]
    live = [loop for loop in histories.loops if abs(latest.time_s - loop.seen_s) <= settings.window_s]
    loop = next((loop for loop in reversed(live) if _continues(loop, key, latest, settings)), None)
    if loop is None and (found := loop_around(latest, histories, key, settings)):
        fresh = found[0]
        # An error that was reported in one file and then spreads is still one loop.
        loop = next((old for old in live if fresh.kind == "multi_file" and latest.error in old.errors), None)
        if loop is None:
            histories.loops = [*live[1 - MAX_OPEN_LOOPS :], fresh]
            return fresh
        loop.kind = "multi_file"
    if loop:
        loop.repeat(latest.time_s, latest.error)
    return loop


def _is_outage(failure: Sighting) -> bool:
    # An installer names the line that asks for a package, which is not at fault.
    return (
        is_environmental(failure.message)
        if failure.line is None
        else bool(unfetchable_package(failure.message))
    )


def _continues(loop: Loop, key: str, latest: Sighting, settings: StuckSettings) -> bool:
    if loop.kind == "multi_file" or (loop.kind == "environment" and latest.line is None):
        return latest.error in loop.errors
    if loop.line is None or latest.line is None:
        return loop.subject == key and loop.line == latest.line and latest.error in loop.errors
    return loop.subject == key and abs(latest.line - loop.line) <= loop.next_tolerance(settings)


def loop_around(
    member: Sighting, histories: LineHistories, key: str, settings: StuckSettings
) -> tuple[Loop, list[Sighting]] | None:
    """Return the loop that this failure is part of, as if new, and the failures that make it."""
    sightings = histories.files[key].sightings
    fewest = min(settings.environment_after, settings.stuck_after)
    if len(sightings) < fewest and len(histories.files) < settings.multi_file_after:
        return None
    is_outage = _is_outage(member)
    needed = settings.environment_after if is_outage else settings.stuck_after
    near = _cluster_around(member, sightings, settings.tolerance) if len(sightings) >= needed else []
    if len(near) >= needed:
        return start_loop("environment" if is_outage else "same_error", key, near, settings.tolerance), near
    if spread := histories.across_files(member.error, member.time_s, settings):
        loop = start_loop("environment" if is_outage else "multi_file", key, spread, settings.tolerance)
        loop.line = member.line
        return loop, spread
    return None


def describe(
    loop: Loop, event: Envelope, key: str, line: int | None, sightings: list[Sighting], context: Context
) -> Situation:
    """Gather what an alert needs, given the file's latest failed envelope."""
    header, histories = context.header, context.state.edit(LINE_HISTORIES, context.header.session_id)
    history = histories.files[key]
    path = event.failure.path if event.failure else None
    source = _source_of(key, history, context) if event.source is None else event.source
    if source is None and path:
        source = file_content(context.state, header.workspace, path)
    tried = ""
    if history.patched:
        patches = "1 patch, which" if history.patches == 1 else f"{history.patches} patches; the latest"
        tried = f"Tried so far: {patches} changed {span(*history.patched)}."
    latest = sightings[-1]
    if event.places:
        only_reports = not any(is_same_file(place.file, path) for place in event.places)
    else:
        # A patch that is checked as a whole file is the code under test, whatever the file is called.
        only_reports = bool(path and is_test_file(path) and not event.source)
    return Situation(
        WORDS[loop.kind],
        sightings,
        path,
        line,
        source,
        language_of(path, event.language),
        is_scratch=key == _SCRATCH,
        tried=tried,
        is_assertion=only_reports and "ssert" in f"{event.failure and event.failure.code} {latest.message}",
        found=event.places,
        frames=[(path or "", latest.line)] if latest.line else [],
        other_files=_other_files(histories, key, context),
    )


def _other_files(histories: LineHistories, key: str, context: Context) -> Iterator[tuple[str, str]]:
    given = [key]
    for other, history in reversed(histories.files.items()):
        if other not in (key, _SCRATCH) and (source := _source_of(other, history, context)):
            given.append(other)
            yield other, source
    yield from workspace_files(context.state, context.header.workspace, given)


def _source_of(key: str, history: LineHistory, context: Context) -> str | None:
    if history.source_crc is None:
        return history.source
    stored = context.state.get(SOURCES, context.header.session_id, key)
    return stored.text if stored else None


def _take_source(source: str, key: str, histories: LineHistories, context: Context) -> None:
    """Keep the source, and move the file's failures to where they stand in it."""
    history = histories.files[key]
    if source == history.source:
        return
    is_inline = len(source) <= _MAX_INLINE_CHARS and len(histories.files) <= _MAX_INLINE_FILES
    encoded = b"" if is_inline else source.encode()
    crc = None if is_inline else crc32(encoded)
    if crc is not None and crc == history.source_crc:
        return
    if history.sightings and (old := _source_of(key, history, context)) is not None:
        histories.follow(key, old, source)
    if is_inline or len(encoded) > MAX_FILE_BYTES:
        _forget_source(key, history, context)
    else:
        context.state.put(SOURCES, context.header.session_id, key, value=Source(source))
    history.source, history.source_crc = source if is_inline else None, crc


def _forget_source(key: str, history: LineHistory, context: Context) -> None:
    if history.source_crc is not None:
        context.state.put(SOURCES, context.header.session_id, key, value=None)


class PacketDigest(NamedTuple):
    """What is taken from an error packet's text. A loop repeats its text, so this is cached."""

    error: str
    # The rest is masked and cut.
    code: str | None
    message: str
    excerpt: str
    # The message as a hint gives it: quoted, unless it is one plain line.
    wording: str


def digest_packet(failure: ErrorPacket) -> PacketDigest:
    is_short = len(failure.message) + len(failure.code or "") <= MAX_MESSAGE_CHARS
    return (_remembered_digest if is_short else _digest)(failure.code, failure.message)


def _digest(code: str | None, message: str) -> PacketDigest:
    masked_code = excerpt(code, MAX_CODE_CHARS) if code else None
    masked = mask_secrets(message)[:MAX_MESSAGE_CHARS]
    said = masked.rstrip("\r\n") or masked_code or "no message"
    wording = said if said.replace("\t", " ").isprintable() else quote(said, MAX_MESSAGE_CHARS)
    short = excerpt(masked or code or "")
    return PacketDigest(error_identity(code, message), masked_code, masked, short, wording)


_remembered_digest = lru_cache(maxsize=2048)(_digest)


@lru_cache(maxsize=1024)
def _file_key(path: str | None) -> str:
    """Return _SCRATCH for a scratch file, and otherwise the path less any scratch folder's name."""
    if not path or _NO_FILE.fullmatch(path):
        return _SCRATCH
    *folders, name = path.split("/")
    is_temporary = bool(_TEMP_FOLDER.match(path))
    in_project = bool(folders) and not (path.startswith("/") or path[1:2] == ":" or folders[0] == "..")

    def is_generated(part: str) -> bool:
        return bool(
            _GENERATED.fullmatch(part)
            or (not in_project and _PYTHON_TEMPFILE.fullmatch(part))
            or (is_temporary and _NUMBERED.fullmatch(part))
        )

    if is_generated(name) or is_generated(name.rpartition(".")[0]):
        return _SCRATCH
    return "/".join([*("*" if is_generated(folder) else folder for folder in folders), name])
