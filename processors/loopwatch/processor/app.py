"""The Faust app: an agent per input topic, and the table that holds the state."""

from collections.abc import AsyncIterable
from functools import partial
from pathlib import Path
from typing import Any

import faust
from faust.app.base import BootStrategy as FaustBoot

from loopwatch.processor.fetch import Fetch
from loopwatch.processor.guards import FAUST_LOG
from loopwatch.processor.guards.batches import accept_every_batch
from loopwatch.processor.guards.consumer import BatchConsumer
from loopwatch.processor.guards.tables import CheckpointedTables
from loopwatch.processor.worker import Worker

_MIB = 1024 * 1024
# Per partition. Faust's defaults would allow 2 GB of cache and 192 MB of write buffers.
_ROCKSDB_OPTIONS = {
    "write_buffer_size": 8 * _MIB,
    "max_write_buffer_number": 2,
    "block_cache_size": 8 * _MIB,
    "max_open_files": 64,
    "bloom_filter_size": 10,
}


class _App(faust.App):
    logger = FAUST_LOG

    class BootStrategy(FaustBoot):
        # Sends go through the outbox and the checkpoints.
        enable_kafka_producer = False


class _Fetches(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


def build_app(worker: Worker, state_dir: Path) -> faust.App:
    accept_every_batch()
    topics = worker.cluster.topics
    app = _App(
        topics.processor_group,
        # Only selects the driver: BatchConsumer connects with the worker's settings.
        broker="kafka://",
        # Faust would let variables such as Celery's BROKER_URL override all of this.
        env={},
        store="rocksdb://",
        datadir=state_dir,
        tabledir=state_dir / "tables",
        TableManager=partial(CheckpointedTables, worker=worker),
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        stream_wait_empty=False,
        # Faust's pages would serve the tables, and with them source code, to anyone.
        web_enabled=False,
    )
    app.transport.Consumer = partial(BatchConsumer, worker=worker)  # type: ignore[misc, assignment]
    app.Table("state", changelog_topic=app.topic(topics.changelog), options=dict(_ROCKSDB_OPTIONS))

    async def detect(fetches: AsyncIterable[Fetch]) -> None:
        async for fetch in fetches:
            await fetch.process()

    for topic in topics.sources:
        app.agent(app.topic(topic, schema=_Fetches(), acks=False), name=topic)(detect)

    @app.on_partitions_revoked.connect
    async def checkpoint_before_rebalance(*_: Any, **__: Any) -> None:
        await worker.ownership.give_up()

    return app
