"""One finished Claude Code tool call, as tool-usage records without their common fields."""

import re
from hashlib import blake2b
from typing import Any, NamedTuple

from loopwatch.events.json_codec import Json

# Both contents must fit in one record. Larger edits are given as their strings alone.
_MAX_CONTENT_BYTES = 1_500_000
# Claude Code may cut longer lines when it reads a file.
_MAX_READ_LINE_CHARS = 2000

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\b\n?")
_ADDED_TAGS = re.compile(r"</?tool_use_error>")
_INTERRUPTED = re.compile(r"\[Request interrupted|Command was aborted|Interrupted by user")
_NEVER_RAN = re.compile(
    r"The user doesn't want to|User rejected|Claude requested permissions|Permission (?:to use|for this)"
    r"|This (?:Bash )?command (?:requires approval|contains multiple operations)|Sibling tool call errored"
    r"|Cancelled: parallel tool call|.{1,500} was blocked\. For security"
)
_REASON = re.compile(r"(?:the user said|the following reason for the rejection):\s*(.+)", re.DOTALL)


class Call(NamedTuple):
    name: str
    input: Json
    # What the model was told.
    text: str
    # What Claude Code kept besides. Empty after a failure, and in most sub-agents' transcripts.
    result: Json
    failed: bool


def tool_records(call: Call) -> list[Json]:
    call = call._replace(text=_ADDED_TAGS.sub("", without_tag(call.text, "system-reminder")).strip("\n"))
    if call.failed and _NEVER_RAN.match(call.text):
        # A refused permission is no failed attempt, but its reason is the person speaking.
        reason = _REASON.search(call.text)
        return [{"tool": "Prompt", "actor": "user", "text": reason[1].strip()}] if reason else []
    if call.name == "Bash":
        return [_bash(call)]
    if call.failed and _INTERRUPTED.match(call.text) and call.name not in ("Task", "Agent"):
        return []
    if call.name in ("Edit", "MultiEdit", "Write") and isinstance(call.input.get("file_path"), str):
        return _edits(call)
    record = {"tool": "Agent" if call.name == "Task" else call.name, "actor": "agent", "input": call.input}
    record["error" if call.failed else "output"] = call.text
    return [record | _read(call) if call.name == "Read" else record]


def without_tag(text: str, tag: str) -> str:
    """Drop each `<tag>…</tag>`."""
    first, *rest = text.split(f"<{tag}>")
    parts = (piece.partition(f"</{tag}>") for piece in rest)
    return first + "".join(after if closed else f"<{tag}>{inside}" for inside, closed, after in parts)


def content_text(content: object) -> str:
    """A message's or result's text. An image stands as a digest, so that two different ones differ."""
    if isinstance(content, list):
        return "\n".join(map(content_text, content))
    if isinstance(content, dict) and not isinstance(content.get("text"), str):
        return f"[{content.get('type')} {blake2b(ascii(content).encode(), digest_size=4).hexdigest()}]"
    return content["text"] if isinstance(content, dict) else content if isinstance(content, str) else ""


def _bash(call: Call) -> Json:
    record = {"tool": "Bash", "actor": "agent", "command": str(call.input.get("command", ""))}
    in_background = call.result.get("backgroundTaskId") or call.input.get("run_in_background")
    interrupted = call.result.get("interrupted") or (call.failed and _INTERRUPTED.match(call.text))
    if interrupted or (in_background and not call.failed):
        # It may have changed files, but it has neither passed nor failed.
        return record
    if not call.failed:
        return record | {"output": call.text, "exit_code": 0}
    stated = _EXIT_CODE.match(call.text)
    output = call.text[stated.end() :] if stated else call.text
    return record | {"output": output, "exit_code": int(stated[1]) if stated else 1}


def _read(call: Call) -> Json:
    path = call.input.get("file_path")
    record: Json = {"file_path": path} if isinstance(path, str) else {}
    file = call.result.get("file")
    if isinstance(file, dict) and isinstance(content := file.get("content"), str):
        lines = content.split("\n")
        is_whole = file.get("startLine", 1) <= 1 and len(lines) == file.get("totalLines")
        if is_whole and _fits(content) and max(map(len, lines)) < _MAX_READ_LINE_CHARS:
            return record | {"content_after": content, "output": None}
    return record


def _edits(call: Call) -> list[Json]:
    tool = "Write" if call.name == "Write" else "Edit"
    record = {"tool": tool, "actor": "agent", "file_path": call.input["file_path"]}
    proposed = _replacements(call.input)
    if call.failed:
        return [record | (proposed[0] if proposed else {}) | {"error": call.text or "refused"}]
    original = call.result.get("originalFile", call.result.get("originalFileContents"))
    original = original if _fits(original) else None
    if call.name == "Write":
        is_new = call.result.get("type") == "create" or call.text.startswith("File created")
        before = {"content_before": None} if is_new else {"content_before": original} if original else {}
        first, final = call.input.get("content"), call.result.get("content", call.input.get("content"))
    else:
        applied = _replacements(call.result) or proposed
        before = {"content_before": original}
        first, final = _applied(original, proposed), _applied(original, applied)
        if not _fits(final):
            return [record | replacement for replacement in applied]
    if call.result.get("userModified") and _fits(first) and _fits(final) and first != final:
        # The person changed the proposal before accepting it.
        by_person = {"actor": "user", "content_before": first, "content_after": final}
        return [record | before | {"content_after": first}, record | by_person]
    return [record | before | {"content_after": final if _fits(final) else None}]


def _replacements(fields: Json) -> list[Json]:
    edits: Any = fields.get("edits", [fields])
    replacements = [
        {
            "old_string": edit.get("old_string", edit.get("oldString")),
            "new_string": edit.get("new_string", edit.get("newString")),
            "replace_all": edit.get("replace_all", edit.get("replaceAll")) in (True, "true"),
        }
        for edit in (edits if isinstance(edits, list) else [])
        if isinstance(edit, dict)
    ]
    return [r for r in replacements if isinstance(r["old_string"], str) and isinstance(r["new_string"], str)]


def _applied(content: str | None, replacements: list[Json]) -> str | None:
    for replacement in replacements:
        old, new = replacement["old_string"], replacement["new_string"]
        if content is None or old not in content or (content and not old):
            return None
        if not new and not old.endswith("\n") and old + "\n" in content:
            # Claude Code deletes the line's end along with its text.
            old += "\n"
        content = content.replace(old, new, -1 if replacement["replace_all"] else 1)
    return content if replacements else None


def _fits(content: object) -> bool:
    return isinstance(content, str) and len(content.encode(errors="replace")) <= _MAX_CONTENT_BYTES
