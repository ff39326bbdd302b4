"""What an error message and its line say about the names that are involved."""

import re
from dataclasses import dataclass

_MAX_MESSAGE_CHARS = 1000
_MAX_LINE_CHARS = 400
_MAX_NAMES = 16

IDENTIFIER = re.compile(r"(?<![\w$])#?[A-Za-z_$][\w$]*")
CALLED = re.compile(r"(?<![\w$])(#?[\w$]+)!?\(")


def _wordings(*patterns: str) -> list[str]:
    """NAME and TYPE stand for a name, perhaps quoted and qualified; its last part is captured."""
    name = (
        r"['\"`]?(?:struct |class |const |[&*]|mut )*(?:[\w$]+(?:\.|::))*(?P<{}>\#?[\w$]+)(?:<[^ ]*>)?['\"`]?"
    )
    return [
        pattern.replace("NAME", name.format("name")).replace("TYPE", name.format("type"))
        for pattern in patterns
    ]


_NO_MEMBER = _wordings(
    r"(?:type object |module )TYPE has no attribute NAME",
    r"(?<![\w$.])TYPE (?:object )?has no (?:attribute|member named|member|field named) NAME",
    r"[Pp]roperty NAME does not exist on type (?:'typeof )?TYPE",
    r"[Pp]roperty NAME (?:has no initializer|is used before)",
    r"type TYPE has no field or method NAME",
    r"unknown field NAME in struct literal(?: of type TYPE)?",
    r"no (?:field|member named) NAME (?:on type|in) TYPE",
    r"no (?:method|function or associated item) named NAME found for (?:mutable )?\w+ TYPE",
    r"missing field NAME in initializer of TYPE",
    r"symbol: +\w+ NAME[^\n]*\s+location: +variable \w+ of type TYPE",
    r"variable NAME (?:might not have been|not) initialized",
    r"\.NAME is not a function",
    r"cannot import name NAME",
    r"(?:has no exported member(?: named)?|does not provide an export named) NAME",
)
_UNDEFINED = _wordings(
    r"(?<![\w$.])NAME (?:is not defined|undeclared(?! \w)|was not declared|has not been declared)",
    r"(?<![\w$.])NAME (?:is not a member of 'std'|(?:in namespace 'std' )?does not name a)",
    r"(?:[Uu]ndefined (?:name|variable|reference to)|undefined:|[Cc]annot find name(?:space)?) NAME",
    r"cannot find (?:value|function|type|macro|trait|struct[a-z, ]*|derive macro) NAME",
    r"(?:undeclared (?:identifier|type|crate or module|function)|unlinked crate|unknown type name) NAME",
    r"implicit declaration of function NAME",
    r"symbol: +\w+ NAME",
    r"cannot find symbol:? \(?(?:variable|method|class) NAME",
    r"package NAME does not exist",
)
_IS_UNDEFINED = r"cannot find symbol|NameError|ReferenceError"
_IMPORT = (
    r"(?i)ImportError|No module named|cannot find (?:module|package)|cannot import|unresolved import"
    r"|imported (?:and not used|but unused)|unused import|no exported member|export named|is not in std"
    r"|no required module|\.h(?:pp)?'?:? (?:No such file|file not found)|package [\w.]+ does not exist"
)
_UNSET = (
    r"(?i)NoneType|of (?:undefined|null)|is (?:possibly '?)?(?:undefined|null)|NullPointer|nil pointer"
    r"|nil map|`None` value|uninitiali[sz]ed|segmentation fault|null pointer"
)
_CLOSURE = (
    r"(?i)closure|nonlocal|free variable|enclosing scope|captur|effectively final|UnboundLocal"
    r"|referenced before assignment|cannot access local variable|before initialization"
)
_SYNTAX = (
    r"(?i)syntax ?error|invalid syntax|Indentation|unexpected (?:token|end|EOF|indent)|never closed|unclosed"
    r"|expected ['`][^\w\s]|[^\w\s]' expected|end of (?:file|input)|closing delimiter|unmatched"
    r"|illegal start of|expected declaration|not allowed here|(?:statement|interface, enum,? or \w+) expected"
)
_PLAIN_WORDS = frozenset({"and", "for", "get", "has", "new", "not", "set", "the", "use"})
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
# In a message, a name is quoted, qualified, called, or spelt as no plain word is.
_MENTION = (
    r"""['"`]([\w$#.:*&]+)['"`(]|(?<![\w$])([\w$]+(?:(?:\.|::)[\w$]+)+|[\w$]+(?=\()|\w*(?:_|[a-z][A-Z])\w*)"""
)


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
    is_undefined: bool
    about_import: bool
    about_unset: bool
    about_closure: bool
    about_syntax: bool


def read_symptoms(message: str, code: str) -> Symptoms:
    message, code = message[:_MAX_MESSAGE_CHARS].translate(_QUOTES), code.strip()[:_MAX_LINE_CHARS]
    member, undefined = _first(_NO_MEMBER, message), _first(_UNDEFINED, message)
    missing = (member or undefined or {}).get("name")
    on_line = _unique(IDENTIFIER.findall(code))
    own_members = _unique(re.findall(r"\b(?:self|this|cls)(?:\??\.|->)(#?[\w$]+)", code))
    # Python reports `self.__check` as `_Users__check`.
    missing = next((own for own in own_members if own[:2] == "__" and (missing or "").endswith(own)), missing)
    mentions = " ".join(quoted or bare for quoted, bare in re.findall(_MENTION, message))
    access = missing and re.search(rf"([\w$]+|\))[?!]?(?:\.|->){re.escape(missing)}(?![\w$])", code)
    is_member = bool(member or access)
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
        type_name=(member or {}).get("type"),
        receiver=access[1] if access and missing not in own_members else None,
        is_undefined=not is_member and bool(undefined or re.search(_IS_UNDEFINED, message)),
        about_import=bool(re.search(_IMPORT, message)),
        about_unset=bool(re.search(_UNSET, message)),
        about_closure=bool(re.search(_CLOSURE, message)),
        about_syntax=bool(re.search(_SYNTAX, message)),
    )


def _first(patterns: list[str], message: str) -> dict[str, str] | None:
    match = next(filter(None, (re.search(pattern, message) for pattern in patterns)), None)
    return match.groupdict() if match else None


def _unique(names: list[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if len(name) <= 80][:_MAX_NAMES]
