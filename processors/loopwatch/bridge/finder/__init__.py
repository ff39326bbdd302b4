"""Finds the likely causes of a failure in a checkout.

Indexing parses with native code, so it runs in a child process. If a file ends that process, the next one
is told to skip it.
"""

import atexit
import contextlib
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from loopwatch.analysis.causes import MAX_CLUES, Clue
from loopwatch.analysis.commands import read_command
from loopwatch.analysis.failures import Failure, read_failures, without_colour
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.analysis.shell import steps
from loopwatch.bridge.finder.messages import Reply, Request
from loopwatch.bridge.privacy import Masker, folders_of
from loopwatch.bridge.workspace import Workspace, locate
from loopwatch.errors import LoopwatchError
from loopwatch.events.json_codec import Json
from loopwatch.events.paths import normalise_path
from loopwatch.events.wire import Place
from loopwatch.locations import default_data_dir

log = logging.getLogger(__name__)

_MAX_OUTPUT_CHARS = 6000
_MAX_MESSAGE_CHARS = 1000
_SOUNDS_WRONG = re.compile(
    r"(?i)(?<!\b0 )(?:fail|error|exception|expect|wrong|panic|invalid|cannot|not |fault)"
)
_MAX_SKIPS = 20
_ENDED_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)
_CHILD = ("-P", "-m", "loopwatch.bridge.finder.child")


