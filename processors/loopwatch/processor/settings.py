"""How a worker runs."""

from dataclasses import dataclass

from loopwatch.settings import setting


@dataclass(frozen=True)
class ProcessorSettings:
    http_host: str = setting("127.0.0.1", "The address on which /metrics and /healthz are served.")
    http_port: int = setting(6066, "The port of /metrics and /healthz.", minimum=0, maximum=65535)
    checkpoint_interval_s: float = setting(
        2.0, "The mean time between commits of state and offsets. Advice does not wait for it.", minimum=0.05
    )
    group_timeout_s: float = setting(
        8.0, "How long a silent worker keeps its partitions (Kafka's session time-out).", minimum=3
    )
    stall_timeout_s: float = setting(30.0, "How long without progress before /healthz fails.", minimum=2)
    record_timeout_s: float = setting(
        20.0,
        "How long one record may take before it counts as having frozen its processor.",
        minimum=1,
        maximum=100,
    )
