"""Corrections that a person types: an objection, a rule, a preference, or a request made again."""

import re
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.objections import Form, Situation, form_of, is_objection, refused_thing
from loopwatch.analysis.quoting import cut, excerpt
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.analysis.secrets.spoken import spoken_secrets
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections import explanations, overwrites, requests
from loopwatch.detectors.corrections.explanations import subject_words
from loopwatch.detectors.corrections.silent import MAX_CONTENT_CHARS, MAX_RESPONSE_CHARS
from loopwatch.detectors.memory import lessons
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
_MIN_REQUEST_WORDS = 2
# How near the end of the agent's last message a question must be.
_QUESTION_CHARS = 200
_PATTERN: Pattern = "modification"
_CANDIDATES: dict[Form | None, tuple[CorrectionType, float]] = {
    "ban": ("behavior", 0.9),
    "rule": ("rule", 0.85),
    "repeat": ("rule", 0.8),
    "preference": ("preference", 0.7),
    None: ("behavior", 0.75),
}
_DIRECT_NO = re.compile(r"(?:no+|nope|wrong)\b", re.IGNORECASE)
# Asking for these again is routine, and no sign that the agent got it wrong.
_ROUTINE = re.compile(
    r"^[/<!]|\?$|\b(?:commit|push|continue|proceed|go on|go ahead|going|next|another|more|thanks?|good|"
    r"(?:re-?)?run|retry|try|check|review|fix)\b",
    re.IGNORECASE,
)
# What is said with these holds for one task: a time, a place, a question, a quotation, a step of git's.
_PASSING = re.compile(
    r"\b(?:for now|right now|yet|today|this time|(?:this|that) (?:one|branch|pr|file|function|line"
    r"|change|case))\b"
    r"|\bline \d|\"[^\"]{0,80} [^\"]{0,80}\"|^(?!(?:please |can you |could you )).*\?"
    r"|\b(?:don['\u2019]?t|do not) (?:commit|push|merge|stash|run|start|\w+ anything|\w+ (?:it|this|that)\b)",
    re.IGNORECASE,
)
_MAX_RULE_CHARS = 200
_REFUSAL = re.compile(r"\b(?:don['\u2019]?t|not|never|stop|avoid|no more|instead of|rather than|over)\b")
_CLAUSE_END = re.compile(r"[,;:!]|\.(?:\s|$)|\bbut\b")


class Conversation(Struct):
    # The latest thing that the agent did, edits before anything else; empty until it does something.
    last_act: str = ""
    last_file: str = ""
    answered: bool = False
    # Checksums of the latest request, once the agent has made an edit for it and until then.
    requests: list[int] = []
    pending: int | None = None
    has_edited: bool = False
    has_asked: bool = False
    # A digest of the latest correction, until the agent makes an edit.
    last_said: str = ""

    def note_act(self, event: ToolUse) -> None:
        self.has_asked = event.tool == "Stop" and "?" in (event.text or "")[-_QUESTION_CHARS:]
        if event.tool in EDIT_TOOLS and event.path:
            self.last_act, self.last_file, self.has_edited = f"Edited {event.path}", event.path, True
            self.requests, self.last_said = [] if self.pending is None else [self.pending], ""
        elif not self.answered:
            self.last_act = "Answered" if event.tool == "Stop" else f"Used {event.tool}"
        self.answered = True

    def note_prompt(self, event: ToolUse, turn: int) -> Situation:
        """Return the situation in which the prompt was typed."""
        has_worked = bool(self.last_act or event.after) or turn > 1
        situation = Situation(has_worked, self.has_edited, self.has_asked, event.after)
        self.answered = self.has_edited = self.has_asked = False
        return situation


CONVERSATIONS = Table("conversations", Conversation)


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, ToolUse):
        return
    if event.tool == "Prompt":
        if event.actor == "user" and event.text:
            _hear(event, event.text[:_MAX_MASKED_CHARS], context)
    elif event.actor == "agent" or event.before_is_agents:
        context.state.edit(CONVERSATIONS, context.header.session_id).note_act(event)


def _hear(event: ToolUse, text: str, context: Context) -> None:
    conversation = context.state.edit(CONVERSATIONS, context.header.session_id)
    situation = conversation.note_prompt(event, context.turn)
    conversation.pending = _request_checksum(text.strip())
    request = requests.note(context, text[:MAX_CONTENT_CHARS])
    if regretted := requests.regretted_edits(context, text[:MAX_CONTENT_CHARS]):
        for divergence_id in regretted:
            overwrites.release(context.state, divergence_id)
        return
    is_repeat = situation.has_edited and conversation.pending in conversation.requests
    objects = request.took_back or is_objection(text.strip(), situation)
    explained = explanations.explained_edits(context, text[:MAX_CONTENT_CHARS], objects or is_repeat)
    if not (objects or is_repeat or explained):
        return
    prompt = cut(mask_secrets(text, spoken_secrets(text)).strip(), MAX_CONTENT_CHARS)
    # To ask for something back gives no reason for having changed it.
    for divergence_id in [] if request.restores else explained:
        overwrites.explain(context.state, divergence_id, cut(prompt, _MAX_ADVICE_CHARS))
    if not explained:
        correction = _correction(prompt, is_repeat, conversation, context)
        explanations.note_prompt(context, correction)
        lessons.publish(context, correction)


def _request_checksum(prompt: str) -> int | None:
    if len(prompt) > _MAX_ADVICE_CHARS or _ROUTINE.search(prompt):
        return None
    is_request = len(subject_words(prompt)) >= _MIN_REQUEST_WORDS
    return crc32(repr(_sides(prompt)).encode()) if is_request else None


def _correction(prompt: str, is_repeat: bool, conversation: Conversation, context: Context) -> Correction:
    """Only a rule, a ban or a preference teaches anything: a complaint is about one task."""
    form, advice = form_of(prompt)
    header, advice = context.header, excerpt(advice, _MAX_ADVICE_CHARS)
    kind: Form | None = (
        "ban" if _DIRECT_NO.match(prompt) and form != "rule" else "repeat" if is_repeat else form
    )
    correction_type, confidence = _CANDIDATES[kind]
    wanted, refused = _sides(advice)
    refused = refused or list(filter(None, [refused_thing(advice)]))
    rule = CorrectionRule(
        id=stable_id(wanted, refused)[:16],
        opposite_id=stable_id(refused, wanted)[:16],
        pattern=_PATTERN,
        text=advice,
        example=LessonExample(file=None, before="", after=advice),
    )
    is_durable = (
        form and (wanted or refused) and len(advice) <= _MAX_RULE_CHARS and not _PASSING.search(advice)
    )
    # A prompt that is sent again, as after a rewind, teaches nothing more.
    said = stable_id(advice)
    is_resent, conversation.last_said = said == conversation.last_said, said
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
            ai_response=excerpt(conversation.last_act, MAX_RESPONSE_CHARS),
            correction_type=correction_type,
            confidence=confidence,
            context_before=[f"File: {excerpt(conversation.last_file) or 'unknown'}", f"Pattern: {_PATTERN}"],
        ),
        rules=[rule] if is_durable and not is_resent else [],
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
