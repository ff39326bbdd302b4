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
MARKERS = tuple(_RULES)
_PATTERNS = {marker: re.compile(rule, re.VERBOSE | re.IGNORECASE) for marker, rule in _RULES.items()}
# Short flags mean a password only to some programs.
_COMMANDS = re.compile(
    r"""(?:\b(?:curl|wget|http)\b[^|;]*[ ](?:-u|--user) | \b(?:mysql\w*|mariadb)\b[^|;]*[ ]-p(?![ ])
      | \b(?:sshpass|(?:docker|podman|az|oc)[ ]login|mongo\w*)\b(?:(?![ ]ssh[ ])[^|;])*[ ]-p[ ]?
      | \bredis-cli\b[^|;]*[ ]-a[ ])(?:[ =]?["']?[\w.@-]*:|["']?)$""",
    re.VERBOSE,
)
_REACH_CHARS = 200


def spans(text: str, lower: str, marker: str) -> Iterator[Span]:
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
