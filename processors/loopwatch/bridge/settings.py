"""What can be tuned in the bridge."""

from dataclasses import dataclass
from hashlib import blake2b

from loopwatch.settings import setting


@dataclass(frozen=True)
class BridgeSettings:
    advice_wait_s: float = setting(
        2.0, "The longest that a hook waits for advice. Later advice goes to the next.", minimum=0, maximum=7
    )
    debounce_s: float = setting(0.5, "How long a saved file must rest before it is published.", minimum=0)
    spool_max_mb: float = setting(
        256.0, "Events kept on disk while Kafka is away; beyond it the oldest are dropped.", minimum=0.01
    )
    shadow: bool = setting(False, "Record advice for all sessions, but deliver none.")
    shadow_share: float = setting(
        0.0, "The share of sessions whose advice is recorded but not delivered.", minimum=0, maximum=1
    )
    on_overwrite: str = setting(
        "refuse",
        "Before an edit that undoes a person's work: refuse it once, ask the person, or only warn.",
        choices=("refuse", "ask", "warn"),
    )
    on_known_failure: str = setting(
        "refuse",
        "Before a command that is known to fail: refuse it once with the one that works, or only warn.",
        choices=("refuse", "warn"),
    )
    stop_at_handover: bool = setting(False, "Stop an agent's run when its loop is handed to a person.")
    send_back_unfinished: bool = setting(
        False, "Send an agent back to work, once, when it stops while its check fails."
    )
    watch_days: float = setting(
        30.0, "How long a file stays watched after an agent last wrote it.", minimum=0
    )

    @property
    def causes_wait_s(self) -> float:
        """How long a failed command's event is held back for its likely causes."""
        return min(max(self.advice_wait_s / 2, 0.5), 2)

    def is_shadow(self, session_id: str) -> bool:
        """The same on every machine, and a larger share keeps the sessions of a smaller one."""
        place = int.from_bytes(blake2b(session_id.encode(), digest_size=4).digest()) / 2**32
        return self.shadow or place < self.shadow_share
