"""Adds Loopwatch's hooks to an agent's settings file, and takes them out again."""

import copy
import json
import os
import re
import shlex
import shutil
import stat
import sys
import tempfile
from pathlib import Path

from loopwatch.agents.hooks import Agent
from loopwatch.agents.tools import at, object_of, text_of
from loopwatch.errors import LoopwatchError
from loopwatch.events.json_codec import Json
from loopwatch.locations import default_data_dir
from loopwatch.settings import read_text

_PLUGIN_COMMAND = re.compile(r'^const COMMAND = (".*");$', re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


def is_present(agent: Agent) -> bool:
    """Whether the agent is on this machine. An editor's agent may have no program on the PATH."""
    return bool(shutil.which(agent.program)) or agent.home.path.is_dir()


def log_files(agent: Agent) -> list[Path]:
    folder = (agent.log_folder or agent.home).path
    return [file for pattern in agent.logs for file in folder.glob(pattern) if file.is_file()]


def settings_file(agent: Agent, scope: str) -> Path:
    return Path(agent.project_file).absolute() if scope == "project" else agent.home.path / agent.user_file


def hook_command(agent: Agent, data_dir: Path, scope: str = "user") -> str:
    """A person's own hooks have full paths, as the agent's PATH and environment may not be this shell's.

    A project's hooks run on every teammate's machine, where Loopwatch may be elsewhere or missing.
    """
    data_dir = data_dir.expanduser().absolute()
    options = [] if data_dir == Path(default_data_dir()) else ["--data-dir", str(data_dir)]
    if scope == "project":
        words = ["loopwatch", "hook", agent.name, "--shared", *options]
        return f"{shlex.join(words)} 2>/dev/null || exit 0"
    script = Path(sys.executable).with_name("loopwatch")
    # -P keeps a `loopwatch` folder in the agent's project from standing in for the package.
    program = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "loopwatch"]
    command = shlex.join([*program, "hook", agent.name, *options])
    return f"{command} || exit 0" if agent.fails_closed else command


def hook_settings(agent: Agent, command: str) -> Json:
    return {event: [agent.hook_entry(event, command)] for event in agent.events}


def shown(agent: Agent, command: str) -> str:
    """The content of a file that holds only Loopwatch's hooks."""
    if agent.plugin:
        return agent.plugin(command)
    return json.dumps({**agent.file_fields, "hooks": hook_settings(agent, command)}, indent=2) + "\n"


def installed_command(agent: Agent, file: Path) -> str | None:
    """The command of Loopwatch's hooks in the file, if it has any."""
    if agent.plugin:
        stated = _PLUGIN_COMMAND.search(read_text(file)) if file.exists() else None
        return _own_command({"command": json.loads(stated[1])}, agent) if stated else None
    events = _read(file)[1].get("hooks", {}).values()
    entries = [entry for listed in events if isinstance(listed, list) for entry in listed]
    handlers = [one for entry in entries for one in _handlers(entry) or [entry]]
    return next(filter(None, (_own_command(handler, agent) for handler in handlers)), None)


def set_hooks(file: Path, agent: Agent, command: str | None) -> bool:
    """Make `command` the file's only Loopwatch hook, or with None leave none. Return whether it changed."""
    if agent.plugin:
        return _set_plugin(file, agent, command)
    text, settings = _read(file)
    if (updated := _with_hooks(settings, file, agent, command)) is None:
        return False
    if cause := _why_not_writable(file, text):
        if command is None:
            raise _left_alone(file, f"{cause}. Take out the hooks that run `loopwatch hook` yourself")
        raise _left_alone(file, f"{cause}. Add what `loopwatch hook install {agent.name} --print` shows")
    if updated == agent.file_fields and not file.is_symlink():
        file.unlink()
    else:
        _write(file, _in_style_of(text, updated))
    return True


def is_current(file: Path, agent: Agent, command: str) -> bool:
    """Whether installing again would leave the file as it is."""
    if agent.plugin:
        return read_text(file) == shown(agent, command)
    return _with_hooks(_read(file)[1], file, agent, command) is None


def _with_hooks(settings: Json, file: Path, agent: Agent, command: str | None) -> Json | None:
    """None if the settings are already so."""
    updated = {**({} if settings else agent.file_fields), **copy.deepcopy(settings)}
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
        return None
    if not hooks:
        del updated["hooks"]
    return updated


def _why_not_writable(file: Path, text: str) -> str | None:
    if _without_comments(text) != text:
        return "its comments would be lost"
    # A file is replaced, not written to, so the system would not stop us.
    return "it is read-only" if file.exists() and not file.stat().st_mode & stat.S_IWUSR else None


def _without_comments(text: str) -> str:
    """Some agents allow them. Spaces take their place, so that an error's position stays right."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)


def _set_plugin(file: Path, agent: Agent, command: str | None) -> bool:
    is_ours = installed_command(agent, file) is not None
    if command is None:
        if is_ours:
            file.unlink()
        return is_ours
    if file.exists() and not is_ours:
        raise _left_alone(file, "it is not Loopwatch's plugin")
    if is_ours and is_current(file, agent, command):
        return False
    _write(file, shown(agent, command).encode())
    return True


def _handlers(entry: object) -> list[object]:
    """Some agents group an event's commands, and others list them directly."""
    return handlers if isinstance(handlers := at(entry, "hooks"), list) else []


def _own_command(handler: object, agent: Agent) -> str | None:
    command = text_of(handler, "command") or text_of(handler, "bash")
    is_ours = re.search(rf"""(?:^|[\s/'"])loopwatch['"]? hook {agent.name}(?:\s|$)""", command)
    return command if is_ours else None


def _without_loopwatch(entry: object, agent: Agent) -> list[object]:
    if not (handlers := _handlers(entry)):
        return [] if _own_command(entry, agent) else [entry]
    kept = [handler for handler in handlers if not _own_command(handler, agent)]
    return [object_of(entry) | {"hooks": kept}] if kept else []


def _read(file: Path) -> tuple[str, Json]:
    try:
        text = read_text(file) if file.exists() else ""
        plain = _without_comments(text)
        settings = json.loads(plain, object_pairs_hook=_without_repeats) if plain.strip() else {}
        # A number that is too large would be written back as `Infinity`.
        json.dumps(settings, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise _left_alone(file, f"it is not valid JSON ({error})") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
        raise _left_alone(file, "it, or its `hooks`, is not a JSON object")
    return text, settings


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key stands twice in one object")
    return fields


def _left_alone(file: Path, cause: str) -> LoopwatchError:
    return LoopwatchError(f"{file} was left as it is: {cause}.")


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
