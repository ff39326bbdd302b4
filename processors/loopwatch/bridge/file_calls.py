"""A tool call on one file, with the whole contents that agents leave out: as it ran, or as it is proposed."""

from loopwatch.agents.tools import content_after
from loopwatch.analysis.replacements import (
    Replacement,
    apply_replacements,
    undo_replacements,
    with_line_ends_of,
)
from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.bridge.files import edit_record
from loopwatch.events.inputs import EDIT_TOOLS
from loopwatch.events.json_codec import Json


def is_edit(told: list[Json]) -> bool:
    return bool(told) and told[-1]["tool"] in EDIT_TOOLS and not told[-1].get("error")


def whole_edits(told: list[Json], known: str | None, now: str | None) -> list[Json]:
    """`known` is the file as last seen, and `now` as the edit left it."""
    first, last = told[0], told[-1]
    path = first["file_path"]
    if now is None:
        # It is binary, too large or gone. The processor forgets what it knew of it.
        return [edit_record(path, "agent", None, None) | {"tool": first["tool"]}]
    before = _before(told, known, now)
    # A person who changed the proposal before accepting it has a record of their own.
    is_amended = last["actor"] == "user"
    edit = edit_record(path, "agent", before, first["content_after"] if is_amended else now)
    edit["tool"] = first["tool"]
    if before is None and first.get("content_before", "") is None:
        edit["content_before"] = None
    if is_amended:
        return [edit, last | {"content_after": now}]
    return [edit if before is None else edit | _quoted(told)]


def proposed_edit(told: list[Json], now: str) -> Json | None:
    """None if the edit does not fit the file, or changes nothing."""
    after = content_after(now, told)
    if after is None or (after := with_line_ends_of(now, after)) == now:
        return None
    return edit_record(told[0]["file_path"], "agent", now, after) | {"tool": told[0]["tool"]} | _quoted(told)


def failed_call(record: Json, content: str | None) -> Json:
    """A refused edit goes with the file, so that advice can show the lines nearest to those it missed."""
    if record["tool"] == "Edit" and record.get("error") and content is not None:
        record = record | {"content_before": content}
    # It may quote a value without the name that shows it to be a secret.
    quotes = [name for name in ("old_string", "new_string", "error") if record.get(name)]
    secrets = secret_values(content or "") if quotes else []
    return record | {name: mask_secrets(record[name], secrets) for name in quotes}


def _before(told: list[Json], known: str | None, now: str) -> str | None:
    if known == now:
        # A parallel edit has already shown this one's result.
        return known
    stated = told[0].get("content_before")
    if isinstance(stated, str):
        return with_line_ends_of(now, stated)
    replacements = _replacements(told)
    if not replacements or (known is not None and apply_replacements(known, replacements) == now):
        return known
    undone = undo_replacements(now, replacements)
    return known if undone is None else undone


def _replacements(told: list[Json]) -> list[Replacement]:
    """Empty if the edit is not all replacements, as a whole file or an insertion at a line is not."""
    if any(record.get("old_string") is None for record in told):
        return []
    return [Replacement(one["old_string"], one["new_string"], bool(one.get("replace_all"))) for one in told]


def _quoted(told: list[Json]) -> Json:
    """Lines that an agent quotes in order to replace them are not dropped by oversight."""
    replacements = _replacements(told)
    olds, news = [one.old for one in replacements], [one.new for one in replacements]
    return {"old_string": "\n".join(olds), "new_string": "\n".join(news)} if replacements else {}
