"""Starts and stops one Kafka process."""

import base64
import os
import re
import subprocess
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from loopwatch.broker.child import Child
from loopwatch.broker.folder_lock import lock_for_jvm, lock_for_starter
from loopwatch.broker.jars import fetch_jars, pinned_jars
from loopwatch.broker.java import bring_java
from loopwatch.broker.ports import free_port, require_free_port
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
        self._lock: IO[bytes] | None = None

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
        if "," in str(self.folder):
            raise LoopwatchError(f"Kafka cannot keep data under a path with a comma: {self.folder}")
        self._lock = self._lock or lock_for_starter(self.folder)
        console_file = self.folder / "console.log"
        try:
            self._launch(console_file)
            self._wait_until_started(console_file)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._child:
            self._child.stop()
        self._unlock()

    def kill(self) -> None:
        """End it as a crash would."""
        if self._child:
            self._child.kill()
        self._unlock()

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
        java = bring_java().path.absolute()
        jars = fetch_jars(pinned_jars(), self._maven_repository)
        classpath = os.pathsep.join(str(jar.absolute()) for jar in jars)
        return [
            str(java),
            *JVM_OPTIONS,
            f"-Dlog4j2.configurationFile={_LOG_CONFIG.as_uri()}",
            "-cp",
            classpath,
        ]

    def _unlock(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None

    def _launch(self, console_file: Path) -> None:
        # Each JVM inherits this lock, so the folder is taken for exactly as long as one lives.
        with lock_for_jvm(self.folder) as lock:
            require_free_port(self.port, "--port")
            java = self.java_command()
            config = self._write_config()
            if not (self.folder / "data" / "meta.properties").exists():
                self._format(java, config, lock)
            with console_file.open("wb") as console:
                self._child = Child(
                    [*java, "kafka.Kafka", config],
                    cwd=self.folder,
                    stdout=console,
                    stderr=console,
                    pass_fds=[lock.fileno()],
                )

    def _write_config(self) -> Path:
        config = self.folder / "server.properties"
        properties = server_properties(self.folder / "data", self.port, free_port(), self.extra_properties)
        config.write_text(render(properties))
        return config

    def _format(self, java: list[str], config: Path, lock: IO[bytes]) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={config}", *self._format_arguments]
        result = subprocess.run(
            [*java, "kafka.tools.StorageTool", *arguments],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            pass_fds=[lock.fileno()],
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
