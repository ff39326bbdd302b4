"""What the processors that Loopwatch is compared with have in common: its options and its detectors."""

import argparse
import time

from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Event
from loopwatch.events.json_codec import parse_object
from loopwatch.events.outputs import Correction, encode_output
from loopwatch.kafka.topics import Topics
from loopwatch.pipeline import Pipeline
from loopwatch.state.store import Store

_PIPELINE = Pipeline()
_NO_FALLBACKS = Fallbacks(session_id=None, event_id="", timestamp_s=0)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name in ("--broker", "--topic-prefix", "--data-dir"):
        parser.add_argument(name, required=True)
    parser.add_argument("--http-port", type=int, required=True)
    parser.add_argument("--partitions", type=int, required=True)
    parser.add_argument("--group-timeout-s", type=float, default=60)
    return parser.parse_known_args()[0]


def decoded(value: bytes) -> Event:
    event = decode_event(parse_object(value), _NO_FALLBACKS)
    assert event
    return event


def outputs_of(event: Event, store: Store, topics: Topics) -> list[tuple[str, bytes, bytes]]:
    """Return the topic, key and value of each output."""
    key, outputs = event.header.session_id.encode(), []
    for output in _PIPELINE.process(event, store, time.time()):
        topic = topics.corrections if isinstance(output, Correction) else topics.recommendations
        outputs.append((topic, key, encode_output(output)))
    return outputs
