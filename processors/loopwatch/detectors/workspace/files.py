"""The last known content of each file of a workspace, shared by the detectors."""

from msgspec import Struct

from loopwatch.analysis.replacements import Replacement, apply_replacements, undo_replacements
from loopwatch.events.inputs import EDIT_TOOLS, ToolUse
from loopwatch.languages.notebooks import authored_text
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_FILE_BYTES = 2 * 1024 * 1024
MAX_FILE_LINES = 120_000
MAX_LISTED_PATHS = 500
_MAX_LISTED_PATH_CHARS = 512


class KnownFile(Struct):
    content: str = ""


class KnownPaths(Struct):
    # Oldest first. A path may outlive its file's content.
    paths: list[str] = []


FILES = Table("files", KnownFile)
PATHS = Table("paths", KnownPaths)


class FileChange(Struct, frozen=True, kw_only=True):
    """What an accepted edit or a whole read shows of a file. None is content that nobody told us.

    A notebook is given as the source of its cells.
    """

    path: str
    # What the last event left. If it differs from `before`, no event explains the difference.
    known: str | None
    # Empty for a new file; the same as `after` for a read.
    before: str | None
    after: str | None


def track_file(event: ToolUse, state: State) -> FileChange | None:
    is_edit = event.tool in EDIT_TOOLS
    is_whole_read = event.tool == "Read" and event.content_after is not None
    if event.path is None or event.error or event.commit or not (is_edit or is_whole_read):
        return None
    workspace = event.header.workspace
    known = file_content(state, workspace, event.path)
    before, after = edit_contents(event, known) if is_edit else (event.content_after, event.content_after)
    if after is None or not is_trackable(after):
        state.put(FILES, workspace, event.path, value=None)
    else:
        state.put(FILES, workspace, event.path, value=KnownFile(after))
        listed = state.edit(PATHS, workspace).paths
        if event.path not in listed and len(event.path) <= _MAX_LISTED_PATH_CHARS:
            listed[:] = [*listed[1 - MAX_LISTED_PATHS :], event.path]
    known, before, after = (authored_text(event.path, text) for text in (known, before, after))
    return FileChange(path=event.path, known=known, before=before, after=after)


def is_trackable(content: str) -> bool:
    """Text in another encoding has a few undecodable bytes; binary content has NULs or many."""
    if "\0" in content or ("\ufffd" in content and content.count("\ufffd") > max(8, 0.3 * len(content))):
        return False
    if len(content) < MAX_FILE_LINES:
        return True
    if content.count("\n") > MAX_FILE_LINES:
        return False
    return (len(content) if content.isascii() else len(content.encode())) <= MAX_FILE_BYTES


def file_content(state: State, workspace: str, path: str) -> str | None:
    file = state.get(FILES, workspace, path)
    return None if file is None else file.content


def known_paths(state: State, workspace: str) -> list[str]:
    listed = state.get(PATHS, workspace)
    return listed.paths if listed else []


def edit_contents(event: ToolUse, known: str | None) -> tuple[str | None, str | None]:
    """The file before and after an edit, as far as the event and the last known content show them."""
    before = "" if event.creates_file else known if event.content_before is None else event.content_before
    old, new = event.old_string, event.new_string
    after = event.content_after
    if old is None or new is None or (after is not None and event.content_before is not None):
        return before, after
    if not old:
        return (None, after) if before else ("", new if after is None else after)
    edit = [Replacement(old, new, event.replace_all)]
    result = None if before is None else apply_replacements(before, edit)
    if after is None:
        return (None, None) if result is None or not is_trackable(result) else (before, result)
    if result == after:
        return before, after
    # The file was not as we knew it, but undoing the edit shows what it was.
    return undo_replacements(after, edit), after
