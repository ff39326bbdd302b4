"""What any release stored opens whole."""

import gc

import msgspec
import pytest
from rocksdict import Options, Rdict

from loopwatch.processor.engine.store import Bookkeeping, Bookmark, LocalCopy
from loopwatch.state.retention import HEADER
from loopwatch.state.table import Table
from tests.driver import Driver
from tests.formats.snapshot import FOLDER, holds, load

SNAPSHOTS = sorted(FOLDER.glob("state-*.msgpack.gz"))
EVERY_TABLE = [item for item in gc.get_objects() if isinstance(item, Table)]
TABLES = {table.name: table for table in EVERY_TABLE if table.value_type.__module__.startswith("loopwatch.")}


def stored_values(path):
    for case in load(path):
        for key, value in case.values.items():
            yield TABLES[msgspec.msgpack.decode(key)[0]], value


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.name)
def test_every_value_opens_whole(path):
    for table, stored in stored_values(path):
        again = table.encode(table.decode(stored), 0)
        if stored[0] == table.version:
            new, old = (msgspec.msgpack.decode(value[HEADER.size :]) for value in (again, stored))
            assert holds(new, old), f"{table.name} changed with no migration"


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.name)
def test_sessions_go_on_from_stored_state(path):
    known = {name for case in load(path) for name in case.gives}
    for case in load(path):
        driver = Driver()
        driver.store.values = case.values
        # A later release may add types of output, which a subscriber of that time skips.
        given = [output["type"] for output in driver.send(case.last_event)]
        assert [name for name in given if name in known] == case.gives, case.name


def test_the_present_format_of_every_table_is_in_a_snapshot():
    recorded = {(table.name, stored[0]) for path in SNAPSHOTS for table, stored in stored_values(path)}
    assert {(name, table.version) for name, table in TABLES.items()} <= recorded


def test_the_first_format_of_a_partitions_bookkeeping_opens(tmp_path):
    db = Rdict(str(tmp_path), Options(raw_mode=True))
    db[b"\x00bookkeeping"] = (
        b'{"version":1,"bookmark":{"lineage":"a1","offset":7},"key_count":2,"byte_count":90}'
    )
    assert LocalCopy(db).bookkeeping == Bookkeeping(1, Bookmark("a1", 7), 2, 90)
