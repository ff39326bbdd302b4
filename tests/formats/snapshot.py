"""What a release stores after every scenario but its last event.

Before a release that adds or changes a table, run `python -m tests.formats.snapshot NUMBER`.
Never change an older snapshot.
"""

import gzip
import sys
from pathlib import Path

import msgspec
import orjson

from tests.driver import Driver, failure

FOLDER = Path(__file__).parent
SCENARIOS = FOLDER.parent / "scenarios"


class Case(msgspec.Struct):
    name: str
    values: dict[bytes, bytes]
    last_event: dict
    # The types of the outputs that the last event gave.
    gives: list[str]


def load(path):
    return msgspec.msgpack.decode(gzip.decompress(path.read_bytes()), type=list[Case])


def holds(new, old):
    """Fields may be added, but none may be dropped or changed."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) >= len(old) and all(map(holds, new, old))
    return new == old


def events_of(name):
    return [orjson.loads(line) for line in (SCENARIOS / f"{name}.jsonl").read_bytes().splitlines()]


def decided(name, action):
    """A scenario, a person's decision on what it taught, a mute, and a new session."""
    driver, events = Driver(), events_of(name)
    person = {"tool": "Decision", "actor": "tool", "project": events[0]["project"], "session_id": "person"}
    item = driver.send(*events, person | {"decision": {"action": "list"}})[-1]["items"][0]
    decisions = {"action": action, "item": item["id"]}, {"action": "mute", "kind": "oscillation"}
    start = {"tool": "Prompt", "text": "Go on.", "project": person["project"], "session_id": "later"}
    return [*events, *(person | {"decision": decision} for decision in decisions), start]


def sessions():
    for path in sorted(SCENARIOS.glob("*.jsonl")):
        yield path.stem, events_of(path.stem)
    yield "long-source", [failure(source="total = 0\n" * 1000)] * 3
    yield "forgotten-fix", decided("memory-solved-before", "forget")
    yield "pinned-lesson", decided("edit-lesson", "pin")


def record():
    for name, (*earlier, last) in sessions():
        driver = Driver()
        driver.send(*earlier)
        values = dict(driver.store.values)
        yield Case(name, values, last, [output["type"] for output in driver.send(last)])


if __name__ == "__main__":
    with (FOLDER / f"state-{int(sys.argv[1])}.msgpack.gz").open("xb") as file:
        file.write(gzip.compress(msgspec.msgpack.encode(list(record())), mtime=0))
