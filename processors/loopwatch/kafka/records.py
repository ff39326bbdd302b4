"""Records on their way into Kafka, and sending many at once."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

from aiokafka import AIOKafkaProducer

from loopwatch.kafka.dead_letters import Headers

# A batch takes a larger record only as its first, so every batch fits where its records would.
BATCH_BYTES = 512 * 1024
_HEADER_FRAMING_BYTES = 10

Destination = tuple[str, int]
Outgoing = tuple[bytes | None, bytes | None, Headers]
Mail = defaultdict[Destination, list[Outgoing]]

NO_HEADERS: Headers = []


def codec(setting: str | None, usual: str | None) -> str | None:
    """aiokafka's name for the `compression` setting, which if unset leaves each writer its `usual` one."""
    return None if setting == "none" else setting or usual


def size_of(record: Outgoing) -> int:
    """The bytes of its key, value and headers."""
    key, value, headers = record
    size = len(key or b"") + len(value or b"")
    for name, content in headers:
        size += len(name.encode()) + len(content or b"") + _HEADER_FRAMING_BYTES
    return size


async def send_all(producer: AIOKafkaProducer, mail: Mail) -> dict[Destination, int]:
    """Wait until Kafka has every record, or raise. Return the offset of each destination's last one."""
    last_offsets = {}
    for destination, result in (await send_each(producer, mail)).items():
        if isinstance(result, BaseException):
            raise result
        last_offsets[destination] = result
    return last_offsets


async def send_each(producer: AIOKafkaProducer, mail: Mail) -> dict[Destination, int | BaseException]:
    """Return for each destination its last offset, or why not all of its records arrived."""
    sends = [_send_in_order(producer, destination, records) for destination, records in mail.items()]
    return dict(zip(mail, await asyncio.gather(*sends, return_exceptions=True), strict=True))


async def _send_in_order(
    producer: AIOKafkaProducer, destination: Destination, records: Sequence[Outgoing]
) -> int:
    """Whole batches cost a tenth of what `producer.send` does per record."""
    topic, partition = destination
    now_ms = int(time.time() * 1000)
    sent = last_offset = 0
    while sent < len(records):
        batch = producer.create_batch()
        for index in range(sent, len(records)):
            key, value, headers = records[index]
            if batch.append(timestamp=now_ms, key=key, value=value, headers=headers) is None:
                break
        count = batch.record_count()
        receipt = await (await producer.send_batch(batch, topic, partition=partition))
        sent += count
        last_offset = receipt.offset + count - 1
    return last_offset
