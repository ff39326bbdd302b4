import asyncio
import dataclasses
import sys
import uuid
from itertools import islice
from pathlib import Path

import orjson
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.producer import message_accumulator, producer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from benchmarks.rig import workload
from benchmarks.rig.oracle import compare, published_outputs, replayed
from benchmarks.rig.remote import Remote
from benchmarks.rig.worker import WorkerProcess, wait_until
from loopwatch.kafka.settings import KafkaSettings
from tests.driver import edit, failure

PARTITIONS = 3


@dataclasses.dataclass
class Running:
    remote: Remote
    worker: WorkerProcess

    def outputs(self, session_id):
        self.remote.wait_until_processed()
        outputs = map(orjson.loads, published_outputs(self.remote))
        return [output for output in outputs if output["session_id"] == session_id]

    def dead_letters(self, key):
        self.remote.wait_until_processed()
        return [record for record in self.remote.read(self.remote.topics.dead_letters) if record.key == key]

    async def send(self, value, key=None, headers=None, compression_type=None):
        options = {"max_request_size": 32 << 20, "compression_type": compression_type}
        async with AIOKafkaProducer(bootstrap_servers=self.remote.kafka.broker, **options) as client:
            await client.send_and_wait(self.remote.topics.envelopes, value, key, headers=headers)


@pytest.fixture(scope="module")
def running(broker, tmp_path_factory):
    """One processor for these tests; each uses sessions of its own."""
    remote = Remote(KafkaSettings(broker=broker.address, topic_prefix=uuid.uuid4().hex), PARTITIONS)
    options = (f"--partitions={PARTITIONS}", "--checkpoint-interval-s=0.05")
    with WorkerProcess(remote.kafka, tmp_path_factory.mktemp("worker"), *options) as worker:
        yield Running(remote, worker.wait_until_healthy())


def record(session_id, **fields):
    return session_id.encode(), orjson.dumps(failure(session_id=session_id, **fields))


def test_outputs_equal_those_of_replay(running):
    records = list(islice(workload.interleaved(workload.mixed(0.3, functions=12), live=20), 1500))
    running.remote.publish(records)
    running.remote.wait_until_processed()
    own = [output for output in published_outputs(running.remote) if b'"project":"shop-' in output]
    comparison = compare(replayed(value for _, value in records), own)
    assert comparison.is_equal, comparison
    assert comparison.repeated == 0
    types = {orjson.loads(output)["type"] for output in own}
    assert {"retry_hint", "stuck", "recovered", "correction"} <= types


def test_every_scenario_gives_on_kafka_what_it_gives_in_replay(running):
    records = []
    for path in sorted((Path(__file__).parent.parent / "scenarios").glob("*.jsonl")):
        for number, event in enumerate(map(orjson.loads, path.read_bytes().splitlines())):
            event = {"event_id": f"n{number}", "timestamp": number} | event
            event["project"] = f"scenario/{path.stem}/{event.get('project', event['session_id'])}"
            records.append((event["project"].encode(), orjson.dumps(event)))
    running.remote.publish(records, running.remote.topics.tool_usage)
    running.remote.wait_until_processed()
    own = [output for output in published_outputs(running.remote) if b'"project":"scenario/' in output]
    comparison = compare(replayed(value for _, value in records), own)
    assert comparison.is_equal, comparison


def test_a_project_counts_together_across_partitioners_and_topics(running):
    remote = running.remote
    remote.publish([record("spread", line=10)], remote.topics.envelopes, shift=0)
    remote.publish([record("spread", line=11)], remote.topics.envelopes, shift=1)
    remote.publish([record("spread", line=12)], remote.topics.tool_usage, shift=2)
    (stuck,) = [output for output in running.outputs("spread") if output["type"] == "stuck"]
    assert sorted(item["line"] for item in stuck["evidence"]) == [10, 11, 12]


def test_an_aborted_transaction_is_not_processed(running):
    running.remote.publish_and_abort([record("aborted", event_id="never")])
    running.remote.publish([record("aborted", event_id="kept")])
    assert [output["caused_by"] for output in running.outputs("aborted")] == ["kept"]


def test_an_ack_lists_the_outputs_even_when_there_are_none(running):
    quiet = orjson.dumps({"session_id": "acked", "event_id": "quiet", "ack": True, "metadata": {}})
    running.remote.publish([record("acked", event_id="loud", ack=True), (b"acked", quiet)])
    (hint,) = running.outputs("acked")
    acks = [
        orjson.loads(ack.value)
        for ack in running.remote.read(running.remote.topics.acks)
        if ack.key == b"acked"
    ]
    assert [(ack["caused_by"], ack["output_ids"]) for ack in acks] == [("loud", [hint["id"]]), ("quiet", [])]


