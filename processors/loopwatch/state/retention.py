"""The header of every stored value, and when the value expires."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from loopwatch.settings import setting

# The value's format version, its Lifetime, and when it was written by the processor's own clock.
HEADER = struct.Struct(">BBd")

# An unchanged value is written again only after this share of its lifetime, and is kept that much longer.
REFRESH_SHARE = 0.01


class Lifetime(IntEnum):
    SESSION = 0
    PROJECT = 1


@dataclass(frozen=True)
class RetentionSettings:
    session_ttl_s: float = setting(24 * 3600.0, "Idle time after which sessions and files expire.", minimum=1)
    project_ttl_s: float = setting(
        90 * 24 * 3600.0,
        "Time after which lessons, learned scopes and protected corrections expire.",
        minimum=1,
    )

    def age_share(self, stored: bytes, now_s: float) -> float:
        """How much of its lifetime a stored value has used."""
        _, lifetime, written_s = HEADER.unpack_from(stored)
        return float(now_s - written_s) / (self.project_ttl_s if lifetime else self.session_ttl_s)

    def is_expired(self, stored: bytes, now_s: float) -> bool:
        return self.age_share(stored, now_s) > 1 + REFRESH_SHARE
