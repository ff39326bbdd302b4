"""An edit that the person also explains counts once, whichever of the two comes first.

The two are about the same thing when the prompt uses a word of the changed lines or names the file, says
"I changed …", or has no subject of its own ("no, that is wrong"). Of an edit, only checksums are stored.
"""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from posixpath import basename
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.lines import Hunk
from loopwatch.detectors.context import Context
from loopwatch.detectors.sessions import SESSIONS
from loopwatch.detectors.workspace.authorship import Author, Diff
from loopwatch.events.outputs import Correction
from loopwatch.state.table import Table

_MAX_TERMS = 200
_MAX_READ_CHARS = 20_000
_MAX_EDITS = 8
_OWN_EDIT = re.compile(
    r"\bI(?:['\u2019]ve| have| had to)?(?: just| already| manually)? "
    r"(?:changed?|fix(?:ed)?|corrected|renamed?|replaced?|removed?|revert(?:ed)?|edited|rewrote|swapped)\b"
    r"|\b(?:see|keep|like) my (?:edit|change|fix)",
    re.IGNORECASE,
)
_WORD = re.compile(r"(?<![\w-])[\w-]++\.[a-z]{1,4}(?![\w(])|\w+|[<>=!]=+|&&|\|\||[<>]")
_FILLERS = frozenset(
    """
    a about actually again all already also always am an and any anymore are aren as asked at avoid bad be
    because been before but by can could d did didn do does doesn doing don done dont ever everywhere for
    from future going forward had has have here how i if in incorrect instead into is isn it its just keep
    let like ll m make me meant mistake more must my need never no nope not now of oh ok okay on or our
    please prefer quite rather re really remember right s said should shouldn so still stop sure t than thanks
    that the their them then there these they this those time to told too us use used using ve wait want
    wanted was wasn way we were what when which will with won would wrong yes you your
    """.split()  # noqa: SIM905
)


class Mention(Struct, frozen=True):
    turn: int
    terms: list[int]
    divergence_id: str = ""
    # Of a prompt, masked: it becomes the reason for the edit that it explains.
    text: str = ""


class Mentions(Struct):
    edits: list[Mention] = []
    # The session's latest verbal correction, until an edit takes it over.
    said: Mention | None = None


MENTIONS = Table("correction-mentions", Mentions)


def terms_of_edit(path: str, diff: Diff, hunks: list[Hunk]) -> list[int]:
    lines = (
        line[:_MAX_READ_CHARS]
        for hunk in hunks
        for line in (*diff.old[hunk.old_start : hunk.old_end], *diff.new[hunk.new_start : hunk.new_end])
    )
    words = subject_words("\n".join(islice(lines, _MAX_TERMS))[:_MAX_READ_CHARS])
    return _terms([basename(path).lower(), *words])


def note_edit(context: Context, agent: str, edit: Mention, authors: Collection[Author]) -> Mention | None:
    """Remember a silent correction. Return the verbal one that announced it, if there is one."""
    announced = None
    for session_id in dict.fromkeys([context.header.session_id, agent]):
        if session := context.state.get(SESSIONS, session_id):
            mentions = context.state.edit(MENTIONS, session_id)
            mentions.edits = [*mentions.edits[1 - _MAX_EDITS :], replace(edit, turn=session.turn)]
            said = mentions.said
            if announced or not said or said.turn != session.turn:
                continue
            # A prompt cannot be about lines that the agent wrote in answer to it.
            is_answer = any(author.is_of(session_id) and author.turn >= said.turn for author in authors)
            if not is_answer and is_about(said.terms, edit.terms):
                announced, mentions.said = said, None
    return announced


def recent_edits(context: Context) -> list[Mention]:
    """The corrections made in this turn or the one before."""
    mentions = context.state.get(MENTIONS, context.header.session_id)
    return [edit for edit in mentions.edits if edit.turn >= context.turn - 1] if mentions else []


def explained_edits(context: Context, prompt: str, objects: bool) -> list[str]:
    """The ids of the recent corrections that the prompt is about."""
    edits = recent_edits(context)
    if not (edits and (objects or _OWN_EDIT.search(prompt))):
        return []
    terms = _terms_of_prompt(prompt)
    return [edit.divergence_id for edit in edits if is_about(terms, edit.terms)]


def note_prompt(context: Context, correction: Correction) -> None:
    terms = _terms_of_prompt(correction.user_content)
    said = Mention(context.turn, terms, correction.divergence_id, correction.diff_summary)
    context.state.edit(MENTIONS, context.header.session_id).said = said


def _terms_of_prompt(prompt: str) -> list[int]:
    """Empty for a prompt that fits any edit."""
    return [] if _OWN_EDIT.search(prompt) else terms_of(prompt)


def is_about(said: list[int], edited: list[int]) -> bool:
    return not said or not set(said).isdisjoint(edited)


def terms_of(text: str) -> list[int]:
    return _terms(subject_words(text[:_MAX_READ_CHARS]))


def _terms(words: Iterable[str]) -> list[int]:
    return [crc32(word.encode()) for word in islice(dict.fromkeys(words), _MAX_TERMS)]


def subject_words(text: str) -> list[str]:
    """The words of a text that say what it is about."""
    words = []
    for word in _WORD.findall(text.lower()):
        # `cart.py` may be a file, and `log.info` two names.
        for part in dict.fromkeys([word, *word.split(".")]) if "." in word else (word,):
            if part not in _FILLERS and part not in ("py", "js", "ts"):
                words.append(part.removesuffix("s") if len(part) > 3 and "." not in part else part)
    return words
