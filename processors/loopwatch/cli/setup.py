"""`loopwatch setup`: hooks for every agent on this machine, and a service that keeps Loopwatch running."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from loopwatch.agents import install
from loopwatch.agents.hooks import Agent
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.channel import round_trip
from loopwatch.cli.config import config_file
from loopwatch.cli.display.text import one_line
from loopwatch.cli.options import FiniteFloat, data_dir_option
from loopwatch.errors import LoopwatchError
from loopwatch.operations import user_service

# A service starts with almost no environment. It needs these to find git and Java, and to fetch Kafka.
_PASSED_ON = ("PATH", "JAVA_HOME", "XDG_CACHE_HOME", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy")
_POLL_S = 1.0


@click.command()
@click.option("--undo", is_flag=True, help="Take the hooks and the service out again. The data stays.")
@click.option(
    "--broker", metavar="HOST:PORT", help="Your team's Kafka. The service then runs only the bridge."
)
@click.option("--service/--no-service", default=True, show_default=True, help="Also set up the user service.")
@click.option(
    "--wait-s",
    type=FiniteFloat(0),
    default=180.0,
    show_default=True,
    help="How long the service may take to answer. Its first start fetches Kafka.",
)
@data_dir_option
def command(undo: bool, broker: str | None, service: bool, wait_s: float, data_dir: Path) -> None:
    """Connect the agents on this machine, and keep Loopwatch running from now on.

    Running it again changes only what is out of date. The exit code is 1 if a step failed.
    """
    data_dir = data_dir.expanduser().absolute()
    steps = _Steps()
    agents = [agent for agent in AGENTS.values() if undo or install.is_present(agent)]
    for agent in agents:
        steps.run(
            agent.title, partial(_remove_hooks, agent) if undo else partial(_add_hooks, agent, data_dir)
        )
    manager = user_service.local_manager()
    if undo:
        if service:
            steps.run("Service", lambda: _remove_service(manager))
        click.echo(f"Loopwatch's data is still in {data_dir}.")
    else:
        if not agents:
            click.echo(
                "Found no agent with hooks. Any agent can run its checks as `loopwatch check -- COMMAND`."
            )
        is_started = service and steps.run("Service", lambda: _add_service(manager, broker, data_dir))
        if is_started:
            steps.run("Round trip", lambda: _wait_for_round_trip(data_dir, wait_s, manager.logs))
        else:
            click.echo(
                f"Start `loopwatch {'bridge' if broker else 'up'}` yourself: the hooks work while it runs."
            )
        click.echo(
            "`loopwatch status` shows who is stuck. `loopwatch setup --undo` takes all this out again."
        )
    sys.exit(int(steps.has_failed))


class _Steps:
    """Says what each step did. One that fails does not stop the others."""

    has_failed = False

    def run(self, name: str, step: Callable[[], str | None]) -> bool:
        try:
            if said := step():
                click.echo(f"{click.style('ok    ', fg='green')} {name}: {one_line(said)}")
        except (LoopwatchError, OSError) as error:
            click.echo(f"{click.style('failed', fg='red')} {name}: {one_line(str(error))}")
            self.has_failed = True
            return False
        return True


def _add_hooks(agent: Agent, data_dir: Path) -> str:
    file = install.settings_file(agent, "user")
    changed = install.set_hooks(file, agent, install.hook_command(agent, data_dir))
    return (
        f"added the hooks to {file}. {agent.after_install}".strip() if changed else f"{file} has the hooks."
    )


def _remove_hooks(agent: Agent) -> str | None:
    file = install.settings_file(agent, "user")
    return f"removed the hooks from {file}." if install.set_hooks(file, agent, None) else None


def _add_service(manager: user_service.Manager, broker: str | None, data_dir: Path) -> str:
    words = ["bridge", "--broker", broker] if broker else ["up"]
    config = ["--config", str(file.absolute())] if (file := config_file()) else []
    environment = {
        name: value
        for name, value in sorted(os.environ.items())
        if name in _PASSED_ON or name.startswith("LOOPWATCH_")
    }
    command = [sys.executable, "-P", "-m", "loopwatch", *words, "--data-dir", str(data_dir), *config]
    changed = user_service.install(manager, command, environment)
    return (
        f"{'wrote' if changed else 'kept'} {manager.file}, which runs `loopwatch {words[0]}` from each login."
    )


def _remove_service(manager: user_service.Manager) -> str | None:
    if not manager.file.exists():
        return None
    user_service.uninstall(manager)
    return f"stopped it, and removed {manager.file}."


def _wait_for_round_trip(data_dir: Path, wait_s: float, logs: str) -> str:
    deadline_s = time.monotonic() + wait_s
    while problem := round_trip(data_dir):
        if time.monotonic() >= deadline_s:
            raise LoopwatchError(f"{problem} The service's log may say why: {logs}")
        time.sleep(_POLL_S)
    return "an event went through the bridge, Kafka and a processor, and was answered."
