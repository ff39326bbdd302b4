"""Whether a prompt objects to what the agent did.

English is judged by a linear model over words, short runs of words, cues and the situation. Its weights come
from `python -m benchmarks.spoken --write`, which must be run again when a feature changes. Other languages
are judged by a table of plain objections.
"""

import re
from collections.abc import Container
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Literal, NamedTuple

import orjson

from loopwatch.analysis.plain_objections import is_plain_objection

Form = Literal["repeat", "rule", "preference", "ban"]

WEIGHTS_FILE = "objection_weights.json"
_MAX_READ_CHARS = 2000
# An objection comes early. Further on, a long request is full of "don't" and "wrong" that correct nothing.
_MAX_WORDS = 40
_MAX_FORM_CHARS = 160

# Commands, and what an agent's program writes in the person's name.
_NOT_TYPED = ("/", "!", "<", "{", "Implement the following plan:")
_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*+`|\"[^\"\n]*+\"|https?://\S++|\n[ \t]*+(?:[-*] |\d++[.)] )[^\n]*+|^>[^\n]*+",
    re.DOTALL | re.MULTILINE,
)
_NEGATED = re.compile(
    r"(?:(?<=\w)n't|(?:(?<=\bdo)|(?<=\bdid)|(?<=\bdoes)|(?<=\bis)|(?<=\bca))nt|(?<=\bca)nnot)\b"
)
_TOKEN = re.compile(r"\w++(?:[-./]\w++)*+|[.!?\n]++|[,;:\u2013\u2014]| - ")
_FAILURE = re.compile(
    r"(?:Error|Exception)\b|\b(?:FAIL|FAILED|ERROR|ERR!|Traceback)|\b(?:error|fatal|panic)(?::|\[| TS\d)"
)
# Words that mean much the same here share their weight, so a rare one counts too.
_WORD_CLASSES = {
    "FAULT": """wrong incorrect incorrectly backwards mistake mistaken bad worse ugly yuck useless pointless
        hack hacky workaround overkill over-engineered overengineered overcomplicated complicated verbose
        redundant unnecessary duplicate duplicated duplicates duplicating misleading confusing weird strange
        odd messy sloppy lazy terrible awful nonsense deprecated outdated swapped inconsistent invalid
        disagree""",
    "FAILS": """fail fails failed failing broke broken breaks crash crashes crashed crashing hangs freezes
        throws disappeared missing regression leaking flickers""",
    "SLIPPED": """forgot forgotten missed ignored ignoring skipped misunderstood misread overwrote deleted
        removed hardcoded hardcoding invented hallucinated dropped undid""",
    "UNDO": "undo revert reverted rollback roll restore scrap scratch back rid",
    "PRAISE": """good great perfect nice fine thanks thank awesome excellent cool happy lgtm works worked love
        better brilliant""",
    "CHORE": """commit push pull merge rebase deploy release branch pr changelog readme docs review continue
        proceed summarize""",
    "NEW": "add create implement build write support also next another",
    "DOUBT": "hmm hm hmmm umm um erm ehh ugh huh wait hold hang wtf argh seriously",
    "YES": "yes yeah yep yup sure ok okay alright",
    "NO": "no nope nah noo nooo",
    "RATHER": "instead rather prefer",
    "RULE": "always never avoid stop quit",
    "TOLD": "told said asked meant wanted expected agreed supposed",
    "ASK": "what how where which when who",
    "BE": "is are was were s re m am",
    "THAT": "that this it these those",
    "MAY": "can ca could would will wo",
}
CLASS_OF = {word: name for name, words in _WORD_CLASSES.items() for word in words.split()}


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Set forms at the start of a clause. They are evidence for the model, and say what kind of correction it is.
_FORMS: dict[Form, re.Pattern[str]] = {
    "repeat": _any_of(
        r"(?:as |like )?(?:i|we)(?:'ve| have)?(?: already| just)? (?:told you|said|asked (?:you|for))",
        r"i keep telling|how many times|again[,:]|why .{1,80} i asked",
        r"you(?:'re| are)? (?:still|keep) (?!going)\w+ing",
    ),
    "rule": _any_of(
        r"(?:(?:you|we|\w+s) (?:should |must )?|make sure (?:to|you) )?"
        r"(?:always|never) (?!mind|an? |\w+(?:[^s]s|[^e]ed)\b)",
        r"avoid |from now on|going forward|next time(?! the)|in this (?:repo|project|codebase)",
        r"we do(?:n't| not) use|no (?:\w+ )?\w+s,? please",
    ),
    "preference": _any_of(
        r"(?:i|we)(?:'d| would)? (?:prefer|rather)|prefer |i (?:do|would)(?:n't| not) (?:like|want|use)",
        r"instead of |rather than |(?:it's |it is )?better to ",
        r"(?:i'd like you to|i want|use|call it|it should|raise|return) "
        r".{1,80}?(?:instead|rather than|, not )",
    ),
    "ban": _any_of(
        r"(?:don'?t|do not) (?!worry|forget|know|mind|you|we)\w", r"(?:stop|quit) \w+ing|not use\b"
    ),
}
_REFUSED = re.compile(
    r"\b(?:don'?t|do not|never|stop|avoid|instead of|rather than|(?<=, )not|no(?: more)?) "
    r"(?:(?:ever|us|add|writ|put|putt|call|creat|mak|touch|edit|chang|leav|import)(?:e|ing)? )*+"
    r"(?:(?:an?|the|any(?! (?:in|for|as|types?)\b)|my|our|your|new|more|extra|so|many|all"
    r"|these|those|such) )*+(?P<as_code>`|(?=any\b))?(?P<thing>\w[\w.-]*\w)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s++|\n\s*+")
