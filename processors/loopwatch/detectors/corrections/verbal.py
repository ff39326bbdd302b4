"""Corrections that a person types: a direct no, a rule, a preference, or a request made again.

A cue must open a clause of one of the first sentences: a long request is full of "don't" and "always"
that correct nothing. Code blocks, quotations and lists are not read.
"""

import re
from typing import Literal, NamedTuple
from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.quoting import cut
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.analysis.secrets.spoken import spoken_secrets
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections import explanations, overwrites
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

Kind = Literal["no", "rule", "preference", "repeat"]


def _any_of(*cues: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(cues)})(?!(?<=\w)\w)")


_THAT_IS = r"(?:it|(?:that|this|these|those)(?: \w+)?|(?:your|the) \S+(?: \S+)?)(?:'s| is| was| are| were)"
_INSTEAD = r".{1,80}?(?:\binstead|\brather than|(?<! is)(?<! are)(?<! does)(?<! do)(?<! if)(?<!'s),? not)"
# The verbs with which a person says how code should be.
_ORDER = (
    r"(?:use|call|name|make|do|put|write|keep|return|raise|throw|pass|import|log|store|move|go with|"
    r"switch to|stick (?:to|with))"
)
_SHOULD = r"(?:(?:let's|we(?: should)?|you (?:should|need to|have to|must)|i(?:'d like| want) you to) )?"
_BANNED_HERE = r"(?:,? please| here| anywhere| in (?:the code|this \w+))"
_CODE_THINGS = (
    r"(?:test|function|method|classe|import|name|comment|commit|file|variable|constant|error|type)s"
)

