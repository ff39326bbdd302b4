"""Input records as publishers write them. Unknown fields are ignored."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

MAX_NAME_CHARS = 1024

Name = Annotated[str, Meta(max_length=MAX_NAME_CHARS)]
FilePath = Annotated[str, Meta(max_length=4096)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
# Windows reports exit codes as unsigned 32-bit numbers.
ExitCode = Annotated[int, Meta(ge=-(2**31), lt=2**32)]
Actor = Literal["agent", "user", "tool", "unknown"]
PromptContext = Literal["rejection", "interruption"]


class Place(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A likely cause of a failure, found in the publisher's checkout."""

    file: FilePath
    name: Name
    start_line: Count
    end_line: Count
    why: str = ""
    excerpt: str | None = None


class Decision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A person's say in what a project remembers, and in what its agents are told."""

    action: Literal["list", "forget", "pin", "mute", "unmute"]
    # What to forget or pin: an item's id, or a start of it that no other item shares.
    item: Name | None = None
    # New words for a pinned item.
    text: Name | None = None
    # What to mute: an output's `type` or `kind`. With no `session`, it holds for the project.
    kind: Name | None = None
    session: Name | None = None


class CommonFields(Struct, frozen=True, kw_only=True, omit_defaults=True):
    session_id: Name | None = None
    project: Name | None = None
    workspace: Name | None = None
    root: FilePath | None = None
    event_id: Name | None = None
    timestamp: str | float | None = None
    ack: bool | None = None
    shadow: bool | None = None
    places: list[Place] | None = None


class Severity(Struct, frozen=True, omit_defaults=True):
    label: Name | None = None
    score: float | None = None


class Packet(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the checker said of one attempt."""

    file: FilePath | None = None
    line: Count | str | None = None
    column: Count | str | None = None
    code: Name | int | None = None
    message: str | None = None
    severity: Name | Severity | None = None
    status: str | None = None


class EnvelopeMetadata(Struct, frozen=True, kw_only=True, omit_defaults=True):
    rebanker_raw: Packet | None = None
    rebanker_result: Packet | None = None
    rebanker_hash: str | None = None


class PatchData(Struct, frozen=True, kw_only=True, omit_defaults=True):
    patched_code: str | None = None
    language: str | None = None


class EnvelopeRecord(CommonFields, frozen=True, kw_only=True):
    """One repair attempt."""

    metadata: EnvelopeMetadata | None = None
    patch_data: PatchData | None = None


class ToolUsageRecord(CommonFields, frozen=True, kw_only=True):
    """One tool call, or one change by a person."""

    tool: Name
    # With the tool `Proposal`: a call that has not run yet. It is nested so that an older processor,
    # which ignores this field, does not take it for a real edit.
    proposed: "ToolUsageRecord | None" = None
    decision: Decision | None = None
    actor: Actor | None = None
    turn_number: Count | None = None
    file_path: FilePath | None = None
    content_before: str | UnsetType | None = UNSET
    content_after: str | None = None
    old_string: str | None = None
    new_string: str | None = None
    replace_all: bool | None = None
    # On an edit: the two contents are a commit's and its parent's, and say nothing of the working file.
    commit: Name | None = None
    renamed_from: FilePath | None = None
    # On a command: what it changed in files has been sent as edits.
    changes_reported: bool | None = None
    command: str | None = None
    exit_code: ExitCode | None = None
    text: str | None = None
    after: PromptContext | None = None
    input: Any = None
    output: Any = None
    error: Any = None
