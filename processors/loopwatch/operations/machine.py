"""Checks what connects this machine's agents: their hooks, and the bridge."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from loopwatch.agents import install
from loopwatch.agents.hooks import Agent
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.channel import is_running, round_trip
from loopwatch.errors import LoopwatchError
from loopwatch.operations.doctor import Diagnosis


def examine_machine(data_dir: Path) -> Iterator[Diagnosis]:
    """A server has neither hooks nor a bridge, which is no fault."""
    hooks = [_hooks(agent, data_dir) for agent in AGENTS.values() if install.is_present(agent)]
    if is_running(data_dir):
        problem = round_trip(data_dir)
        yield Diagnosis("bridge", "failed" if problem else "ok", problem or "An event went there and back.")
    else:
        is_needed = any(one.status == "ok" for one in hooks)
        fact = f"None runs in {data_dir}, so agents on this machine get no advice."
        yield Diagnosis(
            "bridge", "failed" if is_needed else "warning", f"{fact} `loopwatch setup` starts one."
        )
    yield from hooks


def _hooks(agent: Agent, data_dir: Path) -> Diagnosis:
    mend = "`loopwatch setup` mends that."
    try:
        for scope in ("user", "project"):
            file = install.settings_file(agent, scope)
            if not (command := install.installed_command(agent, file)):
                continue
            if scope == "user" and not shutil.which(program := shlex.split(command)[0]):
                return Diagnosis("hooks", "failed", f"{agent.title} calls {program}, which is gone. {mend}")
            if scope == "user" and command != install.hook_command(agent, data_dir):
                return Diagnosis("hooks", "warning", f"{agent.title} calls another Loopwatch: {command}")
            if not install.is_current(file, agent, command):
                return Diagnosis(
                    "hooks", "warning", f"{agent.title} has an older set of hooks in {file}. {mend}"
                )
            return Diagnosis("hooks", "ok", f"{agent.title} has them in {file}.")
    except (LoopwatchError, OSError, ValueError) as error:
        return Diagnosis("hooks", "warning", f"{agent.title}: {error}")
    return Diagnosis("hooks", "warning", f"{agent.title} is installed, and has none. {mend}")
