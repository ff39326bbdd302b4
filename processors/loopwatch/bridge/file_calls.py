"""A tool call on one file: what it did, and what had happened to the file before it."""

from loopwatch.analysis.replacements import (
    Replacement,
    apply_replacements,
    undo_replacements,
    with_line_ends_of,
)
from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.bridge.files import Files, edit_record
from loopwatch.bridge.sessions import Session
from loopwatch.events.inputs import EDIT_TOOLS
from loopwatch.events.json_codec import Json

# A change this soon after the agent's own, within its turn, comes from a formatter hook.
_FORMATTER_NS = 3 * 10**9


class FileCall:
    def __init__(self, files: Files, path: str, session: Session, all_are_idle: bool) -> None:
        self._files, self._path, self._session, self._all_are_idle = files, path, session, all_are_idle
        self._noted, self._known = files.known.get(path), files.content(path)
        self._stamp, self._now = files.read(path)

    def records(self, told: list[Json]) -> tuple[Json | None, list[Json]]:
        """Return the change that came before the call, if any, and the call's records with whole files."""
        told = [record | {"file_path": self._path} if "file_path" in record else record for record in told]
        last = told[-1] if told else {}
        done = None if last.get("error") else last.get("tool")
        if done in EDIT_TOOLS:
            return self._edit(told) if self._stamp else (None, told)
        author = self._earlier_author(self._now, is_overwritten=False)
        earlier = self._files.change(self._path, author, ask_git=False) if author else None
        # Before an edit it is noted too, as the agent's report may not say what the file held.
        if self._stamp and (done == "Read" or not (told or self._noted)):
            self._files.note(self._path, self._stamp, self._now)
            self._files.known[self._path].is_published = done == "Read"
        if done == "Read":
            return earlier, [last | {"content_after": self._now, "output": None}]
        return earlier, [self._masked_with_files_secrets(record) for record in told]

    def _edit(self, told: list[Json]) -> tuple[Json | None, list[Json]]:
        edits = whole_edits(told, self._known, self._now)
        before = edits[0].get("content_before")
        author = self._earlier_author(before, is_overwritten=True)
        self._files.note(self._path, self._stamp, self._now, self._session.id)
        return edit_record(self._path, author, self._known, before) if author else None, edits

    def _earlier_author(self, content: str | None, is_overwritten: bool) -> str | None:
        """Who turned the known content into this one. With None the processor is left to infer it."""
        noted, stamp = self._noted, self._stamp
        if not (noted and noted.stamp and stamp) or content in (None, self._known):
            return None
        if self._files.is_explained_by_git(
            self._path, noted, content, noted.stamp if is_overwritten else stamp
        ):
            return "tool"
        if self._known is None:
            return "unknown"
        if self._all_are_idle:
            return "user" if noted.writer else None
        is_soon = stamp.written_ns - noted.stamp.written_ns < _FORMATTER_NS
        return "tool" if is_soon and self._session.reports_prompts else None

    def _masked_with_files_secrets(self, record: Json) -> Json:
        """A refused edit may quote a value without the name that shows it to be a secret."""
        quotes = [name for name in ("old_string", "new_string", "error") if record.get(name)]
        secrets = secret_values(self._now or "") if quotes else []
        return record | {name: mask_secrets(record[name], secrets) for name in quotes}


def whole_edits(records: list[Json], known: str | None, now: str | None) -> list[Json]:
    """`known` is the file as last seen, and `now` as the edit left it."""
    first, last = records[0], records[-1]
    path = first["file_path"]
    if now is None:
        # It is binary, too large or gone. The processor forgets what it knew of it.
        return [edit_record(path, "agent", None, None) | {"tool": first["tool"]}]
    before = _before(records, known, now)
    # A person who changed the proposal before accepting it has a record of their own.
    is_amended = last["actor"] == "user"
    edit = edit_record(path, "agent", before, first["content_after"] if is_amended else now)
    edit["tool"] = first["tool"]
    if before is None and first.get("content_before", "") is None:
        edit["content_before"] = None
    return [edit, last | {"content_after": now}] if is_amended else [edit]


def _before(records: list[Json], known: str | None, now: str) -> str | None:
    if known == now:
        # A parallel edit has already shown this one's result.
        return known
    stated = records[0].get("content_before")
    if isinstance(stated, str):
        return with_line_ends_of(now, stated)
    replacements = [
        Replacement(record["old_string"], record["new_string"], bool(record.get("replace_all")))
        for record in records
        if "old_string" in record
    ]
    if not replacements or (known is not None and apply_replacements(known, replacements) == now):
        return known
    undone = undo_replacements(now, replacements)
    return known if undone is None else undone
