"""Compares the outputs on Kafka with those of `loopwatch replay`."""

import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import orjson

from benchmarks.rig.remote import Remote


@dataclass(frozen=True)
class Comparison:
    expected: int
    missing: int
    unexpected: int
    # Outputs with an expected id and another body.
    different: int
    repeated: int

    @property
    def is_equal(self) -> bool:
        return self.expected > 0 and not (self.missing or self.unexpected or self.different)

    def __str__(self) -> str:
        return " ".join(f"{name}={count}" for name, count in vars(self).items())


def replayed(
    values: Iterable[bytes], loopwatch: Sequence[str] = (sys.executable, "-m", "loopwatch")
) -> list[bytes]:
    command = [*loopwatch, "replay", "--json", "-"]
    return subprocess.run(
        command, input=b"\n".join(values), stdout=subprocess.PIPE, check=True
    ).stdout.splitlines()


def published_outputs(remote: Remote) -> list[bytes]:
    return [record.value for record in remote.read(remote.topics.recommendations, remote.topics.corrections)]


def compare(expected: Iterable[bytes], actual: Iterable[bytes]) -> Comparison:
    """Every copy of an output must have the expected body."""
    bodies = {body["id"]: body for body in map(orjson.loads, expected)}
    seen, different, count = set(), 0, 0
    for body in map(orjson.loads, actual):
        seen.add(body["id"])
        different += body != bodies.get(body["id"], body)
        count += 1
    return Comparison(
        expected=len(bodies),
        missing=len(bodies.keys() - seen),
        unexpected=len(seen - bodies.keys()),
        different=different,
        repeated=count - len(seen),
    )
