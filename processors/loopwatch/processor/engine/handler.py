"""What becomes of one record: outputs, a dead letter, or a move to its project's partition."""

import logging
import time

from aiokafka import ConsumerRecord

from loopwatch.events.bad_input import BadInputError, Cause, detector_error
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Event
from loopwatch.events.json_codec import parse_object
from loopwatch.events.outputs import Ack, Correction, encode_output
from loopwatch.events.wire import MAX_NAME_CHARS
from loopwatch.kafka import dead_letters
from loopwatch.kafka.dead_letters import Headers
from loopwatch.kafka.partitioning import partition_of
from loopwatch.kafka.records import Mail, size_of
from loopwatch.kafka.topic_kinds import OUTPUT
from loopwatch.pipeline import Pipeline
from loopwatch.processor.engine.cluster import Cluster, Throttle
from loopwatch.processor.engine.outbox import Outbox
from loopwatch.processor.metrics import Metrics
from loopwatch.state.store import StorageError, Store

log = logging.getLogger(__name__)

# A compressed record can hold any amount of key and headers, which no topic would take again.
MAX_KEY_AND_HEADER_BYTES = 512 * 1024
# Detectors stay far below this. Kafka would refuse a larger output for ever, and all behind it would wait.
_MAX_OUTPUT_BYTES = OUTPUT.needs_bytes - 16 * 1024
# Where a publisher put a record: topic, partition, offset, and the record's time in milliseconds.
Origin = tuple[str, int, int, int]
_ORIGIN_HEADERS = (dead_letters.TOPIC, dead_letters.PARTITION, dead_letters.OFFSET, dead_letters.TIMESTAMP_MS)


class Handler:
    def __init__(self, pipeline: Pipeline, cluster: Cluster, outbox: Outbox, metrics: Metrics) -> None:
        self._pipeline = pipeline
        self._topics = cluster.topics
        self._partition_count = cluster.partition_count
        self._outbox = outbox
        self._metrics = metrics
        self._warnings = Throttle(interval_s=1.0)

    def handle(self, record: ConsumerRecord, store: Store, moves: Mail) -> None:
        """Raises only for faults that are not the record's."""
        origin = origin_of(record, was_moved=record.topic == self._topics.repartition)
        try:
            event = decode_event(parse_object(record.value or b""), fallbacks_for(record, origin))
            if event is None:
                self._metrics.skipped_events.inc()
            elif (home := partition_of(event.header.project, self._partition_count)) == record.partition:
                self._process(event, store)
            elif _key_and_header_bytes(record) > MAX_KEY_AND_HEADER_BYTES:
                raise BadInputError(
                    Cause.TOO_LARGE, f"key and headers exceed {MAX_KEY_AND_HEADER_BYTES} bytes"
                )
            else:
                moved = (record.key, record.value, headers_with_origin(record, origin))
                moves[self._topics.repartition, home].append(moved)
                self._metrics.moved_records.inc()
        except BadInputError as error:
            self._send_dead_letter(record, origin, error)
        except (StorageError, MemoryError):
            raise
        except Exception as error:
            # Whatever else a record sets off would be set off again after every restart.
            self._send_dead_letter(record, origin, detector_error(error))

    def _process(self, event: Event, store: Store) -> None:
        header, topics = event.header, self._topics
        started_s = time.perf_counter()
        outputs = self._pipeline.process(event, store, time.time())
        self._metrics.count_event(event, outputs, time.perf_counter() - started_s)
        session_id, key = header.session_id, header.session_id.encode()
        for output in outputs:
            topic = topics.corrections if isinstance(output, Correction) else topics.recommendations
            if len(value := encode_output(output)) > _MAX_OUTPUT_BYTES:
                raise BadInputError(Cause.TOO_LARGE, f"it gives an output of {len(value)} bytes")
            self._outbox.put(topic, session_id, key, value)
        if header.ack:
            ack = Ack(session_id=session_id, caused_by=header.event_id, output_ids=[o.id for o in outputs])
            self._outbox.put(topics.acks, session_id, key, encode_output(ack))

    def _send_dead_letter(self, record: ConsumerRecord, origin: Origin, error: BadInputError) -> None:
        self._metrics.dead_letters.labels(error.cause).inc()
        self._log_dead_letter(origin, error)
        key, headers, detail = record.key, headers_with_origin(record, origin), error.detail
        if _key_and_header_bytes(record) > MAX_KEY_AND_HEADER_BYTES:
            key, headers = None, headers[-len(origin) :]
            detail += "; its key and headers are too large to keep"
        headers += [
            (dead_letters.CAUSE, error.cause.encode()),
            (dead_letters.DETAIL, detail.encode(errors="backslashreplace")),
        ]
        route = f"{origin[0]}:{origin[1]}"
        for part, numbering in _parts(record.value):
            self._outbox.put(self._topics.dead_letters, route, key, part, headers + numbering)

    def _log_dead_letter(self, origin: Origin, error: BadInputError) -> None:
        if self._warnings.allows():
            log.warning("Dead letter from %s[%d] at %d: %s", *origin[:3], error, exc_info=error.__cause__)


def _key_and_header_bytes(record: ConsumerRecord) -> int:
    return size_of((record.key, None, list(record.headers)))


def _parts(value: bytes | None) -> list[tuple[bytes | None, Headers]]:
    size = dead_letters.MAX_PART_BYTES
    if value is None or len(value) <= size:
        return [(value, [])]
    starts = range(0, len(value), size)
    total = (dead_letters.PARTS, b"%d" % len(starts))
    return [
        (value[start : start + size], [(dead_letters.PART, b"%d" % number), total])
        for number, start in enumerate(starts, 1)
    ]


def origin_of(record: ConsumerRecord, was_moved: bool) -> Origin:
    if was_moved:
        stated = dict(record.headers)
        try:
            topic, partition, offset, timestamp_ms = (stated[name] for name in _ORIGIN_HEADERS)
            return topic.decode(), int(partition), int(offset), int(timestamp_ms)
        except (AttributeError, KeyError, TypeError, ValueError):
            pass  # Somebody published straight to the repartition topic; that is its origin, then.
    return record.topic, record.partition, record.offset, max(record.timestamp or 0, 0)


def headers_with_origin(record: ConsumerRecord, origin: Origin) -> Headers:
    added = [(name, str(value).encode()) for name, value in zip(_ORIGIN_HEADERS, origin, strict=True)]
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
