"""The CPU that the hardest events under the size limit take in the pipeline. It fails if one takes too long.

python -m benchmarks.hard_events [NAME...]
"""

import json
import random
import sys
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import orjson

from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.json_codec import MAX_RECORD_BYTES, parse_object
from loopwatch.pipeline import Pipeline
from loopwatch.state.store import MemoryStore

Event = dict[str, Any]

# The aim is about half a second. The rest is room for a busy machine.
MAX_EVENT_S = 0.75
# Two of these fit in one event, with their line ends and quotes escaped.
FILE_CHARS = 1_400_000
TEXT_CHARS = 3_000_000
FUNCTION = "def f{0}(x):\n    y = x + {0}\n    return y * 2\n\n"
TEST = "def test_{0}(x):\n    assert f(x) == {0}\n\n"
LOCKED = (
    '    "node_modules/p{0}": {{\n      "version": "1.{0}.0",\n      "integrity": "sha512-{1}=="\n    }},\n'
)
TRACEBACK = 'Traceback (most recent call last):\n  File "m{0}.py", line 3, in f\n    g()\nKeyError: {0}\n'


def corrected(path: str, by_agent: str, by_person: str) -> list[Event]:
    """An agent writes a file, a person changes it, and the agent puts its own text back."""
    steps = [("agent", None, by_agent), ("user", by_agent, by_person), ("agent", by_person, by_agent)]
    return [
        {"tool": "Edit", "file_path": path, "actor": actor, "content_before": old, "content_after": new}
        for actor, old, new in steps
    ]


def failed(path: str, source: str, line: int = 2, message: str = "name 'rate' is not defined") -> list[Event]:
    packet = {"file": path, "line": line, "code": "E", "message": message}
    return [{"metadata": {"rebanker_raw": packet}, "patch_data": {"patched_code": source}}] * 3


def ran(command: str, output: str = "Error: no") -> list[Event]:
    return [{"tool": "Bash", "actor": "agent", "command": command, "output": output, "exit_code": 1}] * 3


def said(text: str) -> list[Event]:
    prompt = {"tool": "Prompt", "actor": "user", "text": text}
    return [
        *corrected("a.py", "a = 1\n", "a = 2\n")[:1],
        {"tool": "Stop", "actor": "agent", "text": text},
        prompt,
    ]


def numbered(template: str, chars: int, seed: int = 0) -> str:
    rng = random.Random(seed)
    count = chars // len(template.format(chars // 40, "0" * 64))
    return "".join(template.format(n, rng.randbytes(32).hex()) for n in range(count))


def noise(alphabet: str, chars: int) -> str:
    return "".join(random.Random(0).choices(alphabet, k=chars))


