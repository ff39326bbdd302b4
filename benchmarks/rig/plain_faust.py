"""Loopwatch's detectors on stock Faust with no guards: a table read and write per event."""

import logging
import sys
from typing import Any, cast

import faust
import msgspec

from benchmarks.rig.baseline import decoded, outputs_of, parse_options
from loopwatch.kafka.topics import Topics


class SessionStore:
    """Keeps all values of a session in one row of the table, so an event costs one read and one write."""

    def __init__(self, table: Any, session_id: str) -> None:
        self._table = table
        self._session = msgspec.msgpack.encode(session_id)
        self._rows: dict[bytes, dict[bytes, bytes]] = {}
        self._changed: set[bytes] = set()

    def get(self, key: bytes) -> bytes | None:
        return self._row(key).get(key)

    def put(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            self._row(key).pop(key, None)
        else:
            self._row(key)[key] = value
        self._changed.add(self._name(key))

    def write(self) -> None:
        for name in self._changed:
            self._table[name] = msgspec.msgpack.encode(self._rows[name])

    def _name(self, key: bytes) -> bytes:
        return self._session if self._session in key else key

    def _row(self, key: bytes) -> dict[bytes, bytes]:
        if (name := self._name(key)) not in self._rows:
            stored = self._table.get(name)
            self._rows[name] = msgspec.msgpack.decode(stored) if stored else {}
        return self._rows[name]


def main() -> None:
    options = parse_options()
    topics = Topics.under(options.topic_prefix)
    app = faust.App(
        topics.processor_group,
        broker=f"kafka://{options.broker}",
        store="rocksdb://",
        datadir=options.data_dir,
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=options.partitions,
        topic_allow_declare=False,
        topic_disable_leader=True,
        broker_session_timeout=options.group_timeout_s,
        broker_heartbeat_interval=1,
        web_bind="127.0.0.1",
        web_port=options.http_port,
    )
    table = app.Table("state", changelog_topic=app.topic(topics.changelog), key_type=bytes, value_type=bytes)
    destinations = {name: app.topic(name) for name in (topics.recommendations, topics.corrections)}

    async def detect(values: Any) -> None:
        async for value in values:
            event = decoded(value)
            store = SessionStore(table, event.header.session_id)
            for topic, key, output in outputs_of(event, store, topics):
                await destinations[topic].send(key=key, value=output)
            store.write()

    async def healthz(view: Any, request: Any) -> Any:
        is_ready = cast(Any, app.tables).recovery.completed.is_set() and not app.rebalancing
        return view.text("", status=200 if is_ready else 503)

    async def metrics(view: Any, request: Any) -> Any:
        held = {source.partition for source in app.assignor.assigned_actives()}
        return view.text(f"loopwatch_partitions {len(held)}\n")

    app.page("/metrics")(metrics)
    app.agent(app.topic(topics.envelopes, topics.tool_usage))(detect)
    app.page("/healthz")(healthz)
    # At WARN, Faust's spinner turns on debug logging, which would slow it unfairly.
    worker = faust.Worker(app, loglevel=logging.ERROR, quiet=True, stdout=sys.stdout, redirect_stdouts=False)
    worker.execute_from_commandline()


if __name__ == "__main__":
    main()
