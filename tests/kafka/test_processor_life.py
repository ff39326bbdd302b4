"""Starting, stopping, dying, expiry and health."""

import asyncio
import contextlib
import dataclasses
import os
import resource
import signal
import sys
import time
from unittest.mock import ANY

import orjson
import psutil
import pytest
from aiokafka.admin import NewPartitions, RecordsToDelete

from benchmarks.chaos.proxy import DelayProxy
from benchmarks.rig.oracle import published_outputs
from benchmarks.rig.remote import Remote
from benchmarks.rig.worker import FAULTY, WorkerProcess, wait_until
from loopwatch.kafka.connection import admin_client
from tests.driver import failure


@pytest.fixture
def remote(kafka_settings):
    return Remote(kafka_settings, partitions=2)


def fail(remote, *event_ids):
    remote.publish((b"s", orjson.dumps(failure(session_id="s", event_id=name))) for name in event_ids)


def advice(remote):
    remote.wait_until_processed()
    outputs = {output["id"]: output for output in map(orjson.loads, published_outputs(remote))}
    return [(output["caused_by"], output["type"]) for output in outputs.values()]


def administer(remote, action):
    async def act():
        async with admin_client(remote.kafka) as admin:
            await action(admin)

    asyncio.run(act())


def refuse(remote, topic):
    remote.configure(topic, {"max.message.bytes": "100"})
    time.sleep(0.5)  # The broker applies a setting shortly after it accepts it.


def test_state_outlasts_a_restart_and_then_expires_while_idle(remote, start_processor):
    first = start_processor().wait_until_healthy()
    fail(remote, "1", "2")
    remote.wait_until_processed()
    assert first.stop() == 0

    fail(remote, "3")
    second = start_processor()
    assert advice(remote)[-2:] == [("3", "retry_hint"), ("3", "stuck")]
    assert not psutil.Process(second.pid).children(), "after an orderly end, no record is a suspect"
    assert second.stop() == 0

    third = start_processor("--session-ttl-s=1").wait_until_healthy()
    wait_until(lambda: third.metric("state_keys") == 0, lambda: "the state to expire")
    latest = {record.key: record.value for record in remote.read(remote.topics.changelog)}
    assert [key for key, value in latest.items() if value is not None] == [b"\x00checkpoint"]
    assert orjson.loads(latest[b"\x00checkpoint"]) == {"version": 1, "lineage": ANY, "partition_count": 2}


def test_it_waits_for_kafka_and_says_so(broker, kafka_settings, start_processor, monkeypatch):
    monkeypatch.setenv("BROKER_URL", "redis://")  # Another program's, which Faust must not read.
    proxy = DelayProxy(broker.port)
    worker = start_processor(kafka=dataclasses.replace(kafka_settings, broker=f"127.0.0.1:{proxy.port}"))
    wait_until(lambda: "Waiting for Kafka at" in worker.log, lambda: worker.log)
    assert worker.get("/healthz") == (503, "waiting for Kafka\n")
    assert worker.get("/livez")[0] == 200
    with proxy:
        worker.wait_until_healthy()


def test_a_refused_output_holds_the_commit_and_fails_the_health_check(remote, start_processor):
    worker = start_processor("--stall-timeout-s=2").wait_until_healthy()
    refuse(remote, remote.topics.recommendations)
    fail(remote, "1")
    wait_until(lambda: "no progress" in worker.get("/healthz")[1], lambda: "/healthz to fail")
    assert remote.uncommitted() == 1
    remote.configure(remote.topics.recommendations, {})
    assert advice(remote) == [("1", "retry_hint")]
    worker.wait_until_healthy()


def test_a_refusing_topic_brings_no_repeats_to_the_others(remote, processor):
    refuse(remote, remote.topics.dead_letters)
    remote.publish([(b"s", b"not json"), (b"s", orjson.dumps(failure(session_id="s")))])
    wait_until(lambda: processor.metric("kafka_faults_total", during="send") >= 2, lambda: "a retry")
    assert remote.uncommitted() == 2
    remote.configure(remote.topics.dead_letters, {})
    remote.wait_until_processed()
    assert len(published_outputs(remote)) == len(remote.read(remote.topics.dead_letters)) == 1


def test_opening_again_after_a_refused_checkpoint_is_no_progress(remote, start_processor):
    worker = start_processor("--stall-timeout-s=2", "--checkpoint-interval-s=1").wait_until_healthy()
    refuse(remote, remote.topics.changelog)
    fail(remote, "1")
    wait_until(lambda: "no progress" in worker.get("/healthz")[1], lambda: "/healthz to fail", 30)


def test_it_goes_on_when_its_topics_are_recreated_but_not_when_they_grow(remote, processor):
    fail(remote, "1", "2")
    remote.wait_until_processed()
    remote.delete_topics()
    wait_until(lambda: "Assigned partitions: none" in processor.log, lambda: processor.log)
    remote.create_topics()
    fail(remote, "2", "3")
    assert advice(remote) == [("2", "retry_hint"), ("3", "retry_hint")]

    administer(remote, lambda admin: admin.create_partitions({remote.topics.envelopes: NewPartitions(3)}))
    assert processor.wait() == 1
    assert "now has 3 partitions" in processor.log.splitlines()[-1]

    others = {topic: NewPartitions(3) for topic in remote.topics.co_partitioned[1:]}
    administer(remote, lambda admin: admin.create_partitions(others))
    assert processor.start().wait() == 1
    assert "had 2 partitions and now have 3" in processor.log.splitlines()[-1]
    assert "Traceback" not in processor.log


