"""`publish`, `tail`, `divergences` and `lessons` against a running processor."""

import json
import signal
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import pytest

from benchmarks.rig.worker import wait_until
from loopwatch.broker.ports import free_port
from loopwatch.events.json_codec import MAX_RECORD_BYTES
from tests.cli.commands import json_lines, run, write_events
from tests.driver import failure
from tests.kafka.commands import flags

SCENARIOS = Path(__file__).parents[1] / "scenarios"


@pytest.fixture
def kafka(shared_processor, shared_settings):
    """The options that reach a running processor."""
    return flags(vars(shared_settings))


def tail(kafka, *options):
    return json_lines(run("tail", *kafka, "--json", "--no-follow", *options))


def by_id(outputs):
    return {output["id"]: output for output in outputs}


def publish_and_wait(kafka, *files):
    """Return `publish`'s result, and `replay`'s outputs once Kafka has them."""
    result = run("publish", *kafka, *files)
    expected = json_lines(run("replay", "--json", *files))
    missing = set(by_id(expected))

    def has_all():
        missing.difference_update(by_id(tail(kafka, "--from-beginning")))
        return not missing

    wait_until(has_all, lambda: f"{len(missing)} of {len(expected)} outputs", timeout_s=40)
    return result, expected


def test_records_that_name_no_id_time_or_session_give_replays_outputs(kafka, tmp_path):
    chat = {"content": {"type": "patch_envelope", "envelope": failure()}, "ts": 1_700_000_000_123}
    events = write_events(tmp_path / "bare.jsonl", failure(), failure(), chat, {"content": "hi"}, failure())
    result, expected = publish_and_wait(kafka, events)
    assert (result.exit_code, result.stdout) == (0, "Published 4 events of 1 session in 1 file.\n")
    assert len(expected) >= 4
    assert tail(kafka, "--session=bare.jsonl") == expected


def test_bad_records_are_reported_and_the_rest_are_sent(kafka, tmp_path):
    nearly_too_large = failure(padding="x" * (MAX_RECORD_BYTES - 160))
    events = write_events(tmp_path / "bad.jsonl", failure(line="x"), nearly_too_large, failure(line=77))
    result = run("publish", *kafka, "--json", events)
    assert (result.exit_code, json_lines(result)) == (1, [{"events": 1, "sessions": 1, "errors": 2}])
    assert [line.split(": ")[:2] for line in result.stderr.splitlines()] == [
        [f"{events}:1", "wrong_type"],
        [f"{events}:2", "too_large"],
    ]
    wait_until(lambda: tail(kafka, "--session=bad.jsonl"), lambda: "the good record's hint")
    assert [out["rebanker_previous"]["line"] for out in tail(kafka, "--session=bad.jsonl")] == [77]


def test_tail_starts_with_the_latest_outputs_even_of_an_old_log(kafka, tmp_path):
    old = (
        failure(line=n * 100, message=f"fault {chr(96 + n)}", project="old", timestamp=n) for n in range(1, 9)
    )
    _, expected = publish_and_wait(kafka, write_events(tmp_path / "old.jsonl", *old))
    assert tail(kafka)[-8:] == expected
    assert tail(kafka, "-n3") == tail(kafka, "-n3", "--project=old") == expected[-3:]
    assert tail(kafka, "-n0") == tail(kafka, "--project=old", "--type=lesson") == []
    for_people = run("tail", *kafka, "--no-follow", "-n1")
    assert "fault h" in for_people.stdout
    assert "--from-beginning shows all" in for_people.stderr


def test_a_live_pipe_is_published_and_followed_line_by_line(kafka):
    def start(*arguments, **pipes):
        return subprocess.Popen([sys.executable, "-m", "loopwatch", *arguments, *kafka], text=True, **pipes)

    with (
        start("tail", "--json", "--session=stdin", stdout=subprocess.PIPE) as following,
        start("publish", "-", stdin=subprocess.PIPE) as publishing,
    ):
        try:
            for line in (100, 200):
                print(json.dumps(failure(line=line)), file=publishing.stdin, flush=True)
                assert json.loads(following.stdout.readline())["rebanker_previous"]["line"] == line
            publishing.stdin.close()
            with start("publish", "-", stdin=subprocess.PIPE) as again:
                again.communicate(json.dumps(failure(line=100)))
            assert json.loads(following.stdout.readline())["rebanker_previous"]["line"] == 100
            following.send_signal(signal.SIGINT)
            assert (publishing.wait(20), following.wait(20)) == (0, 0)
        finally:
            publishing.kill()
            following.kill()


@pytest.mark.parametrize("command", [["publish", "-"], ["tail"], ["divergences"], ["lessons"]])
def test_without_kafka_there_is_one_line_and_no_wait(command):
    address = f"127.0.0.1:{free_port()}"
    result = run(*command, "--broker", address)
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    assert address in line


def test_every_scenario_gives_replays_outputs_corrections_and_lessons(kafka, tmp_path):
    for file in SCENARIOS.glob("*.jsonl"):
        records = map(json.loads, file.read_text("utf-8").splitlines())
        write_events(
            tmp_path / file.name, *(one | {"project": f"{file.stem}/{one.get('project')}"} for one in records)
        )
    result, expected = publish_and_wait(kafka, tmp_path)
    assert result.exit_code == 0
    assert len({output["type"] for output in expected}) == 9
    assert by_id(out for out in tail(kafka, "--from-beginning") if "/" in out["project"]) == by_id(expected)
    for command, key in (("divergences", "id"), ("lessons", "project")):
        live, replayed = (json_lines(run(command, "--json", *source)) for source in (kafka, [tmp_path]))
        live = [one for one in live if "/" in one["project"]]
        assert replayed
        assert sorted(live, key=itemgetter(key)) == sorted(replayed, key=itemgetter(key))
