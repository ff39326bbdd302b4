"""Values that are given to a telling name: in code, data, environments, flags, markup and prose."""

import re
from collections.abc import Iterator

from loopwatch.analysis.secrets.values import (
    APP_PASSWORD,
    MASK,
    SECRET_WORDS,
    Span,
    Strength,
    is_hex,
    is_placeholder,
    looks_random,
    mixes_letters_and_digits,
    occurrences,
    repeats_name,
    strength_of,
    words_of,
)

STEMS = (
    "key",
    "pass",
    "token",
    "secret",
    "pw",
    "auth",
    "cred",
    "sig=",
    "signature=",
    "psk",
    "mnemonic",
    "salt",
)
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
      | ["'\])]{{0,3}}\.(?:fill|type|send_keys|sendKeys)\(
      | (?P<argument>["']?,[ ]?(?:default=)?)
      | (?P<call>(?:\.equals)?\()
      | (?:[ ](?:for|of)(?:[ ][\w.@-]{{1,30}}){{1,3}}?)?[ ](?:is|was|to|be)(?:[ ]now)?:?[ ]
      | ,?\s{{1,40}}"?value"?[:=][ ]?
      | [ ]\{{[^{{}}]{{0,300}}?\bdefault[ ]{{0,40}}=[ ]
      | [ ]\|[ ](?=`)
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
_SETTER = re.compile(
    r"""(?:get|set|put|env|define|add|header|property|fetch|config)\w{0,12}\(["']$"""
    # A browser test names a form's field by a selector.
    r"""|\.(?:fill|type)\(["'][^,()]{0,40}$""",
    re.IGNORECASE,
)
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
        if text[start - 1 : start] == " " and (kind := _SPACED_KIND.search(text, max(start - 8, 0), start)):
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
            found = _bare_span(text, end, name, strength, before)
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
    if (value.startswith("-") and is_flag) or not _is_quoted_secret(value, name, strength):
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


def _is_quoted_secret(value: str, name: str, strength: Strength) -> bool:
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


# Values without quotes, where a secret must be told from a variable, a type or the next word.
_JOINT = re.compile(
    r"""(?P<tight>=)(?![=>\s])
      | :(?:\r?\n[ ]{1,40}(?:Type|NoEcho|Description):[^\n]{1,200}){1,3}\n[ ]{1,40}Default:[ ]
      | (?P<default>:[-=]?+)(?=[^\s}?+:]{3,400}+\})
      | (?P<element>">|</key>\s{0,40}<string>)
      | (?:\\?["']|\*\*)?(?P<colon>:)(?:\*\*)?[ \t]{0,40}
      | [ \t]{0,40}[:?]?(?P<spaced>=)[ \t]{1,40}
      | (?P<markup>>)
      | \r?\n[ \t]{1,40}(?P<listed>value):[ ]
      | (?:[ ](?:for|of)(?:[ ][\w.@-]{1,30}){1,3}?)?[ ](?P<prose>is|was|to|be)(?:[ ]now)?:?[ ]
      | (?P<space>[ ]{1,4})""",
    re.VERBOSE,
)
_VALUE = re.compile(r"""[^\s"'`\\\x00-\x1f]++""")
# A value is judged by its start, or each name in a long run would read the run to its end.
_JUDGED_CHARS = 64
_MAX_VALUE_CHARS = 20_000
# As in `Password=x;Server=y`.
_NEXT_SETTING = re.compile(r"[;,&][A-Za-z_ ]{1,30}=|;[A-Z][a-z]+$")
_BLOCK = re.compile(r"[|>][+-]?\r?\n")
_BLOCK_LINE = re.compile(r"([ ]{1,80})([^\s]{1,4000})[ ]?\r?(?:\n|$)")
_EXPRESSION = re.compile(
    r"""[-+!~*&@:]{0,2}[A-Za-z_$][\w$]*(?:[(\[<{].*|!\(.*|(?:(?:\??\.|::|->)[A-Za-z_#]\w*)+(?:[(\[<{!?,;)|].*)?)
      | [*&!:@]{1,2}[A-Za-z_]+ | [(\[{<=|/].* | \$[A-Za-z_({].* | [A-Za-z_]\w*(?:[,;)|=]|\?\?).+""",
    re.VERBOSE,
)
_TYPE_NAME = re.compile(
    r"str|string|bytes|bool|boolean|number|any|unknown|object|text|varchar|char|float|(?:u?int|[uif])\d*"
    r"|Any|Final|Optional|Buffer|Secret|Password|Uint8Array|[A-Z]\w*(?:Str|Types?|Field|Key|Data|Info|Token)"
    r"|\w*(?:String|Bytes|Callback|Provider|Config)|await|new|lambda|function|async|not|typeof|self|this"
)
# What people say about a password, as in "the password is wrong".
_DESCRIPTION = re.compile(
    r"\w+(?:ed|ing|ly|ble|ive|ous|ful|less|ary|ent|ant|al|ect|lid)|wrong|empty|blank|weak|strong|short|long"
    r"|set|unset|okay|fine|good|bad|right|here|there|known|unknown|given|hidden|shown|same|safe|unsafe|secure"
    r"|insecure|secret|private|public|gone|lost|kept|read|sent|stale|ready|reset|below|above|plaintext|clear"
)
_STAND_BEFORE_VALUES = ("password", "storepass", "keypass", "requirepass", "authtoken")
_APP_PASSWORD = re.compile(APP_PASSWORD)
_LINE_END = re.compile(r"[ \t]{0,40}(?:\r?\n|$|#|\\n)")


def _bare_span(text: str, at: int, name: str, strength: Strength, before: str) -> list[Span]:
    """Return the secret given to `name`, which ends at `at` and has `before` ahead of it on its line."""
    joint = _JOINT.match(text, at)
    if joint is None:
        return []
    if joint["colon"] and (block := _BLOCK.match(text, joint.end())):
        return _block_lines(text, block.end(), len(before)) if strength is Strength.CERTAIN else []
    start, form = joint.end(), _form(joint, name, before)
    value = _value(text, start, start + _JUDGED_CHARS, form) if form else ""
    if len(value) < 3 or value.startswith(MASK):
        return []
    end = start + len(value)
    if not _is_bare_secret(value, name, strength, form, before, text[end : end + 48]) or is_placeholder(
        value
    ):
        return []
    if groups := _APP_PASSWORD.match(text, start):
        end = groups.end()
    elif len(value) > _JUDGED_CHARS // 2:
        end = start + len(_value(text, start, start + _MAX_VALUE_CHARS, form))
    return [(start, end)]


def _value(text: str, start: int, limit: int, form: str) -> str:
    value = match[0] if (match := _VALUE.match(text, start, limit)) else ""
    if form == "markup":
        value = value.partition("</")[0] if "</" in value or start + len(value) == limit else ""
    elif form == "query":
        value = value.partition("&")[0].partition(";")[0]
    elif form == "setting" and (rest := _NEXT_SETTING.search(value)):
        value = value[: rest.start()]
    return value.rstrip(",;)]}." + ("?:" if form == "prose" else ""))


def _form(joint: re.Match[str], name: str, before: str) -> str:
    if joint["space"]:
        is_given = name.startswith("--") or before.endswith(("ENV ", "setenv ")) or "configure set " in before
        is_spoken = " " in name or name.lower().endswith(_STAND_BEFORE_VALUES)
        return "flag" if is_given else "prose" if is_spoken else ""
    if joint["tight"]:
        return "query" if before.endswith(("?", "&", ";")) else "flag" if name[0] == "-" else "setting"
    if joint["default"] and before.endswith("${"):
        return "flag"
    if joint["element"]:
        return "markup" if before.endswith(('name="', "<key>")) else ""
    if joint["markup"]:
        return "markup" if before.endswith("<") else ""
    if joint["prose"]:
        return "statement" if joint["prose"] == "is" else "prose"
    return "code" if joint["spaced"] else "field"


def _is_bare_secret(value: str, name: str, strength: Strength, form: str, before: str, after: str) -> bool:
    is_literal = form in ("flag", "query", "markup") or (form == "setting" and name.isupper())
    is_literal = is_literal and not (form == "setting" and after.startswith((",", ")")))
    if value.startswith(("$", "-")) and not mixes_letters_and_digits(value):
        return False
    if form == "flag" and value.endswith(":"):
        return False
    generated = looks_random(value)
    if (
        _EXPRESSION.fullmatch(value)
        and not generated
        and not (is_literal and value[0].isalnum() and "(" not in value)
    ):
        return False
    if after[:1] in ("'", '"') and len(value) <= 3:
        return False
    if strength is Strength.WEAK:
        return generated and not (is_hex(value) and not (name.isupper() and "_" in name)) and "." not in value
    if generated and (mixes_letters_and_digits(value) or is_literal):
        return True
    words = words_of(value)
    if _TYPE_NAME.fullmatch(value) or repeats_name(value, name):
        return False
    if value.replace(".", "").replace("_", "").isdigit():
        return strength is Strength.CERTAIN and value.isdigit() and len(value) >= 4 and form != "code"
    is_name = value.isidentifier()
    if is_literal:
        is_usage = value.isupper() and not mixes_letters_and_digits(value) and form == "flag"
        if is_usage or (form == "flag" and _is_plain_word(value) and _DESCRIPTION.fullmatch(value)):
            return False
        return strength is Strength.CERTAIN or (
            len(value) >= 8 and (name.isupper() or not is_name or len(words) != 2)
        )
    in_code = form in ("code", "setting", "field") and after.startswith((",", ")", ";", " }", "}"))
    if (
        is_name
        and SECRET_WORDS.intersection(words)
        and (in_code or not mixes_letters_and_digits(value) or form == "code")
        and len(words) > 1
    ):
        return False
    if mixes_letters_and_digits(value) or (
        not is_name and re.search(r"\w[!@#$%^&*]", value) and value[-1] != "!"
    ):
        return len(value) >= (6 if strength is Strength.CERTAIN else 8) and not (
            is_name and in_code and "_" in value
        )
    if strength is not Strength.CERTAIN or in_code or form == "prose":
        return False
    ends_line = _LINE_END.match(after) is not None
    if form == "statement":
        is_about_password = "pass" in name.lower() and (ends_line or after.startswith((".", ",")))
        return is_about_password and len(value) >= 5 and not _DESCRIPTION.fullmatch(value.lower().rstrip("!"))
    if form == "code":
        return ends_line and value.count("-") >= 2
    if form == "setting":
        return not (before.isspace() or name.startswith(("self.", "this.")))
    return ends_line and not before.strip(" \t-+#") and not _DESCRIPTION.fullmatch(value)


def _is_plain_word(value: str) -> bool:
    return value.isalpha() and value.islower()


def _block_lines(text: str, at: int, indent: int) -> list[Span]:
    spans = []
    while (line := _BLOCK_LINE.match(text, at)) and len(line[1]) > indent and not is_placeholder(line[2]):
        spans.append(line.span(2))
        at = line.end()
    return spans
