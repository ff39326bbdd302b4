"""The table of a trial, from its per-task results alone."""

import random
from collections.abc import Iterator, Sequence
from statistics import fmean, quantiles

from benchmarks.trial.repair_loop import Result, Run

ARMS = ("advised", "none", "nudge", "window")
_RESAMPLES = 10_000


def report(results: Sequence[Result]) -> Iterator[str]:
    stuck = [result for result in results if result.arms]
    models = ", ".join(sorted({result.setup for result in results}))
    yield f"{models}: {len(results)} tasks, of which {len(stuck)} reached their third failure."
    yield f"Loopwatch had advice for {sum(bool(result.advice) for result in stuck)} of those by then.\n"
    yield "| First retries | Repaired | Attempts | Tokens | Gain of the hint (95%) |\n|---|---|---|---|---|"
    hinted, bare = [one.with_hint for one in results], [one.without_hint for one in results]
    yield f"| with `retry_hint` | {_figures(hinted)} | |"
    yield f"| without | {_figures(bare)} | {paired_gain(hinted, bare)} |\n"
    if not stuck:
        return
    yield "| Tasks | Arm | Repaired | Attempts | Tokens | Gain of `advised` (95%) |"
    yield "|---|---|---|---|---|---|"
    groups = {"all": stuck, "cause elsewhere": [result for result in stuck if result.kind != "on_line"]}
    groups |= {kind: [one for one in stuck if one.kind == kind] for kind in sorted({r.kind for r in stuck})}
    for name, group in groups.items():
        for arm in ARMS if group else ():
            runs, advised = [one.arms[arm] for one in group], [one.arms["advised"] for one in group]
            gain = "" if arm == "advised" else paired_gain(advised, runs)
            yield f"| {name} ({len(group)}) | {arm} | {_figures(runs)} | {gain} |"
    yield "\n" + " ".join(f"{arm}={fmean(one.arms[arm].repaired for one in stuck):.2f}" for arm in ARMS)


def paired_gain(runs: Sequence[Run], controls: Sequence[Run]) -> str:
    """In points of the share repaired, with a bootstrap interval over the tasks."""
    gains = [100 * (run.repaired - control.repaired) for run, control in zip(runs, controls, strict=True)]
    chance = random.Random(0)
    cuts = quantiles([fmean(chance.choices(gains, k=len(gains))) for _ in range(_RESAMPLES)], n=40)
    return f"{fmean(gains):+.0f} ({cuts[0]:+.0f} to {cuts[-1]:+.0f})"


def _figures(runs: Sequence[Run]) -> str:
    repaired, attempts = fmean(run.repaired for run in runs), fmean(len(run.replies) for run in runs)
    return f"{repaired:.0%} | {attempts:.2f} | {fmean(run.tokens for run in runs):,.0f}"
