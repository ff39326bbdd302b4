"""Records put into and taken out of Kafka without the client."""

from aiokafka import AIOKafkaProducer

from loopwatch.kafka.connection import connection_options
from loopwatch.kafka.reader import Reader


def failure(session_id, **fields):
    packet = {"file": "app.py", "line": 3, "code": "E1", "message": "broken"}
    return {"session_id": session_id, "metadata": {"rebanker_raw": packet}, **fields}


async def write_raw(kafka, topic, values, *, key=b"key", partition=0, **options):
    async with AIOKafkaProducer(
        **connection_options(kafka), max_request_size=64 * 2**20, compression_type="lz4"
    ) as producer:
        for value in values:
            await producer.send_and_wait(topic, value, key, partition, **options)


async def read_all(kafka, topic):
    reader = Reader(kafka, [topic], from_beginning=True, follow=False, timeout_s=30)
    records = []
    try:
        await reader.open()
        while record := await reader.next():
            records.append(record)
    finally:
        await reader.close()
    return records
