"""`make chaos`."""

import logging
import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.run import Plan, run

MAX_RESUME_S = 20


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1)
@click.option("--events", default=100_000)
@click.option("--rounds", default=1, help="How often each fault strikes.")
@click.option("--fault", "faults", multiple=True, type=click.Choice(list(FAULTS)), help="Only these.")
@click.option("--guards/--no-guards", default=True, help="Without them, the detectors run on stock Faust.")
def main(seed: int, events: int, rounds: int, faults: tuple[str, ...], guards: bool) -> None:
    """Strike processors with faults, and compare their outputs with those of `loopwatch replay`."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    usual = [name for name in FAULTS if guards or not name.endswith("_record")]
    order = list(faults or usual) * rounds
    random.Random(seed).shuffle(order)
    folder = Path(tempfile.mkdtemp(prefix="loopwatch-chaos-"))
    print(f"Logs are in {folder}, which is kept if the run fails.")
    verdict = run(Plan(order, events, seed, guards), folder, partial(print, flush=True))
    slowest_s = max(verdict.resume_times_s, default=0)
    print(f"outputs: {verdict.outputs}")
    print(f"after the topics were recreated: {verdict.after_recreation}")
    print(f"sessions on two topics or partitioners: {verdict.probes}, miscounted: {verdict.wrong_probes}")
    print(f"stalls: {verdict.stalls}, workers that ended by themselves: {verdict.crashes}")
    print(f"fatal records: {verdict.fatal_records}, wrong dead letters: {verdict.wrong_dead_letters}")
    print(f"slowest of {len(verdict.resume_times_s)} resumes after a kill: {slowest_s:.1f} s")
    if not verdict.lost_nothing or slowest_s > MAX_RESUME_S:
        sys.exit(f"FAILED after {len(order)} faults over {events} events")
    shutil.rmtree(folder)
    print(f"passed: {len(order)} faults over {events} events")


main()
