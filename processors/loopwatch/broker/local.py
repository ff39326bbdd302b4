"""Configures, starts and stops one Kafka process."""

import base64
import contextlib
import os
import re
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from loopwatch.broker.child import Child
from loopwatch.broker.jars import fetch_jars, pinned_jars
from loopwatch.broker.java import bring_java
from loopwatch.broker.ports import HOST, free_port, require_free_port
from loopwatch.errors import LoopwatchError
from loopwatch.settings import setting

_START_TIMEOUT_S = 180
_STARTED = "Kafka Server started"
_LOG_CONFIG = Path(__file__).with_name("log4j2.properties")

Properties = Mapping[str, str | int]

JVM_OPTIONS = (
    "-Xms128m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    # The optimising compiler would spend more CPU on start-up than it saves one small broker.
    "-XX:TieredStopAtLevel=1",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Djava.awt.headless=true",
    "-Djava.net.preferIPv4Stack=true",
)

_ONE_SMALL_NODE: Properties = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.coordinator.threads": 1,
    # After a crash the broker cannot register until its old session has run out.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 1000,
    # Or an idle controller would write and flush an empty record twice a second.
    "metadata.max.idle.interval.ms": 0,
    # Each wakes three times a second while idle, for the broker and again for the controller.
    "num.network.threads": 1,
    "num.io.threads": 2,
    "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,
    "log.index.size.max.bytes": 1024 * 1024,
    "log.segment.bytes": 256 * 1024 * 1024,
}
_ORPHAN_TIMEOUT_S = 40


@dataclass(frozen=True)
class BrokerSettings:
    port: int = setting(9092, "The local Kafka's port, on loopback.", minimum=1, maximum=65535)
    maven_repository: str | None = setting(None, "The URL of a Maven mirror to fetch Kafka from.")


class Quorum(NamedTuple):
    """One node's view of its cluster."""

    node_id: int
    controller_ports: Mapping[int, int]
    cluster_id: str

    @classmethod
    def of_one(cls) -> "Quorum":
        return cls(1, {1: free_port()}, base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("="))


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
        quorum: Quorum | None = None,
    ) -> None:
        self.folder = Path(data_dir).absolute() / "kafka"
        self.port = port or free_port()
        self.extra_properties = dict(extra_properties or {})
        self._format_arguments = format_arguments
        self._maven_repository = maven_repository
        self._quorum = quorum
        self._child: Child | None = None
        self._locks = contextlib.ExitStack()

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
        self._locks.close()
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
        self._locks.close()

    def kill(self) -> None:
        """End it as a crash would."""
        if self._child:
            self._child.kill()
        self._locks.close()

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

    def _lock_folder(self) -> int:
        """Take one lock for this process, and return the descriptor of another for the JVM to inherit.

        When only the second is taken, the starter was killed and its JVM is about to end, so that one waits.
        """
        descriptors: list[int] = []
        try:
            # The topics hold source code.
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            for name, timeout_s in (("starter.lock", 0), ("lock", _ORPHAN_TIMEOUT_S)):
                lock = FileLock(
                    self.folder / name, timeout_s, thread_local=False, on_acquired=descriptors.append
                )
                self._locks.enter_context(lock)
        except Timeout:
            raise LoopwatchError(
                f"Another Kafka is using {self.folder}. Stop it, or choose another --data-dir."
            ) from None
        except OSError as error:
            raise LoopwatchError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        return descriptors[-1]

    def _launch(self, console_file: Path) -> None:
        lock = self._lock_folder()
        require_free_port(self.port, "--port")
        java = self.java_command()
        quorum = self._quorum or Quorum.of_one()
        config = self._write_config(quorum)
        if not (self.folder / "data" / "meta.properties").exists():
            self._format(java, config, quorum.cluster_id, lock)
        with console_file.open("wb") as console:
            command = [*java, "kafka.Kafka", str(config)]
            self._child = Child(command, cwd=self.folder, stdout=console, stderr=console, pass_fds=[lock])

    def _write_config(self, quorum: Quorum) -> Path:
        config = self.folder / "server.properties"
        properties = _server_properties(self.folder / "data", self.port, quorum, self.extra_properties)
        config.write_text(_render(properties))
        return config

    def _format(self, java: list[str], config: Path, cluster_id: str, lock: int) -> None:
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={config}", *self._format_arguments]
        result = subprocess.run(
            [*java, "kafka.tools.StorageTool", *arguments],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            pass_fds=[lock],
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


def _server_properties(log_dir: Path, port: int, quorum: Quorum, extra: Properties) -> Properties:
    """`extra` overrides anything. The controller's listener is added to whichever listeners it names."""
    own, controller_port = f"PLAINTEXT://{HOST}:{port}", quorum.controller_ports[quorum.node_id]
    merged = {
        **_ONE_SMALL_NODE,
        "log.dirs": str(log_dir),
        "listeners": own,
        "advertised.listeners": own,
        # A static quorum stores no address in the log, so both ports may differ at the next start.
        "controller.quorum.voters": ",".join(
            f"{node}@{HOST}:{at}" for node, at in quorum.controller_ports.items()
        ),
        "node.id": quorum.node_id,
        **extra,
    }
    merged["listeners"] = f"{merged['listeners']},CONTROLLER://{HOST}:{controller_port}"
    merged["listener.security.protocol.map"] = (
        f"{merged['listener.security.protocol.map']},CONTROLLER:PLAINTEXT"
    )
    return merged


def _render(properties: Properties) -> str:
    return "".join(f"{name}={_escaped(str(value))}\n" for name, value in properties.items())


def _escaped(text: str) -> str:
    """Java reads a properties file as Latin-1, with escapes for UTF-16 units."""
    data = text.encode("utf-16-be")
    units = (int.from_bytes(data[at : at + 2]) for at in range(0, len(data), 2))
    return "".join(
        chr(unit) if 32 <= unit < 127 and chr(unit) != "\\" else f"\\u{unit:04x}" for unit in units
    )
