"""Measures the reading of failures: its speed, and its growth on ordinary and awkward text.

python -m benchmarks.failures
"""

from pathlib import Path

from benchmarks.masking import cpu_s
from loopwatch.analysis.failures import is_environmental, read_failures, stable_text
from loopwatch.analysis.failures.reading import CUES

RECORDED = Path(__file__).parents[1] / "tests/analysis/failures/outputs"
SMALL_CHARS = 20_000
CLEAN = {
    "passing tests": "tests/test_cart.py::test_total PASSED                    [ 40%]\n",
    "source code": "    if not items:\n        raise ValueError('no items')\n    return sum(items)\n",
    "grep": "shop/cart.py:12:    except KeyError as error:\n",
}
AWKWARD = [
    *["a", " ", "\n", "_", "_ ", "=", "1", "1:", "a:1:", "a.", "a ", "(", "/tmp/", "0x", "\x1b[", "\x1b]"],
    *['  File "', '  File "a", line 1\n', "Traceback (most recent call last):\n", "E   ", "E   a\n"],
    *["    at ", "    at a (a.js:1:1)\n", "x\n    at a.js:1:1\n", "  ● a\n", " FAIL  a > b\n", "a.b.C: d\n"],
    *["=== RUN a\n", "--- FAIL: a\n", "panic: a\n", "\tat a.B.c(B.java:1)\n", "a.c:1:1: note: b\n", "a: b\n"],
    *["not ok 1 - a\n", "error: a\n", "_ a _\n", "[ERROR] ", "a: connection refused, as expected\n"],
    *["error: requires a 1, found ", "error: could not find a.", "go: a@v1: reading "],
]
# With every cue present, no tool is spared the text.
EVERY_CUE = "".join(f"#{cue}#" for cue in CUES) + "\n"


def read_all(text: str) -> None:
    read_failures(text)
    stable_text(text)
    is_environmental(text)


def filled(unit: str, chars: int) -> str:
    return unit * max(1, chars // len(unit))


def variants(text: str, count: int) -> list[str]:
    """The latest results are remembered, so no text may come twice."""
    return [f"{text}\n{number}" for number in range(count)]


def report_growth(kind: str, units: dict[str, str], prefix: str = "") -> None:
    costs = {}
    for name, unit in units.items():
        small = filled(unit, SMALL_CHARS)
        small_s, large_s = (
            min(cpu_s(read_all, [text]) for text in variants(prefix + small * n, 3)) for n in (1, 10)
        )
        costs[name] = (large_s / small_s, large_s / len(small) * 1e5)
    growth, name = max((growth, name) for name, (growth, _) in costs.items())
    print(f"ten times the {kind} text takes at most {growth:.1f} times the CPU ({name!r})")
    s_per_mb, name = max((s_per_mb, name) for name, (_, s_per_mb) in costs.items())
    print(f"the slowest takes {s_per_mb:.2f} s per MB ({name!r})")


def main() -> None:
    recorded = {path.stem: path.read_text() for path in RECORDED.glob("*.txt")}
    for name, unit in CLEAN.items():
        print(f"2 KB of {name}: {cpu_s(read_failures, variants(filled(unit, 2000), 1000)) * 1e3:.0f} µs")
    each_s = cpu_s(read_failures, list(recorded.values()) * 10) / (10 * len(recorded))
    print(f"a recorded output: {each_s * 1e6:.0f} µs")
    report_growth("ordinary", CLEAN | recorded)
    report_growth("awkward", {unit: unit for unit in AWKWARD}, EVERY_CUE)


if __name__ == "__main__":
    main()
