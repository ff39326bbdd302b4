"""How to start each agent against a local model, and how its tools are called."""

import json
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.real_agents.model import ToolCall

PACKAGES = (
    "@anthropic-ai/claude-code@2.1.358",
    "@github/copilot@1.0.102",
    "@google/gemini-cli@0.72.0",
    "@openai/codex@0.177.3",
    "@qwen-code/qwen-code@0.24.4",
    "opencode-ai@1.19.5",
    "node@22",
)


class Program(NamedTuple):
    # With the model's URL: the arguments before the prompt, and the environment.
    arguments: Callable[[str], list[str]]
    environment: Callable[[str], dict[str, str]]
    run: Callable[[str], ToolCall]
    read: Callable[[str], ToolCall]
    # The file, a whole line of it, and the line to replace that.
    edit: Callable[[str, str, str], ToolCall]
    # Files under the home folder that stand in for its first start.
    home_files: tuple[tuple[str, str], ...] = ()
    # Whether a message to the person is printed in a run with no terminal.
    prints_messages: bool = False
    # With no terminal it exits as soon as it is idle, so it cannot be sent back.
    exits_when_idle: bool = False
    # Whether a hook hears of an edit that does not fit its file.
    reports_bad_edits: bool = True


def _opencode_environment(url: str) -> dict[str, str]:
    options = {"baseURL": f"{url}/v1", "apiKey": "none"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
    config = {"provider": {"local": provider}, "model": "local/scripted", "permission": "allow"}
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        # It tries to fetch its plugin library before it loads a plugin, and would retry for minutes.
        "npm_config_offline": "true",
    }


def _script(tool: str, arguments: object) -> ToolCall:
    """Codex's present models call its tools from JavaScript."""
    return ToolCall("exec", f"text(await tools.{tool}({json.dumps(arguments)}));")


def _replacing(tool: str, *keys: str, **others: str) -> Callable[[str, str, str], ToolCall]:
    return lambda *values: ToolCall(tool, dict(zip(keys, values, strict=True)) | others)


PROGRAMS = {
    "claude-code": Program(
        lambda url: ["--allowedTools=Bash,Read,Edit", "--output-format=stream-json", "--verbose", "-p"],
        lambda url: {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        run=lambda command: ToolCall("Bash", {"command": command}),
        read=lambda file: ToolCall("Read", {"file_path": file}),
        edit=_replacing("Edit", "file_path", "old_string", "new_string"),
        prints_messages=True,
        reports_bad_edits=False,
    ),
    "codex": Program(
        lambda url: [
            "exec",
            "--trust",
            # The hooks are this run's own, and the run has a scratch folder and no network.
            "--dangerously-bypass-hook-trust",
            "--sandbox=danger-full-access",
            "--model=gpt-6-sol",
            "--config=model_provider=local",
            f'--config=model_providers.local={{name="local", base_url="{url}/v1", wire_api="responses"}}',
        ],
        lambda url: {},
        run=lambda command: _script("exec_command", {"cmd": command}),
        read=lambda file: _script("exec_command", {"cmd": f"cat {file}"}),
        edit=lambda file, old, new: _script(
            "apply_patch", f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        ),
        reports_bad_edits=False,
    ),
    "opencode": Program(
        lambda url: ["run"],
        _opencode_environment,
        run=lambda command: ToolCall("bash", {"command": command, "description": "Run it"}),
        read=lambda file: ToolCall("read", {"filePath": file}),
        edit=_replacing("edit", "filePath", "oldString", "newString"),
        exits_when_idle=True,
    ),
    "copilot-cli": Program(
        lambda url: ["--allow-all", "-p"],
        lambda url: {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
        },
        run=lambda command: ToolCall("bash", {"command": command, "description": "Run it"}),
        read=lambda file: ToolCall("view", {"path": file}),
        edit=_replacing("edit", "path", "old_str", "new_str"),
        # It runs a project's hooks only in a folder that the person trusts.
        home_files=((".copilot/config.json", '{"trustedFolders": ["/"]}'),),
        prints_messages=True,
    ),
    "gemini-cli": Program(
        lambda url: ["--yolo", "--skip-trust", "--model=gemini-2.5-flash", "-p"],
        lambda url: {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none"},
        run=lambda command: ToolCall("run_shell_command", {"command": command}),
        read=lambda file: ToolCall("read_file", {"file_path": file}),
        edit=_replacing("replace", "file_path", "old_string", "new_string", instruction="Change it"),
        home_files=((".gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}'),),
        prints_messages=True,
    ),
    "qwen-code": Program(
        lambda url: ["--yolo", "--auth-type=openai", "-p"],
        lambda url: {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none", "OPENAI_MODEL": "scripted"},
        run=lambda command: ToolCall("run_shell_command", {"command": command, "is_background": False}),
        read=lambda file: ToolCall("read_file", {"file_path": file}),
        edit=_replacing("edit", "file_path", "old_string", "new_string"),
    ),
}
