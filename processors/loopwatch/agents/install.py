"""Adds Loopwatch's hooks to an agent's settings file, and takes them out again."""

import copy
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from loopwatch.agents.hooks import Agent
from loopwatch.errors import LoopwatchError
from loopwatch.events.json_codec import Json
from loopwatch.locations import default_data_dir
from loopwatch.settings import read_text


def settings_file(agent: Agent, scope: str) -> Path:
    if scope == "project":
        return Path(agent.settings_file).absolute()
    variable, relative = agent.home_variable
    return (
        Path(os.environ[variable], relative)
        if os.environ.get(variable)
        else Path.home() / agent.settings_file
    )


def hook_command(agent: Agent, data_dir: Path) -> str:
    """With full paths, as the agent's PATH and environment may not be this shell's."""
    script = Path(sys.executable).with_name("loopwatch")
    # -P keeps a `loopwatch` folder in the agent's project from standing in for the package.
    program = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "loopwatch"]
    data_dir = data_dir.expanduser().absolute()
    options = [] if data_dir == Path(default_data_dir()) else ["--data-dir", str(data_dir)]
    return shlex.join([*program, "hook", agent.name, *options])


def hook_settings(agent: Agent, command: str) -> Json:
    handler = {"type": "command", "command": command, "timeout": agent.hook_timeout}
    return {event: [{"hooks": [handler]}] for event in agent.phases}


def set_hooks(file: Path, agent: Agent, command: str | None) -> bool:
    """Make `command` the file's only Loopwatch hook, or with None leave none. Return whether it changed."""
    text, settings = _read(file)
    updated = copy.deepcopy(settings)
    hooks = updated.setdefault("hooks", {})
    wanted = hook_settings(agent, command) if command else {}
    for event in dict.fromkeys([*hooks, *wanted]):
        groups = hooks.get(event, [])
        if not isinstance(groups, list):
            if event in wanted:
                raise _left_alone(file, f"`hooks.{event}` is not a list")
            continue
        others = [rest for group in groups for rest in _without_loopwatch(group, agent)]
        ours = wanted.get(event, [])
        if [group for group in groups if group not in others] != ours:
            hooks[event] = others + ours
            if not hooks[event]:
                del hooks[event]
    if hooks == settings.get("hooks", {}):
        return False
    if not hooks:
        del updated["hooks"]
    _write(file, _in_style_of(text, updated))
    return True


def _without_loopwatch(group: object, agent: Agent) -> list[object]:
    if not (isinstance(group, dict) and isinstance(handlers := group.get("hooks"), list)):
        return [group]
    ours = re.compile(rf"""(?:^|[\s/'"])loopwatch['"]? hook {agent.name}(?:\s|$)""")
    kept = [one for one in handlers if not (isinstance(one, dict) and ours.search(str(one.get("command"))))]
    return [group | {"hooks": kept}] if kept or not handlers else []


def _read(file: Path) -> tuple[str, Json]:
    try:
        text = read_text(file) if file.exists() else ""
        settings = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
        # A number that is too large would be written back as `Infinity`.
        json.dumps(settings, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise _left_alone(file, f"it is not plain JSON ({error})") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
        raise _left_alone(file, "it, or its `hooks`, is not a JSON object")
    return text, settings


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key stands twice in one object")
    return fields


def _left_alone(file: Path, cause: str) -> LoopwatchError:
    return LoopwatchError(f"{file} was left as it is: {cause}. `hook install --print` shows the hooks.")


def _in_style_of(original: str, settings: Json) -> bytes:
    indent = re.search(r"^[ \t]+", original, re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False)
    text += "" if original.endswith("}") else "\n"
    return (text.replace("\n", "\r\n") if "\r\n" in original else text).encode(errors="backslashreplace")


def _write(file: Path, content: bytes) -> None:
    """Replace it in one step. A link, as from a dotfiles repository, stays a link."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder) / file.name
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
