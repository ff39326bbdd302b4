"""The Faust app: an agent for each input topic, and the table whose files hold the state."""

import asyncio
import gc
import shutil
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import faust
from faust.app.base import BootStrategy as FaustBoot
from faust.stores.rocksdb import Store as RocksDBStore
from faust.tables import TableManager
from faust.types import TP

from loopwatch.errors import LoopwatchError
from loopwatch.processor.engine.cluster import describe
from loopwatch.processor.engine.partition import Fetch
from loopwatch.processor.engine.store import LocalCopy, disk_errors
from loopwatch.processor.engine.worker import Worker
from loopwatch.processor.faust_adapter import FAUST_LOG
from loopwatch.processor.faust_adapter.batches import accept_every_batch
from loopwatch.processor.faust_adapter.consumer import BatchConsumer

_YOUNG_OBJECTS = 20_000
_STOP_TIMEOUT_S = 5.0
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

    async def run_detectors(fetches: AsyncIterable[Fetch]) -> None:
        """Any topic may hold either kind of event, so the agents differ only in what they read."""
        async for fetch in fetches:
            await fetch.process()

    for name, topic in (
        ("track_attempts", topics.envelopes),
        ("track_tool_usage", topics.tool_usage),
        ("track_moved_events", topics.repartition),
    ):
        app.agent(app.topic(topic, schema=_Fetches(), acks=False), name=name)(run_detectors)

    @app.on_partitions_revoked.connect
    async def checkpoint_before_rebalance(*_: Any, **__: Any) -> None:
        await worker.give_up()

    return app


async def run_app(app: faust.App) -> None:
    await app.start()
    # What was loaded so far stays for good, and walking it at each full collection would hold up advice.
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    while not (app.crashed or app.should_stop):
        await asyncio.sleep(2)
    if app.crash_reason:
        raise LoopwatchError(f"the worker stopped: {describe(app.crash_reason)}")


async def stop_app(app: faust.App, worker: Worker) -> None:
    """Checkpoint, then leave the group so that the partitions move at once."""
    await worker.stop()
    stopping = asyncio.create_task(app.stop())
    await asyncio.wait([stopping], timeout=_STOP_TIMEOUT_S)


class _TableFiles:
    """The RocksDB of each partition of a Faust table. Faust's own access finds it by the current event."""

    def __init__(self, store: RocksDBStore) -> None:
        self._store = store

    @contextmanager
    def opened(self, number: int) -> Iterator[LocalCopy]:
        with disk_errors(self._store.partition_path(number)):
            db = self._store._open_for_partition(number)
        try:
            yield LocalCopy(db)
        finally:
            # The changelog has everything, and closing a failed database would hide why it failed.
            with suppress(Exception):
                db.close()

    def delete(self, number: int) -> None:
        path = self._store.partition_path(number)
        with disk_errors(path):
            shutil.rmtree(path)


class CheckpointedTables(TableManager):
    """Faust's table manager, with recovery handed to the `Worker`."""

    logger = FAUST_LOG

    def __init__(self, *args: Any, worker: Worker, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._worker = worker

    async def on_start(self) -> None:
        """Unlike Faust's, this leaves the changelog out of the group's subscription."""
        self._tables_registered.set()
        await cast(Any, self.app)._fetcher.maybe_start()

    def on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Called before Faust drops its queued events; the app's signal then awaits the last checkpoint."""
        for partition in self._worker.open.values():
            partition.close()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        (table,) = self.values()
        numbers = {source.partition for source in assigned}
        await self._worker.take(numbers, _TableFiles(cast(Any, table).data))
        self.app.flow_control.resume()
        self.app.on_rebalance_end()

    async def wait_until_recovery_completed(self) -> bool:
        return False
