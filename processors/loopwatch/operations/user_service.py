"""Keeps Loopwatch running for one user: a systemd unit on Linux, a launchd agent on macOS."""

import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from loopwatch.errors import LoopwatchError

_RESTART_AFTER_S = 5
# Time for the last checkpoint, and for Kafka to close its files.
_STOP_WITHIN_S = 60
_MANAGER_TIMEOUT_S = _STOP_WITHIN_S + 30


class Manager(Protocol):
    file: Path
    # Where a person finds the service's log.
    logs: str

    def render(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes: ...

    def require_running(self) -> None:
        """Raise if it takes no services here, as in a container."""

    def start(self, *, again: bool) -> None:
        """Run it now and at each login. With `again`, restart one that runs."""

    def stop(self) -> None: ...


class Systemd(Manager):
    logs = "journalctl --user -u loopwatch"

    def __init__(self) -> None:
        base = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        self.file = Path(base, "systemd/user/loopwatch.service")

    def render(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        program, *arguments = command
        words = [_quoted(program), *(_quoted(word.replace("$", "$$")) for word in arguments)]
        lines = [
            "[Unit]",
            "Description=Loopwatch, advice for coding agents",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={' '.join(words)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
            "Restart=always",
            f"RestartSec={_RESTART_AFTER_S}",
            # Loopwatch stops its own children, in order.
            "KillMode=mixed",
            f"TimeoutStopSec={_STOP_WITHIN_S}",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def require_running(self) -> None:
        _run("systemctl", "--user", "show-environment")

    def start(self, *, again: bool) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.file.name)
        _run("systemctl", "--user", "restart" if again else "start", self.file.name)

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.file.name)


class Launchd(Manager):
    _LABEL = "loopwatch"

    def __init__(self) -> None:
        self.file = Path.home() / f"Library/LaunchAgents/{self._LABEL}.plist"
        self.logs = str(Path.home() / "Library/Logs/loopwatch.log")
        self._domain = f"gui/{os.getuid()}"

    def render(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._LABEL,
                "ProgramArguments": list(command),
                "EnvironmentVariables": dict(environment),
                "RunAtLoad": True,
                "KeepAlive": True,
                "ThrottleInterval": _RESTART_AFTER_S,
                "ExitTimeOut": _STOP_WITHIN_S,
                "StandardOutPath": self.logs,
                "StandardErrorPath": self.logs,
            }
        )

    def require_running(self) -> None:
        _run("launchctl", "print", self._domain)

    def start(self, *, again: bool) -> None:
        if again:
            self.stop()
        if not self._is_loaded():
            _run("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        if self._is_loaded():
            _run("launchctl", "bootout", f"{self._domain}/{self._LABEL}")

    def _is_loaded(self) -> bool:
        try:
            _run("launchctl", "print", f"{self._domain}/{self._LABEL}")
        except LoopwatchError:
            return False
        return True


def local_manager() -> Manager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def install(manager: Manager, command: Sequence[str], environment: Mapping[str, str]) -> bool:
    """Write the service's file and start it. Return whether the file changed."""
    try:
        manager.require_running()
    except LoopwatchError as error:
        raise LoopwatchError(
            f"no service manager runs for this user, so --no-service fits here. {error}"
        ) from None
    content = manager.render(command, environment)
    changed = not manager.file.exists() or manager.file.read_bytes() != content
    if changed:
        manager.file.parent.mkdir(parents=True, exist_ok=True)
        # The environment may hold Kafka's password.
        manager.file.touch(mode=0o600)
        manager.file.write_bytes(content)
    manager.start(again=changed)
    return changed


def uninstall(manager: Manager) -> None:
    """The file goes even if the service cannot be stopped, so that the next login does not start it."""
    try:
        manager.stop()
    finally:
        manager.file.unlink()


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n", "\r": "\\r"}
    return f'"{word.translate(str.maketrans(escapes))}"'


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_MANAGER_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LoopwatchError(f"`{' '.join(command)}` could not run: {error}") from None
    if done.returncode:
        raise LoopwatchError(f"`{' '.join(command)}` failed: {done.stderr.strip() or done.returncode}")