def escaped(chars: int = 110_000) -> list[Event]:
    """A JSON file written with its quotes left escaped."""
    good = json.dumps({f"menu.item{n}": f"Label {n}" for n in range(chars // 34)}, indent=2)
    return corrected("en.json", json.dumps(good)[1:-1] + "\n", good)


def nested(depth: int = 520) -> list[Event]:
    """Blocks indented with tabs and spaces, more than Python's grammar has room for."""
    lines = ["if a:"] * depth + ["print('hi')"]
    return failed(
        "deep.py", "".join("\t" * (n // 8) + " " * (n % 8) + f"{x}\n" for n, x in enumerate(lines)), depth
    )


def rewritten(chars: int = FILE_CHARS, path: str = "big.py") -> list[Event]:
    source = numbered(FUNCTION, chars)
    return corrected(path, source, source.replace("x", "amount"))


def changed_once(path: str, text: str) -> list[Event]:
    return corrected(path, text, f"{text[: len(text) // 2]}1{text[len(text) // 2 :]}")


def shuffled(text: str) -> list[Event]:
    lines = text.splitlines(keepends=True)
    return corrected("a.py", text, "".join(random.Random(0).sample(lines, len(lines))))


def while_failing(events: list[Event]) -> list[Event]:
    """The events in a session that has failing tests, broken lint rules and a loop open."""
    failures = "".join(f"FAILED tests/test_a.py::test_{n}[a{n}] - assert 1 == 2\n" for n in range(30))
    rules = "".join(f"tests/test_a.py:{n + 1}:1: E{700 + n} bad line\n" for n in range(30))
    edits = [
        {
            "tool": "Edit",
            "actor": "agent",
            "file_path": "b.py",
            "old_string": f"a{n}",
            "new_string": f"a{n + 1}",
        }
        for n in range(3)
    ]
    tries = [event for edit in edits for event in (edit, ran("pytest", failures)[0])]
    return [*tries, ran("ruff check", rules)[0], *events]


def by_agent(path: str, *versions: str) -> list[Event]:
    common = {"tool": "Edit", "actor": "agent", "file_path": path}
    return [common | {"content_before": old, "content_after": new} for old, new in pairwise(versions)]


def reworked_tests(chars: int, changes: int) -> list[Event]:
    source = numbered(TEST, chars)
    edits = by_agent("tests/test_a.py", "", source, source.replace("== ", "!= ", changes))
    return while_failing([*edits, ran("pytest", "9 passed")[0] | {"exit_code": 0}, *said("Done.")[1:]])


def proposed(events: list[Event]) -> list[Event]:
    return [*events[:-1], {"tool": "Proposal", "actor": "tool", "proposed": events[-1]}]


def committed(events: list[Event]) -> list[Event]:
    return [events[0], events[1] | {"commit": "a" * 40}]


FOUND_BY_FUZZING: dict[str, Callable[[], list[Event]]] = {
    "dashes": lambda: changed_once("a.py", "z" + "-" * 300_000 + "\n"),
    "backslashes": lambda: changed_once("a.py", "-----BEGIN " + "PRIVATE KEY-----" + "\\" * 300_000 + "\n"),
    "long-names": lambda: failed("a.py", ("symbol:  1a class " + "$A" * 91 + "\x01\n") * 500),
    "flags": lambda: changed_once("a.py", ("ldap_1a1 -w " * 83 + "\n") * 500),
    "pointers": lambda: failed("a.c", "a = 1;\n", 1, "&*" * 2_000),
}
CASES: dict[str, Callable[[], list[Event]]] = {
    **FOUND_BY_FUZZING,
    "escaped": escaped,
    "escaped-large": lambda: escaped(1_000_000),
    "nested": nested,
    "rewritten": rewritten,
    "rewritten-20k": lambda: rewritten(20_000),
    "rewritten-27k": lambda: rewritten(27_000),
    "rewritten-200k": lambda: rewritten(200_000),
    "lock-file": lambda: corrected("package-lock.json", *(numbered(LOCKED, FILE_CHARS, n) for n in (0, 1))),
    "lock-file-100k": lambda: corrected("package-lock.json", *(numbered(LOCKED, 100_000, n) for n in (0, 1))),
    "shuffled": lambda: shuffled(numbered(FUNCTION, FILE_CHARS)),
    "one-line-changed": lambda: changed_once("a.py", numbered(FUNCTION, FILE_CHARS)),
    "one-line-in-data": lambda: changed_once("a.json", numbered(LOCKED, FILE_CHARS)),
    "short-lines": lambda: corrected("a.txt", "a\n" * 120_000, "a\nb\n" * 60_000),
    "minified": lambda: changed_once("a.js", "function a(b){return b+1};" * 55_000),
    "noise-changed": lambda: corrected(
        "a.tsx", *[noise("(){}[]<>;=/'\"` ab\n", 30_000)[::n] for n in (1, -1)]
    ),
    "large-source": lambda: failed("a.py", numbered(FUNCTION, TEXT_CHARS)),
    "parsed-source": lambda: failed("a.py", numbered(FUNCTION, 95_000)),
    "short-source-lines": lambda: failed("a.js", "a(\n" * 900_000),
    "noise-source": lambda: failed("a.tsx", noise("(){}[]<>;=/'\"` ab\n", 95_000)),
    "long-message": lambda: failed("a.py", "a = 1\n", 1, noise("ab_.'= ", TEXT_CHARS)),
    "tracebacks": lambda: ran("pytest", numbered(TRACEBACK, TEXT_CHARS)),
    "noise-output": lambda: ran("make", noise("ab1:./( =\n", TEXT_CHARS)),
    "assignments": lambda: ran("cat .env", numbered("TOKEN_{0}={1}\n", TEXT_CHARS)),
    "secret-names": lambda: changed_once("a.py", numbered("author_key{0} = api_token(passed)\n", FILE_CHARS)),
    "secret-values": lambda: changed_once("a.py", numbered('token_{0} = "{1}"\n', FILE_CHARS)),
    "long-command": lambda: ran(numbered("cat m{0}.py | grep 'a b' && ", TEXT_CHARS) + "pytest"),
    "large-tests": lambda: reworked_tests(FILE_CHARS, 10),
    "tests-400k": lambda: reworked_tests(400_000, 10),
    "tests-rewritten": lambda: reworked_tests(25_000, -1),
    "failing-long-command": lambda: while_failing(ran(numbered("rm m{0}/*.py; ", TEXT_CHARS))[:1]),
    "failing-here-document": lambda: while_failing(
        ran(f"cat > tests/test_a.py <<E\n{numbered(TEST, 95_000)}E\n")[:2]
    ),
    "failing-long-output": lambda: while_failing(ran("pytest", numbered("test_{0} PASSED\n", TEXT_CHARS))),
    "proposed": lambda: proposed(rewritten()),
    "committed": lambda: committed(rewritten()),
    "long-prompt": lambda: said(numbered("No, do not use f{0}, use `g{0}` instead. ", TEXT_CHARS)),
}


def costs_s(events: list[Event]) -> Iterator[float]:
    """Yield the CPU time of each event, from its bytes to its outputs."""
    pipeline, store = Pipeline(), MemoryStore()
    for number, event in enumerate(events):
        record = orjson.dumps({"project": "shop"} | event)
        assert len(record) <= MAX_RECORD_BYTES
        start = time.process_time()
        fallbacks = Fallbacks(session_id="s1", event_id=f"e{number}", timestamp_s=10.0 * number)
        if decoded := decode_event(parse_object(record), fallbacks):
            pipeline.process(decoded, store, 0)
        yield time.process_time() - start


def main() -> None:
    slow = []
    for name in sys.argv[1:] or CASES:
        costs = list(costs_s(CASES[name]()))
        print(f"{name:20}", *(f"{cost * 1000:5.0f}" for cost in costs), "ms", flush=True)
        slow += [name] * (max(costs) > MAX_EVENT_S)
    if slow:
        sys.exit(f"over {MAX_EVENT_S} s: {', '.join(slow)}")


if __name__ == "__main__":
    main()