CUES: dict[Kind, re.Pattern[str]] = {
    "repeat": _any_of(
        r"(?:i|we)(?:'ve| have)?(?: already| just)? (?:told you|asked (?:you|for))",
        r"i(?: already| just)? said(?: (?:to|not|no|never|don't|use|that|it|this|before|earlier)|[,:])",
        r"i(?:'ve| have)? (?:already|just) said|i said [^,]{1,40}, not|i keep (?:telling|asking|saying)",
        r"(?:as|like) (?:(?:i|we)(?:'ve)?(?: already)? )?(?:said|told you|asked|mentioned)",
        rf"as (?:we )?(?:discussed|agreed), (?:{_ORDER}|don't|no|never|always)",
        r"how many times (?:do|have|must) i|didn't i (?:say|tell|ask)",
        r"why did(?:n't| not) you .{1,80} i (?:asked|said)",
        r"(?:once )?again[,:](?! thank| great| good)|for the (?:second|third|last|\w+th) time",
        r"you(?:'re| are)? (?:still(?! there| here| working)|keep (?!going)\w+ing|again)|you did it again",
    ),
    "no": _any_of(
        r"(?:no+|nope|nah)(?:\s*[,!:;\u2013\u2014]|\.(?!\w)|\s+-|$)",
        r"(?:no+|nope|nah) (?:no|not|don'?t|do not|use|that|this|it|i|you|we|the|please|wait)",
        r"(?:still )?(?:wrong|incorrect)(?: \w+)?(?:[,.!:;]| -|$)",
        r"not (?:like (?:that|this)|that|there|what i|quite)|not (?:a|an|the|in) [^,]{1,30},",
        _THAT_IS + r"(?: (?:all|still|just|completely|totally))? (?:(?:the )?wrong|incorrect|backwards)",
        _THAT_IS
        + r" (?:a mistake|bad practice|unnecessary|redundant|not (?:needed|necessary))|that's not it",
        r"(?:that|this)(?: (?:won't|will not)|(?:'s not| is not| isn't) going to) work|i disagree",
        r"(?:there's|there is) no need (?:for|to (?!apolog|worry|rush|hurry|ask|wait)\w+)",
        r"i don't think (?:we|you) (?:need|should|want)",
        r"(?:it's|it is|that's) (?!fine|ok|good|great|all)\S+(?: \S+)?, not(?! a (?:big|problem))",
        r"you(?:'ve| have)?(?: just)? (?:overwr\w+|undid|(?:removed|deleted|reverted|changed) my)",
        r"you(?:'re| are) (?:over\w+ing (?:it|this|that)|ignoring|not (?:following|listening|using))",
        r"you \w+ (?:\w+ ){1,3}(?:backwards|wrong)|go back to (?:the (?:previous|old|original)|what|how)",
        r"leave (?:\S+ ){1,4}alone|(?:let's|try) not (?!worry|bother|forget|wait)\w+",
        _THAT_IS + r"(?: still)?(?: not|n't) (?:right|correct|(?:what|how|where) (?:i|we)|the (?:right|way))",
        r"you(?:'ve| have)?(?: just)? (?:forgot(?:ten)?|missed|broken?|misunderstood|misread|ignored)",
        r"you (?:should(?:n't| not| never| have)|were(?:n't| not)? supposed|must not|didn't|did not)",
        r"you(?:'re| are) (?:wrong|not supposed)|you \w+ (?:\w+ )?(?:the )?wrong",
        r"i (?:didn't|did not|never) (?:ask|say|want|mean|tell)|i (?:meant?|wanted(?! to))",
        r"(?:undo|revert|roll back) (?:that|this|it|those|your|what you|the (?:last )?(?:change|edit)s?)",
        r"(?:put|change|move|switch|roll) (?:it|that|them|this) back",
        r"(?:stop|quit) \w+ing|stop[,.!] \w+",
        r"(?:don'?t|do not) \w+",
        r"(?:that|this|your \w+) broke",
        r"(?:that|this)(?:'s| is)(?: way| much| far)? (?:too (?:compl\w+|verbose|long|clever)|overkill)",
    ),
    "rule": _any_of(
        r"(?:always|never) (?!(?:an?|the)\b|\w+[^s]s\b|\w+[^e]ed\b)\w+",
        r"avoid \S+|no more (?!errors|failures|questions|changes)\w+",
        r"from now on|going forward|as a (?:general )?rule|rule:",
        r"in (?:the )?future(?!,? (?:we|i|it)(?:'ll| might| may| could| will)| \w+s\b)",
        _CODE_THINGS + r" (?:should|must) (?:always|never)",
        r"only (?:ever )?use \S+|we use .{1,40}(?: here| in this| everywhere)",
        r"no (?!more|changes|errors|failures|objections|issues|problems|questions)(?:\w+ )?\w+s"
        + _BANNED_HERE,
        r"next time(?! (?:the|a|an|it|i|we|zone)\b)",
        r"(?:you|we) (?:(?:should|must) )?(?:always|never) (?!\w+ed\b|had|got|get|see)\w+",
        r"we (?:don't|do not) (?:use|do|allow|write|put|commit|mock)",
        r"(?:make sure |be sure )?(?:to|you) (?:always|never)",
        r"in this (?:repo|repository|project|codebase),? (?:we|always|never|use)",
        r"our (?:convention|rule|style) is",
    ),
    "preference": _any_of(
        r"(?:i|we)(?:'d| would)?(?: really| much)? (?:prefer|rather)|prefer \S+",
        r"(?:i|we) (?:really |actually )?(?:don't|do not) (?:like|want)|i (?:hate|dislike)|my preference is",
        r"i like (?!it |th)\S+(?: \S+)? (?:better|more) than",
        r"i would(?:n't| not| never) (?:use|do|put|add|call|write)",
        _SHOULD + "use " + _INSTEAD,
        r"i want .{1,60}?(?:\binstead|, not)|(?:it's|it is|it would be) better to|better to use",
        r"(?:call|name|make|do|put|write|keep) (?:it|that|this|them) .{1,60}?(?:\binstead|, not)",
        r"(?:instead of|rather than) .{1,80}?(?: use|, " + _ORDER + ")|instead,",
        r"(?:it|that|this|the \S+(?: \S+)?) should \w+ " + _INSTEAD,
    ),
}

