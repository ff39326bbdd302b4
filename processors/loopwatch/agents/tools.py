"""One tool call of any agent, as tool-usage records without their common fields.

Agents have much the same tools under different names. Each says in its `Tools` what it calls them and how it
reports a command's end. Hooks and logs both come through here, which is why they give the same advice.
"""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

import orjson

from loopwatch.analysis.replacements import Replacement, apply_replacements
from loopwatch.events.json_codec import Json

# What `timeout` exits with. It stands for a command that the agent's own time limit ended.
TIMEOUT_EXIT_CODE = 124
FILE_TOOLS = frozenset({"Read", "Edit", "Write", "Patch"})
# How our advice begins. Agents hand it back in prompts and results, and it is neither's own text.
OWN_WORDS = "Loopwatch: "
PATCH_START = "*** Begin Patch"

# Both contents must fit in one record. Larger edits are given as their strings alone.
_MAX_CONTENT_BYTES = 1_500_000

_PATH = ("file_path", "filePath", "notebook_path", "absolute_path", "path")
_OLD = ("old_string", "oldString", "old_str", "old_text", "oldText")
_NEW = ("new_string", "newString", "new_str", "new_text", "newText")
_CONTENT = ("content", "file_text", "contents")
_FOLDER = ("dir_path", "directory", "workdir", "cwd", "working_directory")
_PATCH = ("patchText", "patch", "input", "command")
# Anthropic's editor is one tool with several commands, and other agents have copied it.
_EDITOR_COMMANDS = {"view": "Read", "create": "Write"}
_PATCH_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?", re.MULTILINE)
_PATCH_MOVE = re.compile(r"\*\*\* Move to: (.+)\n?")
_HUNK_START = re.compile(r"^@@.*\n?", re.MULTILINE)
_SHELLS = ("sh", "bash", "zsh")


@dataclass(slots=True)
class Call:
    # Loopwatch's name for the tool.
    name: str
    input: Json
    # What the model was told.
    text: str = ""
    failed: bool = False
    # What the agent kept besides, in its own form.
    result: Json = field(default_factory=dict)

    @property
    def path(self) -> str:
        return first_text(self.input, _PATH if self.name in FILE_TOOLS else _PATH[:-1]) or ""

    @property
    def folder(self) -> str:
        return (self.name == "Bash" and first_text(self.input, _FOLDER)) or ""

    @property
    def command(self) -> str:
        stated = self.input.get("command", self.input.get("cmd")) if self.name == "Bash" else ""
        if not isinstance(stated, list):
            return str(stated or "")
        words = list(map(str, stated))
        is_wrapped = len(words) == 3 and words[0].rpartition("/")[2] in _SHELLS and words[1].endswith("c")
        return words[2] if is_wrapped else shlex.join(words)

    @property
    def in_background(self) -> bool:
        asked = any(map(self.input.get, ("run_in_background", "is_background", "detach")))
        return asked or self.input.get("mode") in ("async", "background")

    def proposed(self) -> list[Json]:
        """The command or the edits that the call asks for, in order."""
        if self.name == "Bash":
            return [{"tool": "Bash", "actor": "agent", "command": self.command}]
        if self.name == "Patch":
            return list(patch_records(first_text(self.input, _PATCH) or ""))
        if self.name not in ("Edit", "Write") or not self.path:
            return []
        record = {"tool": self.name, "actor": "agent", "file_path": self.path}
        if self.name == "Write":
            return [record | {"content_after": fitting(first_text(self.input, _CONTENT))}]
        return [record | strings for strings in replacements(self.input)] or [record]


def plain_records(call: Call) -> list[Json]:
    """The records of a finished call, from its arguments and its text alone."""
    proposed = call.proposed()
    if call.name == "Bash":
        return command_records(call, call.text, int(call.failed))
    if proposed and call.failed:
        refused = {key: value for key, value in proposed[0].items() if not key.startswith("content_")}
        return [refused | {"error": call.text or "refused"}]
    record = {"tool": call.name, "actor": "agent", "input": call.input}
    record["error" if call.failed else "output"] = call.text
    return proposed or [record | {"file_path": call.path} if call.name == "Read" and call.path else record]


@dataclass(frozen=True)
class Tools:
    """One agent's tools. Those that are not listed may write and quote any file."""

    # Bash, Read, Edit, Write, Patch, Editor or Agent, for each tool that is one of those.
    names: Mapping[str, str]
    # A finished call's records. It hands to `plain_records` what it has no more to say about.
    records: Callable[[Call], list[Json]]
    # These write no file. The searching ones may quote any; the asking ones wait for the person.
    harmless: frozenset[str] = frozenset()
    searching: frozenset[str] = frozenset()
    asking: frozenset[str] = frozenset()

    def call(self, name: str, arguments: object) -> Call:
        arguments = parsed(arguments)
        given = arguments if isinstance(arguments, dict) else {"input": arguments} if arguments else {}
        name = self.names.get(name, name)
        if name == "Editor":
            name = _EDITOR_COMMANDS.get(str(given.get("command")), "Edit")
        elif name == "Edit" and (first_text(given, _PATCH) or "").lstrip().startswith(PATCH_START):
            name = "Patch"
        return Call(name, given)

    def finish(self, call: Call, text: str, failed: bool = False, result: object = None) -> list[Json]:
        return self.records(replace(call, text=text, failed=failed, result=object_of(result)))


