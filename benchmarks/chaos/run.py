"""One chaos run: the faults one after another, then the verdict."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import orjson

from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.probes import PROJECT_PREFIX
from benchmarks.chaos.stage import Stage, staged
from benchmarks.rig import workload
from benchmarks.rig.oracle import Comparison, compare, published_outputs, replayed
from loopwatch.processor.settings import ProcessorSettings

ROUND_TRIPS_MS = (5, 20, 50, 100, 200)
_RECREATED_EVENTS = 2000


@dataclass(frozen=True)
class Plan:
    faults: Sequence[str]
    events: int
    seed: int = 1
    guards: bool = True
    recreates_topics: bool = True
    round_trips_ms: Sequence[int] = ROUND_TRIPS_MS
    # Each fault's share of the events is spread over this time.
    load_s: float = 14
    group_timeout_s: float = ProcessorSettings.group_timeout_s


@dataclass(frozen=True)
class Verdict:
    outputs: Comparison
    probes: int
    wrong_probes: int
    after_recreation: Comparison | None
    resume_times_s: list[float]
    # Outputs leave before their commit, so they alone would not show that commits have stopped.
    stalls: int
    crashes: int
    fatal_records: int
    # Fatal records that are no dead letter, and dead letters that are no fatal record.
    wrong_dead_letters: int

    @property
    def lost_nothing(self) -> bool:
        recreation_holds = self.after_recreation is None or self.after_recreation.is_equal
        return (
            self.outputs.is_equal
            and not (self.wrong_probes or self.stalls or self.crashes or self.wrong_dead_letters)
            and recreation_holds
        )


def run(plan: Plan, folder: Path, say: Callable[[str], object] = print) -> Verdict:
    load = workload.interleaved(workload.mixed(0.1, functions=12), seed=plan.seed)
    records = list(islice(load, plan.events))
    with (
        ThreadPoolExecutor(1) as background,
        staged(folder, records, plan.seed, plan.group_timeout_s, plan.guards) as stage,
    ):
        expected = background.submit(replayed, [record.value for record in records])
        for number, name in enumerate(plan.faults, 1):
            round_trip_ms, started_s = stage.rng.choice(plan.round_trips_ms), time.monotonic()
            stage.proxy.round_trip_s = round_trip_ms / 1000
            stage.feeder.release(-(-plan.events // len(plan.faults)), plan.load_s)
            stage.probes.begin()
            stage.pause(0.2, plan.load_s / 4)
            with _counting_stalls(stage, say):
                FAULTS[name](stage)
            took_s = time.monotonic() - started_s
            say(f"{number:>3} {name:<22}{round_trip_ms:>4} ms{took_s:>6.1f} s{stage.feeder.sent:>8} events")
        stage.feeder.wait_until_sent()
        _drain(stage, say)
        stage.probes.end()
        _drain(stage, say)
        outputs, probed = _split(published_outputs(stage.remote))
        comparison = compare(expected.result(), outputs)
        wrong_letters = len(stage.dead_letters() ^ set(stage.fatal_records))
        recreation = _after_recreation(stage, say) if plan.recreates_topics else None
        probes, wrong = len(stage.probes.projects), stage.probes.count_wrong(probed)
        return Verdict(
            comparison,
            probes,
            wrong,
            recreation,
            stage.resume_times_s,
            stage.stalls,
            stage.crashes,
            len(stage.fatal_records),
            wrong_letters,
        )


def _drain(stage: Stage, say: Callable[[str], object]) -> None:
    with _counting_stalls(stage, say):
        stage.settle(stage.workers[0])
        stage.remote.wait_until_processed(timeout_s=60)


@contextlib.contextmanager
def _counting_stalls(stage: Stage, say: Callable[[str], object]) -> Iterator[None]:
    """The run has failed then, but it goes on with a new worker to show what else is lost."""
    try:
        yield
    except TimeoutError as stall:
        stage.stalls += 1
        say(f"stalled: {stall}")
        for worker in stage.workers:
            worker.kill()
        stage.workers[0].start()


def _split(outputs: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Those of the load, and those of the probes. The session with the wrong clock is neither."""
    load, probed = [], []
    for output in outputs:
        body = orjson.loads(output)
        if body["project"].startswith(PROJECT_PREFIX):
            probed.append(output)
        elif body["session_id"] != "wrong-clock":
            load.append(output)
    return load, probed


def _after_recreation(stage: Stage, say: Callable[[str], object]) -> Comparison:
    """The old files stay. A worker that trusted them would take these events for resends."""
    worker, records = stage.workers[0], stage.feeder.records[:_RECREATED_EVENTS]
    worker.kill()
    stage.remote.delete_topics()
    stage.remote.create_topics()
    stage.remote.publish(records)
    _drain(stage, say)
    return compare(replayed(record.value for record in records), published_outputs(stage.remote))
