"""Where a publisher put a record, and what that says about the fields it leaves out."""

from aiokafka import ConsumerRecord

from loopwatch.events.decode import Fallbacks
from loopwatch.events.wire import MAX_NAME_CHARS
from loopwatch.kafka import dead_letters
from loopwatch.kafka.dead_letters import Headers

# Topic, partition, offset and the record's time in milliseconds.
Origin = tuple[str, int, int, int]

_HEADER_NAMES = (dead_letters.TOPIC, dead_letters.PARTITION, dead_letters.OFFSET, dead_letters.TIMESTAMP_MS)


def origin_of(record: ConsumerRecord, was_moved: bool) -> Origin:
    if was_moved:
        stated = dict(record.headers)
        try:
            topic, partition, offset, timestamp_ms = (stated[name] for name in _HEADER_NAMES)
            return topic.decode(), int(partition), int(offset), int(timestamp_ms)
        except (AttributeError, KeyError, TypeError, ValueError):
            pass  # Somebody published straight to the repartition topic; that is its origin, then.
    return record.topic, record.partition, record.offset, max(record.timestamp or 0, 0)


def headers_with_origin(record: ConsumerRecord, origin: Origin) -> Headers:
    added = [(name, str(value).encode()) for name, value in zip(_HEADER_NAMES, origin, strict=True)]
    return dead_letters.publishers_headers(record.headers) + added


def fallbacks_for(record: ConsumerRecord, origin: Origin) -> Fallbacks:
    session = (record.headers and dict(record.headers).get("session_id")) or record.key
    topic, partition, offset, timestamp_ms = origin
    return Fallbacks(
        session_id=session[:MAX_NAME_CHARS].decode(errors="backslashreplace") if session else None,
        # The time tells records apart after a topic was recreated.
        event_id=f"{topic}:{partition}:{offset}:{timestamp_ms}",
        timestamp_s=timestamp_ms / 1000,
    )
