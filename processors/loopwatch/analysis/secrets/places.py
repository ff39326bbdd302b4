"""Secrets with a fixed place in a URL, a header, a command or a call, and files of credentials."""

import re
from collections.abc import Iterator

from loopwatch.analysis.secrets.values import Span, is_placeholder, occurrences

_VALUE = r"""["']?(?P<secret>[^\s"'`\\;|)]{3,400}+)"""
_CREDENTIAL = r"(?P<secret>[\w+/=~-][\w+/=.~-]{5,4000}(?<!\.))"
_WITH_DIGIT = r"(?=[\w+/=.~-]{0,40}\d|[\w-]{20})"
_ARGUMENT = r"""(?:[^,(){}\r\n]|\{[^{}\r\n]{0,100}\}){1,100},[ ]?"""
_LAST_STRING = r"""["']([^\s"']{3,400})["'][,)]"""
# Of a call's first few arguments, one that is spelt like a password.
_LIKE_A_PASSWORD = (
    r"""\w{0,12}\((?:[^()\r\n]{0,200}?,[ ]?)?b?["'](?![\w-]{0,20}(?:sha|md|aes)-?\d)"""
    r"""(?=[^"']{0,80}\d)(?=[^"']{0,80}(?-i:[a-z]))(?=[^"']{0,80}(?-i:[A-Z!#%&*]))([^\s"'/:=]{8,80}+)["']"""
)
_GIVEN_PASSWORDS = ("pdo(", "connect(", "hmac", "cookieparser(", "keyspec(", "plainauth(", "_auth(")
# Each pattern is tried where its marker stands. It holds one group, or several alternatives with one each.
_RULES = {
    "://": r"""://(?:[^\s:/@"'`]{0,100}:(?!\d{1,5}[/?])([^\s/"'`\\]{1,400})@[\w\[$\{%]
        | ((?=[a-z]{0,40}\d)[\w-]{20,400}):?@
        | hooks\.slack\.com/services/\w{1,20}/\w{1,20}/(\w{8,80})
        | [\w.-]{1,80}\.webhook\.office\.com/[\w@/-]{1,200}/IncomingWebhook/(\w{32})
        | [^\s"'?]{1,400}+\?(?:[^\s"'&]{1,400}+&){0,20}?(?:sig|[\w-]{0,10}signature|code)=([\w%+/=-]{32,400}+)
        | hooks\.zapier\.com/hooks/catch/\d{1,20}/(\w{5,80})
        | [\w.-]{1,80}\.(?:alchemy\.com/v2|alchemyapi\.io/v2|quiknode\.pro)/([\w-]{20,80})
        | discord(?:app)?\.com/api/webhooks/\d{1,30}/([\w-]{20,200}))""",
    "bearer ": rf"bearer[ ]{_WITH_DIGIT}{_CREDENTIAL}",
    "authorization": rf"""authorization\\?["']?\]?[ ]?(?:[:=,]|=>)[ ]?\\?["'`]?
        (?:bearer|basic|token|bot|apikey|negotiate)[ ]{_CREDENTIAL}""",
    "cookie": r"""cookie["']?:[ ]?["']?([\w.-]{1,80}=(?:[^\s"'`\\;]|;[ ]?(?=[\w.-]{1,80}=)){6,4000}+)""",
    "identified ": r"identified[ ](?:with[ ]\w{1,40}[ ])?by[ ]['\"]([^'\"\r\n]{1,400})",
    "login(": rf"login\({_ARGUMENT}{_LAST_STRING}",
    "auth": rf"auth(?:enticate|[ ]?=[ ]?)?\({_ARGUMENT}{_LAST_STRING}",
    "getconnection(": rf"getconnection\({_ARGUMENT}{_ARGUMENT}{_LAST_STRING}",
    "credential": rf"credentials?\({_ARGUMENT}{_LAST_STRING}",
    **{call: rf"{call.rstrip('(')}\.?{_LIKE_A_PASSWORD}" for call in _GIVEN_PASSWORDS},
    # A password's hash can be cracked.
    "$2": r"\$2[aby]\$\d\d\$([\w./]{53})",
    "$apr1$": r"\$apr1\$([\w./$]{23,31})",
    "sqlplus ": r"sqlplus[ ](?:-\w[ ])?\w{1,80}/([^\s@]{3,400}+)",
    "add_user ": rf"add_user[ ][\w.@-]{{1,80}}[ ]{_WITH_DIGIT}{_VALUE}",
    "vault login ": rf"vault[ ]login[ ](?!-){_WITH_DIGIT}{_VALUE}",
    "securestring ": rf"securestring[ ](?:-string[ ])?(?!-){_VALUE}",
    "oracle:": r"oracle:\w{3,4}:\w{1,80}/([^\s@]{3,400}+)@",
    "jwt.": rf"jwt\.(?:sign|verify|encode|decode)\({_ARGUMENT}{_LAST_STRING}",
    " -": rf"""[ ](?:-u[ ]?|--user[ =])["']?[\w.@-]{{1,80}}[:%](?!\d{{1,5}}\b|//)([^\s"'`\\]{{3,400}}+)
        | [ ](?:-b|--cookie)[ ]["']?[\w.-]{{1,80}}=([^\s"'`\\;]{{16,4000}}+)
        | [ ](?:-b[ ]\S{{1,200}}[ ]\S{{1,80}}[ ]|--(?:body|value)[ ]|--from-literal=\w{{1,80}}=
          | -[pawnkt](?:[ ]|(?=\S)))(?!-){_VALUE}""",
}
_PATTERNS = {marker: re.compile(rule, re.VERBOSE | re.IGNORECASE) for marker, rule in _RULES.items()}
# Short flags mean a password only to some programs.
_PASSWORD_FLAGS = {
    "curl|wget|http": "-u|--user",
    "curl": r"""(?:-b|--cookie) ["']?[\w.-]+=""",
    "vercel|codecov": "-t",
    "smbclient|rpcclient": "-U",
    r"mysql\w*|mariadb": "-p(?! )",
    r"sshpass|(?:docker|podman|az|oc|registry) login|mongo\w*|twine": "-p",
    "nuget push": "-k",
    "SecureString|keyvault secret set": "--value",
    "create secret": r"--from-literal=\w+=",
    "redis-cli": "-a",
    "sqlcmd|bcp|mosquitto_[ps]ub|(?:un)?zip": "-P",
    r"ldap\w+": "-w",
    "ssh-keygen": "-[NP]",
    "htpasswd": r"-b \S+ \S+",
    "gh secret set": "--body",
}
_FLAGGED = (
    rf"\b(?:{programs})\b(?:(?! ssh )[^|;])* (?:{flag})" for programs, flag in _PASSWORD_FLAGS.items()
)
_COMMANDS = re.compile(rf"""(?:{"|".join(_FLAGGED)})(?:[ =]?["']?[\w.@-]*[:%]| ?["']?)$""")
_REACH_CHARS = 200
# In a text with more such flags, the values of the rest are masked whatever their program.
_MAX_JUDGED_COMMANDS = 1_000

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
_GO_REACH_CHARS = 500
_WORD_END = re.compile(r"""[\s"'`]|://""")

