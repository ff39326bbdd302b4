"""Values without quotes, where a secret must be told from a variable, a type or the next word."""

import re

from loopwatch.analysis.secrets.names import SECRET_WORDS, Strength
from loopwatch.analysis.secrets.values import (
    MASK,
    Span,
    is_hex,
    is_placeholder,
    looks_random,
    mixes_letters_and_digits,
    repeats_name,
    words_of,
)

_JOINT = re.compile(
    r"""(?P<tight>=)(?![=>\s])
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
_TYPE = re.compile(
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
_LINE_END = re.compile(r"[ \t]{0,40}(?:\r?\n|$|#|\\n)")


def bare_span(text: str, at: int, name: str, strength: Strength, before: str) -> list[Span]:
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
    if not _is_secret(value, name, strength, form, before, text[end : end + 48]) or is_placeholder(value):
        return []
    if len(value) > _JUDGED_CHARS // 2:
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
        is_spoken = " " in name or name.lower().endswith("password")
        return "flag" if is_given else "prose" if is_spoken else ""
    if joint["tight"]:
        return "query" if before.endswith(("?", "&", ";")) else "flag" if name[0] == "-" else "setting"
    if joint["markup"]:
        return "markup" if before.endswith("<") else ""
    if joint["prose"]:
        return "statement" if joint["prose"] == "is" else "prose"
    return "code" if joint["spaced"] else "field"


def _is_secret(value: str, name: str, strength: Strength, form: str, before: str, after: str) -> bool:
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
    if _TYPE.fullmatch(value) or repeats_name(value, name):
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
