"""Tokens that their issuers made recognisable by a prefix, and long generated strings."""

import re
from collections.abc import Iterator

from loopwatch.analysis.secrets.values import Span, looks_generated, looks_random, mixes_letters_and_digits

# Turns the characters of tokens into "x" and all others into spaces.
SHAPE = bytes(ord("x" if re.match(r"[\w.+/=~-]", chr(code), re.ASCII) else " ") for code in range(256))
SHORTEST_RUN = "x" * 20

_FORMS = {
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{20,}",
    "GitLab": r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{16,}",
    "Slack": r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{15,}",
    "Stripe": r"[sr]k_(?:live|test)_[A-Za-z0-9]{12,}|whsec_[A-Za-z0-9]{20,}",
    "Google": r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",
    "npm, PyPI, RubyGems": r"npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|rubygems_[0-9a-f]{40,}",
    "Hugging Face, Groq, Replicate, xAI, Perplexity": r"(?:hf_|gsk_|r8_|xai-|pplx-)[A-Za-z0-9]{30,}",
    "SendGrid": r"SG\.[\w-]{16,32}\.[\w-]{16,}",
    "Twilio, Mailgun": r"(?:SK|key-)[0-9a-f]{32}(?![A-Za-z0-9])",
    "Shopify, DigitalOcean, Databricks": r"(?:shp(?:at|ca|pa|ss)_|do[opr]_v1_|dapi)[0-9a-f]{32,}",
    "Docker, Square, Vault, Atlassian": r"(?:dckr_pat_|sq0(?:atp|csp)-|hv[sb]\.|ATATT3)[\w-]{22,}",
    "Grafana, Linear, Sentry, Supabase": r"(?:glsa|glc|lin_api|sntry[su]|sbp|sb_secret)_[A-Za-z0-9]\w{29,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
    "Telegram": r"(?<=\d{6}:)AA[\w-]{32,}",
    "Airtable": r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    "Alibaba, Bitbucket, JFrog, Meta": r"(?:LTAI|ATBB|AKCp|EAA[A-Z])(?=[A-Z]{0,19}[a-z\d])[A-Za-z0-9]{20,}",
    "Azure AD": r"[\w.~]{3}\dQ~[\w.~-]{31,}",
    "Brevo, Buildkite, Clojars, LangSmith, Postman, Pulumi, SonarQube, Sourcegraph": (
        r"(?:xkeysib-|bkua_|CLOJARS_|lsv2_[ps][tk]_|PMAK-|pul-|sq[upa]_|sgp_)[0-9a-f]{24}[\w-]*"
    ),
    "CircleCI, Figma, Fly, NVIDIA, 1Password, Pinecone, PlanetScale, Tailscale": (
        r"(?:CCIPAT_|figd_|fo1_|fm2_|nvapi-|ops_eyJ|pcsk_|pscale_(?:pw|tkn|oauth)_|tskey-)[\w+/=-]{30,}"
    ),
    "Cargo, NuGet": r"cio(?=[a-zA-Z]{0,31}\d)[A-Za-z0-9]{32}\b|oy2[a-z0-9]{43}\b",
    "Discord": r"[MNO][TDjz][\w-]{21,26}\.[\w-]{6}\.(?=[a-zA-Z_-]{0,37}\d)[\w-]{27,}",
    "Doppler": r"dp\.(?:pt|st|sa|ct|scim|audit)\.[\w.-]{40,}",
    "Dropbox, Google's refresh tokens": r"(?:sl\.(?:u\.)?|1//0)[\w-]{80,}",
    "Dynatrace, New Relic": r"dt0[a-z]\d\d\.[A-Z0-9]{24}\.[A-Z0-9]{64}|NR(?:AK|II|AA)-[\w-]{27,}",
    "Heroku, HubSpot": r"HRKU-[\w-]{36,}|pat-(?:na|eu)\d-[0-9a-f-]{36}",
    "Mailchimp": r"[0-9a-f]{32}-us\d{1,2}\b",
    "Mapbox, Terraform Cloud": r"sk\.eyJ[\w.-]{40,}|[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{40,}",
    "Netlify, Notion, Render, Resend": (
        r"(?:nfp_|ntn_|rnd_|re_[A-Za-z0-9]{8}_)(?=[a-zA-Z]{0,40}\d)[A-Za-z0-9]{24,}"
    ),
    "a private key in base64": r"LS0tLS1CRUdJTi[\w+/=]{40,}",
    "JSON Web Token": r"eyJ(?:hbGci|0eXAi|raWQi)[\w-]{8,}(?:\.[\w-]+)*",
    "JSON Web Token, any header": r"eyJ[\w-]{8,400}\.eyJ[\w-]+(?:\.[\w-]+)?",
    "OpenAI, Anthropic, OpenRouter": r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{13,}|(?P<plain>sk-[\w-]{17,})",
}
# A token starts a word, or follows an escaped line break, a colour code or a URL escape.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\[;\d]\dm)|(?<=%[0-9A-F]{2}))"
_TOKEN = re.compile(f"{_START}(?:{'|'.join(_FORMS.values())})", re.ASCII)
# Most other issuers put a short name before a generated string.
_ANY_ISSUER = re.compile(rf"{_START}(?<!\\)[a-z]{{2,12}}+(?:_[a-z]{{2,8}}+)?_([A-Za-z0-9]{{32,128}}+)\b")
# Generated strings that are shorter are mostly ids, and those that are longer mostly data.
_UNNAMED_CHARS = range(32, 129)
_VARIABLE = re.compile(r"[A-Z][A-Z\d_]{2,60}+=")
# Hexadecimal text, or text in one case, is a secret only where something is given credentials.
_PLAIN_TOKEN = re.compile(r"(?:0x)?([0-9a-f]{32,128}+|[A-Z2-7]{16,64}+)")
_TAKES_CREDENTIALS = re.compile(
    r"(?:login|client|wallet|otp|credentials?|algoliasearch)\([^()\n]*$|[?&]app_?(?:id|key)=$|\binfura\.io/v3/$"
    r"""|\b(?:token|secret) ["']?$|\baccounts: ?\[["']$""",
    re.I,
)
_REACH_CHARS = 120
# Lock files are made of them.
_DIGESTS = ("sha1-", "sha256-", "sha384-", "sha512-")
# Every token has this much in one piece. Most long runs are names and paths that have not.
_DENSE = re.compile(r"\d[A-Za-z0-9]{2}|[A-Za-z0-9]{2}\d|[A-Z]{2}[a-z]|[A-Z]{16}|[a-z]{16}")
# Once a text has shown so many, every further run that may be one is masked unjudged.
_MAX_JUDGED_TOKENS = 1_000
# Checksums count towards that too. Names seldom run so far without a mark, and are still judged.
_UNBROKEN = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]{0,31}+\d)[A-Za-z0-9]{32}")


