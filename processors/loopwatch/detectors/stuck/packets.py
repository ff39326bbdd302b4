"""What the detectors take from an error packet's text. A loop repeats its text, so this is cached."""

from functools import lru_cache
from typing import NamedTuple

from loopwatch.analysis.failures import error_identity
from loopwatch.analysis.quoting import excerpt
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.events.inputs import ErrorPacket

MAX_MESSAGE_CHARS = 4000
MAX_CODE_CHARS = 200


class PacketDigest(NamedTuple):
    error: str
    # These three are masked and cut.
    code: str | None
    message: str
    excerpt: str


def digest_packet(failure: ErrorPacket) -> PacketDigest:
    is_short = len(failure.message) + len(failure.code or "") <= MAX_MESSAGE_CHARS
    return (_remembered_digest if is_short else _digest)(failure.code, failure.message)


def _digest(code: str | None, message: str) -> PacketDigest:
    masked_code = excerpt(code, MAX_CODE_CHARS) if code else None
    masked = mask_secrets(message)[:MAX_MESSAGE_CHARS]
    return PacketDigest(error_identity(code, message), masked_code, masked, excerpt(masked or code or ""))


_remembered_digest = lru_cache(maxsize=2048)(_digest)
