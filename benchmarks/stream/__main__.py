"""`make bench`."""

import contextlib
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import click
import psutil

from benchmarks.rig import workload
from benchmarks.rig.worker import LOOPWATCH, PLAIN_FAUST, WorkerProcess, wait_until
from benchmarks.stream.idle import idle_share_of_core
from benchmarks.stream.latency import latencies_ms
from benchmarks.stream.release import COMMIT, TODAY, Version, sample_of, unpack_release
from benchmarks.stream.trial import QUIX, Cost, Load, Trial, trial
from loopwatch.broker.local import LocalBroker

PARTS = ("envelopes", "mix", "transcripts", "latency", "scale", "idle")
_ROUNDS = 3
_ENVELOPES = 20_000
_MIX_EVENTS = 3_000
_TRANSCRIPT_BYTES = 100e6
_IDLE_S = 15
_SCALE_EVENTS = 8_000
_LATENCY_S = 10
# What "flat" allows, as runs of one load differ by about this much.
_FLAT = 1.25


def _load(records: Iterator[workload.Record], count: float) -> Load:
    return Load.of(list(islice(records, int(count))))


def _envelopes(count: float, live: int = 200, projects: int = 60) -> Load:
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
    release: Version
    # Scales every load. Below 1 the run only shows that the benchmark works.
    size: float
    misses: list[str] = field(default_factory=list)
    # For the last line.
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def rounds(self) -> int:
        return _ROUNDS if self.size >= 1 else 1

    def require(self, holds: bool, target: str) -> None:
        if not holds:
            self.misses.append(target)

    def require_ratio(self, name: str, ratio: float, least: float) -> None:
        self.figures[name] = ratio
        self.require(ratio >= least, f"{name} of {least} or more")

    def cost(self, load: Load, program: Sequence[str] = LOOPWATCH) -> Cost:
        with trial(self.broker, self.folder, program) as running:
            return running.measure(load)

    def in_turns(self, title: str, load: Load, rival: str, rivals_cost: Callable[[], Cost]) -> list[Cost]:
        """Return the median round of Loopwatch and of its rival."""
        size = statistics.fmean(len(value) for _, value in load.measured)
        print(f"{title}: {len(load.measured)} events of {size:.0f} bytes, with checked outputs", flush=True)
        print(
            f"  {'pure pipeline':<32}{load.pipeline_cpu_s / len(load.measured) * 1e6:>8.0f} µs CPU an event"
        )
        turns = [(self.cost(load), rivals_cost()) for _ in range(self.rounds)]
        medians = [_median(list(costs)) for costs in zip(*turns, strict=True)]
        for name, cost in zip(("Loopwatch", rival), medians, strict=True):
            _row(name, cost)
        return medians

    def envelopes(self) -> Cost:
        load = _envelopes(_ENVELOPES * self.size)
        own, quix = self.in_turns("Envelopes", load, "Quix Streams", lambda: self.cost(load, QUIX))
        # It is slow, so it gets one round of the load's first third.
        _row("plain Faust", faust := self.cost(_envelopes(_ENVELOPES * self.size / 3), PLAIN_FAUST))
        self.require_ratio("vs_plain_faust", faust.cpu_us_per_event / own.cpu_us_per_event, 2.5)
        self.require_ratio("vs_quix", quix.cpu_us_per_event / own.cpu_us_per_event, 1.5)
        return own

    def mix(self) -> None:
        load = _load(workload.interleaved(workload.mixed(0.8)), _MIX_EVENTS * self.size)
        old_load, old_program = load.as_replayed_by(self.release.command), (*self.release.command, "run")
        own, old = self.in_turns("Mix", load, f"release {COMMIT}", lambda: self.cost(old_load, old_program))
        _row("Quix Streams", self.cost(load, QUIX))
        self.require_ratio("mix_vs_release", old.cpu_us_per_event / own.cpu_us_per_event, 1.5)

    def transcripts(self, path: Path | None) -> None:
        if path is None:
            print("Transcripts: NOT MEASURED. Name a folder of Claude Code's logs with --transcripts.")
            return
        files = sample_of(path, _TRANSCRIPT_BYTES * self.size)
        turns = [(TODAY.replay_cpu_s(files), self.release.replay_cpu_s(files)) for _ in range(self.rounds)]
        own_s, old_s = map(statistics.median, zip(*turns, strict=True))
        print(
            f"Transcripts: replay of {len(files)} logs, {sum(f.stat().st_size for f in files) / 1e6:.0f} MB"
        )
        print(f"  Loopwatch {own_s:.2f} s of CPU, release {COMMIT} {old_s:.2f} s")
        self.require_ratio("replay_vs_release", old_s / own_s, 1.5)

    def idle(self) -> None:
        percent = 100 * idle_share_of_core(self.folder, _IDLE_S * self.size, _IDLE_S * self.size)
        print(f"Idle: up, its processor and its JVM use {percent:.1f}% of a core")
        self.figures["idle_percent"] = percent
        self.require(percent < 3, "idle under 3% of a core")

    def latency(self, full_events_per_s: float) -> None:
        rate = full_events_per_s / 2
        load, rounds = _envelopes(rate * _LATENCY_S * self.size), []
        psutil.cpu_times_percent()  # The next call reports on the time since this one.
        for _ in range(self.rounds):
            with trial(self.broker, self.folder) as running:
                running.warm_up(load)
                rounds.append(latencies_ms(running.remote, load.measured, rate))
                running.check(load)
        median_ms, p99_ms = map(statistics.median, zip(*rounds, strict=True))
        print(f"Publish to advice at {rate:.0f} events/s: median {median_ms:.0f} ms, p99 {p99_ms:.0f} ms")
        each = ", ".join(f"{p99:.0f}" for _, p99 in rounds)
        stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
        print(f"  p99 by round: {each} ms; other virtual machines took {stolen:.0f}% of the CPU meanwhile")
        self.figures["p99_ms"] = p99_ms
        self.require(p99_ms < 75, "p99 under 75 ms")

    def scale(self) -> None:
        """The small loads run in pauses of the large one, so that a drifting host slows all alike."""
        print("Scale", flush=True)
        count = _SCALE_EVENTS * self.size
        base_load, busy_load = _envelopes(count), _envelopes(count, live=1000, projects=1)
        large_load = _envelopes(10 * count, live=2000, projects=600)
        base_rounds: list[Cost] = []
        busy_rounds: list[Cost] = []

        def small_loads() -> None:
            base_rounds.append(self.cost(base_load))
            busy_rounds.append(self.cost(busy_load))

        with trial(self.broker, self.folder) as running:
            large = running.measure(large_load, interludes=[small_loads] * self.rounds)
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
    lifetimes = "--session-ttl-s=1", "--project-ttl-s=1"
    with WorkerProcess(running.remote.kafka, running.worker.data_dir.parent, *lifetimes) as worker:
        worker.wait_until_healthy()
        wait_until(lambda: worker.metric("state_bytes") < full / 10 and worker.is_healthy(), lambda: "expiry")
        left = worker.metric("state_bytes")
        print(f"  state: {full / 1e6:.2f} MB, then {left / 1e6:.2f} MB as it expires")


