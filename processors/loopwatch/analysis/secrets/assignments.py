"""Values that are given to a telling name: in code, data, environments, flags, markup and prose."""

import re
from collections.abc import Iterator

from loopwatch.analysis.secrets.bare_values import bare_span
from loopwatch.analysis.secrets.names import SECRET_WORDS, Strength, strength_of
from loopwatch.analysis.secrets.values import (
    Span,
    is_hex,
    is_placeholder,
    looks_random,
    mixes_letters_and_digits,
    occurrences,
    repeats_name,
    words_of,
)

STEMS = ("key", "pass", "token", "secret", "pw", "auth", "cred", "sig=", "signature=")
_REACH_CHARS = 120
_NAME_REST = re.compile(r"(?:\w|[.-](?=\w)){0,60}+", re.ASCII)
_NAME_CHARS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_SPACED_KIND = re.compile(r"\b(?:api|secret|access|private|auth|license|bearer) $", re.IGNORECASE)
_QUOTE = r"""(?:[bBrRuUfFL@]{1,2}|u8)?(?P<quote>\"\"\"|'''|\\{0,3}["']|`)"""
_TYPE = r"(?:[ ]?:[ ]?(?:&'static[ ])?[\w.&\[\]|<>?, ]{1,40}?(?=[ ]?=)|[ ]string|\[\d{0,4}\])"
_WRAPPER = r"(?:(?:Secret(?:Str|Bytes)?|String::from|Some|new[ ]String|\[\]byte|std::string)?\(\s{0,40})"
# What joins a name to a quoted value.
_TO_QUOTED = re.compile(
    rf"""(?:\\{{0,3}}["'`]|\*\*)?[\])]?
    (?: {_TYPE}?[ \t]{{0,40}}(?P<assign>[:?]?=>?|:|[=!]==?|\|\||\?\?|or\b|<-)(?:\*\*)?\s{{0,40}}{_WRAPPER}?
      | (?P<argument>,[ ]?(?:default=)?)
      | (?P<call>(?:\.equals)?\()
      | (?:[ ](?:for|of)(?:[ ][\w.@-]{{1,30}}){{1,3}}?)?[ ](?:is|was|to|be)(?:[ ]now)?:?[ ]
      | ,?\s{{1,40}}"?value"?[:=][ ]?
      | (?P<space>[ \t]{{1,40}})
    ){_QUOTE}""",
    re.VERBOSE,
)
_CONTENT = {
    '"': re.compile(r'(?:[^"\\\r\n]|\\[^\r\n])*+'),
    "'": re.compile(r"(?:[^'\\\r\n]|\\[^\r\n])*+"),
    "`": re.compile(r"[^`\r\n]*+"),
    "\\": re.compile(r"""[^"'\\\r\n]*+"""),
}
_TO_LIST = re.compile(r"""["']?[ ]?[:=][ ]?\[""")
_STRING = r"""\s{0,80}(["'])([^\s"']{1,4000})\1"""
_NEXT_ITEM = re.compile(f",?{_STRING}")
_NEXT_PART = re.compile(rf"(?:[ ]\+)?{_STRING}")
_OBJECTS = (" to ", " `")
_SETTING_VERB = re.compile(r"\b(?:(?:re)?set|chang|updat|rotat|switch)", re.IGNORECASE)
_SETTER = re.compile(r"""(?:get|set|put|env|define|add|header|property|fetch|config)\w{0,12}\(["']$""", re.I)
_SENTENCE = re.compile(
    r"\b(?:must|enter|required|invalid|please|missing|cannot|should|not|the|for|to)\b|[:?]\s*$", re.IGNORECASE
)


