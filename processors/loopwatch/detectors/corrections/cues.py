"""How corrections open, in lower-case English. Each cue is matched at the start of a clause."""

import re
from typing import Literal

Kind = Literal["no", "rule", "preference", "repeat"]


def _any_of(*cues: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(cues)})(?!(?<=\w)\w)")


_THAT_IS = r"(?:that|this|it|these|those|(?:your|the) \S+(?: \S+)?)(?:'s| is| was| are| were)"
_INSTEAD = r".{1,80}?(?:\binstead|\brather than|(?<! is)(?<! are)(?<! does)(?<! do)(?<! if),? not)"

CUES: dict[Kind, re.Pattern[str]] = {
    "repeat": _any_of(
        r"(?:i|we)(?:'ve| have)?(?: already| just)? (?:told you|asked (?:you|for))",
        r"i(?: already| just)? said(?: (?:to|not|no|never|don't|use|that|it|this|before|earlier)|[,:])",
        r"i(?:'ve| have)? (?:already|just) said",
        r"(?:as|like) i(?:'ve)?(?: already)? (?:said|told you|asked)",
        r"how many times (?:do|have|must) i|didn't i (?:say|tell|ask)",
        r"(?:once )?again[,:](?! thank| great| good)|for the (?:second|third|last|\w+th) time",
        r"you(?:'re| are)? (?:still(?! there| here| working)|keep|again)|you did it again",
    ),
    "no": _any_of(
        r"(?:no+|nope|nah)(?:\s*[,!:;\u2013\u2014]|\.(?!\w)|\s+-|$)",
        r"(?:no+|nope|nah) (?:no|not|don'?t|do not|use|that|this|it|i|you|we|the|please)",
        r"(?:wrong|incorrect)(?: \w+)?(?:[,.!:;]| -|$)",
        r"not (?:like (?:that|this)|that|there|what i|quite)|not (?:a|an|the|in) [^,]{1,30},",
        _THAT_IS + r"(?: (?:all|still|just|completely|totally))? (?:wrong|incorrect|backwards|a mistake)",
        _THAT_IS + r"(?: still)?(?: not|n't) (?:right|correct|(?:what|how|where) (?:i|we)|the (?:right|way))",
        r"you(?:'ve| have)?(?: just)? (?:forgot(?:ten)?|missed|broken?|misunderstood|misread|ignored)",
        r"you (?:should(?:n't| not| never| have)|were(?:n't| not)? supposed|must not|didn't|did not)",
        r"you(?:'re| are) (?:wrong|not supposed)|you \w+ (?:\w+ )?(?:the )?wrong",
        r"i (?:didn't|did not|never) (?:ask|say|want|mean|tell)|i (?:meant?|wanted(?! to))",
        r"(?:undo|revert|roll back) (?:that|this|it|those|your|what you|the (?:last )?(?:change|edit)s?)",
        r"(?:put|change|move|switch) (?:it|that|them|this) back",
        r"(?:stop|quit) \w+ing|stop[,.!] \w+",
        r"(?:don'?t|do not) \w+",
        r"(?:that|this|your \w+) broke",
        r"(?:that|this)(?:'s| is)(?: way| much| far)? (?:too (?:compl\w+|verbose|long|clever)|overkill)",
    ),
    "rule": _any_of(
        r"(?:always|never) (?!(?:an?|the)\b|\w+[^s]s\b|\w+[^e]ed\b)\w+",
        r"avoid \S+|no more (?!errors|failures|questions|changes)\w+",
        r"from now on|going forward|in (?:the )?future(?!,? (?:we|i|it) (?:might|may|could|will))",
        r"next time(?! (?:the|a|an|it|i|we)\b)",
        r"(?:you|we) (?:(?:should|must) )?(?:always|never) (?!\w+ed\b|had|got|get|see)\w+",
        r"we (?:don't|do not) (?:use|do|allow|write|put|commit|mock)",
        r"(?:make sure |be sure )?(?:to|you) (?:always|never)",
        r"in this (?:repo|repository|project|codebase),? (?:we|always|never|use)",
        r"our (?:convention|rule|style) is",
    ),
    "preference": _any_of(
        r"(?:i|we)(?:'d| would)?(?: really| much)? (?:prefer|rather)|prefer \S+",
        r"i (?:really )?(?:don't|do not) (?:like|want)|i (?:hate|dislike)",
        r"(?:(?:let's|we|you should|i(?:'d like| want) you to) )?use " + _INSTEAD,
        r"i want .{1,60}?(?:\binstead|, not)|(?:it's|it is|it would be) better to",
        r"(?:call|name|make|do|put|write|keep) (?:it|that|this|them) .{1,60}?(?:\binstead|, not)",
        r"(?:instead of|rather than) .{1,80}? use|instead,",
        r"(?:it|that|this|the \S+(?: \S+)?) should (?:be|have been) " + _INSTEAD,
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
)

# These also turn up as the limits of a new request, so they count only where the prompt starts with them.
ONLY_FIRST = _any_of(
    r"no|nope|nah|don'?t|do not|avoid|not|use|prefer|instead|stop|undo|revert|again|i (?:don't |do not )?want"
)

# What may come before a cue that starts the prompt.
LEAD_IN = re.compile(
    r"(?:(?:ok(?:ay)?|oh(?: no)?|ah|hmm*|ugh|hey|well|wait|hold on|actually|sorry|please|pls|but|and|also|"
    r"so|just|thanks|thank you|good|great|nice|yes|yeah|remember|note|important|btw)\b[\s,.:;!-]*)*"
)
VERDICT = re.compile(
    r"(?:that|this|it|looks?|works?|almost|close|better|fine|perfect)\b[\w' ]{0,25}|why (?:did|are) you .*"
)
POLITE_ORDER = re.compile(r"(?:can|could|would) you (?:please )?(?=(?:stop|not|use|undo|revert|avoid) )")
