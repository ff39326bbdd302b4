"""What a session's latest prompt asks for. To undo a person's work at their own request is no overwrite.

Only English orders are read, such as "set it to 30", "remove the check" and "put it back". An order covers
the lines that hold its words. Of the prompt, only checksums are stored.
"""

import re
from collections.abc import Iterator, Sequence
from posixpath import basename

from msgspec import Struct

from loopwatch.analysis.probes import is_prose
from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections.explanations import MENTIONS, is_about, recent_edits, terms_of
from loopwatch.detectors.corrections.silent import is_comment
from loopwatch.events.inputs import main_session
from loopwatch.state.table import Table

_MAX_ORDERS = 20
_TOOK_BACK = re.compile(
    r"\bi(?:'ve| have)?(?: just)? (?:reverted|undid|undone|discarded|rolled back|threw away) "
    r"(?:all |your |everything)"
)
_BAN = re.compile(r"\b(?:don'?t|do not|never|leave|stop)\b")
_CLAUSE_END = re.compile(r"[.,;:!?](?:\s|$)|\n| - |\bbut\b")
_OPENING = re.compile(
    r"(?:[-* ]|(?:please|just|now|actually|ok|okay|no|so|also|and|then|let'?s|(?:can|could) (?:you|we)"
    r"|(?:you|we) (?:can|should)|i (?:want|need|would like) you to) )*+"
)
# What follows "and" in such a clause is no order either.
_NO_ORDER = re.compile(r"(?:i|you|we|it|that|this|why|if|don'?t|do not|never|stop)\b")
_AND = re.compile(r" (?:and|then) ")
_RATHER_THAN = re.compile(r" (?:not|instead of|rather than|without|except|because) .*")

_UNDO = r"(?:revert|undo|discard|drop|throw away|roll back)"
_REGRETS = re.compile(rf"{_UNDO} my (?:\w+ )?(?:edit|change|fix)")
_DISCARDS_ALL = re.compile(
    rf"{_UNDO} (?:all )?(?:the )?(?:everything|(?:all|local|uncommitted) (?:changes|edits))(?! you)"
)
_TRIES_AGAIN = re.compile(r"(?:try|do (?:it|that|this)) again|re-?(?:do|apply)\b|start (?:over|again)")
_ANSWERS_NOTES = re.compile(
    r"(?:address|resolve|answer|implement|apply|handle|do|work through)\b.{0,30}"
    r"\b(?:comment|note|todo|fixme|feedback|annotation)s?\b|i (?:added|left) .{0,20}\b(?:notes|comments)\b"
)
_GOES_BACK = re.compile(
    r"(?:change|put|set|switch|turn|bring|add|go|roll)\b(?P<before>.{0,60}?) back\b(?P<after>.*)"
    r"|(?:revert|undo|restore|uncomment|re-?enable|re-?add) (?!.*\byour?\b)(?P<what>.+)"
)
_BRINGS = re.compile(
    r"(?:(?:change|set|switch|rename|replace|lower|raise|reduce|increase|bump|go|revert)\b"
    r".{0,80}? (?:to|with)|use|make (?:it|that)) (.+)"
)
_TAKES = re.compile(
    r"(?:remove|delete|drop|move|extract|inline|replace|take out|clean up|get rid of) "
    r"(.+?)(?: (?:from|in|into|to|with|out) .*)?$"
)


class Request(Struct):
    # The terms of the whole prompt.
    terms: list[int] = []
    # The terms of each thing to put in, to take out, and to have as it was.
    brings: list[list[int]] = []
    takes: list[list[int]] = []
    restores: list[list[int]] = []
    # The corrections that "change it back" means.
    latest_edits: list[str] = []
    discards_all: bool = False
    answers_notes: bool = False
    # The person says that they took the agent's work back, and forbids none of it.
    took_back: bool = False
    # They ask for the same work again, as after a rewind.
    repeats: bool = False


REQUESTS = Table("requests", Request)


def note(context: Context, prompt: str) -> Request:
    text, earlier = _plain(prompt), latest(context)
    request, forbids = Request(terms_of(text)), bool(_BAN.search(text))
    for order in _orders(text):
        request.discards_all |= bool(_DISCARDS_ALL.match(order))
        request.repeats |= bool(_TRIES_AGAIN.match(order))
        if brings := _BRINGS.match(order):
            request.brings.append(terms_of(brings[1]))
        if takes := _TAKES.match(order):
            request.takes.append(terms_of(takes[1]))
        if back := _GOES_BACK.match(order):
            request.restores.append(terms_of(" ".join(filter(None, back.groups()))))
    recent = [edit.divergence_id for edit in recent_edits(context)]
    request.latest_edits = recent if [] in request.restores else []
    request.answers_notes = not forbids and bool(_ANSWERS_NOTES.search(text))
    request.took_back = not forbids and bool(_TOOK_BACK.search(text))
    is_much_the_same = bool(recent) and len(earlier.terms) > 1 and set(earlier.terms) <= set(request.terms)
    request.repeats = not forbids and (request.repeats or request.took_back or is_much_the_same)
    context.state.put(REQUESTS, context.header.session_id, value=request)
    return request


def latest(context: Context) -> Request:
    """A sub-agent works on its main session's request, unless it has been given one by a person."""
    sessions = dict.fromkeys([context.header.session_id, main_session(context.header.session_id)])
    return next(filter(None, (context.state.get(REQUESTS, each) for each in sessions)), None) or Request()


def regretted_edits(context: Context, prompt: str) -> list[str]:
    """The ids of the person's own corrections that the prompt asks the agent to undo."""
    mentions = context.state.get(MENTIONS, context.header.session_id)
    if not (mentions and any(map(_REGRETS.match, _orders(_plain(prompt))))):
        return []
    terms = terms_of(prompt)
    named = [edit for edit in mentions.edits if is_about(terms, edit.terms)]
    return [edit.divergence_id for edit in named or mentions.edits[-1:]]


def asks_for(request: Request, path: str, old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether the request is for the lines `old` to become `new`."""
    was, now = (set(terms_of("\n".join(lines))) for lines in (old, new))
    only_notes = is_prose(path) or all(is_comment(line) for line in old if line.strip())
    return (
        request.discards_all
        or (request.answers_notes and bool(was) and only_notes)
        or any(_names(thing, now, but_not=was) for thing in request.brings)
        or any(_names(thing, was, but_not=now) for thing in request.takes)
        or any(_names(thing, {*was, *now, *terms_of(basename(path))}, set()) for thing in request.restores)
    )


def _names(thing: list[int], terms: set[int], but_not: set[int]) -> bool:
    """Half of its words are among the terms, and one of them tells the two sides apart."""
    found = terms.intersection(thing)
    return 2 * len(found) >= len(thing) and bool(found - but_not)


def _plain(prompt: str) -> str:
    return prompt.lower().replace("\u2019", "'")


def _orders(text: str) -> Iterator[str]:
    """The clauses that may open with an order's verb."""
    for clause in list(filter(None, map(_without_opening, _CLAUSE_END.split(text))))[:_MAX_ORDERS]:
        if not _NO_ORDER.match(clause):
            yield from map(_without_opening, _AND.split(_RATHER_THAN.sub("", clause), maxsplit=3))


def _without_opening(clause: str) -> str:
    return _OPENING.sub("", clause.strip(), count=1)
