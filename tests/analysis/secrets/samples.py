"""Made-up secrets, put together here so that no scanner takes this file for a leak."""

import random
import string

ALPHANUMERIC = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def generated(length, alphabet=ALPHANUMERIC, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


TOKENS = {
    "aws": "AK" + "IA" + generated(16, string.ascii_uppercase + "234567"),
    "github": "gh" + "p_" + generated(36),
    "github fine-grained": "github" + "_pat_" + generated(22) + "_" + generated(59),
    "gitlab": "gl" + "pat-" + generated(20),
    "slack": "xo" + "xb-" + generated(12, string.digits) + "-" + generated(24),
    "stripe": "sk" + "_live_" + generated(24),
    "stripe webhook": "wh" + "sec_" + generated(32),
    "google": "AI" + "za" + generated(35),
    "google oauth": "ya" + "29." + generated(60),
    "npm": "np" + "m_" + generated(36),
    "pypi": "py" + "pi-AgEIcHlwaS5vcmc" + generated(60),
    "hugging face": "h" + "f_" + generated(34, string.ascii_letters),
    "sendgrid": "S" + "G." + generated(22) + "." + generated(43),
    "twilio": "S" + "K" + generated(32, HEX),
    "shopify": "shp" + "at_" + generated(32, HEX),
    "vault": "hv" + "s." + generated(40),
    "age": "AGE-SECRET" + "-KEY-1" + generated(58, string.ascii_uppercase + string.digits),
    "jwt": "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiIxMjM0In0." + generated(43),
    "openai": "s" + "k-" + generated(48),
    "openai project": "s" + "k-proj-" + generated(64),
    "anthropic": "s" + "k-ant-api03-" + generated(93),
}
PASSWORD = "made-up-" + "value-42"
KEY_LINES = [generated(64, ALPHANUMERIC + "+/", seed) for seed in range(4)] + [generated(18) + "=="]


def key_block(kind="RSA "):
    return [f"-----BEGIN {kind}PRIVATE" + " KEY-----", *KEY_LINES, f"-----END {kind}PRIVATE" + " KEY-----"]
