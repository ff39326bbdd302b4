"""The table of a trial, from its per-task results alone."""

import random
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, quantiles

from benchmarks.trial.repair_loop import Result, Run

ARMS = ("advised", "none", "nudge", "window")
_RESAMPLES = 10_000
# What is measured of a run, and how it is printed.
_MEASURES: list[tuple[Callable[[Run], float], str]] = [
    (lambda run: 100 * run.repaired, ".0f"),
    (lambda run: len(run.replies), ".2f"),
    (lambda run: run.tokens, ",.0f"),
]


def report(results: Sequence[Result]) -> Iterator[str]:
    stuck = [result for result in results if result.arms]
    setups = "; ".join(sorted({result.setup for result in results}))
    yield f"{setups}: {len(results)} tasks, of which {len(stuck)} reached their third failure."
    yield f"Loopwatch had advice for {sum(bool(result.advice) for result in stuck)} of those by then."
    reads = sum(run.reads for one in stuck for run in one.arms.values())
    yield f"The model asked for a file {reads} times in the arms."
    yield "In brackets: the first row minus this one, with its paired 95% interval.\n"
    yield "| First retries | Repaired, % | Attempts | Tokens |\n|---|---|---|---|"
    hinted, bare = [one.with_hint for one in results], [one.without_hint for one in results]
    yield f"| with `retry_hint` | {_figures(hinted)} |"
    yield f"| without | {_figures(bare, hinted)} |\n"
    if not stuck:
        return
    yield "| Tasks | Arm | Repaired, % | Attempts | Tokens |\n|---|---|---|---|---|"
    groups = {"all": stuck, "cause elsewhere": [result for result in stuck if result.kind != "on_line"]}
    groups |= {kind: [one for one in stuck if one.kind == kind] for kind in sorted({r.kind for r in stuck})}
    for name, group in groups.items():
        for arm in ARMS if group else ():
            runs, advised = [one.arms[arm] for one in group], [one.arms["advised"] for one in group]
            yield f"| {name} ({len(group)}) | {arm} | {_figures(runs, () if arm == 'advised' else advised)} |"
    yield "\n" + " ".join(f"{arm}={fmean(one.arms[arm].repaired for one in stuck):.2f}" for arm in ARMS)


def _figures(runs: Sequence[Run], first_row: Sequence[Run] = ()) -> str:
    cells = []
    for measure, form in _MEASURES:
        cell = format(fmean(map(measure, runs)), form)
        if first_row:
            gains = [measure(first) - measure(run) for first, run in zip(first_row, runs, strict=True)]
            low, high = _interval(gains)
            cell += f" ({fmean(gains):+{form}}: {low:+{form}} to {high:+{form}})"
        cells.append(cell)
    return " | ".join(cells)


def _interval(gains: Sequence[float]) -> tuple[float, float]:
    """Of their mean, by a bootstrap over the tasks."""
    chance = random.Random(0)
    cuts = quantiles([fmean(chance.choices(gains, k=len(gains))) for _ in range(_RESAMPLES)], n=40)
    return cuts[0], cuts[-1]