def spans(text: str, lower: str) -> Iterator[Span]:
    done = 0
    for at in sorted(at for stem in STEMS for at in occurrences(lower, stem)):
        if at < done:
            continue
        head = text[max(at - _REACH_CHARS, 0) : at]
        start = at - (len(head) - len(head.rstrip(_NAME_CHARS)))
        done = end = _NAME_REST.match(text, at).end()  # type: ignore[union-attr]
        if text[start - 1 : start] == "\\" and text[start] in "nrt":
            start += 1
        name = text[start:end]
        if kind := _SPACED_KIND.search(text, max(start - 8, 0), start):
            name = kind[0] + name
        if name.endswith(("s", "S")) and (opening := _TO_LIST.match(text, end)):
            if strength_of(name[:-1]) is Strength.CERTAIN:
                yield from _further_strings(text, opening.end(), _NEXT_ITEM)
            continue
        # In "pass to" and "pass `x`" it is a verb.
        if not (strength := strength_of(name)) or (name.lower() == "pass" and text.startswith(_OBJECTS, end)):
            continue
        before = text[max(start - _REACH_CHARS, 0) : start].rpartition("\n")[2]
        if joint := _TO_QUOTED.match(text, end):
            found = _quoted_span(text, joint, name, strength, before)
        else:
            found = bare_span(text, end, name, strength, before)
        if found:
            done = found[-1][1]
            yield from found


def _quoted_span(text: str, joint: re.Match[str], name: str, strength: Strength, before: str) -> list[Span]:
    quote = joint["quote"]
    content = _CONTENT[quote[0]].match(text, joint.end())
    if content is None or not (value := content[0]):
        return []
    # In `print("password: " + x)` the quote ends a string.
    in_string = (before + text[joint.start() : joint.start("quote")]).count(quote) % 2
    if in_string and (value[0] in " \t,+)]};.%:>" or not text.startswith(quote, content.end())):
        return []
    is_flag = name.startswith("--")
    if joint["argument"] and not (is_flag or _SETTER.search(before)):
        return []
    if joint["call"] and joint["call"] == "(" and not re.search(r"(?:^|\.)(?:set|with)|\.password$", name):
        return []
    if joint["space"] and not (is_flag or name.isupper() or before.endswith("#define ")):
        strength = min(strength, Strength.LIKELY)
    # As in "renamed `password` to `phrase`", where both are names.
    if joint[0] == "` to `" and not _SETTING_VERB.search(before):
        strength = Strength.WEAK
    if (value.startswith("-") and is_flag) or not _is_secret(value, name, strength):
        return []
    is_in_brackets = "(" in joint[0]
    rest = _further_strings(text, content.end() + 1, _NEXT_PART) if is_in_brackets else []
    return [content.span(), *rest]


def _further_strings(text: str, at: int, following: re.Pattern[str]) -> list[Span]:
    found = []
    while match := following.match(text, at):
        at = match.end()
        if not is_placeholder(match[2]):
            found.append(match.span(2))
    return found


def _is_secret(value: str, name: str, strength: Strength) -> bool:
    if is_placeholder(value) or value.endswith("REDACTED") or value.startswith("-----"):
        return False
    if looks_random(value) and not is_hex(value):
        return True
    if strength is Strength.WEAK:
        # Under a plain `key`, hexadecimal text is usually a digest or an id.
        return len(value) >= 32 and value.isalnum() and is_hex(value) and name.isupper() and "_" in name
    words = words_of(value)
    # As in secret = "DB_SECRET".
    names_a_variable = value.isupper() and value.isidentifier() and not SECRET_WORDS.isdisjoint(words[-1:])
    if names_a_variable or (repeats_name(value, name) and not value.isdigit()):
        return False
    if " " in value:
        is_sentence = _SENTENCE.search(value) or (value[0].isupper() and SECRET_WORDS.intersection(words))
        return strength is Strength.CERTAIN and not is_sentence
    if strength is Strength.CERTAIN:
        return len(value) >= 3 and value not in ("str", "string")
    if mixes_letters_and_digits(value):
        return len(value) >= 6
    return len(value) >= 12 and (len(words) == 1 or value.count("-") >= 2 or name.isupper())
