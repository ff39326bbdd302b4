"""`make bench`."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import click
import psutil

from benchmarks.rig import workload
from benchmarks.rig.worker import WorkerProcess, wait_until
from benchmarks.stream.latency import latencies_ms
from benchmarks.stream.trial import PROGRAMS, Cost, Load, Trial, trial
from loopwatch.broker.local import LocalBroker

PARTS = ("envelopes", "mix", "latency", "scale")
_ROUNDS = 3
_ENVELOPES = 25_000
_MIX_EVENTS = 3_000
_SCALE_EVENTS = 20_000
_LATENCY_S = 10
# What "flat" allows, as runs of one load differ by about this much.
_FLAT = 1.25


def _load(records: Iterator[workload.Record], count: int) -> Load:
    return Load.of(list(islice(records, count)))


def _envelopes(count: int, live: int = 200, projects: int = 60) -> Load:
    return _load(workload.interleaved(workload.repair_sessions, live=live, projects=projects), count)


def _median(costs: list[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.cpu_us_per_event)[len(costs) // 2]


def _row(name: str, cost: Cost) -> None:
    cpu, rate, memory = cost.cpu_us_per_event, cost.events_per_s, cost.peak_memory_mb
    print(f"  {name:<32}{cpu:>8.0f} µs CPU an event{rate:>8.0f} events/s{memory:>6.0f} MB", flush=True)


@dataclass
class Bench:
    broker: str
    folder: Path
    misses: list[str] = field(default_factory=list)

    def require(self, holds: bool, target: str) -> None:
        if not holds:
            self.misses.append(target)

    def cost(self, load: Load, name: str = "loopwatch") -> Cost:
        with trial(self.broker, self.folder, name) as running:
            return running.measure(load)

    def side_by_side(self, title: str, load: Load, rounds: int) -> dict[str, Cost]:
        """The processors take turns, and each one's median round counts."""
        size = statistics.fmean(len(value) for _, value in load.measured)
        print(f"{title}: {len(load.measured)} events of {size:.0f} bytes, equal outputs", flush=True)
        turns: dict[str, list[Cost]] = {name: [] for name in PROGRAMS}
        # A round of plain Faust takes longer than all the others together, so it gets one.
        for name in ("plain_faust", *("loopwatch", "quix") * rounds):
            turns[name].append(self.cost(load, name))
        costs = {name: _median(own) for name, own in turns.items()}
        for name, cost in costs.items():
            _row(name, cost)
        print(
            f"  {'pure pipeline':<32}{load.pipeline_cpu_s / len(load.measured) * 1e6:>8.0f} µs CPU an event"
        )
        return costs

    def latency(self, full_events_per_s: float) -> None:
        rate = full_events_per_s / 2
        load, rounds = _envelopes(int(rate * _LATENCY_S)), []
        psutil.cpu_times_percent()  # The next call reports on the time since this one.
        for _ in range(_ROUNDS):
            with trial(self.broker, self.folder) as running:
                running.warm_up(load)
                rounds.append(latencies_ms(running.remote, load.measured, rate))
                running.check(load)
        median_ms, p99_ms = map(statistics.median, zip(*rounds, strict=True))
        print(f"Publish to advice at {rate:.0f} events/s: median {median_ms:.0f} ms, p99 {p99_ms:.0f} ms")
        each = ", ".join(f"{p99:.0f}" for _, p99 in rounds)
        stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
        print(f"  p99 by round: {each} ms; other virtual machines took {stolen:.0f}% of the CPU meanwhile")
        self.require(p99_ms < 100, "p99 under 100 ms")

    def scale(self) -> None:
        """The small loads run in pauses of the large one, so that a drifting host slows all alike."""
        print("Scale", flush=True)
        base_load, busy_load = _envelopes(_SCALE_EVENTS), _envelopes(_SCALE_EVENTS, live=1000, projects=1)
        large_load = _envelopes(10 * _SCALE_EVENTS, live=2000, projects=600)
        base_rounds: list[Cost] = []
        busy_rounds: list[Cost] = []

        def small_loads() -> None:
            base_rounds.append(self.cost(base_load))
            busy_rounds.append(self.cost(busy_load))

        with trial(self.broker, self.folder) as running:
            large = running.measure(large_load, interludes=[small_loads] * _ROUNDS)
            base, busy = _median(base_rounds), _median(busy_rounds)
            _row("200 sessions at a time", base)
            _row("1,000 sessions in one project", busy)
            _row("ten times events and sessions", large)
            _expire(running)
        self.require(busy.cpu_us_per_event < _FLAT * base.cpu_us_per_event, "a busy project as fast")
        self.require(large.cpu_us_per_event < _FLAT * base.cpu_us_per_event, "flat time per event")
        self.require(large.peak_memory_mb < 500, "memory under 500 MB")


def _expire(running: Trial) -> None:
    full = running.worker.metric("state_bytes")
    running.worker.stop()
    with WorkerProcess(running.remote.kafka, running.worker.data_dir.parent, "--session-ttl-s=1") as worker:
        worker.wait_until_healthy()
        wait_until(lambda: worker.metric("state_bytes") < full / 10 and worker.is_healthy(), lambda: "expiry")
        left = worker.metric("state_bytes")
        print(f"  state: {full / 1e6:.2f} MB, then {left / 1e6:.2f} MB as sessions expire")


@click.command()
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS, help="Only these.")
def main(parts: tuple[str, ...]) -> None:
    """Run the same detectors on Loopwatch, plain Faust and Quix Streams."""
    with (
        tempfile.TemporaryDirectory(prefix="loopwatch-bench-") as folder,
        LocalBroker(Path(folder)) as broker,
    ):
        bench, last_line = Bench(broker.address, Path(folder)), None
        costs: dict[str, Cost] = {}
        if "envelopes" in parts:
            costs = bench.side_by_side("Envelopes", _envelopes(_ENVELOPES), _ROUNDS)
            own, faust, quix = (costs[name].cpu_us_per_event for name in PROGRAMS)
            bench.require(faust / own >= 2.5, "2.5 times plain Faust")
            bench.require(quix / own >= 0.6, "0.6 times Quix")
            last_line = f"vs_plain_faust={faust / own:.2f} vs_quix={quix / own:.2f}"
        if "mix" in parts:
            bench.side_by_side("Mix", _load(workload.interleaved(workload.mixed(0.8)), _MIX_EVENTS), rounds=1)
        if "latency" in parts:
            bench.latency((costs.get("loopwatch") or bench.cost(_envelopes(_ENVELOPES))).events_per_s)
        if "scale" in parts:
            bench.scale()
    for target in bench.misses:
        print(f"MISSED: {target}")
    if last_line:
        print(last_line)
    sys.exit(bool(bench.misses))


main()
