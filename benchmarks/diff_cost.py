"""Measures the CPU that a person's edit costs in the whole pipeline, beside difflib's whole-file ratio.

python -m benchmarks.diff_cost
"""

import time
from collections.abc import Callable
from difflib import SequenceMatcher
from statistics import median

from benchmarks.rig.edits import EditedFile

RUNS = 9
FUNCTION_LINES = 8
FUNCTIONS = {
    "cart.py": (
        'def total_{n}(items, limit):\n    """Add up the prices."""\n    acc = 0\n    for item in items:\n'
        "        if item.count >= {n}:\n            acc += item.price\n    return min(acc, limit)\n\n"
    ),
    "cart.ts": (
        "export function total{n}(items: Item[], limit: number) {{\n  let acc = 0;\n"
        "  for (const item of items) {{\n    if (item.count >= {n}) acc += item.price;\n  }}\n"
        "  return Math.min(acc, limit);\n}}\n\n"
    ),
}


def source(path: str, lines: int) -> str:
    return "".join(FUNCTIONS[path].format(n=n) for n in range(lines // FUNCTION_LINES))


def fixed(text: str, run: int = 0) -> str:
    """Another line each run, so that no cache helps."""
    number = text.count("\n") // FUNCTION_LINES // 2 + run
    return text.replace(f">= {number}", f"> {number}", 1)


def cpu_ms(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1000


def edit_ms(path: str, before: str, after: str) -> float:
    """The agent wrote the whole file; what is timed is the person's edit."""
    file = EditedFile(path)
    file.edit("agent", None, before)

    def correct() -> None:
        if file.edit("user", before, after) is None:
            raise SystemExit(f"the edit of {path} gave no correction")

    return cpu_ms(correct)


def report_one_line(path: str) -> None:
    text, tenfold = source(path, 2_000), source(path, 20_000)
    small, large = (
        median(edit_ms(path, each, fixed(each, run)) for run in range(RUNS)) for each in (text, tenfold)
    )
    whole = cpu_ms(lambda: SequenceMatcher(None, text, fixed(text)).ratio())
    print(
        f"{path}: one line of 2,000 takes {small:.1f} ms, of 20,000 {large:.1f} ms "
        f"({large / small:.1f} times); difflib on 2,000 takes {whole:.0f} ms ({whole / small:.0f} times)"
    )


def report_awkward() -> None:
    short, long = source("cart.py", 2_000), source("cart.py", 20_000)
    minified = source("cart.ts", 20_000).replace("\n", "")
    nested = "x = " + "[\n" * 3_000 + "1" + "\n]" * 3_000
    cases = {
        "every function of 2,000 lines changed": ("cart.py", short, short.replace("acc", "subtotal")),
        "every function of 20,000 lines changed": ("cart.py", long, long.replace("acc", "subtotal")),
        "2,000 lines replaced by others": ("cart.ts", source("cart.ts", 2_000), short),
        f"a minified line of {len(minified) // 1000} KB": (
            "cart.ts",
            minified,
            minified.replace(">=", ">", 1),
        ),
        "brackets nested 3,000 deep": ("cart.ts", nested, nested.replace("1", "2")),
    }
    for name, case in cases.items():
        print(f"{name}: {edit_ms(*case):.0f} ms")


def main() -> None:
    for path in FUNCTIONS:
        report_one_line(path)
    report_awkward()


if __name__ == "__main__":
    main()