# These open like a cue and correct nothing.
HARMLESS = _any_of(
    r"(?:no|nope|nah)[\s,.!-]*(?:problem|worries|thanks?|rush|hurry|idea|need|nothing|looks good|all good)",
    r"(?:no|nope|nah)[\s,.!-]*(?:that|it|this)(?:'s| is| looks) (?:all|it|fine|ok|okay|good|great|perfect)",
    r"(?:no|nope|nah)[\s,.!-]*(?:not (?:yet|now|right now|at the moment)|go ahead|you(?:'re| are) right)",
    r"(?:no|nope|nah)[\s,.!-]*i (?:haven't|have not|don't (?:know|have|think so|mind))",
    r"(?:no|nope|nah)[\s,.!-]*(?:we're|i'm) (?:done|good|fine)",
    r"(?:don'?t|do not) (?:worry|mind|know|forget|hesitate|bother|care|have|see|understand|think|panic|stop)",
    r"never ?mind|never (?:seen|heard|had|been|knew|thought|got)|always (?:happy|good|nice|glad)",
    r"not quite sure|not that (?:i|it)|not a (?:problem|big deal)|don't (?:you|we|they)|you missed nothing",
    r"i prefer (?:your|this|that|the new)|i mean,|you didn't (?:break|miss) anything|do not disturb",
    r"don'?t (?:change|touch) (?:anything(?: else)?|a thing)[.!]*$",
)

# These also turn up as the limits of a new request, so they count only where the prompt starts with them.
ONLY_FIRST = _any_of(
    r"no|nope|nah|don'?t|do not|avoid|not|use|prefer|instead|stop|undo|revert|again",
    r"i (?:don't |do not )?want",
    _CODE_THINGS,
    r"leave|only|we use|(?:let's|try) not|there(?:'s| is) no need",
)

# What may come before a cue that starts the prompt.
LEAD_IN = re.compile(
    r"(?:(?:ok(?:ay)?|oh(?: no)?|ah|hmm*|ugh|hey|well|wait|hold on|actually|sorry|please|pls|but|and|also|"
    r"so|just|thanks|thank you|good|great|nice|yes|yeah|remember|note|important|btw)\b[\s,.:;!-]*)*"
)
VERDICT = re.compile(
    r"(?:that|this|it|looks?|works?|almost|close|better|fine|perfect)\b[\w' ]{0,25}"
    r"|why (?:did|are) you .*|stop"
)
# After one of these, a plain order takes back what the agent did.
OBJECTION = re.compile(r"(?:(?:hmm*|wait|no)\W+)*actually\b|why (?:did|are|would) you\b")
PLAIN_ORDER = _any_of(r"use (?!your|whatever|whichever)\S+|(?:make|keep|put|call|name) (?:it|that|them)")
# A correction where the agent has done something; before that, a task. "Write a …" asks for something new.
CONTRASTING_ORDER = _any_of(
    _SHOULD + r"(?!(?:make|write|do) an? )" + _ORDER + r" .{1,80}?(?:\binstead|\brather than|, not)"
)
POLITE_ORDER = re.compile(r"(?:can|could|would) you (?:please )?(?=(?:stop|not|use|undo|revert|avoid) )")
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
_MAX_READ_CHARS = 2000
_MAX_SENTENCES = 3
_MAX_CLAUSES = 3
# In a prompt of more sentences, a rule or a preference belongs to the request.
_SHORT_PROMPT_SENTENCES = 5

_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|^[ \t]*(?:>|[-*] |\d+[.)] )[^\n]*", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*")
_CLAUSE_START = re.compile(r"[,;:] +| (?:but|-{1,2}|\u2013) |\u2014 ?")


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
    if event.tool == "Prompt":
        if event.actor == "user" and event.text:
            text = event.text[:_MAX_MASKED_CHARS]
            _hear(mask_secrets(text, spoken_secrets(text)).strip(), context)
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


