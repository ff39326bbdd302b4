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


def sessions():
    for path in sorted((FOLDER.parent / "scenarios").glob("*.jsonl")):
        yield path.stem, map(orjson.loads, path.read_bytes().splitlines())
    yield "long-source", [failure(source="total = 0\n" * 1000)] * 3


def record():
    for name, (*earlier, last) in sessions():
        driver = Driver()
        driver.send(*earlier)
        values = dict(driver.store.values)
        yield Case(name, values, last, [output["type"] for output in driver.send(last)])


if __name__ == "__main__":
    with (FOLDER / f"state-{int(sys.argv[1])}.msgpack.gz").open("xb") as file:
        file.write(gzip.compress(msgspec.msgpack.encode(list(record())), mtime=0))
