import json
import plistlib
import subprocess
import sys

import pytest

from loopwatch.operations.user_service import Launchd, Systemd
from tests.cli.commands import json_lines, run

AWKWARD = [sys.executable, "up", "--data-dir", '/srv/a b/100% "$HOME"\\x']
PREPARING = ["show-environment", "daemon-reload", "enable"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A machine with Claude Code, and a service manager that only records its calls."""
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("loopwatch.operations.user_service.local_manager", Systemd)
    monkeypatch.setattr("loopwatch.cli.setup.round_trip", lambda data_dir: None)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text('{\n  "model": "opus"\n}\n')
    (tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$2" >> {tmp_path}/calls\n')
    (tmp_path / "systemctl").chmod(0o755)
    return tmp_path


def files(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file() and path.name != "calls"}


def test_it_can_be_run_twice_and_undone(home):
    before = files(home)
    first = run("setup")
    assert first.exit_code == 0
    assert "Claude Code: added the hooks" in first.stdout and "Gemini" not in first.stdout
    assert "PostToolUse" in json.loads((home / ".claude/settings.json").read_text())["hooks"]
    after = files(home)
    assert "kept" in run("setup").stdout
    assert files(home) == after
    assert run("setup", "--undo").exit_code == run("setup", "--undo").exit_code == 0
    assert files(home) == before
    calls = [*PREPARING, "restart", *PREPARING, "start", "disable"]
    assert (home / "calls").read_text().split() == calls


def test_with_a_teams_kafka_the_service_is_the_bridge_with_its_settings(home):
    (home / "team.toml").write_text('broker = "127.0.0.1:9"\n')
    run("--config", "team.toml", "setup", LOOPWATCH_SASL_PASSWORD="made-up")
    unit = Systemd().file
    assert '"bridge" "--broker" "127.0.0.1:9"' in unit.read_text()
    assert f'"--config" "{home}/team.toml"' in unit.read_text()
    assert "LOOPWATCH_SASL_PASSWORD=made-up" in unit.read_text() and unit.stat().st_mode & 0o077 == 0


def test_without_a_service_manager_the_hooks_are_still_added(home):
    (home / "systemctl").unlink()
    result = run("setup")
    assert result.exit_code == 1
    assert "added the hooks" in result.stdout and "Start `loopwatch up` yourself" in result.stdout
    assert not Systemd().file.exists() and run("setup", "--undo").exit_code == 0


@pytest.mark.parametrize(
    ("comment", "mode", "cause"), [("// mine\n", 0o644, "comments"), ("", 0o444, "read-only")]
)
def test_a_file_that_is_not_ours_to_rewrite_can_get_its_hooks_by_hand(home, comment, mode, cause):
    file = home / ".claude/settings.json"

    def save(text):
        file.unlink()
        file.write_text(comment + text)
        file.chmod(mode)

    save(text := '{"docs": "https://example.com/*"}')
    refused = run("setup", "--no-service")
    assert refused.exit_code == 1 and cause in refused.stdout and file.read_text() == comment + text
    assert "`loopwatch hook install claude-code --print`" in refused.stdout
    assert run("setup", "--undo").exit_code == 0

    save(run("hook", "install", "claude-code", "--print").stdout)
    assert run("setup", "--no-service").exit_code == 0
    assert "Claude Code has them" in run("doctor", "--broker=127.0.0.1:9").stdout
    assert "Take out the hooks" in run("setup", "--undo").stdout


def test_a_service_that_never_answers_is_a_failure_that_names_its_log(home, monkeypatch):
    monkeypatch.setattr("loopwatch.cli.setup.round_trip", lambda data_dir: "No bridge runs.")
    result = run("setup", "--wait-s=0")
    assert result.exit_code == 1
    assert "No bridge runs." in result.stdout and "journalctl" in result.stdout


def test_doctor_tells_missing_older_and_orphaned_hooks(home):
    def found():
        lines = json_lines(run("doctor", "--json", "--broker=127.0.0.1:9"))
        return {line["check"]: f"{line['status']}: {line['message']}" for line in lines}

    assert "has none" in found()["hooks"] and found()["bridge"].startswith("warning")
    run("setup", "--no-service")
    assert found()["hooks"].startswith("ok") and found()["bridge"].startswith("failed")
    file = home / ".claude/settings.json"
    settings = json.loads(file.read_text())
    del settings["hooks"]["Stop"]
    file.write_text(json.dumps(settings))
    assert "older set" in found()["hooks"]
    file.write_text(file.read_text().replace("/bin/", "/moved/"))
    assert "which is gone" in found()["hooks"]


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
def test_the_unit_passes_systemds_own_check(tmp_path):
    unit = tmp_path / "loopwatch.service"
    unit.write_bytes(Systemd().render(AWKWARD, {"PATH": "/opt/50% off:/bin"}))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr.count("loopwatch.service")) == (0, 0), checked.stderr


def test_the_launchd_file_passes_a_plist_checker(tmp_path):
    file = tmp_path / "loopwatch.plist"
    file.write_bytes(Launchd().render(AWKWARD, {"PATH": "/a&b"}))
    checker = (
        ["plutil", "-convert", "binary1", "-o", "-"] if sys.platform == "darwin" else ["plistutil", "-i"]
    )
    converted = plistlib.loads(subprocess.check_output([*checker, file]))
    assert (converted["ProgramArguments"], converted["KeepAlive"]) == (AWKWARD, True)