@click.command()
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS, help="Only these.")
@click.option(
    "--transcripts",
    type=click.Path(exists=True, path_type=Path),
    help="A folder of Claude Code's logs, such as ~/.claude/projects. Without it, that part is left out.",
)
@click.option(
    "--size", default=1.0, type=click.FloatRange(0.02), help="Below 1, a trial that checks no target."
)
def main(parts: tuple[str, ...], transcripts: Path | None, size: float) -> None:
    """Run Loopwatch beside its first release, plain Faust and Quix Streams."""
    with tempfile.TemporaryDirectory(prefix="loopwatch-bench-") as name:
        folder = Path(name)
        release = unpack_release(folder) if {"mix", "transcripts"} & {*parts} else TODAY
        broker = LocalBroker(folder)
        bench = Bench(broker.address, folder, release, size)
        if "transcripts" in parts:
            bench.transcripts(transcripts)
        if "idle" in parts:
            bench.idle()
        with broker if {*parts} - {"transcripts", "idle"} else contextlib.nullcontext():
            full = bench.envelopes() if "envelopes" in parts else None
            if "mix" in parts:
                bench.mix()
            if "latency" in parts:
                bench.latency((full or bench.cost(_envelopes(_ENVELOPES * size))).events_per_s)
            if "scale" in parts:
                bench.scale()
    misses = bench.misses if size >= 1 else []
    for target in misses:
        print(f"MISSED: {target}")
    print(" ".join(f"{name}={figure:.2f}" for name, figure in bench.figures.items()))
    sys.exit(bool(misses))


main()
