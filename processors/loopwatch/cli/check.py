"""`loopwatch check`: runs a command as a shell would, and reports a copy of its output to the bridge."""

import contextlib
import errno
import json
import os
import select
import selectors
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from loopwatch.bridge.channel import ask
from loopwatch.cli.options import data_dir_option

_KEPT_BYTES_EACH_END = 256 * 1024
# A background process may hold the pipes for ever.
_DRAIN_S = 0.3
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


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


class Finished(NamedTuple):
    exit_code: int
    output: str
    # Then it has neither passed nor failed.
    was_interrupted: bool = False


class _Copy:
    """The start and the end of the output."""

    def __init__(self) -> None:
        self._head, self._tail, self._is_cut = bytearray(), bytearray(), False

    def add(self, chunk: bytes) -> None:
        room = _KEPT_BYTES_EACH_END - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        self._is_cut |= len(self._tail) > _KEPT_BYTES_EACH_END
        del self._tail[:-_KEPT_BYTES_EACH_END]

    def text(self) -> str:
        return (self._head + (b"\n[...]\n" if self._is_cut else b"") + self._tail).decode(errors="replace")


def run_command(words: Sequence[str]) -> Finished:
    # One pipe keeps the order of the lines where both streams end up in one place.
    is_merged = os.path.sameopenfile(1, 2)
    try:
        child = subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT if is_merged else subprocess.PIPE
        )
    except OSError as error:
        if error.errno == errno.ENOEXEC and words[0] != "sh":
            # A script with no `#!` line.
            return run_command(["sh", "-c", 'exec "$@"', "sh", *words])
        is_missing = isinstance(error, FileNotFoundError)
        message = os.fsencode(f"{words[0]}: {'command not found' if is_missing else error.strerror}\n")
        os.write(2, message)
        return Finished(127 if is_missing else 126, message.decode(errors="replace"))
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        # A terminal sends Ctrl-C to the command as well, and a second one would cut its clean-up short.
        if number != signal.SIGINT or not _is_in_foreground():
            child.send_signal(number)

    handlers = {number: signal.getsignal(number) for number in _STOPPING}
    for number, handler in handlers.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, pass_on)
    try:
        output = _relay(child)
        code = child.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return Finished(128 - code if code < 0 else code, output, bool(received))


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _relay(child: subprocess.Popen[bytes]) -> str:
    copy, deadline_s = _Copy(), None
    with selectors.DefaultSelector() as pipes:
        for pipe, target in ((child.stdout, 1), (child.stderr, 2)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, (pipe, target))
        while pipes.get_map():
            if deadline_s is None and child.poll() is not None:
                deadline_s = time.monotonic() + _DRAIN_S
            is_last_round = deadline_s is not None and time.monotonic() > deadline_s
            for key, _ in pipes.select(0 if is_last_round else 0.05):
                pipe, target = key.data
                chunk = os.read(key.fd, 1 << 20)
                copy.add(chunk)
                if not (chunk and _write(target, chunk)):
                    pipes.unregister(pipe)
                    pipe.close()
            if is_last_round:
                break
    return copy.text()


def _write(target: int, data: bytes) -> bool:
    """Return False once the reader has gone."""
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:
            select.select([], [target], [])
        except OSError:
            return False
    return True
