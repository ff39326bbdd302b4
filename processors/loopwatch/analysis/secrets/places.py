"""Secrets with a fixed place in a URL, a header, a command or a call."""

import re
from collections.abc import Iterator

from loopwatch.analysis.secrets.values import Span, is_placeholder, occurrences

_VALUE = r"""["']?(?P<secret>[^\s"'`\\;|)]{3,400}+)"""
_CREDENTIAL = r"(?P<secret>[\w+/=~-][\w+/=.~-]{5,4000}(?<!\.))"
_WITH_DIGIT = r"(?=[\w+/=.~-]{0,40}\d|[\w-]{20})"
_ARGUMENT = r"""(?:[^,(){}\r\n]|\{[^{}\r\n]{0,100}\}){1,100},[ ]?"""
_LAST_STRING = r"""["']([^\s"']{3,400})["'][,)]"""
# Each pattern is tried where its marker stands. It holds one group, or several alternatives with one each.
_RULES = {
    "://": r"""://(?:[^\s:/@"'`]{0,100}:(?!\d{1,5}[/?])([^\s/"'`\\]{1,400})@[\w\[$\{%]
        | ((?=[a-z]{0,40}\d)[\w-]{20,400}):?@
        | hooks\.slack\.com/services/\w{1,20}/\w{1,20}/(\w{8,80})
        | discord(?:app)?\.com/api/webhooks/\d{1,30}/([\w-]{20,200}))""",
    "bearer ": rf"bearer[ ]{_WITH_DIGIT}{_CREDENTIAL}",
    "authorization": rf"""authorization\\?["']?\]?[ ]?(?:[:=,]|=>)[ ]?\\?["'`]?
        (?:bearer|basic|token|bot|apikey|negotiate)[ ]{_CREDENTIAL}""",
    "cookie": r"""cookie["']?:[ ]?["']?([\w.-]{1,80}=(?:[^\s"'`\\;]|;[ ]?(?=[\w.-]{1,80}=)){6,4000}+)""",
    "identified ": r"identified[ ](?:with[ ]\w{1,40}[ ])?by[ ]['\"]([^'\"\r\n]{1,400})",
    "login(": rf"login\({_ARGUMENT}{_LAST_STRING}",
    "auth": rf"auth(?:enticate|[ ]?=[ ]?)?\({_ARGUMENT}{_LAST_STRING}",
    "getconnection(": rf"getconnection\({_ARGUMENT}{_ARGUMENT}{_LAST_STRING}",
    "jwt.": rf"jwt\.(?:sign|verify|encode|decode)\({_ARGUMENT}{_LAST_STRING}",
    " -": rf"""[ ](?:-u[ ]?|--user[ =])["']?[\w.@-]{{1,80}}:(?!\d{{1,5}}\b|//)([^\s"'`\\]{{3,400}}+)
        | [ ]-[pa](?:[ ]|(?=\S)){_VALUE}""",
}
_PATTERNS = {marker: re.compile(rule, re.VERBOSE | re.IGNORECASE) for marker, rule in _RULES.items()}
# Short flags mean a password only to some programs.
_COMMANDS = re.compile(
    r"""(?:\b(?:curl|wget|http)\b[^|;]*[ ](?:-u|--user) | \b(?:mysql\w*|mariadb)\b[^|;]*[ ]-p(?![ ])
      | \b(?:sshpass|(?:docker|podman|az|oc)[ ]login|mongo\w*)\b(?:(?![ ]ssh[ ])[^|;])*[ ]-p[ ]?
      | \bredis-cli\b[^|;]*[ ]-a[ ])(?:[ =]?["']?[\w.@-]*:|["']?)$""",
    re.VERBOSE,
)
_REACH_CHARS = 200

# Go's MySQL addresses have no scheme, so their sign follows the password.
_ANY_PASSWORD = re.compile(r".*?:(?!\d{1,5}\)|%\[\d\])(.{3,})")
# `@(` and `@/` also stand in paths, globs and matrix products.
_PLAIN_PASSWORD = re.compile(r"[^:]*+:([^/\\()\[\]{}]{3,})$")
# For each marker: the address that starts with it, and the password before it.
_GO_ADDRESSES = {
    "@tcp": (re.compile(r"@tcp[46]?[(/]"), _ANY_PASSWORD),
    "@unix(": (re.compile(r"@unix\("), _ANY_PASSWORD),
    "@cloudsql": (re.compile(r"@cloudsql[\w-]{0,20}\("), _ANY_PASSWORD),
    "@(": (re.compile(r"@\([\w.:%${}\[\]-]{1,300}\)/"), _PLAIN_PASSWORD),
    "@/": (re.compile(r"@/[\w-]{0,64}+(?!/|\.\w)"), _PLAIN_PASSWORD),
}
MARKERS = (*_RULES, *_GO_ADDRESSES)
_GO_REACH_CHARS = 500
_WORD_END = re.compile(r"""[\s"'`]|://""")


def spans(text: str, lower: str, marker: str) -> Iterator[Span]:
    return (_after if marker in _RULES else _before_go_address)(text, lower, marker)


def _after(text: str, lower: str, marker: str) -> Iterator[Span]:
    done = 0
    for at in occurrences(lower, marker):
        if at < done or not (match := _PATTERNS[marker].match(text, at)):
            continue
        start, end = match.span(match.lastindex or 0)
        if marker == " -":
            command = text[max(at - _REACH_CHARS, 0) : start].replace("\\\n", " ").rpartition("\n")[2]
            if not _COMMANDS.search(command):
                continue
        done = end
        if not is_placeholder(text[start:end]):
            yield start, end


def _before_go_address(text: str, lower: str, marker: str) -> Iterator[Span]:
    address, password = _GO_ADDRESSES[marker]
    done = 0
    for at in occurrences(lower, marker):
        if not address.match(lower, at):
            continue
        word = _WORD_END.split(text[max(at - _GO_REACH_CHARS, done) : at])[-1]
        match = password.match(text, at - len(word), at)
        done = at
        if match and not is_placeholder(match[1]):
            yield match.span(1)
