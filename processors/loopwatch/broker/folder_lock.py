"""Keeps two brokers out of one folder.

The process that starts Kafka holds one lock, and the JVM another. When only the second is taken, the
starter was killed and its JVM is shutting down, which is worth waiting for.
"""

import contextlib
import fcntl
import time
from pathlib import Path
from typing import IO

from loopwatch.errors import LoopwatchError

_ORPHAN_TIMEOUT_S = 40


def lock_for_starter(folder: Path) -> IO[bytes]:
    return _lock(folder, "starter.lock", timeout_s=0)


def lock_for_jvm(folder: Path) -> IO[bytes]:
    return _lock(folder, "lock", _ORPHAN_TIMEOUT_S)


def _lock(folder: Path, name: str, timeout_s: float) -> IO[bytes]:
    try:
        # The topics hold source code.
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = (folder / name).open("wb")
    except OSError as error:
        raise LoopwatchError(f"Cannot write to {folder}: {error.strerror}.") from None
    deadline_s = time.monotonic() + timeout_s
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        if time.monotonic() >= deadline_s:
            lock.close()
            raise LoopwatchError(f"Another Kafka is using {folder}. Stop it, or choose another --data-dir.")
        time.sleep(0.1)
