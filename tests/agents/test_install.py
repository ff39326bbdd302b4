import json
import shlex
import subprocess

import pytest
from click.testing import CliRunner

from loopwatch.cli.main import loopwatch

THEIRS = {"matcher": "Edit", "hooks": [{"type": "command", "command": "prettier --write"}]}


@pytest.fixture
def hook(tmp_path):
    home = {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": None, "GEMINI_CLI_HOME": None}
    return lambda *words: CliRunner().invoke(loopwatch, ["hook", *map(str, words)], env=home)


@pytest.mark.parametrize(
    ("agent", "folder", "event"),
    [("claude-code", ".claude", "PostToolUse"), ("gemini-cli", ".gemini", "AfterTool")],
)
def test_install_merges_repeats_and_is_undone(hook, tmp_path, agent, folder, event):
    file = tmp_path / folder / "settings.json"
    file.parent.mkdir()
    original = json.dumps(
        {"name": "Zoë", "hooks": {event: [THEIRS], "disabled": ["x"]}}, indent=4, ensure_ascii=False
    )
    file.write_text(original)
    file.chmod(0o600)
    assert hook("install", agent).exit_code == 0
    once = file.read_text()
    theirs, ours = json.loads(once)["hooks"][event]
    assert theirs == THEIRS and f"loopwatch hook {agent}" in ours["hooks"][0]["command"]
    assert "already" in hook("install", agent).output and file.read_text() == once
    assert hook("uninstall", agent).exit_code == 0
    assert file.read_text() == original and file.stat().st_mode & 0o777 == 0o600


def test_another_data_dir_replaces_the_hook_and_the_command_runs(hook, tmp_path):
    data_dir = tmp_path / "it's here"
    hook("install", "claude-code")
    hook("install", "claude-code", "--data-dir", data_dir)
    [group] = json.loads((tmp_path / ".claude/settings.json").read_text())["hooks"]["Stop"]
    command = group["hooks"][0]["command"]
    assert shlex.split(command)[-1] == str(data_dir)
    assert subprocess.run(command, shell=True, input=b"{}").returncode == 0


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"hooks": []}', '{"hooks": {"Stop": 1}}', '{"a": 1, "a": 2}', '// why\n{"a": 1}']
)
def test_a_file_that_cannot_be_merged_is_left_alone(hook, tmp_path, text):
    file = tmp_path / "settings.json"
    file.write_text(text)
    result = hook("install", "claude-code", "--settings-file", file)
    assert result.exit_code == 1 and "left as it is" in result.output
    assert file.read_text() == text


def test_a_linked_file_stays_linked(hook, tmp_path):
    (tmp_path / "link.json").symlink_to("real.json")
    hook("install", "gemini-cli", "--settings-file", tmp_path / "link.json")
    assert (tmp_path / "link.json").is_symlink() and "AfterTool" in (tmp_path / "real.json").read_text()


def test_uninstall_and_print_create_no_file(hook, tmp_path):
    assert hook("uninstall", "claude-code").exit_code == 0
    assert "Stop" in json.loads(hook("install", "claude-code", "--print").output)["hooks"]
    assert list(tmp_path.iterdir()) == []
