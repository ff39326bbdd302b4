"""Faust's table manager, with recovery handed to `Ownership`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from faust.stores.rocksdb import Store as RocksDBStore
from faust.tables import TableManager
from faust.types import TP

from loopwatch.processor.guards import FAUST_LOG
from loopwatch.processor.local_copy import LocalCopy, disk_errors
from loopwatch.processor.worker import Worker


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
        for partition in self._worker.ownership.open.values():
            partition.close()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        (table,) = self.values()
        numbers = {source.partition for source in assigned}
        await self._worker.ownership.take(numbers, _TableFiles(cast(Any, table).data))
        self.app.flow_control.resume()
        self.app.on_rebalance_end()

    async def wait_until_recovery_completed(self) -> bool:
        return False