def spans(text: str, shape: str) -> list[Span]:
    found: list[Span] = []
    start, unbroken = shape.find(SHORTEST_RUN), 0
    while start >= 0:
        end = shape.find(" ", start)
        end = len(shape) if end < 0 else end
        if _DENSE.search(text, start, end) and not text.startswith(_DIGESTS, start):
            is_unbroken = bool(_UNBROKEN.search(text, start, end))
            unbroken += is_unbroken
            is_judged = len(found) < _MAX_JUDGED_TOKENS and not (
                is_unbroken and unbroken > _MAX_JUDGED_TOKENS
            )
            found += _in_run(text, start, end) if is_judged else [(start, end)]
        start = shape.find(SHORTEST_RUN, end)
    return found


def _is_unnamed_secret(value: str) -> bool:
    return len(value) in _UNNAMED_CHARS and looks_generated(value)


def _in_run(text: str, start: int, end: int) -> Iterator[Span]:
    run = text[start:end]
    is_quoted = text[start - 1 : start] + text[end : end + 1] in ('""', "''")
    if is_quoted and _is_unnamed_secret(run):
        yield start, end
    elif (variable := _VARIABLE.match(run)) and _is_unnamed_secret(run[variable.end() :]):
        yield start + variable.end(), end
    last_part = start + max(run.rfind("/"), run.rfind("=")) + 1
    plain_token = _PLAIN_TOKEN.fullmatch(text, last_part, end)
    if plain_token and _TAKES_CREDENTIALS.search(text, max(start - _REACH_CHARS, 0), last_part):
        yield plain_token.span(1)
    for match in _TOKEN.finditer(text, start, end):
        # "sk-" also begins names, such as those of style classes.
        plain = match["plain"]
        if not plain or "-" not in plain[3:] or mixes_letters_and_digits(plain) or looks_random(plain):
            yield match.span()
    if "_" in run:
        yield from (
            match.span() for match in _ANY_ISSUER.finditer(text, start, end) if looks_generated(match[1])
        )
