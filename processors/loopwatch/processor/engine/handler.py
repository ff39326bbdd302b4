"""What becomes of one record: outputs, a dead letter, or a move to its project's partition."""

import logging
import time

from aiokafka import ConsumerRecord
from aiokafka import codec as codecs
from msgspec import Struct

from loopwatch.events.bad_input import BadInputError, Cause, detector_error
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Event
from loopwatch.events.json_codec import parse_object
from loopwatch.events.outputs import Ack, Correction, Output, encode_output
from loopwatch.events.wire import MAX_NAME_CHARS
from loopwatch.kafka import dead_letters
from loopwatch.kafka.dead_letters import Headers
from loopwatch.kafka.partitioning import partition_of
from loopwatch.kafka.records import Mail, Outgoing, codec, size_of
from loopwatch.kafka.topic_kinds import CAP_MARGIN_BYTES, SMALLEST_CAP_BYTES
from loopwatch.pipeline import Pipeline
from loopwatch.processor.engine.cluster import Cluster, Throttle
from loopwatch.processor.engine.outbox import Outbox
from loopwatch.processor.metrics import Metrics
from loopwatch.state.store import StorageError, Store

log = logging.getLogger(__name__)

# A compressed record can hold any amount of key and headers, which no topic would take again.
MAX_KEY_AND_HEADER_BYTES = 512 * 1024
# Detectors stay far below this. Kafka would refuse a larger output for ever, and all behind it would wait.
_MAX_OUTPUT_BYTES = SMALLEST_CAP_BYTES - CAP_MARGIN_BYTES
# Where a publisher put a record: topic, partition, offset, and the record's time in milliseconds.
Origin = tuple[str, int, int, int]
_ORIGIN_HEADERS = (dead_letters.TOPIC, dead_letters.PARTITION, dead_letters.OFFSET, dead_letters.TIMESTAMP_MS)


class Processed(Struct):
    event: Event
    outputs: list[Output]
    took_s: float
    ack: Ack | None


class Misplaced(Struct):
    # The partition of the record's project.
    home: int


# None for a record that holds no event.
Outcome = Processed | Misplaced | BadInputError | None


