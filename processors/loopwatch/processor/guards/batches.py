"""Lets aiokafka read two kinds of batch that Kafka serves and that would stop its fetcher for good."""

import contextlib
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy


def accept_every_batch() -> None:
    fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
    fetcher.MemoryRecords = _readable_records


def _contains_abort_marker(_: object, batch: Any) -> bool:
    """Compaction leaves a transaction marker's batch empty. Java's client skips it; aiokafka raises."""
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


def _readable_records(fetched: bytes) -> Any:
    """Kafka does not check that a header's name is UTF-8. The fast parser raises if it is not."""
    trial = MemoryRecords(fetched)
    with contextlib.suppress(Exception):  # Any other fault is reported when the records are read.
        try:
            while trial.has_next():
                for _ in trial.next_batch():
                    pass
        except UnicodeDecodeError:
            return _LenientRecords(fetched)
    return MemoryRecords(fetched)


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "backslashreplace") -> str:
        return super().decode(encoding, errors)


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer = _LenientBytes(self._buffer)


class _LenientRecords(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> _LenientBatch:
        batch = _LenientBatch(self._next_slice)
        self._cache_next()
        return batch