# Places that are read by whole lines. Each pattern is searched for in a text that holds its marker.
_PGPASS = r"^[\w.*-]{1,200}+:(?:\d{4,5}|\*):[\w*-]{1,80}+:[\w*@.-]{1,80}+:(\S{3,400}+)\r?$"
_PIPED = r"""\b(?:echo|printf) (?:-n )?["']?"""
_LINES = {
    ":543": re.compile(_PGPASS, re.MULTILINE),
    ":*:": re.compile(_PGPASS, re.MULTILINE),
    "-stdin": re.compile(rf"""{_PIPED}([^\s"']{{3,400}}+)["']? ?\|[^|\n]{{1,200}}--password-stdin"""),
    "sudo -s": re.compile(rf"""{_PIPED}([^\s"']{{3,400}}+)["']? ?\| ?sudo -S"""),
    '".tochararray': re.compile(
        r"""(?i:load|password\w{0,20}|keyspec|init)\([^()"\n]{0,80}"([^\s"]{3,400}+)"\.to"""
    ),
    "chpasswd": re.compile(rf"""{_PIPED}\w{{1,80}}:([^\s"']{{3,400}}+)["']? ?\| ?(?:sudo )?chpasswd"""),
}
_KUBERNETES = "kind: secret"
_KUBERNETES_DATA = re.compile(r"^(?:data|stringData):\r?\n(?: .*+\n?)++", re.MULTILINE)
_KUBERNETES_VALUE = re.compile(r"""^ ++[\w.-]++: ["']?([^\s"']{3,}+)""", re.MULTILINE)

MARKERS = (*_RULES, *_GO_ADDRESSES, *_LINES, _KUBERNETES)


def spans(text: str, lower: str, marker: str) -> Iterator[Span]:
    if marker in _RULES:
        found = _after(text, lower, marker)
    elif marker in _GO_ADDRESSES:
        found = _before_go_address(text, lower, marker)
    elif marker in _LINES:
        found = (match.span(1) for match in _LINES[marker].finditer(text, 0, len(lower)))
    else:
        found = _kubernetes_values(text[: len(lower)])
    return ((start, end) for start, end in found if not is_placeholder(text[start:end]))


def _kubernetes_values(text: str) -> Iterator[Span]:
    """Every value of a Secret is one, whatever its name. A file may hold other documents too."""
    start = 0
    for document in text.split("\n---"):
        if re.search(r"^kind: Secret\b", document, re.MULTILINE):
            for data in _KUBERNETES_DATA.finditer(text, start, start + len(document)):
                yield from (value.span(1) for value in _KUBERNETES_VALUE.finditer(text, *data.span()))
        start += len(document) + len("\n---")


def _after(text: str, lower: str, marker: str) -> Iterator[Span]:
    done = commands = 0
    for at in occurrences(lower, marker):
        if at < done or not (match := _PATTERNS[marker].match(text, at)):
            continue
        start, end = match.span(match.lastindex or 0)
        if marker == " -" and (commands := commands + 1) <= _MAX_JUDGED_COMMANDS:
            command = text[max(at - _REACH_CHARS, 0) : start].replace("\\\n", " ").rpartition("\n")[2]
            if not _COMMANDS.search(command):
                continue
        done = end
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
        if match:
            yield match.span(1)
