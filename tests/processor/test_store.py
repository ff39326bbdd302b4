import random

import pytest
from rocksdict import Options, Rdict

from loopwatch.kafka.topic_kinds import SMALLEST_CAP_BYTES
from loopwatch.processor.engine.store import Bookmark, BufferedStore, LocalCopy
from loopwatch.state.retention import HEADER, RetentionSettings
from loopwatch.state.transaction import MAX_VALUE_BYTES

KEY = b"\x91\xa1k"


@pytest.fixture
def store(tmp_path):
    db = Rdict(str(tmp_path), Options(raw_mode=True))
    yield BufferedStore(LocalCopy(db))
    db.close()


def value(size):
    return HEADER.pack(1, 0, 1000.0) + random.Random(size).randbytes(size - HEADER.size)


def checkpoint(store):
    changes = store.begin_checkpoint()
    store.end_checkpoint(Bookmark("log", 0))
    return changes


def test_a_value_of_any_size_fits_the_smallest_topic_and_comes_back_whole(store):
    for size in (MAX_VALUE_BYTES, SMALLEST_CAP_BYTES, 20, 3_000_000):
        store.put(KEY, value(size))
        assert store.get(KEY) == value(size)
        assert max(map(len, checkpoint(store).values())) < SMALLEST_CAP_BYTES - 50_000
        assert store.get(KEY) == value(size)
    store.put(KEY, None)
    assert store.get(KEY) is None


def test_parts_expire_with_their_value_and_half_of_one_is_none(store):
    store.put(KEY, value(3_000_000))
    checkpoint(store)
    retention = RetentionSettings(session_ttl_s=10)

    store.drop_expired(KEY, 1, retention, now_s=2000)
    assert store.get(KEY) is None
    store.drop_expired(None, 100, retention, now_s=2000)
    checkpoint(store)
    assert store.copy.bookkeeping.key_count == 0
