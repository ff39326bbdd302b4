"""Loopwatch: tells coding agents when they are stuck and when a person corrected their code.

Only the names exported here are public. They load on first use, so that a hook call stays fast.
"""

__version__ = "0.1.0"

# Type checkers take this name as true; importing it from `typing` would slow every hook call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from loopwatch.bridge.finder import find_causes as find_causes
    from loopwatch.client.client import Client as Client
    from loopwatch.client.subscription import Subscription as Subscription
    from loopwatch.errors import LoopwatchError as LoopwatchError
    from loopwatch.events.bad_input import BadInputError as BadInputError
    from loopwatch.events.outputs import Ack as Ack
    from loopwatch.events.outputs import Correction as Correction
    from loopwatch.events.outputs import KnownFix as KnownFix
    from loopwatch.events.outputs import Lesson as Lesson
    from loopwatch.events.outputs import LoopStatus as LoopStatus
    from loopwatch.events.outputs import Memory as Memory
    from loopwatch.events.outputs import Notice as Notice
    from loopwatch.events.outputs import Output as Output
    from loopwatch.events.outputs import Overwrite as Overwrite
    from loopwatch.events.outputs import Recovered as Recovered
    from loopwatch.events.outputs import RetryHint as RetryHint
    from loopwatch.events.outputs import Stuck as Stuck
    from loopwatch.history import detect_stuck_pattern as detect_stuck_pattern
    from loopwatch.history import get_pattern_insights as get_pattern_insights
    from loopwatch.kafka.probe import KafkaUnavailableError as KafkaUnavailableError
    from loopwatch.kafka.settings import KafkaSettings as KafkaSettings
    from loopwatch.kafka.settings import TopicSettings as TopicSettings

_EXPORTS = {
    "bridge.finder": ("find_causes",),
    "client.client": ("Client",),
    "client.subscription": ("Subscription",),
    "errors": ("LoopwatchError",),
    "events.bad_input": ("BadInputError",),
    "events.outputs": (
        "Ack",
        "Correction",
        "KnownFix",
        "Lesson",
        "LoopStatus",
        "Memory",
        "Notice",
        "Output",
        "Overwrite",
        "Recovered",
        "RetryHint",
        "Stuck",
    ),
    "history": ("detect_stuck_pattern", "get_pattern_insights"),
    "kafka.probe": ("KafkaUnavailableError",),
    "kafka.settings": ("KafkaSettings", "TopicSettings"),
}

if not TYPE_CHECKING:
    __all__ = [name for names in _EXPORTS.values() for name in names]

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"loopwatch.{module}"), name)
        raise AttributeError(f"module 'loopwatch' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
