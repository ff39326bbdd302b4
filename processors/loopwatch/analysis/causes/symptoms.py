"""What an error message, its line and the lines above say about the names that are involved."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from loopwatch.languages import ERRORS, patterns

_MAX_MESSAGE_CHARS = 1000
_MAX_LINE_CHARS = 400
_MAX_NAMES = 16
IDENTIFIER = re.compile(r"(?<![\w$])#?[A-Za-z_$][\w$]*")
CALLED = re.compile(r"(?<![\w$])(#?[\w$]+)!?\(")
SHORT_STRING = re.compile(r"""(["'])([^"'\n]{0,40})\1""")
GIVES_VALUE = re.compile(r"\breturn +[^\s;}]")
_MAX_LINES_BACK = 60
_MAX_UPSTREAM_NAMES = 4
_TEST_NAME = re.compile(r"\b[Tt]est(?:_|(?=[A-Z]))(\w+)")
_WORD = re.compile(r"[A-Z]*[a-z\d]+|[A-Z]+")
_ASSIGNMENT = re.compile(r"([^=(]*+)(?<![!<>])=(?![=>])(.*)")


def _wordings(wordings: str) -> list[str]:
    """NAME and TYPE stand for a name, perhaps quoted and qualified; its last part is captured."""
    name = (
        r"['\"`]?(?:struct |class |const |[&*]|mut ){{0,4}}(?:[\w$]++(?:\.|::)){{0,12}}"
        r"(?P<{}>\#?[\w$]+)(?:<[^ ]{{0,200}}>)?['\"`]?"
    )
    return [
        pattern.replace("NAME", name.format("name")).replace("TYPE", name.format("type"))
        for pattern in patterns(wordings)
    ]


_NO_MEMBER, _UNDEFINED = _wordings(ERRORS.no_member), _wordings(ERRORS.undefined)
_IS_UNDEFINED = "|".join(patterns(ERRORS.undefined_unnamed))
_IMPORT, _UNSET, _CLOSURE, _SYNTAX = (
    "(?i)" + "|".join(patterns(each))
    for each in (ERRORS.imports, ERRORS.unset, ERRORS.closure, ERRORS.syntax)
)
_ASSERTION = re.compile(r"(?i)(?:[\w.]{1,60}: )?(?:assert(?:ion\w*)?\b|expect\()")
_PLAIN_WORDS = frozenset({"and", "for", "get", "has", "new", "not", "set", "the", "use"})
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
# In a message, a name is quoted, qualified, called, or spelt as no plain word is.
_MENTION = (
    r"""['"`]([\w$#.:*&]+)['"`(]|(?<![\w$])([\w$]+(?:(?:\.|::)[\w$]+)+|[\w$]+(?=\()|\w*(?:_|[a-z][A-Z])\w*)"""
)


class Clue(NamedTuple):
    """One failure. `frames` are paths and lines, outermost first."""

    message: str
    frames: Sequence[tuple[str, int]] = ()
    test: str | None = None
    is_lint: bool = False


@dataclass(frozen=True)
class Symptoms:
    # Names in the message, and names on the failing line with those that are called there first.
    mentioned: list[str]
    on_line: list[str]
    called: list[str]
    # Members of the object itself that the line uses.
    own_members: list[str]
    # The name that the message says does not exist; as a member, with its type if that is given.
    missing: str | None
    is_member: bool
    type_name: str | None
    # What stands before the missing member's dot, unless that is the object itself.
    receiver: str | None
    # What follows in such a message is data, however much it reads like a compiler's words.
    is_assertion: bool
    is_undefined: bool
    about_import: bool
    about_unset: bool
    about_closure: bool
    about_syntax: bool

    @property
    def is_about_text(self) -> bool:
        """No wrong value can cause it."""
        return self.is_undefined or self.about_import or self.about_syntax


def read_symptoms(message: str, code: str) -> Symptoms:
    return _read_symptoms(message[:_MAX_MESSAGE_CHARS].translate(_QUOTES), code.strip()[:_MAX_LINE_CHARS])


# A loop repeats its message, and mostly its line. The answer is shared, so nobody may change it.
@lru_cache(maxsize=1024)
def _read_symptoms(message: str, code: str) -> Symptoms:
    member, undefined = _first(_NO_MEMBER, message), _first(_UNDEFINED, message)
    missing = (member or undefined or {}).get("name")
    # A member that has not been initialised does exist.
    is_uninitialised = bool(member) and "initiali" in message
    missing = None if is_uninitialised else missing
    on_line = _unique(IDENTIFIER.findall(code))
    own_members = _unique(re.findall(r"(?:\b(?:self|this|cls)(?:\??\.|->)|(?<!\w)@)(#?[\w$]+)", code))
    # Python reports `self.__check` as `_Users__check`.
    missing = next((own for own in own_members if own[:2] == "__" and (missing or "").endswith(own)), missing)
    mentions = " ".join(quoted or bare for quoted, bare in re.findall(_MENTION, message))
    access = missing and re.search(
        rf"((?<![\w$])[\w$]++|\))[?!]?(?:\.|->){re.escape(missing)}(?![\w$])", code
    )
    is_member = bool(member or access)
    is_assertion = bool(_ASSERTION.match(message))
    return Symptoms(
        mentioned=_unique([*filter(None, [missing]), *IDENTIFIER.findall(mentions)])
        + [
            name
            for name in on_line
            if len(name) > 2 and name not in _PLAIN_WORDS and re.search(rf"\b{re.escape(name)}\b", message)
        ],
        on_line=on_line,
        called=_unique(CALLED.findall(code)),
        own_members=own_members,
        missing=missing,
        is_member=is_member,
        is_assertion=is_assertion,
        type_name=(member or {}).get("type"),
        receiver=access[1] if access and missing not in own_members else None,
        is_undefined=not (is_member or is_assertion) and bool(undefined or re.search(_IS_UNDEFINED, message)),
        about_import=not is_assertion and bool(re.search(_IMPORT, message)),
        about_unset=is_uninitialised or bool(re.search(_UNSET, message)),
        about_closure=bool(re.search(_CLOSURE, message)),
        about_syntax=bool(re.search(_SYNTAX, message)),
    )


def _first(wordings: list[str], message: str) -> dict[str, str] | None:
    match = next(filter(None, (re.search(pattern, message) for pattern in wordings)), None)
    return match.groupdict() if match else None


def _unique(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if len(name) <= 80][:_MAX_NAMES]


def feeding_lines(
    code_lines: Sequence[str], first: int, line: int, guard: str = ""
) -> Iterator[tuple[str, str]]:
    """Yield the variables of `line` with the code that last gave each a value, from line `first` on."""
    waiting = set(IDENTIFIER.findall(guard + code_lines[line - 1][:_MAX_LINE_CHARS])) - {"self", "this"}
    for code in reversed(code_lines[max(first, line - _MAX_LINES_BACK, 1) - 1 : line - 1]):
        if match := _ASSIGNMENT.match(code[:_MAX_LINE_CHARS]):
            targets = IDENTIFIER.findall(match[1])
            if variable := next((name for name in reversed(targets) if name in waiting), None):
                waiting.remove(variable)
                yield variable, f"= {match[2]}"


def names_under_test(test: str) -> list[str]:
    """Return what a test may be named after, longest first: `net_price_rounds`, `net_price` and `net`."""
    subject = next(reversed(_TEST_NAME.findall(test)), "")
    ends = [word.end() for word in _WORD.finditer(subject) if word.end() > 2][:_MAX_UPSTREAM_NAMES]
    spellings = (subject, subject[:1].lower() + subject[1:])
    return list(dict.fromkeys(spelling[:end] for end in reversed(ends) for spelling in spellings))


def type_of(code_lines: Sequence[str], line: int, variable: str) -> str | None:
    """Return the type in the nearest `Cart cart`, `cart: Cart` or `cart = new Cart(` above `line`."""
    name = re.escape(variable)
    declaration = re.compile(rf"\b([A-Z]\w*)[ *&]+{name}\b|\b{name} ?(?::?=|:) ?(?:new |&|mut )*([A-Z]\w*)")
    for code in reversed(code_lines[max(line - _MAX_LINES_BACK, 0) : line]):
        if match := declaration.search(code[:_MAX_LINE_CHARS]):
            return match[1] or match[2]
    return None
