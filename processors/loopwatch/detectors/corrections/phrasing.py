"""Tells a correction from a question or a new request, by how an English prompt is worded.

A cue must open a clause of one of the first sentences: a long request is full of "don't" and "always"
that correct nothing. Code blocks, quotations and lists are not read.
"""

import re
from typing import NamedTuple

from loopwatch.detectors.corrections import cues

_MAX_READ_CHARS = 2000
_MAX_SENTENCES = 3
_MAX_CLAUSES = 3
# In a prompt of more sentences, a rule or a preference belongs to the request.
_SHORT_PROMPT_SENTENCES = 5

_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|^[ \t]*(?:>|[-*] |\d+[.)] )[^\n]*", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n\s*")
_CLAUSE_START = re.compile(r"[,;:] +| (?:but|-{1,2}|\u2013) |\u2014 ?")


class Phrasing(NamedTuple):
    kind: cues.Kind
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
    orders = [cues.CONTRASTING_ORDER] if follows_agent else []
    if follows_agent and cues.OBJECTION.match(prose.lower()):
        orders.append(cues.PLAIN_ORDER)
    for number, sentence in enumerate(sentences[:_MAX_SENTENCES]):
        plain = _plain(sentence)
        for clause in _clauses(plain):
            if cues.HARMLESS.match(clause):
                if clause.startswith("n") and " but " not in clause:
                    return None
            elif is_first or (follows_agent and not cues.ONLY_FIRST.match(clause)):
                kind = _kind_of(clause, orders if is_first else [])
                fits = is_short or (follows_agent and kind in ("no", "repeat"))
                # "I don't think we need that?" only sounds like a question.
                is_stated = kind == "repeat" or clause.startswith("i ") or not plain.endswith("?")
                if kind and fits and is_stated:
                    return Phrasing(kind, " ".join(sentences[number : number + 2]))
            head = _CLAUSE_START.split(clause, maxsplit=1)[0].rstrip(".!")
            is_first = is_first and (not head or cues.VERDICT.fullmatch(head) is not None)
    return None


def _kind_of(clause: str, orders: list[re.Pattern[str]]) -> cues.Kind | None:
    kind = next((kind for kind, cue in cues.CUES.items() if cue.match(clause)), None)
    return kind or ("preference" if any(order.match(clause) for order in orders) else None)


def _plain(sentence: str) -> str:
    """In lower case, with "could you not …?" read as the order that it is."""
    plain = _without_lead_in(sentence.lower().replace("\u2019", "'"))
    if polite := cues.POLITE_ORDER.match(plain):
        return re.sub("^not ", "don't ", plain[polite.end() :].rstrip("?"))
    return plain


def _without_lead_in(text: str) -> str:
    return cues.LEAD_IN.sub("", text, count=1)


def _clauses(sentence: str) -> list[str]:
    """The sentence from the start of each of its first clauses to its end."""
    starts = [0, *(match.end() for match in _CLAUSE_START.finditer(sentence))]
    return [_without_lead_in(sentence[start:]) for start in starts[:_MAX_CLAUSES]]