_CLAUSE = re.compile(r"(?:^|[,;:] | but | - )(?:(?:please|just|also|and|actually,?|(?:can|could) you) )*+")
_MAX_SENTENCES = 3
# Kinds of evidence, each in many wordings, so that a few examples teach the weight of them all. They are
# matched against a prompt in which each word of a class is the class's name and each clause ends with `|`.
_CUES = {
    "persists": _any_of(
        r"\bstill (?!need|have to|want|PRAISE|working)|\bsame (?:error|issue|problem|result)",
        r"\b(?:FAILS|FAULT|SLIPPED|error)\b[^|]{0,40} again",
        r"\bnothing (?:changed|happens)|\bNO (?:change|difference) ",
    ),
    "does not work": _any_of(
        r"\bnot (?:\w+ ){0,3}?(?:work\w*|PRAISE|right|correct\w*|true|fix(?:ed)?|help)\b",
        r"\bnot (?:\w+ ){0,3}?(?:(?:ideal|needed|necessary)\b|match|exist|sense)",
        r"\bnot (?:\w+ ){0,3}?(?:compil|show|see\b|seeing|render|display|updat|load|appear)",
    ),
    "went wrong": _any_of(
        r"\b(?:BE|looks?|seems?|feels?) (?:\w+ ){0,2}?(?:FAULT|FAILS|too \w+|off)\b|\| too \w+",
        r"\bi (?:BE )?get(?:ting)? (?:an? |THAT )?(?:[45]\d\d|\w*error)",
        r"\bnow\b[^|]{0,40}\b(?:FAILS|errors?|not)\b|\b(?:FAILS|errors?|not)\b[^|]{0,40}\bnow \|",
    ),
    "blames": _any_of(
        r"(?<!MAY )(?<!do )(?<!if )\byou (?:\w+ )?"
        r"(?:SLIPPED|FAILS|not|should have|keep|only|changed|added|used|left|made)\b",
        r"\byour (?:last )?(?:change|fix|edit|code|version)\w*+(?! (?:\w+ )?PRAISE)",
    ),
    "asks why": _any_of(
        r"\bwhy (?:\w+ ){0,2}?(?:did|do|BE|MAY|have) (?:not )?(?:you|we)\b",
        r"\bBE you sure|\bdid you (?:even|actually)",
    ),
    "restates": _any_of(r"\bi (?:\w+ ){0,2}?(?:TOLD|mean|talking|referring|asking)\b", r"\bnot ASK i\b"),
    "dislikes": _any_of(
        r"\bi (?:\w+ )?(?:do|did|MAY) not (?:\w+ )?(?:like|want|think|agree|need)|\bnot a fan",
        r"\b(?:should|must) not\b|\b(?:we|you) do not need|\bNO need (?:for|to)",
    ),
    "takes back": _any_of(
        r"\bUNDO (?:THAT|the|your|ASK|UNDO|of|to how|to the (?:old|previous))\b|\bTHAT UNDO\b",
        r"\b(?:remove|delete|drop|take) [^|]{0,40}(?:again|you (?:just )?added)",
    ),
    "exists": _any_of(r"\balready (?:have|has|does|exists?|an?|been|handle\w*)\b", r"\bBE already"),
    "contrasts": _any_of(r"\| not (?!sure|yet|now|FAULT)", r"\bRATHER (?:of|than)\b"),
}
# Evidence that a prompt corrects nothing.
_CALM_CUES = {
    "owns up": _any_of(
        r"\bmy (?:FAULT|fault)|\byou BE right",
        r"\bi (?:\w+ )?(?:SLIPPED|messed|had to)\b|\bi BE (?:FAULT|FAILS)",
    ),
    "resumes": _any_of(r"\b(?:retry|resume|carry on|go ahead|go on|keep going)\b", r"\bleft off"),
    "asks": _any_of(r"^\| (?:(?:YES|DOUBT|and|so|\|) )*+(?:ASK|BE|do|does|did|MAY|should) (?!not)"),
    "approves": _any_of(
        r"^\| (?:(?:NO|YES|THAT|BE|looks?|all|i|think|now|\|) )*+(?:PRAISE|right|correct)\b",
        r"^\| (?:NO (?:\| )?)++(?:i think )?(?:THAT|ASK you|yours?|you|all|everything|i) "
        r"(?:(?!not )\w+ ){0,4}?(?:PRAISE|YES|right|correct|like|agree|sense|pass\w*|enough)\b",
        r"^\| (?:NO (?:\| )?)++(?:leave|keep) THAT (?:\||as|like|THAT way)",
    ),
    "asks for a view": _any_of(
        r"\bdo you think|\byour (?:opinion|suggestion)", r"\bASK about|\bBE THAT (?:PRAISE|worth|possible)"
    ),
    "sets a task": _any_of(
        r"^\| (?:(?:YES|PRAISE|now|please|and|then|\|) )*+(?:NEW|fix|run|make|update|CHORE) "
    ),
    "supposes": _any_of(r"\b(?:if|unless|whether|in case)\b"),
}
# These mean something else in each situation: a "no" may only answer the agent's question.
_SITUATED = frozenset(
    {"bias", "^NO", "^^YES", "?", "FAILS", "FAULT", "CHORE", "RATHER"}
    | {"cue of any kind", "cue asks", "cue pasted failure", "form at the start"}
)
_LEAD_IN = frozenset({"YES", ",", ".", "oh", "ah", "so", "well", "please", "and", "hey", "sorry"})


