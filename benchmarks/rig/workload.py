"""Seeded, made-up agent sessions."""

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson

Event = dict[str, Any]
SessionMaker = Callable[[random.Random], Iterator[Event]]

_START_S = 1_800_000_000
_ERRORS = (
    ("RES.NAME_ERROR", "name 'rate' is not defined"),
    ("RUN.TYPE_ERROR", "unsupported operand type(s) for +: 'int' and 'str'"),
    ("RUN.KEY_ERROR", "'price'"),
    ("RUN.ATTRIBUTE_ERROR", "'Cart' object has no attribute 'coupon'"),
)


class Record(NamedTuple):
    key: bytes
    value: bytes


def repair_session(rng: random.Random) -> Iterator[Event]:
    """Envelopes of about 650 bytes. One session in four is stuck for a while; every one ends in a pass."""
    is_stuck = rng.random() < 0.25
    line, error = rng.randint(3, 12), rng.choice(_ERRORS)
    for attempt in range(rng.randint(3, 7) if is_stuck else rng.randint(1, 2)):
        if not is_stuck:
            line, error = rng.randint(3, 12), rng.choice(_ERRORS)
        code, message = error
        packet = {"file": "cart.py", "line": line, "column": 8, "code": code, "message": message}
        yield _envelope(packet | {"severity": "error"}, attempt)
    yield _envelope({"status": "clean"}, 9)


def repair_sessions(rng: random.Random) -> Iterator[Event]:
    """One conversation that repairs several things."""
    for _ in range(rng.randint(3, 8)):
        yield from repair_session(rng)


def _envelope(packet: Event, attempt: int) -> Event:
    steps = "".join(f"        total += item.{name}\n" for name in ("price", "tax", "duty", "fee", "tip"))
    source = (
        "class Cart:\n    def __init__(self, items):\n        self.items = items\n\n"
        f"    def total(self, item):\n        total = {attempt}\n{steps}        return total * rate\n"
    )
    return {
        "patch_data": {"patched_code": source, "language": "python"},
        "metadata": {"rebanker_raw": packet},
    }


def coding_session(rng: random.Random, functions: int = 150) -> Iterator[Event]:
    """An agent edits a file (20 KB by default) and runs its tests; now and then a person corrects it."""
    limits = list(range(functions))
    path, operators = f"shop/rules_{rng.getrandbits(32):x}.py", [">="] * functions

    def content() -> str:
        return "".join(
            f"def discount_{n}(order, customer):\n    if order.total {operators[n]} {limits[n]}:\n"
            f"        return order.total * customer.rate\n    return order.shipping\n\n\n"
            for n in range(functions)
        )

    def edit(actor: str, before: str) -> Event:
        contents = {"content_before": before, "content_after": content()}
        return {"tool": "Edit", "actor": actor, "file_path": path} | contents

    for _ in range(rng.randint(2, 4)):
        target = rng.randrange(functions)
        yield {"tool": "Prompt", "actor": "user", "text": f"Make discount_{target} pass its test."}
        yield {"tool": "Read", "actor": "agent", "file_path": path, "content_after": content()}
        for failures_left in reversed(range(rng.choice((1, 1, 2, 2, 5)))):
            before = content()
            limits[target] += 1000
            yield edit("agent", before)
            yield _test_run(path, target, functions, fails=failures_left > 0)
        if rng.random() < 0.3:
            before = content()
            operators[target] = ">"
            yield edit("user", before)


def _test_run(path: str, target: int, count: int, fails: bool) -> Event:
    output = "".join(f"tests/test_rules.py::test_discount_{n} PASSED\n" for n in range(count // 3))
    if fails:
        output += (
            f"{'=' * 30} FAILURES {'=' * 30}\n{'_' * 25} test_discount_{target} {'_' * 25}\n"
            f"tests/test_rules.py:12: in test_discount_{target}\n    assert discount_{target}(order, guest)\n"
            f"{path}:{6 * target + 3}: in discount_{target}\n    return order.total * customer.rate\n"
            "E   AttributeError: 'Guest' object has no attribute 'rate'\n"
        )
    output += f"{'=' * 25} {'1 failed, ' * fails}{count // 3} passed in 0.41s {'=' * 25}\n"
    return {
        "tool": "Bash",
        "actor": "agent",
        "command": "pytest -v",
        "output": output,
        "exit_code": int(fails),
    }


def mixed(coding_share: float, functions: int = 150) -> SessionMaker:
    return lambda rng: coding_session(rng, functions) if rng.random() < coding_share else repair_sessions(rng)


def interleaved(
    make_session: SessionMaker, *, seed: int = 1, live: int = 200, projects: int = 60, name: str = "shop"
) -> Iterator[Record]:
    """Records of `live` sessions at a time, without end."""
    rng, numbers = random.Random(seed), itertools.count()

    def session() -> Iterator[Event]:
        number = next(numbers)
        session_id, project = f"{name}-session-{number}", f"{name}-{number % projects}"
        common = {"session_id": session_id, "project": project, "workspace": session_id}
        for step, event in enumerate(make_session(random.Random(rng.getrandbits(64)))):
            yield common | {"event_id": f"e{step}", "timestamp": _START_S + number + 5 * step} | event

    sessions = [session() for _ in range(live)]
    while True:
        slot = rng.randrange(live)
        if event := next(sessions[slot], None):
            yield Record(event["project"].encode(), orjson.dumps(event))
        else:
            sessions[slot] = session()
