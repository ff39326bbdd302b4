"""Lets aiokafka read a compacted topic that was written in transactions."""

from typing import Any

from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord


def accept_emptied_markers() -> None:
    """Compaction leaves a transaction marker's batch empty. Java's client skips it; aiokafka raises."""

    def contains_abort_marker(_: PartitionRecords, batch: Any) -> bool:
        marker = next(batch, None)
        return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)

    PartitionRecords._contains_abort_marker = contains_abort_marker