class Situation(NamedTuple):
    """What came before a prompt."""

    # Whether an agent has done anything in the session; edited since the last prompt; ended with a question.
    has_worked: bool = True
    has_edited: bool = False
    has_asked: bool = False
    # `rejection` or `interruption`.
    after: str | None = None


def is_objection(prompt: str, situation: Situation, weights: dict[str, int] | None = None) -> bool:
    if prompt.startswith(_NOT_TYPED):
        return False
    if situation.has_worked and (is_plain := is_plain_objection(prose_of(prompt))) is not None:
        return is_plain
    weights = weights or _weights()
    # Whole numbers, so that the order of a set cannot change the sum.
    return sum(weights.get(feature, 0) for feature in features(prompt, situation, weights)) > 0


def form_of(prompt: str) -> tuple[Form | None, str]:
    """The first set form in the prompt, and the sentence that has it with the next; or else the first two."""
    sentences = _SENTENCE_END.split(prompt[:_MAX_READ_CHARS].strip(), _MAX_SENTENCES + 1)
    for number, sentence in enumerate(sentences[:_MAX_SENTENCES]):
        plain = "" if number and sentence.startswith(("-", "*")) else prose_of(sentence).lower()
        for clause in _CLAUSE.finditer(plain, 0, _MAX_FORM_CHARS):
            for form, pattern in _FORMS.items():
                if pattern.match(plain, clause.end()):
                    return form, " ".join(sentences[number : number + 2])
    return None, " ".join(sentences[:2])


