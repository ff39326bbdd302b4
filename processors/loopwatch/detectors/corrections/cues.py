"""How corrections open, in lower-case English. Each cue is matched at the start of a clause."""

import re
from typing import Literal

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
