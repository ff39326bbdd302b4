"""Lets aiokafka read batches that Kafka serves and that would stop its fetcher or fill the memory."""

import struct
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy

_MAX_UNPACKED_BYTES = 8 * 1024 * 1024
# A batch's first offset, and the length of what follows.
_BATCH_HEAD = struct.Struct(">qi")


def accept_every_batch() -> None:
    fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
    fetcher.MemoryRecords = _readable_records


def _contains_abort_marker(_: object, batch: Any) -> bool:
    """Compaction leaves a transaction marker's batch empty. Java's client skips it; aiokafka raises."""
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


def _readable_records(fetched: bytes) -> Any:
    """Kafka does not check that a header's name is UTF-8. The fast parser raises if it is not."""
    try:
        return MemoryRecords(_leading_batches(fetched, MemoryRecords))
    except UnicodeDecodeError:
        return _LenientRecords(_leading_batches(fetched, _LenientRecords))


def _leading_batches(fetched: bytes, parser: Any) -> bytes:
    """Kafka limits a fetch by its packed size, which says nothing of memory. The rest is fetched again."""
    trial, end, unpacked_bytes = parser(fetched), 0, 0
    try:
        while trial.has_next():
            if unpacked_bytes > _MAX_UNPACKED_BYTES:
                return fetched[:end]
            for record in trial.next_batch():
                unpacked_bytes += len(record.value or b"") + len(record.key or b"")
            end += _BATCH_HEAD.size + _BATCH_HEAD.unpack_from(fetched, end)[1]
    except UnicodeDecodeError:
        raise
    except Exception:
        return fetched  # Any other fault is reported when the records are read.
    return fetched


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