def refused_thing(rule: str) -> str | None:
    """What a typed rule forbids, in a word: `print` in "Don't use print" and in "No more prints, please"."""
    found = _REFUSED.search(rule.lower().replace("\u2019", "'"))
    # A common word may be a keyword or a type, as `any` is.
    is_thing = found and (found["as_code"] is not None or found["thing"] not in CLASS_OF)
    return found["thing"].removesuffix("s") if found and is_thing else None


def prose_of(prompt: str) -> str:
    """The start of a prompt, without code, quotations, links and lists."""
    return _NOT_PROSE.sub(" _ ", prompt[:_MAX_READ_CHARS].replace("\u2019", "'")).strip()


def words_of(prompt: str) -> list[str]:
    tokens = _TOKEN.findall(_NEGATED.sub(" not", prose_of(prompt).lower()))[:_MAX_WORDS]
    return [
        x if x[0].isalnum() else "?" if "?" in x else "." if x[0] in ".!\n" else ","
        for x in tokens
        if x != "_"
    ]


def features(prompt: str, situation: Situation, vocabulary: Container[str]) -> set[str]:
    """A word outside `vocabulary` counts only as some word."""
    typed = words_of(prompt)
    words = [word if word in vocabulary or word in CLASS_OF else "_" for word in typed]
    classes, clauses = [CLASS_OF.get(word, word) for word in words], _clauses(words)
    opening = [*(each for each in classes[:6] if each not in _LEAD_IN), "$", "$"]
    found = {"bias", *words, *classes, f"^{opening[0]}", f"^{opening[0]} {opening[1]}", f"^^{clauses[1]}"}
    found |= {f"{first} {second}" for first, second in pairwise(clauses)}
    found |= {" ".join(run) for run in zip(clauses, clauses[1:], clauses[2:], strict=False) if "_" not in run}
    found.add(f"length {len(words).bit_length()}")
    shape = " ".join(_clauses(typed))
    cues = {name for name, pattern in (_CUES | _CALM_CUES).items() if pattern.search(shape)}
    if opening[0] == "NO" and "NO |" in shape and "approves" not in cues and not situation.has_asked:
        cues.add("refuses")
    elif opening[0] == "NO" and "approves" in cues:
        cues.add("agrees")
    if not cues.isdisjoint(_CUES):
        cues.add("of any kind")
    if _FAILURE.search(prompt, 0, _MAX_READ_CHARS):
        cues.add("pasted failure")
    found |= {f"cue {name}" for name in cues}
    form, text = form_of(prompt)
    if form:
        place = "at the start" if prompt.startswith(text[:20]) else "further on"
        found |= {"form of any kind", f"form {form}", f"form {place}"}
    flags = situation._asdict() | {"first": not situation.has_worked, situation.after or "": situation.after}
    return found | {f"{flag}: {each}" for flag, holds in flags.items() if holds for each in found & _SITUATED}


def _clauses(words: list[str]) -> list[str]:
    return ["|" if x in (".", ",", "?", "but") else CLASS_OF.get(x, x) for x in (".", *words, ".")]


@cache
def _weights() -> dict[str, int]:
    weights: dict[str, int] = orjson.loads(files("loopwatch.analysis").joinpath(WEIGHTS_FILE).read_bytes())
    return weights
