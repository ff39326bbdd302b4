"""The first format of the bridge's database opens whole."""

import contextlib
import sqlite3

import msgspec
import orjson

from loopwatch.bridge.checkout import CheckoutState
from loopwatch.bridge.storage import Storage
from tests.formats.snapshot import holds

EVENT = b'{"tool":"Prompt","actor":"user","session_id":"s1","text":"Add a test"}'
WORKSPACE = b"""{
  "sessions": {"s1": {"id": "s1", "turn": 2, "is_stopped": true, "last_call_s": 1.5,
                      "reports_prompts": true, "reports_starts": true, "transcript": "s1.jsonl"}},
  "files": {"cart.py": {"stamp": [1, 2, 30, 4], "digest": "ab", "git_position": 5, "writer": "s1",
                        "is_published": true}},
  "last_check_ns": 6, "last_check_commit": "cd"
}"""


def test_the_spool_and_the_workspaces_open(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "bridge.db")) as database, database:
        database.execute("CREATE TABLE spool (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL)")
        database.execute("CREATE TABLE workspaces (root BLOB PRIMARY KEY, state BLOB NOT NULL)")
        database.execute("PRAGMA user_version = 1")
        database.execute("INSERT INTO spool VALUES (7, ?)", [EVENT])
        database.execute("INSERT INTO workspaces VALUES (?, ?)", [b"/srv/shop", WORKSPACE])

    with contextlib.closing(Storage(tmp_path / "bridge.db", spool_max_bytes=1000)) as storage:
        assert storage.oldest() == [(7, EVENT)]
        ((root, stored),) = storage.workspaces()
    assert root == b"/srv/shop"
    reopened = orjson.loads(msgspec.json.encode(msgspec.json.decode(stored, type=CheckoutState)))
    assert holds(reopened, orjson.loads(WORKSPACE))
