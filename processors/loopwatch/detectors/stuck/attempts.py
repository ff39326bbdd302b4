"""A session's failed envelopes since its last pass, and the rules that find a loop in them."""

from msgspec import Struct

from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck.following import changed_span, patch_between
from loopwatch.detectors.stuck.loop import Loop, Sighting, recent
from loopwatch.state.table import Table

MAX_FILES = 64


class FileHistory(Struct, array_like=True):
    sightings: list[Sighting] = []
    # A short source is kept here, which saves a stored value for each attempt. See `sources.py`.
    source: str | None = None
    # Set if the source is stored apart: tells an unchanged one without reading it.
    source_crc: int | None = None
    patches: int = 0
    # The lines that the latest patch changed.
    patched: tuple[int, int] | None = None


class Attempts(Struct, array_like=True):
    last_error: str | None = None
    # By `file_key`; the file that failed last comes last.
    files: dict[str, FileHistory] = {}
    loops: list[Loop] = []

    def follow(self, key: str, old_source: str, new_source: str) -> None:
        """Move the file's failures and loops to where they stand in the new source."""
        history = self.files[key]
        lines = [sighting.line for sighting in history.sightings] + [loop.line for loop in self.loops]
        patch = patch_between(old_source, new_source, lines)
        if not patch.hunks:
            return
        history.patches += 1
        history.patched = changed_span(patch.hunks)
        for sighting in history.sightings:
            if sighting.line:
                sighting.line = patch.line_after(sighting.line)
        for loop in self.loops:
            if loop.subject == key and loop.line:
                loop.line = patch.line_after(loop.line)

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


ATTEMPTS = Table("attempts", Attempts)


def cluster_around(member: Sighting, sightings: list[Sighting], tolerance: int) -> list[Sighting]:
    """The line rule: the largest group with `member` in it that lies within `tolerance` of one of them.

    Failures with no line group by their error.
    """
    if member.line is None:
        return [s for s in sightings if s.line is None and s.error == member.error]
    best: list[Sighting] = []
    for centre in dict.fromkeys(s.line for s in sightings):
        if centre is not None and abs(centre - member.line) <= tolerance:
            group = [s for s in sightings if s.line is not None and abs(s.line - centre) <= tolerance]
            if len(group) > len(best):
                best = group
    return best
