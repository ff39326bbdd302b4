"""The first format of the bridge's database opens whole."""

import contextlib
import sqlite3
import time
from hashlib import blake2b

import msgspec
import orjson

from loopwatch.bridge.checkout import CheckoutState
from loopwatch.bridge.files import KnownFile
from loopwatch.bridge.storage import Storage
from tests.bridge.scratch import CART, Recording, make_repository, save, who
from tests.formats.snapshot import holds

EVENT = b'{"tool":"Prompt","actor":"user","session_id":"s1","text":"Add a test"}'
WORKSPACE = b"""{
  "sessions": {"s1": {"id": "s1", "turn": 2, "is_stopped": true, "last_call_s": 1.5,
                      "reports_prompts": true, "reports_starts": true, "transcript": "s1.jsonl"}},
  "files": {"cart.py": {"stamp": [1, 2, 30, 4], "digest": "ab", "git_position": 5, "writer": "s1",
                        "is_published": true}},
  "last_check_ns": 6, "last_check_commit": "cd"
}"""


def write_first_format(file, root, workspace):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE spool (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL)")
        database.execute("CREATE TABLE workspaces (root BLOB PRIMARY KEY, state BLOB NOT NULL)")
        database.execute("PRAGMA user_version = 1")
        database.execute("INSERT INTO spool VALUES (7, ?)", [EVENT])
        database.execute("INSERT INTO workspaces VALUES (?, ?)", [root, workspace])


def test_the_spool_and_the_workspaces_open(tmp_path):
    write_first_format(tmp_path / "bridge.db", b"/srv/shop", WORKSPACE)
    expected = orjson.loads(WORKSPACE)
    # A place in the reflog, which is no longer read.
    del expected["files"]["cart.py"]["git_position"]
    for _ in range(2):
        with contextlib.closing(Storage(tmp_path / "bridge.db", spool_max_bytes=1000)) as storage:
            assert storage.oldest() == [(7, EVENT)]
            ((root, state, files),) = storage.workspaces()
        reopened = msgspec.to_builtins(msgspec.json.decode(state, type=CheckoutState))
        reopened["files"] = {path: msgspec.json.decode(file, type=KnownFile) for path, file in files.items()}
        assert root == b"/srv/shop" and holds(orjson.loads(msgspec.json.encode(reopened)), expected)


def test_a_file_that_was_watched_stays_watched(tmp_path):
    repo, workspace = make_repository(tmp_path / "shop"), orjson.loads(WORKSPACE)
    workspace["files"]["cart.py"]["digest"] = blake2b(CART.encode(), digest_size=8).hexdigest()
    workspace["sessions"]["s1"]["last_call_s"] = time.time()
    (tmp_path / "data").mkdir()
    write_first_format(tmp_path / "data/spool.sqlite3", bytes(repo), orjson.dumps(workspace))
    recording = Recording(tmp_path / "data")
    assert who(recording.rest()) == ["Prompt by user"]
    save(repo / "cart.py", "> 0", "> 1")
    [event] = recording.rest()
    assert (event["actor"], event["session_id"], event["turn_number"]) == ("user", "s1", 2)
    recording.storage.close()
