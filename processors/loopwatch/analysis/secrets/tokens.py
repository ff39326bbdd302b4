"""Tokens that their issuers made recognisable by a prefix, and long generated strings."""

import re
from collections.abc import Iterator

from loopwatch.analysis.secrets.values import Span, looks_generated, looks_random, mixes_letters_and_digits

# Turns the characters of tokens into "x" and all others into spaces.
SHAPE = bytes(ord("x" if re.match(r"[\w.-]", chr(code), re.ASCII) else " ") for code in range(256))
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
    "JSON Web Token": r"eyJ(?:hbGci|0eXAi|raWQi)[\w-]{8,}(?:\.[\w-]+)*",
    "JSON Web Token, any header": r"eyJ[\w-]{8,400}\.eyJ[\w-]+(?:\.[\w-]+)?",
    "OpenAI, Anthropic, OpenRouter": r"sk-(?:ant|proj|or|svcacct|admin)-[\w-]{13,}|(?P<plain>sk-[\w-]{17,})",
}
# A token starts a word, or follows an escaped line break, a colour code or a URL escape.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\[;\d]\dm)|(?<=%[0-9A-F]{2}))"
_TOKEN = re.compile(f"{_START}(?:{'|'.join(_FORMS.values())})", re.ASCII)
# Generated strings that are shorter are mostly ids, and those that are longer mostly data.
_UNNAMED_CHARS = range(32, 129)


def spans(text: str, shape: str) -> Iterator[Span]:
    start = shape.find(SHORTEST_RUN)
    while start >= 0:
        end = shape.find(" ", start)
        end = len(shape) if end < 0 else end
        is_quoted = text[start - 1 : start] + text[end : end + 1] in ('""', "''")
        if is_quoted and end - start in _UNNAMED_CHARS and looks_generated(text[start:end]):
            yield start, end
        for match in _TOKEN.finditer(text, start, end):
            # "sk-" also begins names, such as those of style classes.
            plain = match["plain"]
            if not plain or "-" not in plain[3:] or mixes_letters_and_digits(plain) or looks_random(plain):
                yield match.span()
        start = shape.find(SHORTEST_RUN, end)