def test_decisions_are_acknowledged_and_those_that_took_effect_are_counted(running):
    def publish(*events):
        values = (orjson.dumps(event | {"project": "decides"}) for event in events)
        running.remote.publish((b"decides", value) for value in values)

    def decision(action, item=None):
        fields = {"tool": "Decision", "actor": "tool", "session_id": "person", "ack": True}
        return fields | {"decision": {"action": action, "item": item}}

    def counts():
        names = ("kept", "forgotten")
        return [running.worker.metric("memory_decisions_total", decision=name) for name in names]

    before = counts()
    publish(
        edit("agent", None, "x = a > 50\n"), edit("user", "x = a > 50\n", "x = a >= 50\n"), decision("list")
    )
    item = running.outputs("person")[0]["items"][0]["id"]
    publish(*(decision(action, item) for action in ("pin", "pin", "forget", "forget")))

    answers = running.outputs("person")
    assert [answer["error"] for answer in answers] == [None] * 4 + ["no item has that id"]
    assert counts() == [before[0] + 2, before[1] + 1]
    acks = [ack.value for ack in running.remote.read(running.remote.topics.acks) if ack.key == b"person"]
    assert [orjson.loads(ack)["output_ids"] for ack in acks] == [[answer["id"]] for answer in answers]


def test_the_session_comes_from_the_header_or_else_the_key(running):
    value = orjson.dumps(failure())
    mail = running.remote.addressed([(b"by-key", value)])
    next(iter(mail.values())).append((b"unused", value, [("session_id", b"by-header")]))
    running.remote.send(mail)
    assert len(running.outputs("by-key")) == len(running.outputs("by-header")) == 1


@pytest.mark.parametrize(
    ("cause", "value"),
    [
        ("not_json", b"\xff\x00 not json"),
        ("not_json", None),
        ("not_an_object", b"[1, 2]"),
        ("wrong_type", b'{"tool": "Bash", "exit_code": "one"}'),
        ("hash_mismatch", b'{"metadata": {"rebanker_raw": {"line": 1}, "rebanker_hash": "00"}}'),
        ("too_large", b'{"padding": "%b"}' % (b"x" * (5 << 20))),
        ("too_deep", b'{"a": %b%b}' % (b"[" * 5000, b"]" * 5000)),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_bad_record_is_kept_counted_and_blocks_nothing(running, cause, value):
    session_id = uuid.uuid4().hex
    before = running.worker.metric("dead_letters_total", cause=cause)
    mail = running.remote.addressed([(session_id.encode(), value), record(session_id)])
    running.remote.send(mail)
    (letter,) = running.dead_letters(session_id.encode())
    headers = dict(letter.headers)
    assert letter.value == value
    assert headers["loopwatch.cause"] == cause.encode()
    assert headers["loopwatch.topic"] == running.remote.topics.envelopes.encode()
    assert running.worker.metric("dead_letters_total", cause=cause) == before + 1
    assert [output["type"] for output in running.outputs(session_id)] == ["retry_hint"]


def test_a_record_that_unpacks_past_every_limit_is_kept_in_parts(running):
    value = b"x" * (20 << 20)
    asyncio.run(running.send(value, b"packed", compression_type="gzip"))
    assert b"".join(part.value for part in running.dead_letters(b"packed")) == value


def test_null_origin_headers_on_the_repartition_topic_block_nothing(running):
    headers = [(f"loopwatch.{name}", None) for name in ("topic", "partition", "offset", "timestamp_ms")]
    running.remote.send({(running.remote.topics.repartition, 0): [(*record("no-origin"), headers)]})
    assert len(running.outputs("no-origin")) == 1


class Latin1Name(str):
    def encode(self, *_):
        return super().encode("latin-1")


def test_a_header_name_that_is_not_utf8_blocks_nothing(running, monkeypatch):
    monkeypatch.setattr(message_accumulator, "DefaultRecordBatchBuilder", _DefaultRecordBatchBuilderPy)
    monkeypatch.setattr(producer, "DefaultRecordBatchBuilder", _DefaultRecordBatchBuilderPy)
    key, value = record("latin")
    asyncio.run(running.send(value, key, [(Latin1Name("café"), b"1")], "gzip"))
    assert [output["type"] for output in running.outputs("latin")] == ["retry_hint"]


def test_metrics_are_served_and_tables_are_not(running):
    running.remote.publish([record("counted")])
    running.outputs("counted")
    worker = running.worker
    assert worker.metric("events_total", kind="envelope") >= 1
    assert worker.metric("outputs_total", type="retry_hint") >= 1
    assert worker.metric("processing_seconds_count") >= 1
    assert worker.metric("partitions") == PARTITIONS
    wait_until(lambda: worker.metric("state_bytes") > 0, lambda: "the state's size")
    wait_until(lambda: "consumer_lag_records{" in worker.get("/metrics")[1], lambda: "the lag")
    samples = [line for line in worker.get("/metrics")[1].splitlines() if not line.startswith("#")]
    assert all(line.startswith(("loopwatch_", "process_")) and "counted" not in line for line in samples)
    assert sys.platform != "linux" or any(line.startswith("process_cpu_seconds_total ") for line in samples)
    assert [worker.get(path)[0] for path in ("/", "/table/", "/table/state/", "/router/")] == [404] * 4
