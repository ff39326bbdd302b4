"""Runs the real agent programs against a scripted model, and looks for Loopwatch's advice in their requests.

All of it happens in a network namespace with only loopback. Each agent gets an empty environment and a
scratch home folder.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.real_agents.programs import PACKAGES, PROGRAMS
from benchmarks.real_agents.story import Machine, checks_while_down, checks_while_up
from benchmarks.rig.bridge import LOOPWATCH
from benchmarks.rig.worker import wait_until
from loopwatch.bridge.channel import round_trip
from loopwatch.broker.jars import fetch_jars, pinned_jars
from loopwatch.broker.java import bring_java, find_java


@click.command(help=__doc__)
@click.argument("agents", nargs=-1, type=click.Choice(list(PROGRAMS)))
@click.option(
    "--programs",
    type=click.Path(path_type=Path, resolve_path=True),
    default=".tools/agents",
    show_default=True,
    help="The folder into which npm installs the agents, about 1.5 GB, if they are not there.",
)
@click.option("--keep", is_flag=True, help="Keep the scratch folder, with each run's requests and output.")
@click.option("--isolated", is_flag=True, hidden=True)
def main(agents: tuple[str, ...], programs: Path, keep: bool, isolated: bool) -> None:
    if not isolated:
        _fetch(programs)
        words = [sys.executable, "-m", "benchmarks.real_agents", "--isolated", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *words])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    scratch = Path(tempfile.mkdtemp(prefix="real-agents-"))
    machines = [Machine(name, scratch, programs / "node_modules/.bin") for name in agents or PROGRAMS]
    results = [_report(machine, *check) for machine in machines for check in checks_while_down(machine)]
    # The long wait is for a busy machine. Advice normally takes milliseconds.
    options = [f"--data-dir={scratch / 'data'}", "--send-back-unfinished", "--advice-wait-s=7"]
    with (
        (scratch / "up.log").open("wb") as log,
        subprocess.Popen([LOOPWATCH, "up", *options], stdout=log, stderr=log) as up,
    ):
        try:
            wait_until(lambda: not round_trip(scratch / "data"), lambda: f"`up`: {log.name}", timeout_s=300)
            results += [
                _report(machine, *check) for machine in machines for check in checks_while_up(machine)
            ]
        finally:
            up.terminate()
    click.echo(f"{sum(results)} of {len(results)} checks hold.")
    if keep or not all(results):
        click.echo(f"The requests and outputs are in {scratch}")
    else:
        shutil.rmtree(scratch)
    sys.exit(int(not all(results)))


def _fetch(programs: Path) -> None:
    """What needs the network: the agents, and Kafka."""
    if not (programs / "node_modules/.bin").exists():
        subprocess.run(["npm", "install", "--no-audit", f"--prefix={programs}", *PACKAGES], check=True)
    fetch_jars(pinned_jars())
    if not find_java():
        bring_java()


def _report(machine: Machine, check: str, holds: bool) -> bool:
    click.echo(f"{'ok    ' if holds else 'FAILED'} {machine.name}: {check}")
    return holds


if __name__ == "__main__":
    main()
