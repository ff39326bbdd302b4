"""Corrections that a person types: a direct no, a rule, a preference, or a request made again."""

import re
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.secrets import mask_secrets
from loopwatch.analysis.secrets.spoken import spoken_secrets
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections import explanations
from loopwatch.detectors.corrections.cues import Kind
from loopwatch.detectors.corrections.phrasing import Phrasing, read_prompt
from loopwatch.detectors.corrections.report import MAX_CONTENT_CHARS, MAX_RESPONSE_CHARS, cut
from loopwatch.detectors.corrections.words import subject_words
from loopwatch.detectors.memory import lessons
from loopwatch.detectors.settings import CorrectionSettings
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse
from loopwatch.events.outputs import (
    Correction,
    CorrectionCandidate,
    CorrectionRule,
    CorrectionType,
    DiffAnalysis,
    LessonExample,
    Pattern,
)
from loopwatch.state.table import Table

_MAX_MASKED_CHARS = 50_000
_MAX_ADVICE_CHARS = 300
_MAX_REQUESTS = 3
_MIN_REQUEST_WORDS = 2
_PATTERN: Pattern = "modification"
_CANDIDATES: dict[Kind, tuple[CorrectionType, float]] = {
    "no": ("behavior", 0.9),
    "rule": ("rule", 0.85),
    "repeat": ("rule", 0.8),
    "preference": ("preference", 0.7),
}
# Asking for these again is routine, and no sign that the agent got it wrong.
_ROUTINE = re.compile(
    r"^[/<!]|\?$|\b(?:commit|push|continue|proceed|go on|go ahead|going|next|another|more|thanks?|good)\b|"
    r"^(?:(?:ok|okay|yes|now|please|and|then)\W+)*"
    r"(?:(?:re-?)?run|retry|try|check|review|show|git|deploy|build|restart|look|read|list|fix|test)\b",
    re.IGNORECASE,
)
_REFUSAL = re.compile(r"\b(?:don['\u2019]?t|not|never|stop|avoid|no more|instead of|rather than|over)\b")
_UNDOING_WORDS = frozenset(
    subject_words("undo revert roll go put change back last previous version edit try broke work")
)
_CLAUSE_END = re.compile(r"[,;:!]|\.(?:\s|$)|\bbut\b")


class Conversation(Struct):
    # The latest thing that the agent did, edits before anything else; empty until it does something.
    last_act: str = ""
    last_file: str = ""
    answered: bool = False
    # Checksums of the latest requests that the agent worked on, and of the one it has yet to answer.
    requests: list[int] = []
    pending: int | None = None


CONVERSATIONS = Table("conversations", Conversation)


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, ToolUse):
        return
    settings = context.settings.corrections
    if event.tool == "Prompt":
        if event.actor == "user" and event.text:
            text = event.text[:_MAX_MASKED_CHARS]
            _hear(mask_secrets(text, spoken_secrets(text)).strip(), context, settings)
    elif event.actor == "agent" or event.before_is_agents:
        conversation = context.state.edit(CONVERSATIONS, context.header.session_id)
        if event.tool in EDIT_TOOLS and event.path:
            conversation.last_act, conversation.last_file = f"Edited {event.path}", event.path
        elif not conversation.answered:
            conversation.last_act = f"Used {event.tool}"
        conversation.answered = True
        if conversation.pending is not None:
            conversation.requests = [*conversation.requests[1 - _MAX_REQUESTS :], conversation.pending]
            conversation.pending = None


def _hear(prompt: str, context: Context, settings: CorrectionSettings) -> None:
    conversation = context.state.edit(CONVERSATIONS, context.header.session_id)
    conversation.answered = False
    conversation.pending = request = _request_checksum(prompt)
    phrasing = read_prompt(prompt, follows_agent=bool(conversation.last_act) or context.turn > 1)
    if phrasing is None and request in conversation.requests:
        phrasing = Phrasing("repeat", prompt)
    prompt = cut(prompt, MAX_CONTENT_CHARS)
    if phrasing and not explanations.explains_edit(context, prompt):
        correction = _correction(prompt, phrasing, conversation, context)
        explanations.note_prompt(context, prompt, correction.divergence_id)
        lessons.publish(context, correction, settings)


def _request_checksum(prompt: str) -> int | None:
    if len(prompt) > _MAX_ADVICE_CHARS or _ROUTINE.search(prompt):
        return None
    words = subject_words(prompt)
    is_request = len(words) >= _MIN_REQUEST_WORDS
    return crc32(repr(_sides(prompt)).encode()) if is_request else None


def _correction(prompt: str, phrasing: Phrasing, conversation: Conversation, context: Context) -> Correction:
    header, advice = context.header, cut(phrasing.text, _MAX_ADVICE_CHARS)
    correction_type, confidence = _CANDIDATES[phrasing.kind]
    wanted, refused = _sides(advice)
    rule = CorrectionRule(
        id=stable_id(wanted, refused)[:16],
        opposite_id=stable_id(refused, wanted)[:16],
        pattern=_PATTERN,
        text=advice,
        example=LessonExample(file=None, before="", after=advice),
    )
    return Correction(
        source="verbal",
        divergence_id=stable_id(header.project, header.session_id, header.event_id, context.turn),
        revision=1,
        turn_number=context.turn,
        file_path=None,
        ai_content="",
        user_content=prompt,
        diff_summary=advice,
        pattern=_PATTERN,
        confidence=confidence,
        diff_analysis=DiffAnalysis(
            lines_added=0,
            lines_removed=0,
            lines_modified=0,
            change_type="minor",
            structural_changes=[],
            style_changes=[],
        ),
        correction_candidate=CorrectionCandidate(
            turn_number=context.turn,
            user_message=prompt,
            correction_text=advice,
            ai_response=cut(mask_secrets(conversation.last_act), MAX_RESPONSE_CHARS),
            correction_type=correction_type,
            confidence=confidence,
            context_before=[f"File: {conversation.last_file or 'unknown'}", f"Pattern: {_PATTERN}"],
        ),
        rules=[rule] if _teaches(wanted + refused) else [],
    )


def _sides(text: str) -> tuple[list[str], list[str]]:
    """The words for what is wanted and for what is not: "use a, not b" and "don't use b, use a" agree."""
    wanted: list[str] = []
    refused: list[str] = []
    for clause in _CLAUSE_END.split(text.lower()):
        before, *after = _REFUSAL.split(clause, maxsplit=1)
        wanted += subject_words(before)
        refused += subject_words("".join(after))
    return list(dict.fromkeys(wanted)), list(dict.fromkeys(refused))


def _teaches(words: list[str]) -> bool:
    """A bare "undo that" says nothing that would hold for another change."""
    return not _UNDOING_WORDS.issuperset(words)