def command_records(call: Call, output: str | None = None, exit_code: int | None = None) -> list[Json]:
    """With no output, the command may have changed files, but it has neither passed nor failed."""
    [record] = call.proposed()
    return [record if output is None else record | {"output": output, "exit_code": exit_code}]


def rejection(reason: str) -> list[Json]:
    """A call that the person turned down is no failed attempt, but its reason is the person speaking."""
    words = reason.strip()
    return [{"tool": "Prompt", "actor": "user", "text": words, "after": "rejection"}] if words else []


def changed_file(
    call: Call, before: str | None, after: str | None = None, is_new: bool = False
) -> list[Json]:
    """An edit that ran, with whole files as far as the agent tells them."""
    proposed, before = call.proposed(), fitting(before)
    after = fitting(after) if after is not None else fitting(content_after(before, proposed))
    if after is None:
        return proposed
    known: Json = {"content_before": None} if is_new else {"content_before": before} if before else {}
    return [{"tool": call.name, "actor": "agent", "file_path": call.path, "content_after": after} | known]


def amended(edit: list[Json], proposal: str | None) -> list[Json]:
    """The person changed the agent's proposal before accepting it: that is two edits."""
    final = edit[-1].get("content_after")
    if fitting(proposal) is None or final in (None, proposal):
        return edit
    by_person = {"actor": "user", "content_before": proposal}
    return [edit[-1] | {"content_after": proposal}, edit[-1] | by_person]


def content_after(before: str | None, edits: list[Json]) -> str | None:
    if edits and edits[-1]["tool"] == "Write":
        return first_text(edits[-1], ("content_after",))
    if before is None or not edits or any(edit.get("old_string") is None for edit in edits):
        return None
    steps = [Replacement(edit["old_string"], edit["new_string"], edit["replace_all"]) for edit in edits]
    return apply_replacements(before, steps)


def replacements(fields: Json) -> list[Json]:
    """With no old text it is an insertion; with no new text, a deletion."""
    edits = fields.get("edits", [fields])
    return [
        {
            "old_string": first_text(edit, _OLD),
            "new_string": first_text(edit, _NEW) or "",
            "replace_all": any(
                edit.get(key) in (True, "true") for key in ("replace_all", "replaceAll", "allow_multiple")
            ),
        }
        for edit in (edits if isinstance(edits, list) else [])
        if isinstance(edit, dict) and first_text(edit, _OLD + _NEW) is not None
    ]


def patch_records(patch: str) -> Iterator[Json]:
    """OpenAI's `*** Begin Patch` format. Moving and deleting a file are given as the commands that do so."""
    _, *parts = _PATCH_SECTION.split(patch.replace("\r\n", "\n").partition("\n*** End Patch")[0])
    for action, stated, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = stated.strip()
        if action == "Delete":
            yield {"tool": "Bash", "actor": "agent", "command": shlex.join(["rm", "--", path])}
        elif action == "Add":
            contents = {"content_before": None, "content_after": fitting(_side(body, "+"))}
            yield {"tool": "Write", "actor": "agent", "file_path": path} | contents
        else:
            if move := _PATCH_MOVE.match(body):
                yield {"tool": "Bash", "actor": "agent", "command": shlex.join(["mv", "--", path, move[1]])}
                path, body = move[1], body[move.end() :]
            yield from hunk_records(path, body)


def hunk_records(path: str, diff: str) -> Iterator[Json]:
    for hunk in _HUNK_START.split(diff):
        if (old := _side(hunk, "-")) != (new := _side(hunk, "+")):
            strings = {"old_string": old or None, "new_string": new, "replace_all": False}
            yield {"tool": "Edit", "actor": "agent", "file_path": path} | strings


def _side(hunk: str, sign: str) -> str:
    # Models often leave out the space in front of an empty line of context.
    lines = hunk.rstrip("\n").split("\n") if hunk.strip() else []
    return "".join(f"{line[1:]}\n" for line in lines if line[:1] in ("", " ", sign))


def fitting(content: object) -> str | None:
    if not isinstance(content, str):
        return None
    is_short = 4 * len(content) <= _MAX_CONTENT_BYTES
    return content if is_short or len(content.encode(errors="replace")) <= _MAX_CONTENT_BYTES else None


def first_text(fields: Json, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if isinstance(value := fields.get(key), str):
            return value
    return None


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(value: Any, *keys: str) -> str:
    return found if isinstance(found := at(value, *keys), str) else ""


def list_of(value: Any, *keys: str) -> list[Any]:
    """Some logs keep a list as its JSON text."""
    found = parsed(at(value, *keys))
    return found if isinstance(found, list) else []


def parsed(value: object) -> object:
    """The value that a text holds as JSON, or else the same thing."""
    if isinstance(value, str):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def object_of(value: Any, *keys: str) -> Json:
    return found if isinstance(found := at(value, *keys), dict) else {}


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
