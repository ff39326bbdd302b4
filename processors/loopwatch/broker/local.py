"""Starts and stops one Kafka process."""

import base64
import fcntl
import os
import re
import socket
import subprocess
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from loopwatch.broker.child import Child
from loopwatch.broker.jars import fetch_jars, pinned_jars
from loopwatch.broker.java import find_java
from loopwatch.broker.properties import HOST, JVM_OPTIONS, Properties, render, server_properties
from loopwatch.errors import LoopwatchError
from loopwatch.settings import setting

_START_TIMEOUT_S = 180
_STARTED = "Kafka Server started"
_LOG_CONFIG = Path(__file__).with_name("log4j2.properties")


@dataclass(frozen=True)
class BrokerSettings:
    port: int = setting(9092, "The local Kafka's port, on loopback.", minimum=1, maximum=65535)
    maven_repository: str | None = setting(None, "The URL of a Maven mirror to fetch Kafka from.")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def require_free_port(port: int, option: str) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise LoopwatchError(
                f"Cannot listen on {HOST}:{port}: {error.strerror}. Choose another port with {option}."
            ) from None


class LocalBroker:
    """Keeps its files in `data_dir`/kafka. With no `port` it takes a free one.

    `extra_properties` override Kafka's settings; the controller's listener is added to any `listeners`
    and `listener.security.protocol.map` given there. `format_arguments` go to `kafka-storage format`.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int | None = None,
        extra_properties: Properties | None = None,
        *,
        format_arguments: Sequence[str] = (),
        maven_repository: str | None = None,
    ) -> None:
        self.folder = Path(data_dir).absolute() / "kafka"
        self.port = port or free_port()
        self.extra_properties = dict(extra_properties or {})
        self._format_arguments = format_arguments
        self._maven_repository = maven_repository
        self._child: Child | None = None

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def pid(self) -> int | None:
        """The JVM's, or None when it is not running."""
        return self._child.pid if self._child and self._child.exit_code() is None else None

    @property
    def log_file(self) -> Path:
        return self.folder / "kafka.log"

    def start(self) -> None:
        """Return once Kafka takes requests."""
        console_file = self.folder / "console.log"
        with self._lock_folder() as lock:
            require_free_port(self.port, "--port")
            java = self.java_command()
            config = self._write_config()
            if not (self.folder / "data" / "meta.properties").exists():
                self._format(java, config)
            with console_file.open("wb") as console:
                # The JVM inherits the lock, so the folder is taken for exactly as long as it lives.
                self._child = Child(
                    [*java, "kafka.Kafka", config],
                    cwd=self.folder,
                    stdout=console,
                    stderr=console,
                    pass_fds=[lock.fileno()],
                )
        try:
            self._wait_until_started(console_file)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        """End it as a crash would."""
        if self._child:
            self._child.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def java_command(self) -> list[str]:
        """Add a class name and its arguments to run the server or one of Kafka's tools."""
        java = find_java().path.absolute()
        jars = fetch_jars(pinned_jars(), self._maven_repository)
        classpath = os.pathsep.join(str(jar.absolute()) for jar in jars)
        return [
            str(java),
            *JVM_OPTIONS,
            f"-Dlog4j2.configurationFile={_LOG_CONFIG.as_uri()}",
            "-cp",
            classpath,
        ]

    def _lock_folder(self) -> IO[bytes]:
        if "," in str(self.folder):
            raise LoopwatchError(f"Kafka cannot keep data under a path with a comma: {self.folder}")
        try:
            # The topics hold source code.
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            lock = (self.folder / "lock").open("wb")
        except OSError as error:
            raise LoopwatchError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise LoopwatchError(
                f"Another Kafka is using {self.folder}. Stop it, or choose another --data-dir."
            ) from None
        return lock

    def _write_config(self) -> Path:
        config = self.folder / "server.properties"
        properties = server_properties(self.folder / "data", self.port, free_port(), self.extra_properties)
        config.write_text(render(properties))
        return config

    def _format(self, java: list[str], config: Path) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={config}", *self._format_arguments]
        result = subprocess.run(
            [*java, "kafka.tools.StorageTool", *arguments],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        if result.returncode != 0:
            raise LoopwatchError(f"Kafka could not set up {self.folder}: {_cause(result.stdout)}")

    def _wait_until_started(self, console_file: Path) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while _STARTED not in console_file.read_text(errors="replace"):
            if self.pid is None:
                cause = _cause(console_file.read_text(errors="replace"))
                raise LoopwatchError(f"Kafka stopped while starting: {cause} (see {self.log_file})")
            if time.monotonic() > deadline:
                raise LoopwatchError(f"Kafka did not start in {_START_TIMEOUT_S} s (see {self.log_file})")
            time.sleep(0.05)


def _cause(output: str) -> str:
    """The innermost exception's message, else the last line."""
    messages = re.findall(r"(?:Exception|Error): (.+)", output) or output.strip().splitlines()
    return str(messages[-1]) if messages else "it gave no reason"
