"""`make demo`: two scripted agents on a real Kafka, processor and bridge, in a scratch folder."""

import asyncio
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from examples import hooked_agent, scripted_agent
from loopwatch import Client, Output
from loopwatch.broker.ports import free_port
from loopwatch.cli.display.terminal import Terminal


@contextmanager
def loopwatch_up(data_dir: Path) -> Iterator[str]:
    """Yield Kafka's address once everything is ready."""
    port = free_port()
    options = [f"--port={port}", "--http-port=0", f"--data-dir={data_dir}", "--log-level=warning"]
    # A processor that has just started answers slowly.
    options.append("--advice-wait-s=7")
    with subprocess.Popen([sys.executable, "-m", "loopwatch", "up", *options], stdout=subprocess.PIPE) as up:
        try:
            assert up.stdout
            if not any(line.startswith(b"Loopwatch is ready") for line in up.stdout):
                sys.exit("Loopwatch did not start; the cause is above.")
            yield f"127.0.0.1:{port}"
        finally:
            up.terminate()
            up.communicate()


def narrate_hook(story: str, advice: str) -> None:
    click.secho(f"▶ {story}", bold=True)
    for line in filter(None, advice.split("\n")):
        click.secho(textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="  "), fg="yellow")


async def show(broker: str, folder: Path) -> None:
    terminal = Terminal()

    def narrate(story: str, advice: Sequence[Output]) -> None:
        click.secho(f"▶ {story}", bold=True)
        for output in advice:
            terminal.show(output)

    async with Client(broker) as client:
        await scripted_agent.act(client, folder, narrate)


def main() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="loopwatch-demo-") as name,
        loopwatch_up(Path(name, "data")) as broker,
    ):
        click.echo(f"Kafka and a processor are running. Each step below goes through {broker}.\n")
        click.secho("1. A coding agent, through its hooks", underline=True)
        hooked_agent.act(Path(name, "billing"), Path(name, "data"), narrate_hook)
        click.secho("\n2. A worker that publishes its own repair attempts", underline=True)
        asyncio.run(show(broker, Path(name)))
    click.echo("\nDone. To connect an agent of your own, see README.md.")


if __name__ == "__main__":
    main()
