"""Events as detectors see them: defaults filled in, paths normalised."""

from msgspec import Struct

from loopwatch.events.wire import Actor, Decision, Place, PromptContext

EDIT_TOOLS = frozenset({"Edit", "Write"})


def main_session(session_id: str) -> str:
    """A sub-agent's session is named `SESSION/agent-ID`."""
    return session_id.partition("/agent-")[0]


class Header(Struct, frozen=True, kw_only=True):
    session_id: str
    project: str
    workspace: str
    # False when `workspace` only stands in for the project: sessions may then be in different checkouts.
    names_workspace: bool
    root: str | None
    event_id: str
    # False when `event_id` was made up from the record's position, so it cannot mark a resend.
    names_event_id: bool
    timestamp_s: float
    ack: bool
    shadow: bool


class ErrorPacket(Struct, frozen=True, kw_only=True):
    # As the checker wrote it, for the hint; `path` is the form to compare.
    file: str | None
    path: str | None
    line: int | None
    column: int | None
    code: str | None
    message: str
    severity: str | None


class Envelope(Struct, frozen=True, kw_only=True):
    """A repair attempt. With neither `failure` nor `passed` it says nothing."""

    header: Header
    failure: ErrorPacket | None
    passed: bool
    source: str | None
    language: str | None
    places: tuple[Place, ...] = ()


class ToolUse(Struct, frozen=True, kw_only=True):
    header: Header
    tool: str
    actor: Actor
    # An edit with no stated actor: the agent wrote `content_before`, the person made it `content_after`.
    before_is_agents: bool
    turn_number: int | None
    path: str | None
    # Tells a new file from an unknown one when `content_before` is None.
    creates_file: bool
    content_before: str | None
    content_after: str | None
    old_string: str | None
    new_string: str | None
    replace_all: bool
    command: str | None
    exit_code: int | None
    text: str | None
    # Values that were not strings are given as compact JSON.
    input: str | None
    output: str | None
    error: str | None
    after: PromptContext | None = None
    commit: str | None = None
    renamed_from: str | None = None
    changes_reported: bool = False
    decision: Decision | None = None
    places: tuple[Place, ...] = ()


class Proposal(Struct, frozen=True, kw_only=True):
    """A call that has not run yet. It gets advice, and changes no history."""

    header: Header
    call: ToolUse


Event = Envelope | ToolUse | Proposal
