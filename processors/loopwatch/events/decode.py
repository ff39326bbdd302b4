"""A JSON record to an event."""

import re
from typing import TypeVar

import msgspec
import orjson

from loopwatch.events import rebanker
from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.events.inputs import EDIT_TOOLS, Envelope, ErrorPacket, Event, Header, Proposal, ToolUse
from loopwatch.events.json_codec import Json
from loopwatch.events.paths import normalise_path
from loopwatch.events.timestamps import parse_timestamp
from loopwatch.events.wire import Actor, CommonFields, EnvelopeRecord, Packet, Severity, ToolUsageRecord

R = TypeVar("R")

_PASSING_STATUSES = ("clean", "no_output")
_MAX_EXACT_FLOAT = 2**53
_POSITION = re.compile(r"(\d{1,9})(?:\.0+)?")


class Fallbacks(msgspec.Struct, frozen=True, kw_only=True):
    """What the record's place, in Kafka or in a file, says about the fields it leaves out."""

    session_id: str | None
    event_id: str
    timestamp_s: float


def decode_event(record: Json, fallbacks: Fallbacks) -> Event | None:
    """Return None for a chat record that holds no envelope. Raise BadInputError for a bad record."""
    if record.get("tool") is not None:
        usage = _typed(record, ToolUsageRecord)
        header = _header(usage, fallbacks)
        if usage.tool == "Proposal" and usage.proposed:
            call = msgspec.structs.replace(usage.proposed, actor="agent")
            return Proposal(header=header, call=_tool_use(call, header))
        return _tool_use(usage, header)
    envelope = rebanker.unwrap(record)
    return None if envelope is None else _envelope(envelope, fallbacks)


def _typed(record: Json, record_type: type[R]) -> R:
    try:
        return msgspec.convert(record, record_type)
    except msgspec.ValidationError:
        pass
    try:
        return msgspec.convert(_with_integers(record), record_type)
    except msgspec.ValidationError as error:
        raise BadInputError(Cause.WRONG_TYPE, str(error)[:300]) from None


def _with_integers(value: object) -> object:
    """JSON has one kind of number: to its schemas, and to many writers, 10.0 is 10."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, float) and value.is_integer() and abs(value) < _MAX_EXACT_FLOAT:
        return int(value)
    return value


def _header(record: CommonFields, fallbacks: Fallbacks) -> Header:
    session_id = record.session_id or fallbacks.session_id or record.project
    if not session_id:
        raise BadInputError(Cause.NO_SESSION, "no `session_id` field or header, record key or `project`")
    project = record.project or session_id
    return Header(
        session_id=session_id,
        project=project,
        workspace=record.workspace or project,
        names_workspace=bool(record.workspace),
        root=record.root,
        event_id=record.event_id or fallbacks.event_id,
        names_event_id=bool(record.event_id),
        timestamp_s=fallbacks.timestamp_s if record.timestamp is None else parse_timestamp(record.timestamp),
        ack=bool(record.ack),
        shadow=bool(record.shadow),
    )


def _envelope(bare: Json, fallbacks: Fallbacks) -> Envelope:
    record = _typed(bare, EnvelopeRecord)
    packet = None
    if metadata := record.metadata:
        name = "rebanker_raw" if bare["metadata"].get("rebanker_raw") else "rebanker_result"
        packet = getattr(metadata, name)
        if packet and metadata.rebanker_hash:
            rebanker.check_packet_hash(bare["metadata"][name], metadata.rebanker_hash)
    failure = _failure(packet, record.root) if packet else None
    patch = record.patch_data
    return Envelope(
        header=_header(record, fallbacks),
        failure=failure,
        passed=failure is None and packet is not None and packet.status in _PASSING_STATUSES,
        source=patch.patched_code if patch else None,
        language=patch.language if patch else None,
        places=tuple(record.places or ()),
    )


def _failure(packet: Packet, root: str | None) -> ErrorPacket | None:
    line = _position(packet.line, "line")
    code = None if packet.code in (None, "") else str(packet.code)
    if line is None and code is None:
        return None
    return ErrorPacket(
        file=packet.file,
        path=normalise_path(packet.file, root) if packet.file else None,
        line=line,
        column=_position(packet.column, "column"),
        code=code,
        message=packet.message or "",
        severity=packet.severity.label if isinstance(packet.severity, Severity) else packet.severity,
    )


def _position(value: int | str | None, name: str) -> int | None:
    if not isinstance(value, str):
        return value
    if number := _POSITION.fullmatch(value.strip()):
        return int(number[1])
    if value.strip():
        raise BadInputError(Cause.WRONG_TYPE, f"the error packet's `{name}` is not a number: {value!r:.60}")
    return None


def _tool_use(record: ToolUsageRecord, header: Header) -> ToolUse:
    before = record.content_before if isinstance(record.content_before, str) else None
    has_both_contents = record.tool in EDIT_TOOLS and before is not None and record.content_after is not None
    implied_actor: Actor = "user" if has_both_contents or record.tool == "Prompt" else "agent"
    return ToolUse(
        header=header,
        tool=record.tool,
        actor=record.actor or implied_actor,
        before_is_agents=has_both_contents and record.actor is None,
        turn_number=record.turn_number,
        path=normalise_path(record.file_path, header.root) if record.file_path else None,
        creates_file=record.content_before is None and record.old_string is None,
        content_before=before,
        content_after=record.content_after,
        old_string=record.old_string,
        new_string=record.new_string,
        replace_all=bool(record.replace_all),
        command=record.command,
        exit_code=record.exit_code,
        text=record.text,
        input=_as_text(record.input),
        output=_as_text(record.output),
        error=_as_text(record.error) if record.error else None,
        after=record.after,
        commit=record.commit,
        renamed_from=normalise_path(record.renamed_from, header.root) if record.renamed_from else None,
        changes_reported=bool(record.changes_reported),
        decision=record.decision if record.tool == "Decision" else None,
        places=tuple(record.places or ()),
    )


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
