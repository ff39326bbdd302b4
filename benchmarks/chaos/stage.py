"""What faults are done to: a broker, a proxy in front of it, workers behind that, and the load."""

import contextlib
import dataclasses
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.chaos.feeder import Feeder
from benchmarks.chaos.probes import Probes
from benchmarks.chaos.proxy import DelayProxy
from benchmarks.rig.remote import Remote
from benchmarks.rig.worker import FAULTY, PLAIN_FAUST, WorkerProcess, wait_until
from benchmarks.rig.workload import Record
from loopwatch.broker.local import LocalBroker
from loopwatch.broker.ports import HOST, free_port
from loopwatch.kafka.settings import KafkaSettings

PARTITIONS = 4


@dataclass
class Stage:
    rng: random.Random
    broker: LocalBroker
    proxy: DelayProxy
    remote: Remote
    feeder: Feeder
    probes: Probes
    # The first runs between faults. The others are started by a fault, and ended by it.
    workers: list[WorkerProcess]
    has_guards: bool
    # Workers that ended though nothing ended them.
    crashes: int = 0
    resume_times_s: list[float] = field(default_factory=list)
    # Times that the committed offsets did not reach the end of the input.
    stalls: int = 0
    # Records that kill or freeze a worker. No others may become dead letters.
    fatal_records: list[bytes] = field(default_factory=list)

    def dead_letters(self) -> set[bytes]:
        return {record.value for record in self.remote.read(self.remote.topics.dead_letters)}

    def pause(self, shortest_s: float, longest_s: float) -> None:
        time.sleep(self.rng.uniform(shortest_s, longest_s))

    def settle(self, *workers: WorkerProcess) -> None:
        """Start those of these workers that a fault ended, and wait until they share all partitions."""

        def is_settled() -> bool:
            for worker in workers:
                if not worker.is_running:
                    self.crashes += not worker.was_ended
                    worker.start()
            if not all(worker.is_healthy() for worker in workers):
                return False
            held = [worker.metric("partitions") for worker in workers]
            return sum(held) == PARTITIONS and all(held)

        wait_until(is_settled, lambda: "the workers to share the partitions", timeout_s=120)

    def resume_on(self, worker: WorkerProcess) -> None:
        """Call this right after a kill, to record how long its partitions stand still."""
        started_s = time.monotonic()
        self.settle(worker)
        self.resume_times_s.append(time.monotonic() - started_s)


@contextlib.contextmanager
def staged(
    folder: Path, records: Sequence[Record], seed: int, group_timeout_s: float, guards: bool
) -> Iterator[Stage]:
    port, slow_port = free_port(), free_port()
    proxy = DelayProxy(slow_port)
    broker = LocalBroker(
        folder,
        port,
        {
            "listeners": f"PLAINTEXT://{HOST}:{port},SLOW://{HOST}:{slow_port}",
            "advertised.listeners": f"PLAINTEXT://{HOST}:{port},SLOW://{HOST}:{proxy.port}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SLOW:PLAINTEXT",
            "log.cleaner.backoff.ms": 200,
        },
    )
    remote = Remote(KafkaSettings(broker=broker.address), PARTITIONS)
    slow = dataclasses.replace(remote.kafka, broker=f"{HOST}:{proxy.port}")
    options = [f"--partitions={PARTITIONS}", f"--group-timeout-s={group_timeout_s}"]
    # Long enough for a frozen worker to lose its partitions first.
    options.append(f"--record-timeout-s={group_timeout_s + 2}")
    program = FAULTY if guards else PLAIN_FAUST
    workers = [WorkerProcess(slow, folder / f"worker-{n}", *options, program=program) for n in range(3)]
    with contextlib.ExitStack() as stack:
        stack.enter_context(proxy)
        stack.callback(broker.kill)
        broker.start()
        remote.create_topics()
        for worker in workers:
            stack.callback(worker.kill)
        feeder = stack.enter_context(Feeder(remote, records))
        stage = Stage(random.Random(seed), broker, proxy, remote, feeder, Probes(remote), workers, guards)
        stage.settle(workers[0])
        yield stage
