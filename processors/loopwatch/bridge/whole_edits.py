"""Gives an agent's edit its whole contents, which agents leave out for larger files."""

from loopwatch.bridge.files import edit_record
from loopwatch.events.json_codec import Json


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
        return _with_line_ends_of(now, stated)
    replacements = [
        (
            _with_line_ends_of(now, r["old_string"]),
            _with_line_ends_of(now, r["new_string"]),
            r.get("replace_all"),
        )
        for r in records
        if "old_string" in r
    ]
    if known is not None:
        replayed = known
        for old, new, everywhere in replacements:
            replayed = replayed.replace(old, new, -1 if everywhere else 1)
        if not replacements or replayed == now:
            return known
    undone = now
    for old, new, _ in reversed(replacements):
        if not new or undone.count(new) != 1:
            return known
        undone = undone.replace(new, old)
    return undone if replacements else None


def _with_line_ends_of(model: str, text: str) -> str:
    """Agents report a CRLF file with plain line feeds."""
    is_crlf = "\r\n" in model and model.count("\r\n") == model.count("\n")
    return text.replace("\n", "\r\n") if is_crlf and "\r" not in text else text
