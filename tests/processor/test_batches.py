from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from loopwatch.processor.faust_adapter.batches import _readable_records


def packed(value):
    builder = DefaultRecordBatchBuilder(2, DefaultRecordBatch.CODEC_ZSTD, 0, -1, -1, -1, 1 << 30)
    builder.append(0, 0, None, value, [])
    return bytes(builder.build())


def first_bytes(fetched):
    records, found = _readable_records(fetched), b""
    while records.has_next():
        found += b"".join(record.value[:1] for record in records.next_batch())
    return found


def test_a_fetch_that_unpacks_to_too_much_is_cut_after_a_whole_batch():
    assert first_bytes(b"".join(packed(bytes([n]) * (3 << 20)) for n in b"abcde")) == b"abc"
    assert first_bytes(packed(b"a" * (9 << 20)) + packed(b"b")) == b"a"


def test_a_usual_fetch_is_kept_up_to_the_batch_that_kafka_cut():
    assert first_bytes(packed(b"a") + packed(b"b") + packed(b"c")[:20]) == b"ab"
