"""One processor on topics of its own, and what a load costs it."""

import asyncio
import contextlib
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from pathlib import Path

import psutil

from benchmarks.rig.baseline import decoded, outputs_of
from benchmarks.rig.oracle import compare, published_outputs, replayed
from benchmarks.rig.remote import Remote
from benchmarks.rig.worker import LOOPWATCH, WorkerProcess
from benchmarks.rig.workload import Record
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics
from loopwatch.state.store import MemoryStore

QUIX = (sys.executable, "-m", "benchmarks.stream.quix")
_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Load:
    """Records, and what the pure pipeline makes of them."""

    warm_up: Sequence[Record]
    measured: Sequence[Record]
    outputs: list[bytes]
    # How many outputs there are after the warm-up, and after each measured record.
    output_counts: list[int]
    pipeline_cpu_s: float

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Load":
        store, topics, cut = MemoryStore(), Topics.under("pure"), int(len(records) * _WARM_UP_SHARE)

        def process(part: Sequence[Record]) -> list[list[bytes]]:
            return [[output for *_, output in outputs_of(decoded(value), store, topics)] for _, value in part]

        early = list(chain.from_iterable(process(records[:cut])))
        started_s = time.process_time()
        by_record = process(records[cut:])
        cpu_s = time.process_time() - started_s
        counts = list(accumulate(map(len, by_record), initial=len(early)))
        return cls(records[:cut], records[cut:], [*early, *chain.from_iterable(by_record)], counts, cpu_s)

    def as_replayed_by(self, loopwatch: Sequence[str]) -> "Load":
        """With the outputs of another version. It cannot be split by interludes."""
        outputs = replayed((value for _, value in (*self.warm_up, *self.measured)), loopwatch)
        return replace(self, outputs=outputs, output_counts=[len(outputs)] * len(self.output_counts))


@dataclass(frozen=True)
class Cost:
    cpu_us_per_event: float
    events_per_s: float
    peak_memory_mb: float


@dataclass(frozen=True)
class Trial:
    remote: Remote
    worker: WorkerProcess

    def warm_up(self, load: Load) -> None:
        self.remote.publish(load.warm_up)
        self.remote.wait_until_processed()

    def measure(self, load: Load, interludes: Sequence[Callable[[], None]] = ()) -> Cost:
        """CPU counts from the first record until its offset and state are committed; start-up does not.

        Interludes split the load into even parts, each counted in that way.
        """
        process, parts = psutil.Process(self.worker.pid), len(interludes) + 1
        cuts = [len(load.measured) * part // parts for part in range(parts + 1)]
        mails = [self.remote.addressed(load.measured[start:end]) for start, end in pairwise(cuts)]
        self.warm_up(load)
        cpu_s, wall_s, peak_bytes = 0.0, 0.0, 0
        for part, mail in enumerate(mails):
            if part:
                interludes[part - 1]()
            started_cpu_s, started_s = sum(process.cpu_times()[:2]), time.monotonic()
            with ThreadPoolExecutor(1) as publisher:
                sending = publisher.submit(self.remote.send, mail)
                part_bytes = asyncio.run(self._peak_memory_until(load.output_counts[cuts[part + 1]], process))
                sending.result()
            wall_s += time.monotonic() - started_s
            peak_bytes = max(peak_bytes, part_bytes)
            self.remote.wait_until_processed()
            cpu_s += sum(process.cpu_times()[:2]) - started_cpu_s
        self.check(load)
        return Cost(cpu_s / len(load.measured) * 1e6, len(load.measured) / wall_s, peak_bytes / 1e6)

    def check(self, load: Load) -> None:
        if not (comparison := compare(load.outputs, published_outputs(self.remote))).is_equal:
            raise RuntimeError(f"the outputs differ from the pure pipeline's: {comparison}")

    async def _peak_memory_until(self, output_count: int, process: psutil.Process) -> int:
        topics, peak_bytes = self.remote.topics, 0
        partitions = self.remote.partitions_of(topics.recommendations, topics.corrections)
        async with self.remote.consumer() as consumer, asyncio.timeout(180):
            while sum((await consumer.end_offsets(partitions)).values()) < output_count:
                peak_bytes = max(peak_bytes, process.memory_info().rss)
                await asyncio.sleep(0.05)
        return max(peak_bytes, process.memory_info().rss)


@contextlib.contextmanager
def trial(broker: str, folder: Path, program: Sequence[str] = LOOPWATCH) -> Iterator[Trial]:
    prefix = f"trial-{uuid.uuid4().hex[:8]}"
    remote = Remote(KafkaSettings(broker=broker, topic_prefix=prefix), TopicSettings.partitions)
    remote.create_topics()
    options = f"--partitions={remote.partitions}"
    with WorkerProcess(remote.kafka, folder / prefix, options, program=program) as worker:
        try:
            yield Trial(remote, worker)
        except Exception as error:
            error.add_note(f"The log of {' '.join(program)}:\n{worker.log[-3000:]}")
            raise
