"""The local Kafka's configuration."""

from collections.abc import Mapping
from pathlib import Path

HOST = "127.0.0.1"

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
    "node.id": 1,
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
    "broker.heartbeat.interval.ms": 500,
    "num.network.threads": 2,
    "num.io.threads": 4,
    "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,
    "log.index.size.max.bytes": 1024 * 1024,
    "log.segment.bytes": 256 * 1024 * 1024,
}


def server_properties(log_dir: Path, port: int, controller_port: int, extra: Properties) -> Properties:
    """`extra` overrides anything. The controller's listener is added to whichever listeners it names."""
    own = f"PLAINTEXT://{HOST}:{port}"
    merged = {
        **_ONE_SMALL_NODE,
        "log.dirs": str(log_dir),
        "listeners": own,
        "advertised.listeners": own,
        # A static quorum stores no address in the log, so both ports may differ at the next start.
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        **extra,
    }
    merged["listeners"] = f"{merged['listeners']},CONTROLLER://{HOST}:{controller_port}"
    merged["listener.security.protocol.map"] = (
        f"{merged['listener.security.protocol.map']},CONTROLLER:PLAINTEXT"
    )
    return merged


def render(properties: Properties) -> str:
    return "".join(f"{name}={_escaped(str(value))}\n" for name, value in properties.items())


def _escaped(text: str) -> str:
    """Java reads a properties file as Latin-1, with escapes for UTF-16 units."""
    data = text.encode("utf-16-be")
    units = (int.from_bytes(data[at : at + 2]) for at in range(0, len(data), 2))
    return "".join(
        chr(unit) if 32 <= unit < 127 and chr(unit) != "\\" else f"\\u{unit:04x}" for unit in units
    )