def _hear(prompt: str, context: Context) -> None:
    conversation = context.state.edit(CONVERSATIONS, context.header.session_id)
    conversation.answered = False
    conversation.pending = request = _request_checksum(prompt)
    phrasing = read_prompt(prompt, follows_agent=bool(conversation.last_act) or context.turn > 1)
    if phrasing is None and request in conversation.requests:
        phrasing = Phrasing("repeat", prompt)
    prompt = cut(prompt, MAX_CONTENT_CHARS)
    explained = explanations.explained_edits(context, prompt) if phrasing else []
    for divergence_id in explained:
        overwrites.explain(context.state, divergence_id, cut(prompt, _MAX_ADVICE_CHARS))
    if phrasing and not explained:
        correction = _correction(prompt, phrasing, conversation, context)
        explanations.note_prompt(context, correction)
        lessons.publish(context, correction)


def _request_checksum(prompt: str) -> int | None:
    if len(prompt) > _MAX_ADVICE_CHARS or _ROUTINE.search(prompt):
        return None
    words = subject_words(prompt)
    is_request = len(words) >= _MIN_REQUEST_WORDS
    return crc32(repr(_sides(prompt)).encode()) if is_request else None


def _correction(
    prompt: str, phrasing: "Phrasing", conversation: Conversation, context: Context
) -> Correction:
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


class Phrasing(NamedTuple):
    kind: Kind
    # The sentence with the cue and the one after it, as typed.
    text: str


def read_prompt(prompt: str, follows_agent: bool) -> Phrasing | None:
    """`follows_agent` says that an agent has done something in the session that could be meant."""
    if prompt.startswith(("/", "<", "{", "[", "!")):
        return None
    prose = _NOT_PROSE.sub("", prompt[:_MAX_READ_CHARS]).strip()
    sentences = [sentence for sentence in _SENTENCE_END.split(prose) if sentence]
    is_short = len(sentences) <= _SHORT_PROMPT_SENTENCES and len(prompt) <= _MAX_READ_CHARS
    is_first = True
    orders = [CONTRASTING_ORDER] if follows_agent else []
    if follows_agent and OBJECTION.match(prose.lower()):
        orders.append(PLAIN_ORDER)
    for number, sentence in enumerate(sentences[:_MAX_SENTENCES]):
        plain = _plain(sentence)
        for clause in _clauses(plain):
            if HARMLESS.match(clause):
                if clause.startswith("n") and " but " not in clause:
                    return None
            elif is_first or (follows_agent and not ONLY_FIRST.match(clause)):
                kind = _kind_of(clause, orders if is_first else [])
                fits = is_short or (follows_agent and kind in ("no", "repeat"))
                # "I don't think we need that?" only sounds like a question.
                is_stated = kind == "repeat" or clause.startswith("i ") or not plain.endswith("?")
                if kind and fits and is_stated:
                    return Phrasing(kind, " ".join(sentences[number : number + 2]))
            head = _CLAUSE_START.split(clause, maxsplit=1)[0].rstrip(".!")
            is_first = is_first and (not head or VERDICT.fullmatch(head) is not None)
    return None


def _kind_of(clause: str, orders: list[re.Pattern[str]]) -> Kind | None:
    kind = next((kind for kind, cue in CUES.items() if cue.match(clause)), None)
    return kind or ("preference" if any(order.match(clause) for order in orders) else None)


def _plain(sentence: str) -> str:
    """In lower case, with "could you not …?" read as the order that it is."""
    plain = _without_lead_in(sentence.lower().replace("\u2019", "'"))
    if polite := POLITE_ORDER.match(plain):
        return re.sub("^not ", "don't ", plain[polite.end() :].rstrip("?"))
    return plain


def _without_lead_in(text: str) -> str:
    return LEAD_IN.sub("", text, count=1)


def _clauses(sentence: str) -> list[str]:
    """The sentence from the start of each of its first clauses to its end."""
    starts = [0, *(match.end() for match in _CLAUSE_START.finditer(sentence))]
    return [_without_lead_in(sentence[start:]) for start in starts[:_MAX_CLAUSES]]
