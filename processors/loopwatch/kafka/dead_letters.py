"""The headers of dead letters. Records moved to their project's partition carry the origin headers too."""

from collections.abc import Iterable

HEADER_PREFIX = "loopwatch."

CAUSE = "loopwatch.cause"
DETAIL = "loopwatch.detail"
TOPIC = "loopwatch.topic"
PARTITION = "loopwatch.partition"
OFFSET = "loopwatch.offset"
TIMESTAMP_MS = "loopwatch.timestamp_ms"
# Only on a value that is split over several records; parts count from 1.
PART = "loopwatch.part"
PARTS = "loopwatch.parts"

MAX_PART_BYTES = 8 * 1024 * 1024

Headers = list[tuple[str, bytes]]


def publishers_headers(headers: Iterable[tuple[str, bytes]]) -> Headers:
    """Return the headers that Loopwatch did not add."""
    return [(name, value) for name, value in headers if not name.startswith(HEADER_PREFIX)]
