"""A child process that cannot outlive this one."""

import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# `read` returns when the pipe from this process closes, which happens even on SIGKILL.
_WATCHDOG = """
read -r _
kill -"$2" "$1"
for _ in $(seq 30); do sleep 1; kill -0 "$1" || exit 0; done
kill -KILL "$1"
"""


class Child:
    """It has its own session, so Ctrl-C reaches only the parent, which stops its children in order."""

    def __init__(self, command: Sequence[str | Path], orphan_signal: str = "TERM", **options: Any) -> None:
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "loopwatch-watchdog", str(self.pid), orphan_signal],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    def exit_code(self) -> int | None:
        """None while it runs."""
        code = self._process.poll()
        if code is not None:
            self._dismiss_watchdog()
        return code

    def stop(self, grace_s: float = 30) -> None:
        """Ask it to end. Kill it if it takes too long, or if the wait is interrupted."""
        try:
            self._process.terminate()
            self._process.send_signal(signal.SIGCONT)
            self._process.wait(grace_s)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._dismiss_watchdog()

    def _dismiss_watchdog(self) -> None:
        # The child's id may now be given to another process, which the watchdog must not signal.
        if self._watchdog.returncode is None:
            self._watchdog.kill()
            self._watchdog.communicate()
