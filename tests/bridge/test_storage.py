import sqlite3

import pytest

from loopwatch.bridge.storage import FORMAT_VERSION, Storage
from loopwatch.errors import LoopwatchError


def drain(storage):
    events = []
    while batch := storage.oldest():
        events += [event for _, event in batch]
        storage.remove_up_to(batch[-1][0])
    return events


def test_the_spool_keeps_its_order_over_a_restart(tmp_path):
    events = [b"%d" % number for number in range(500)]
    first = Storage(tmp_path / "spool", 10_000)
    first.append(events[:300])
    first.remove_up_to(first.oldest()[9][0])
    second = Storage(tmp_path / "spool", 10_000)
    second.append(events[300:])
    assert drain(second) == events[10:]


def test_a_full_spool_drops_the_oldest_and_says_so(tmp_path, caplog):
    storage = Storage(tmp_path / "spool", 100_000)
    events = [b"%010000d" % number for number in range(300)]
    for event in events:
        storage.append([event])
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 600_000
    assert drain(storage) == events[-10:]
    assert "The spool is full" in caplog.text


def test_a_later_format_is_refused_and_kept(tmp_path):
    storage = Storage(tmp_path / "spool", 100)
    storage.append([b"kept"])
    database = sqlite3.connect(tmp_path / "spool")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(LoopwatchError, match="later Loopwatch"):
        Storage(tmp_path / "spool", 100)
    assert drain(storage) == [b"kept"]


def test_a_damaged_file_is_set_aside(tmp_path):
    (tmp_path / "spool").write_bytes(b"not a database" * 100)
    storage = Storage(tmp_path / "spool", 100)
    storage.append([b"new"])
    assert drain(storage) == [b"new"]
    assert (tmp_path / "spool.damaged").read_bytes().startswith(b"not a database")
