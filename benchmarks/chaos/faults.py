"""The faults. Each strikes under load and returns with the first worker alone and healthy."""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Callable
from pathlib import Path

import orjson

from benchmarks.chaos.stage import Stage
from benchmarks.rig.worker import WorkerProcess, wait_until

_TEN_YEARS_S = 10 * 365 * 86400


def kill(stage: Stage) -> None:
    stage.workers[0].kill()
    stage.resume_on(stage.workers[0])


def kill_and_wipe(stage: Stage) -> None:
    worker = stage.workers[0]
    worker.kill()
    shutil.rmtree(worker.data_dir)
    stage.resume_on(worker)


def kill_while_restoring(stage: Stage) -> None:
    worker = stage.workers[0]
    worker.stop()
    shutil.rmtree(worker.data_dir)
    worker.start()
    wait_until(lambda: worker.is_healthy() or "restoring" in worker.get("/healthz")[1], lambda: "a restore")
    stage.pause(0, 15 * stage.proxy.round_trip_s)
    kill(stage)


def kill_one_of_two(stage: Stage) -> None:
    survivor, victim = stage.workers[:2]
    stage.settle(survivor, victim)
    stage.pause(0, 2)
    victim.kill()
    stage.resume_on(survivor)


def grow_and_shrink(stage: Stage) -> None:
    first, second, third = stage.workers
    second.start()
    stage.pause(0, 2)
    stage.settle(first, second, third)
    for worker in (third, second):
        stage.pause(0, 2)
        worker.stop()
    stage.settle(first)


def freeze(stage: Stage) -> None:
    sleeper, other = stage.workers[:2]
    stage.settle(sleeper, other)
    stage.pause(0, 2)
    os.kill(sleeper.pid, signal.SIGSTOP)
    stage.settle(other)
    stage.pause(0, 3)
    os.kill(sleeper.pid, signal.SIGCONT)
    stage.pause(2, 3)
    # Held for long in the midst of a record, it cannot tell that from a hang, and rightly ends itself.
    if not sleeper.is_running:
        stage.crashes += sleeper.wait() != -signal.SIGALRM
    stage.settle(sleeper, other)
    other.stop()
    stage.settle(sleeper)


def kill_broker(stage: Stage) -> None:
    stage.broker.kill()
    stage.pause(0, 5)
    stage.broker.start()
    stage.settle(stage.workers[0])


def reject_outputs(stage: Stage) -> None:
    _reject(stage, stage.remote.topics.recommendations, during="send")


def reject_changelog(stage: Stage) -> None:
    _reject(stage, stage.remote.topics.changelog, during="checkpoint")


def _reject(stage: Stage, topic: str, during: str) -> None:
    worker = stage.workers[0]
    faults = worker.metric("kafka_faults_total", during=during)

    def was_refused() -> bool:
        return worker.metric("kafka_faults_total", during=during) > faults

    stage.remote.configure(topic, {"max.message.bytes": "100"})
    if stage.has_guards:
        wait_until(was_refused, lambda: "a refusal")
    else:
        time.sleep(4)  # Stock Faust counts no refusals.
    stage.pause(0, 2)
    stage.remote.configure(topic, {})
    stage.settle(worker)


def fill_disk(stage: Stage) -> None:
    worker = stage.workers[0]
    _restart_with_mount(worker, 'mount -t tmpfs -o size=256m disk "$0"')
    stage.settle(worker)
    filler = Path(f"/proc/{worker.pid}/root{worker.data_dir}/filler")
    with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    _expect_exit(stage, worker)


