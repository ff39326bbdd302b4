"""`loopwatch check`: the command runs as it would alone, and the changed files are reported."""

import signal
import subprocess
import time

import pytest

from benchmarks.rig.bridge import LOOPWATCH
from loopwatch.bridge.checks import Check
from tests.bridge.scratch import CART, commit, git, save, who


@pytest.fixture
def words(tmp_path):
    return [LOOPWATCH, "check", f"--data-dir={tmp_path}", "--"]


@pytest.fixture
def check(repo, recording):
    def run(folder=repo, during=lambda: None):
        started_ns = time.time_ns()
        time.sleep(0.02)
        during()
        recording.recorder.check(Check(str(folder), "pytest", "1 failed", 1, started_ns))
        return recording.take()

    return run


def test_streams_and_exit_code_pass_through_with_nothing_running(words):
    script = r"cat; printf '\377' >&2; head -c 2000000 /dev/zero; exit 3"
    done = subprocess.run([*words, "sh", "-c", script], input=b"in", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (3, b"in" + bytes(2_000_000), b"\xff")


@pytest.mark.parametrize(
    ("command", "code"), [(["no-such-command"], 127), (["/"], 126), (["sh", "-c", "kill $$"], 143)]
)
def test_exit_codes_are_a_shells(words, command, code):
    done = subprocess.run([*words, *command], capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr


def test_a_script_with_no_first_line_runs_as_in_a_shell(words, tmp_path):
    (tmp_path / "run").write_text('echo "$1"; exit 3')
    (tmp_path / "run").chmod(0o755)
    done = subprocess.run([*words, tmp_path / "run", "a b"], capture_output=True)
    assert (done.returncode, done.stdout) == (3, b"a b\n")


def test_output_is_streamed_and_a_signal_reaches_the_command(words):
    with subprocess.Popen(
        [*words, "sh", "-c", "echo early; exec sleep 60"], stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"early\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 143


def test_it_reports_the_files_changed_since_the_last_check(repo, check):
    save(repo / "cart.py", "> 0", "> 1")
    (repo / ".env").write_text("A=1")
    edit, result = check()
    assert (edit["actor"], edit["content_before"]) == ("agent", CART)
    assert (result["command"], result["exit_code"]) == ("pytest", 1)
    assert who(check()) == ["Bash by agent"]
    git(repo, "checkout", "cart.py")
    (repo / "tax.py").write_text("RATE = 1\n")
    undone, new, last = check()
    assert (undone["content_after"], new["content_before"], new["file_path"]) == (CART, None, "tax.py")
    assert last["session_id"] == result["session_id"]


def test_a_change_that_was_committed_between_checks_counts(repo, check):
    check()
    save(repo / "cart.py", "> 0", "> 1")
    commit(repo)
    edit, _ = check()
    assert (edit["actor"], edit["content_before"]) == ("agent", CART)


def test_what_the_command_writes_is_no_edit(repo, check):
    assert who(check(during=lambda: (repo / "report.xml").write_text("<a/>"))) == ["Bash by agent"]
    assert who(check()) == ["Bash by agent"]


def test_a_file_that_was_only_touched_is_no_edit_and_gits_index_is_left_alone(repo, check):
    save(repo / "cart.py", "total", "total")
    index = (repo / ".git/index").read_bytes()
    assert who(check()) == ["Bash by agent"]
    assert (repo / ".git/index").read_bytes() == index


def test_it_works_outside_git(tmp_path, check):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/a.py").write_text("x = 1\n")
    assert who(check(tmp_path / "plain")) == ["Bash by agent"]
    time.sleep(0.02)
    save(tmp_path / "plain/a.py", "1", "2")
    edit, _ = check(tmp_path / "plain")
    assert (edit["actor"], edit["content_after"]) == ("agent", "x = 2\n")


def test_a_hook_does_not_report_a_checks_result_again(claude, recording):
    [event] = recording.call(claude.command("loopwatch check -- pytest", "1 failed", 1))
    assert event["output"] is None and event["exit_code"] is None
