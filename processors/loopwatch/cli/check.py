"""`loopwatch check`."""

import contextlib
import json
import shlex
import sys
import time
from pathlib import Path

import click

from loopwatch.bridge.channel import ask
from loopwatch.bridge.command import run_command
from loopwatch.cli.options import data_dir_option


@click.command("check", context_settings={"allow_interspersed_args": False})
@click.option("--session", help="The session to report in. Without it, each workspace has one.")
@data_dir_option
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(session: str | None, data_dir: Path, words: tuple[str, ...]) -> None:
    """Run a test or lint command, report it to the bridge, and print any advice after its output.

    The output and the exit code are the command's, also when no bridge is running.
    """
    started_ns = time.time_ns()
    finished = run_command(words)
    if not finished.was_interrupted:
        with contextlib.suppress(OSError):
            report = {
                "session_id": session,
                "cwd": str(Path.cwd()),
                "command": shlex.join(words),
                "output": finished.output,
                "exit_code": finished.exit_code,
                "started_ns": started_ns,
            }
            if advice := ask(str(data_dir), "check", json.dumps(report).encode()):
                click.echo(b"\n" + advice)
    sys.exit(finished.exit_code)