class _Child:
    def __init__(self, folder: Path) -> None:
        self._channel, theirs = socket.socketpair()
        self._marker = tempfile.TemporaryFile()  # noqa: SIM115
        self._received = b""
        with theirs:
            files = theirs.fileno(), self._marker.fileno()
            command = [sys.executable, *_CHILD, *map(str, files), str(folder)]
            # In a session of its own, it does not get the terminal's Ctrl-C. It ends when its channel closes.
            self.process = subprocess.Popen(
                command,
                pass_fds=files,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def send(self, request: Request, wait_s: float | None) -> None:
        self._channel.settimeout(wait_s)
        self._channel.sendall(msgspec.json.encode(request) + b"\n")

    def reply_to(self, number: int, wait_s: float | None) -> Reply | None:
        """None if it comes too late. It is then dropped when the next one is read."""
        deadline = time.monotonic() + (wait_s or 0)
        while True:
            *lines, self._received = self._received.split(b"\n")
            if lines and (reply := msgspec.json.decode(lines[-1], type=Reply)).number == number:
                return reply
            self._channel.settimeout(wait_s and max(deadline - time.monotonic(), 0.001))
            try:
                chunk = self._channel.recv(1 << 16)
            except TimeoutError:
                return None
            if not chunk:
                raise ConnectionError
            self._received += chunk

    def end(self) -> tuple[bytes, str]:
        """Return the root and path of the file that ended it, if one did."""
        with self._channel, self._marker:
            self.process.kill()
            is_innocent = self.process.wait() in _ENDED_FROM_OUTSIDE
            root, path, *_ = (os.pread(self._marker.fileno(), 10_000, 0) + b"\0\0").split(b"\0")
        return (b"", "") if is_innocent else (root, path.decode(errors="replace"))


class CauseFinder:
    """One thread at a time may use it. The child starts at the first call."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir.absolute() / "index"
        self._child: _Child | None = None
        self._number = 0
        self._skips: dict[bytes, str] = {}
        self._prepared: set[Path] = set()
        self._last_error = ""

    def close(self) -> None:
        if self._child:
            root, path = self._child.end()
            self._child, self._prepared = None, set()
            if path:
                log.warning(
                    "%s ended the process that read it, and is not searched until it changes", ascii(path)
                )
                self._skips[root] = path

    def observe(
        self, workspace: Workspace, record: Json, cwd: Path, masker: Masker, wait_s: float
    ) -> list[Json]:
        """Take any record of a session, and return the places if it is a failed command.

        Only a failure waits, and never for the index. The event matters more than its places, so a fault
        is only logged.
        """
        request, root = _request(workspace), workspace.root
        is_result = record["tool"] == "Bash" and record.get("output") is not None
        if checks := read_command(record.get("command") or "", str(root)).checks if is_result else []:
            failures = read_failures(record["output"], str(root))
            # A hook may state the folder before the command or after it.
            folders = [*reversed(folders_of(steps(record["command"]), cwd, root)[2:]), cwd]
            request.check, request.clues = checks[-1], _clues(failures, root, folders)
            request.output = _both_ends(record["output"]) if request.clues else ""
            if not failures and not record.get("exit_code") and not record.get("error"):
                request.passed_ns = time.time_ns()
        elif root in self._prepared and self._child and self._child.process.poll() is None:
            if record["tool"] == "Read" or not (is_result or record.get("file_path")):
                return []
            request.edited = record.get("file_path") or ""
        try:
            return _masked(self._ask(request, wait_s), masker)
        except (LoopwatchError, OSError) as error:
            if str(error) != self._last_error:
                log.warning("No causes were sought: %s", error)
            self._last_error = str(error)
            return []
        finally:
            self._prepared.add(root)

    def find(self, failure: str | Mapping[str, Any], folder: Path) -> list[Json]:
        """Wait for the index, however long it takes."""
        if not folder.is_dir():
            raise LoopwatchError(f"{folder} is not a folder")
        with tempfile.TemporaryDirectory() as scratch:
            folder = folder.resolve()
            workspace = locate(folder, Path(scratch, "empty.git"))
            request, root, masker = _request(workspace), workspace.root, Masker()
            for place in {root, folder}:
                masker.learn_env_files(place)
            request.waits_for_index = True
            if isinstance(failure, str):
                text = failure.encode(errors="replace").decode()
                request.output = _both_ends(text)
                failures = read_failures(text, str(root))
                request.clues = _clues(failures, root, [folder])
                # The output of a tool that we cannot read still has its words.
                if not failures and _SOUNDS_WRONG.search(request.output):
                    request.clues = [Clue(request.output[-_MAX_MESSAGE_CHARS:])]
            else:
                request.clues = [_envelope_clue(failure, root, folder)]
            for _ in range(_MAX_SKIPS):
                try:
                    return _masked(self._ask(request, None), masker)
                except ConnectionError:
                    if not self._skips:
                        break
        raise LoopwatchError("The process that searches the checkout ended without an answer")

    def _ask(self, request: Request, wait_s: float | None) -> list[Place]:
        if self._child and self._child.process.poll() is not None:
            self.close()
        self._child = self._child or _Child(self._folder)
        request.number = self._number = self._number + 1
        request.skip = self._skips.pop(request.root, "")
        try:
            self._child.send(request, wait_s)
            reply = self._child.reply_to(request.number, wait_s) if request.clues else None
        except ConnectionError:
            # Its exit code tells whether a file is to blame.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.process.wait(wait_s)
            self.close()
            raise ConnectionError("the process that searches the checkout has ended") from None
        except BaseException:
            # Half a request may have been sent.
            self.close()
            raise
        if reply and reply.error:
            raise LoopwatchError(reply.error)
        return reply.places if reply else []


def _request(workspace: Workspace) -> Request:
    return Request(
        root=os.fsencode(workspace.root), git_options=list(map(os.fsencode, workspace.git_options))
    )


def _clues(failures: list[Failure], root: Path, folders: list[Path]) -> list[Clue]:
    """One for each failing line. An outage has no cause in the code."""
    distinct: dict[object, Failure] = {}
    for failure in failures:
        if not failure.environmental:
            distinct.setdefault(failure.frames[-1:] or failure.test, failure)
    return [
        Clue(
            f"{failure.code}: {failure.message}" if failure.code else failure.message,
            [(_from_root(path, root, folders), line) for path, line in failure.frames],
            failure.test,
            failure.is_lint,
        )
        for failure in list(distinct.values())[:MAX_CLUES]
    ]


def _from_root(printed: str, root: Path, folders: list[Path]) -> str:
    """A tool prints paths from the folder that it runs in, and many packages have a `src/index.ts`."""
    for folder in folders:
        file = Path(os.path.normpath(folder / printed))
        # Unlike `Path.is_file`, it takes a name that is too long.
        if file.is_relative_to(root) and os.path.isfile(file):  # noqa: PTH113
            return os.fsencode(file.relative_to(root)).decode(errors="replace")
    return printed


def _masked(places: list[Place], masker: Masker) -> list[Json]:
    """Ranking masks what looks like a secret. The masker also knows the values in `.env` files."""
    return [
        {
            key: masker.masked_text(value) if key in ("why", "excerpt") else value
            for key, value in fields.items()
        }
        for fields in msgspec.to_builtins(places)
    ]


class _EnvelopeError(msgspec.Struct):
    message: str
    file: str | None = None
    line: int | None = None


def _envelope_clue(error: Mapping[str, Any], root: Path, folder: Path) -> Clue:
    try:
        known = msgspec.convert(dict(error), _EnvelopeError, strict=False)
    except (TypeError, ValueError, msgspec.ValidationError) as fault:
        raise LoopwatchError(
            f"Give a command's output, or an error with message, file and line: {fault}"
        ) from None
    path = known.file and _from_root(normalise_path(known.file, str(root)), root, [folder])
    frames = [(path, known.line)] if path and known.line else []
    return Clue(known.message[:_MAX_MESSAGE_CHARS].encode(errors="replace").decode(), frames)


def _both_ends(output: str) -> str:
    half = _MAX_OUTPUT_CHARS // 2
    ends = output if len(output) <= 8 * half else f"{output[: 4 * half]}\n{output[-4 * half :]}"
    # Masked first: a secret cut in half is no longer recognised.
    masked = mask_secrets(without_colour(ends))
    return masked if len(masked) <= 2 * half else f"{masked[:half]}\n{masked[-half:]}"


_lock = threading.Lock()


@cache
def _shared_finder(process_id: int) -> CauseFinder:
    """A forked process must not talk to its parent's child."""
    finder = CauseFinder(Path(os.environ.get("LOOPWATCH_DATA_DIR") or default_data_dir()))
    atexit.register(lambda: finder.close() if os.getpid() == process_id else None)
    return finder


def find_causes(
    failure: str | Mapping[str, Any], folder: str | os.PathLike[str] = "."
) -> list[dict[str, Any]]:
    """Return the likely causes of a failure in a checkout, best first, for an event's `places`.

    `failure` is a failed command's output, or an error with `message`, `file` and `line`. The first call in a
    checkout waits until it is indexed. Raises `LoopwatchError` if the folder cannot be searched.
    """
    with _lock:
        return _shared_finder(os.getpid()).find(failure, Path(folder))