def test_records_deleted_ahead_of_a_running_worker_are_counted(remote, start_processor):
    worker = start_processor("--group-timeout-s=30").wait_until_healthy()
    fail(remote, "1")
    remote.wait_until_processed()
    (record,) = remote.read(remote.topics.envelopes)
    os.kill(worker.pid, signal.SIGSTOP)
    time.sleep(1)  # Its last fetch comes back empty.
    fail(remote, "2", "3", "4")
    source = remote.partitions_of(record.topic)[record.partition]
    administer(remote, lambda admin: admin.delete_records({source: RecordsToDelete(3)}))
    os.kill(worker.pid, signal.SIGCONT)
    assert advice(remote) == [("1", "retry_hint"), ("4", "retry_hint")]
    assert worker.metric("missed_offsets_total") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")
def test_a_disk_fault_ends_the_worker_and_makes_no_dead_letter(remote, start_processor):
    worker = start_processor().wait_until_healthy()
    limit = 32 * 1024
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (limit, limit))
    write = {"tool": "Write", "actor": "agent", "file_path": "a.txt", "content_after": "line\n" * limit}
    remote.publish([(b"s", orjson.dumps(write))])
    fail(remote, "1", "2")
    assert worker.wait() == 1
    assert "cannot use the state in" in worker.log.splitlines()[-1]

    worker.start().wait_until_healthy()
    fail(remote, "3")
    assert advice(remote) == [*((name, "retry_hint") for name in "123"), ("3", "stuck")]
    assert remote.read(remote.topics.dead_letters) == []


def test_a_detector_that_raises_or_is_slow_costs_no_partition(remote, tmp_path):
    options = ("--partitions=2", "--group-timeout-s=3", "--stall-timeout-s=2", "--checkpoint-interval-s=0.1")
    with WorkerProcess(remote.kafka, tmp_path, *options, program=FAULTY) as worker:
        worker.wait_until_healthy()
        fail(remote, "1", "raises", "slow", "3")
        wait_until(lambda: worker.get("/livez")[0] == 503, lambda: "/livez to notice")
        assert advice(remote) == [*((name, "retry_hint") for name in ("1", "slow", "3")), ("3", "stuck")]
        (letter,) = remote.read(remote.topics.dead_letters)
        assert dict(letter.headers)["loopwatch.cause"] == b"detector_error"
        worker.wait_until_healthy()
        assert worker.log.count("Assigned partitions") == 1


@pytest.fixture
def faulty_worker(remote, tmp_path_factory):
    """Each has an empty disk."""
    with contextlib.ExitStack() as stack:

        def start(record_timeout_s):
            options = ("--partitions=2", "--group-timeout-s=3", f"--record-timeout-s={record_timeout_s}")
            folder = tmp_path_factory.mktemp("worker")
            return stack.enter_context(WorkerProcess(remote.kafka, folder, *options, program=FAULTY))

        yield start


@pytest.mark.parametrize(("fault", "death"), [("aborts", signal.SIGABRT), ("holds-the-gil", signal.SIGPROF)])
def test_a_record_that_ends_its_worker_is_set_aside_by_the_next(remote, faulty_worker, fault, death):
    first = faulty_worker(record_timeout_s=2).wait_until_healthy()
    fail(remote, "1", fault, "2")
    # On a busy machine, the clock runs out before the CPU time does.
    assert -first.wait() in (death, signal.SIGALRM)

    second = faulty_worker(record_timeout_s=2)
    assert advice(remote) == [("1", "retry_hint"), ("2", "retry_hint")]
    assert f"Dead letter from {remote.topics.envelopes}[" in second.log
    assert "at 1: worker_crash: processing it" in second.log

    fail(remote, fault, "3")
    assert advice(remote)[2:] == [("3", "retry_hint"), ("3", "stuck")]
    letters = remote.read(remote.topics.dead_letters)
    assert [orjson.loads(letter.value)["event_id"] for letter in letters] == [fault, fault]
    assert {dict(letter.headers)["loopwatch.cause"] for letter in letters} == {b"worker_crash"}
    assert second.is_running


def test_kills_from_outside_in_the_midst_of_one_record_do_not_set_it_aside(remote, faulty_worker):
    first = faulty_worker(record_timeout_s=60).wait_until_healthy()
    fail(remote, "slow")
    time.sleep(1)
    first.kill()

    second = faulty_worker(record_timeout_s=60)
    wait_until(psutil.Process(second.pid).children, lambda: "the record's isolation")
    family = [*psutil.Process(second.pid).children(), psutil.Process(second.pid)]
    for process in family:
        process.kill()

    faulty_worker(record_timeout_s=60)
    assert advice(remote) == [("slow", "retry_hint")]
    assert remote.read(remote.topics.dead_letters) == []
