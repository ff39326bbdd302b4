import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from loopwatch.detectors.registry import DETECTORS
from tests.cli.commands import json_lines, run, write_events
from tests.driver import clean, edit, failure

REPLAY = [sys.executable, "-m", "loopwatch", "replay"]
LOOP = [failure(line=line, timestamp=f"2025-03-01T09:00:0{n}Z") for n, line in enumerate((10, 12, 11))]


@pytest.fixture
def events(tmp_path):
    return lambda *records: write_events(tmp_path / "run.jsonl", *records)


def test_json_is_one_output_a_line_and_nothing_else(events):
    result = run("replay", "--json", events(*LOOP, clean()))
    assert sorted(out["type"] for out in json_lines(result)) == ["recovered", *["retry_hint"] * 3, "stuck"]
    assert (result.exit_code, result.stderr) == (0, "")


def test_people_get_findings_under_their_session_and_a_summary(events):
    lines = [" ".join(line.split()) for line in run("replay", events(*LOOP, clean())).stdout.splitlines()]
    assert lines[:3] == [
        "Session run.jsonl 2025-03-01 UTC",
        "09:00:00 hint users.py:10 first failure",
        "Previous patch failed at line 10: name 'x' is not defined",
    ]
    assert "09:00:02 stuck users.py:10 same_error, 3 times, widen_scope" in lines
    assert lines[-5:] == [
        "Summary 4 events of 1 session in 1 file",
        "stuck alerts 1",
        "same_error 1",
        "recovered 1",
        "retry hints 3",
    ]


def test_an_overwrite_quotes_the_persons_version_once_and_not_as_a_diff(tmp_path):
    agents = "def is_free(total):\n    return total > 50\n"
    persons = agents.replace(">", ">=")
    edits = edit("agent", None, agents), edit("user", agents, persons), edit("agent", persons, agents)
    card = run("replay", write_events(tmp_path / "log.jsonl", *edits)).stdout.partition("overwrite cart.py")[
        2
    ]
    assert card.count("def is_free(total):") == 1
    assert "return total >= 50" in card
    assert not [line for line in card.splitlines() if line.lstrip().startswith(("+", "-"))]


def test_a_page_that_cannot_be_written_is_refused_before_the_work(events, tmp_path, monkeypatch):
    # Whoever runs the tests as root may write anywhere.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    result = run("replay", "--html", tmp_path / "report.html", events)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "read-only" in result.stderr


def test_the_summary_owns_up_to_what_did_not_count(events, tmp_path):
    events(failure(event_id="a"), failure(event_id="a"), failure(line="x"))
    (tmp_path / "package.json").write_text("{}")
    assert "1 other file skipped, 1 repeated event id ignored, 1 error" in run("replay", tmp_path).stdout


def test_a_setting_reaches_the_detectors(events):
    types = [out["type"] for out in json_lines(run("replay", "--json", "--stuck-after=2", events(*LOOP[:2])))]
    assert "stuck" in types


def test_a_bad_record_is_placed_the_rest_go_on_and_the_exit_code_is_1(events):
    path = events(failure(), [], failure())
    result = run("replay", "--json", path)
    assert result.stderr == f"{path}:2: not_an_object: expected a JSON object, got an array\n"
    assert (result.exit_code, len(json_lines(result))) == (1, 2)


def test_a_record_that_makes_a_detector_raise_is_a_bad_record(events, monkeypatch):
    detectors = (lambda event, context: 1 / event.failure.line, *DETECTORS)
    monkeypatch.setattr("loopwatch.pipeline.DETECTORS", detectors)
    result = run("replay", "--json", events(failure(line=0), failure()))
    assert ":1: detector_error: ZeroDivisionError" in result.stderr
    assert (result.exit_code, len(json_lines(result))) == (1, 1)


def test_a_folder_without_logs_is_an_error(tmp_path):
    result = run("replay", tmp_path)
    assert result.exit_code == 1
    assert "found no log" in result.stderr


@pytest.mark.parametrize("first", ["", "["])
def test_standard_input_is_answered_record_by_record(first):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*REPLAY, "--json", "-"], text=True, **pipes) as replay:
        for line, start in ((10, first), (90, first and ",")):
            print(start + json.dumps(failure(line=line)), file=replay.stdin, flush=True)
            assert json.loads(replay.stdout.readline())["rebanker_previous"]["line"] == line
        replay.communicate(first and "]")
    assert replay.returncode == 0


def test_replay_imports_no_faust_even_to_check_another_commands_setting(events, tmp_path):
    (tmp_path / "all.toml").write_text("http_port = 8000")
    arguments = ["--config", tmp_path / "all.toml", "--html", tmp_path / "r.html", events(*LOOP)]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*REPLAY, *arguments], env=environment, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "loopwatch.pipeline" in imported
    assert "faust" not in imported


def test_a_closed_pipe_ends_it_quietly(events):
    path = events(*(failure(session_id=str(n)) for n in range(2000)))
    with subprocess.Popen([*REPLAY, path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as replay:
        replay.stdout.readline()
        replay.stdout.close()
        assert (replay.stderr.read(), replay.wait()) == (b"", 141)


def test_a_closed_stdout_discards_the_findings(events):
    command = ["sh", "-c", '"$@" >&-', "sh", *REPLAY, "--json", events(*LOOP)]
    done = subprocess.run(command, capture_output=True, check=False)
    assert (done.stderr, done.returncode) == (b"", 0)


def test_a_terminal_gets_our_colours_and_none_of_the_events_escapes(events):
    text = "\x1b[2J\x1b]0;title\x07\x9b1m\r\u202e[/bold][link=x] :smile:"
    path = events(
        *[failure(file=text, message=text, session_id=text, project=text + "!")] * 3, failure(line=text)
    )
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "COLUMNS": "300", "PYTHONUTF8": "1"}
    with subprocess.Popen([*REPLAY, path], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    screen = shown.decode().replace("\r\n", "\n")
    assert "\x1b[1;31mstuck" in screen
    assert r"\x1b[2J\x1b]0;title\x07\x9b1m\r\u202e[/bold][link=x] :smile:" in screen
    assert not [part for part in ("\x1b[2J", "\x1b]", "\x07", "\x9b", "\r", "\u202e") if part in screen]


def test_json_spells_out_what_a_terminal_would_act_on(tmp_path):
    message = "caf\xe9 \x9b31m \u202egnp.exe \x7f"
    result = run("replay", "--json", write_events(tmp_path / "log.jsonl", failure(message=message)))
    assert "caf\xe9 \\u009b31m \\u202egnp.exe \\u007f" in result.stdout
    assert json.loads(result.stdout)["rebanker_previous"]["error_message"] == message
