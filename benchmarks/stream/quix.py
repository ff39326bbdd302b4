"""Loopwatch's detectors on Quix Streams: a stateful `apply`, with its default RocksDB and changelog."""

from quixstreams import Application, State
from quixstreams.models import SerializationContext, Serializer

from benchmarks.rig.baseline import decoded, outputs_of, parse_options
from loopwatch.kafka.topics import Topics


class QuixStore:
    """Quix keeps state per record key, which is the project. Its own keys are text."""

    def __init__(self, state: State[str, bytes]) -> None:
        self._state = state

    def get(self, key: bytes) -> bytes | None:
        return self._state.get_bytes(key.hex())

    def put(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            self._state.delete(key.hex())
        else:
            self._state.set_bytes(key.hex(), value)


class OutputValue(Serializer):
    def __call__(self, value: tuple[str, bytes, bytes], ctx: SerializationContext) -> bytes:
        return value[2]


def main() -> None:
    options = parse_options()
    topics = Topics.under(options.topic_prefix)
    app = Application(
        broker_address=options.broker,
        consumer_group=topics.processor_group,
        auto_offset_reset="earliest",
        state_dir=options.data_dir,
        loglevel="ERROR",
    )
    names = (topics.recommendations, topics.corrections)
    destinations = {name: app.topic(name, value_serializer=OutputValue()) for name in names}

    def detect(value: bytes, state: State[str, bytes]) -> list[tuple[str, bytes, bytes]]:
        return outputs_of(decoded(value), QuixStore(state), topics)

    frame = app.dataframe(app.topic(topics.envelopes, value_deserializer="bytes"))
    frame.apply(detect, stateful=True, expand=True).to_topic(
        lambda output, *_: destinations[output[0]], key=lambda output: output[1]
    )
    app.run()


if __name__ == "__main__":
    main()