def read_only_disk(stage: Stage) -> None:
    worker = stage.workers[0]
    _restart_with_mount(worker, 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"')
    _expect_exit(stage, worker)


def _restart_with_mount(worker: WorkerProcess, mount: str) -> None:
    """The mount is in a namespace of the worker's own, and goes when it ends."""
    worker.stop()
    worker.start(
        "unshare", "--map-root-user", "--mount", "sh", "-c", f'{mount} && exec "$@"', str(worker.data_dir)
    )


def _expect_exit(stage: Stage, worker: WorkerProcess) -> None:
    def has_ended() -> bool:
        # Only a write finds the disk full, and RocksDB has room set aside for some.
        stage.probes.begin()
        time.sleep(1)
        return not worker.is_running

    wait_until(has_ended, lambda: "the worker to give up on its disk", timeout_s=60)
    names_cause = worker.wait() == 1 and str(worker.data_dir) in worker.log.splitlines()[-1]
    if stage.has_guards and not names_cause:
        raise RuntimeError(f"the worker did not name its disk as the cause:\n{worker.log[-500:]}")
    stage.settle(worker)


def aborting_record(stage: Stage) -> None:
    """Its successor has an empty disk."""
    worker = stage.workers[0]
    _publish_fatal(stage, "aborts")
    wait_until(lambda: not worker.is_running, lambda: "the record to end the worker")
    kill_and_wipe(stage)
    _wait_until_set_aside(stage)


def freezing_record(stage: Stage) -> None:
    """It holds the GIL, so its worker loses its partitions to the other, and then ends itself."""
    first, second = stage.workers[:2]
    stage.settle(first, second)
    _publish_fatal(stage, "holds-the-gil")
    wait_until(lambda: not (first.is_running and second.is_running), lambda: "the frozen worker's end")
    (second if first.is_running else first).wait()
    _wait_until_set_aside(stage)
    stage.settle(first, *[second] * second.is_running)
    if second.is_running:
        second.stop()
    stage.settle(first)


def _publish_fatal(stage: Stage, fault: str) -> None:
    """It joins a project of the load, and would give a hint if it were processed."""
    project = stage.rng.choice(stage.feeder.records).key
    packet = {"file": "fatal.py", "line": 1, "message": "fatal"}
    header = {
        "session_id": f"fatal-{len(stage.fatal_records)}",
        "project": project.decode(),
        "event_id": fault,
    }
    stage.fatal_records.append(orjson.dumps(header | {"metadata": {"rebanker_raw": packet}}))
    stage.remote.publish([(project, stage.fatal_records[-1])])


def _wait_until_set_aside(stage: Stage) -> None:
    def is_set_aside() -> bool:
        time.sleep(0.5)
        return stage.fatal_records[-1] in stage.dead_letters()

    wait_until(is_set_aside, lambda: "the record's dead letter")


def resend(stage: Stage) -> None:
    sent = stage.feeder.sent
    stage.remote.publish(stage.feeder.records[max(0, sent - 1000) : sent])


def abort_transaction(stage: Stage) -> None:
    """The aborted events have ids of their own, so any output of theirs is unexpected."""
    records = stage.feeder.records[stage.feeder.sent :][:500]
    stage.remote.publish_and_abort(
        (key, value.replace(b'"event_id":"', b'"event_id":"x')) for key, value in records
    )


def wrong_clock(stage: Stage) -> None:
    """A session with nothing to report joins every project, ten years ahead."""
    ahead_s = time.time() + _TEN_YEARS_S
    for project in sorted({record.key for record in stage.feeder.records[:200]}):
        event = {"session_id": "wrong-clock", "project": project.decode(), "timestamp": ahead_s, "ack": True}
        stage.remote.publish_dated(project, orjson.dumps(event | {"metadata": {}}), ahead_s)


def compact_changelog(stage: Stage) -> None:
    remote, changelog = stage.remote, stage.remote.topics.changelog

    def is_compacted() -> bool:
        # A segment closes only with a later write.
        stage.probes.begin()
        return not written <= {(record.partition, record.offset) for record in remote.read(changelog)}

    written = {(record.partition, record.offset) for record in remote.read(changelog)}
    eager = {"segment.ms": "200", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "200"}
    remote.configure(changelog, eager)
    wait_until(is_compacted, lambda: "compaction")
    stage.pause(3, 5)
    remote.configure(changelog, {})
    stage.rng.choice((kill, kill_and_wipe))(stage)


Fault = Callable[[Stage], None]

FAULTS: dict[str, Fault] = {
    fault.__name__: fault
    for fault in (
        *(kill, kill_and_wipe, kill_while_restoring, kill_one_of_two, grow_and_shrink, freeze),
        *(kill_broker, reject_outputs, reject_changelog, fill_disk, read_only_disk),
        *(aborting_record, freezing_record),
        *(resend, abort_transaction, wrong_clock, compact_changelog),
    )
}
