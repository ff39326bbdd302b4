"""What is remembered of a session's edits to each file."""

from msgspec import Struct

from loopwatch.detectors.stuck.loop import MAX_EVIDENCE, Sighting
from loopwatch.detectors.stuck.usage.step import Step
from loopwatch.state.table import Table

MAX_FILES = 32


class FileEdits(Struct):
    # Since the last accepted edit.
    refusals: list[Sighting] = []
    edited_at: int = 0
    # Digests of earlier contents, oldest first. For edits without whole files, of the edits that undo them.
    versions: list[str] = []
    returns: list[Sighting] = []
    # The call that undid a change, perhaps only to compare.
    undone_at: int = 0
    was_compared: bool = False
    returns_by_command: int = 0


class Edits(Struct):
    # The latest edited comes last.
    files: dict[str, FileEdits] = {}


EDITS = Table("edits", Edits)


def edits_of_file(step: Step, named: str | None) -> tuple[str, FileEdits]:
    """An edit too malformed to name its file goes with the refusals just before it."""
    files = step.context.state.edit(EDITS, step.event.header.session_id).files
    latest = next(reversed(files), "")
    path = named or (latest if step.event.error and files and files[latest].refusals else "")
    files[path] = files.pop(path) if path in files else FileEdits()
    if len(files) > MAX_FILES:
        del files[next(iter(files))]
    return path, files[path]


def with_latest(latest: Sighting, earlier: list[Sighting], needed: int, step: Step) -> list[Sighting]:
    return [*(s for s in earlier if step.is_recent(s.time_s)), latest][-max(needed, MAX_EVIDENCE) :]
