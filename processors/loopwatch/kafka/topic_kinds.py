"""What each kind of topic is created with, and what an existing one must be like."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from loopwatch.events.json_codec import MAX_RECORD_BYTES

_MIB = 1024 * 1024
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS

# Twice what the processor reads, so that a record that is too large reaches the dead letters.
MAX_INPUT_BYTES = 8 * _MIB
MAX_REPARTITION_BYTES = 9 * _MIB
MAX_OUTPUT_BYTES = 8 * _MIB
MAX_CHANGELOG_BYTES = 8 * _MIB
MAX_DEAD_LETTER_BYTES = 10 * _MIB
# The lowest `max.message.bytes` that works: Kafka's default has been at least this in every version.
SMALLEST_CAP_BYTES = 1_000_000
# Left free below a cap, for a batch's framing and the names around a value.
CAP_MARGIN_BYTES = 16 * 1024
CAP = "max.message.bytes"
TOMBSTONE_RETENTION_MS = _DAY_MS

# A publisher whose clock is wrong must not be turned away.
_FUTURE_LIMIT = "message.timestamp.after.max.ms"
_ANY_TIMESTAMP = {_FUTURE_LIMIT: str(2**63 - 1)}


@dataclass(frozen=True)
class TopicKind:
    config: Mapping[str, str]
    # Has the same partition count as the others that are.
    co_partitioned: bool = False

    def options(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each option that it works without, and the values to ask for, the best first."""
        for key, value in self.config.items():
            if key == CAP:
                lower = (size * _MIB for size in (8, 4, 2, 1))
                yield key, [value, *(str(size) for size in lower if size < int(value))]
            elif value != "compact":
                yield key, [value]

    @property
    def essential_config(self) -> dict[str, str]:
        return {key: value for key, value in self.config.items() if value == "compact"}


@dataclass(frozen=True)
class Problem:
    message: str
    # The processor does not start with it.
    fatal: bool = True


def _expiring(max_bytes: int, days: int) -> dict[str, str]:
    return {
        "cleanup.policy": "delete",
        CAP: str(max_bytes),
        "retention.ms": str(days * _DAY_MS),
        # Kafka deletes whole segments, so a long one would keep source code past its time.
        "segment.ms": str(_DAY_MS),
        **_ANY_TIMESTAMP,
    }


INPUT = TopicKind(_expiring(MAX_INPUT_BYTES, days=7), co_partitioned=True)
REPARTITION = TopicKind(_expiring(MAX_REPARTITION_BYTES, days=7), co_partitioned=True)
OUTPUT = TopicKind(_expiring(MAX_OUTPUT_BYTES, days=7))
ACKS = TopicKind(_expiring(_MIB, days=1))
DEAD_LETTERS = TopicKind(_expiring(MAX_DEAD_LETTER_BYTES, days=30))
CHANGELOG = TopicKind(
    {
        "cleanup.policy": "compact",
        CAP: str(MAX_CHANGELOG_BYTES),
        "delete.retention.ms": str(TOMBSTONE_RETENTION_MS),
        # Kafka never compacts the segment that it is writing.
        "segment.ms": str(_HOUR_MS),
        "segment.bytes": str(64 * _MIB),
    },
    co_partitioned=True,
)


def config_problems(name: str, kind: TopicKind, actual: Mapping[str, str]) -> Iterator[Problem]:
    def mend(key: str, harm: str, fatal: bool = True) -> Problem:
        return Problem(f"{name} has {key}={actual[key]}, {harm}: set it to {kind.config[key]}.", fatal)

    def is_below(key: str, least: int) -> bool:
        return key in actual and int(actual[key]) < least

    policy = kind.config["cleanup.policy"]
    if actual.get("cleanup.policy", policy) != policy:
        yield mend("cleanup.policy", "which loses records that are still needed")
    if kind is not INPUT and kind is not ACKS and is_below(CAP, SMALLEST_CAP_BYTES):
        yield Problem(
            f"{name} has {CAP}={actual[CAP]}, too little for the processor: set it to {_MIB} or more."
        )
    elif kind is INPUT and is_below(CAP, MAX_RECORD_BYTES):
        yield mend(CAP, "so Kafka refuses large events unless they compress to that", fatal=False)
    if policy == "compact" and is_below("delete.retention.ms", TOMBSTONE_RETENTION_MS):
        yield mend("delete.retention.ms", "so a processor that was away may miss deletions", fatal=False)
    takes_publishers_time = kind is INPUT and actual.get("message.timestamp.type") != "LogAppendTime"
    if takes_publishers_time and is_below(_FUTURE_LIMIT, int(kind.config[_FUTURE_LIMIT])):
        yield mend(_FUTURE_LIMIT, "so Kafka refuses a publisher whose clock is ahead", fatal=False)