class Handler:
    def __init__(self, pipeline: Pipeline, cluster: Cluster, outbox: Outbox, metrics: Metrics) -> None:
        self._pipeline = pipeline
        self._topics = cluster.topics
        self._partition_count = cluster.partition_count
        self._room = {topic: cap - CAP_MARGIN_BYTES for topic, cap in cluster.caps.items()}
        self._compression = cluster.compression
        self._outbox = outbox
        self._metrics = metrics
        self._warnings = Throttle(interval_s=1.0)

    def evaluate(self, record: ConsumerRecord, store: Store) -> Outcome:
        """Changes nothing but `store`, and raises only for faults that are not the record's."""
        try:
            fallbacks = _fallbacks_for(record, self._origin_of(record))
            if (event := decode_event(parse_object(record.value or b""), fallbacks)) is None:
                return None
            if (home := partition_of(event.header.project, self._partition_count)) != record.partition:
                return Misplaced(home)
            started_s = time.perf_counter()
            outputs = self._pipeline.process(event, store, time.time())
            took_s = time.perf_counter() - started_s
            ack = self._pipeline.acknowledge(event, outputs, store, time.time()) if event.header.ack else None
            return Processed(event, outputs, took_s, ack)
        except BadInputError as error:
            return error
        except (StorageError, MemoryError):
            raise
        except Exception as error:
            # Whatever else a record sets off would be set off again after every restart.
            return detector_error(error)

    def settle(self, record: ConsumerRecord, outcome: Outcome, moves: Mail) -> None:
        """Send and count what became of the record."""
        try:
            if isinstance(outcome, Processed):
                self._send_outputs(outcome)
            elif isinstance(outcome, Misplaced):
                moves[self._topics.repartition, outcome.home].append(self._moved(record))
                self._metrics.moved_records.inc()
            elif outcome is None:
                self._metrics.count_skipped()
            else:
                self._send_dead_letter(record, outcome)
        except BadInputError as error:
            self._send_dead_letter(record, error)
        except MemoryError:
            raise
        except Exception as error:
            self._send_dead_letter(record, detector_error(error))

    def _send_outputs(self, processed: Processed) -> None:
        event, outputs, topics = processed.event, processed.outputs, self._topics
        self._metrics.count_event(event, outputs, processed.took_s)
        header = event.header
        session_id, key = header.session_id, header.session_id.encode()
        for output in outputs:
            topic = topics.corrections if isinstance(output, Correction) else topics.recommendations
            if len(value := encode_output(output)) > _MAX_OUTPUT_BYTES:
                raise BadInputError(Cause.TOO_LARGE, f"it gives an output of {len(value)} bytes")
            self._outbox.put(topic, session_id, key, value)
        if processed.ack:
            self._outbox.put(topics.acks, session_id, key, encode_output(processed.ack))

    def _moved(self, record: ConsumerRecord) -> Outgoing:
        if _key_and_header_bytes(record) > MAX_KEY_AND_HEADER_BYTES:
            raise BadInputError(Cause.TOO_LARGE, f"key and headers exceed {MAX_KEY_AND_HEADER_BYTES} bytes")
        key, value, headers = record.key, record.value, _headers_with_origin(record, self._origin_of(record))
        # Kafka would refuse the checkpoint for ever. It goes by the compressed size.
        room = self._room[self._topics.repartition] - size_of((key, None, headers))
        if len(value) > room and _compressed_size(value, codec(self._compression, "zstd")) > 0.9 * room:
            raise BadInputError(
                Cause.TOO_LARGE,
                f"{self._topics.repartition} cannot take it; publish it with its project as the key",
            )
        return key, value, headers

    def _send_dead_letter(self, record: ConsumerRecord, error: BadInputError) -> None:
        origin = self._origin_of(record)
        self._metrics.dead_letters.labels(error.cause).inc()
        self._log_dead_letter(origin, error)
        key, headers, detail = record.key, _headers_with_origin(record, origin), error.detail
        if _key_and_header_bytes(record) > MAX_KEY_AND_HEADER_BYTES:
            key, headers = None, headers[-len(origin) :]
            detail += "; its key and headers are too large to keep"
        headers += [
            (dead_letters.CAUSE, error.cause.encode()),
            (dead_letters.DETAIL, detail.encode(errors="backslashreplace")),
        ]
        route = f"{origin[0]}:{origin[1]}"
        room = self._room[self._topics.dead_letters] - size_of((key, None, headers))
        for part, numbering in _parts(record.value, min(room, dead_letters.MAX_PART_BYTES)):
            self._outbox.put(self._topics.dead_letters, route, key, part, headers + numbering)

    def _log_dead_letter(self, origin: Origin, error: BadInputError) -> None:
        if error.cause == Cause.WORKER_CRASH or self._warnings.allows():
            log.warning("Dead letter from %s[%d] at %d: %s", *origin[:3], error, exc_info=error.__cause__)

    def _origin_of(self, record: ConsumerRecord) -> Origin:
        if record.topic == self._topics.repartition:
            stated = dict(record.headers)
            try:
                topic, partition, offset, timestamp_ms = (stated[name] for name in _ORIGIN_HEADERS)
                return topic.decode(), int(partition), int(offset), int(timestamp_ms)
            except (AttributeError, KeyError, TypeError, ValueError):
                pass  # Somebody published straight to the repartition topic; that is its origin, then.
        return record.topic, record.partition, record.offset, max(record.timestamp or 0, 0)


def _key_and_header_bytes(record: ConsumerRecord) -> int:
    return size_of((record.key, None, list(record.headers)))


def _compressed_size(value: bytes, compression: str | None) -> int:
    return len(getattr(codecs, f"{compression}_encode")(value) if compression else value)


def _parts(value: bytes | None, size: int) -> list[tuple[bytes | None, Headers]]:
    if value is None or len(value) <= size:
        return [(value, [])]
    starts = range(0, len(value), size)
    total = (dead_letters.PARTS, b"%d" % len(starts))
    return [
        (value[start : start + size], [(dead_letters.PART, b"%d" % number), total])
        for number, start in enumerate(starts, 1)
    ]


def _headers_with_origin(record: ConsumerRecord, origin: Origin) -> Headers:
    added = [(name, str(value).encode()) for name, value in zip(_ORIGIN_HEADERS, origin, strict=True)]
    return dead_letters.publishers_headers(record.headers) + added


def _fallbacks_for(record: ConsumerRecord, origin: Origin) -> Fallbacks:
    session = (record.headers and dict(record.headers).get("session_id")) or record.key
    topic, partition, offset, timestamp_ms = origin
    return Fallbacks(
        session_id=session[:MAX_NAME_CHARS].decode(errors="backslashreplace") if session else None,
        # The time tells records apart after a topic was recreated.
        event_id=f"{topic}:{partition}:{offset}:{timestamp_ms}",
        timestamp_s=timestamp_ms / 1000,
    )
