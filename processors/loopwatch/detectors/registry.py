"""Every detector, in the order in which they see an event.

A detector is a function of the event and its `Context`. It returns at once from an event that is not its
business. It reads and changes `context.state`, and speaks through `context.emit`. It has no clock, file or
network, so the same events always give the same outputs. If it raises, the event changes nothing.

An output's id includes its position among the outputs of its event. Add a new detector at the end, so that
an event which is processed again after an upgrade keeps its ids.
"""

from collections.abc import Callable

from loopwatch.detectors import hints, honest_passes
from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections import attribution, verbal
from loopwatch.detectors.memory import decisions, lessons, pairing
from loopwatch.detectors.stuck import line_history, tool_calls
from loopwatch.events.inputs import Event

Detector = Callable[[Event, Context], None]

DETECTORS: tuple[Detector, ...] = (
    # It emits nothing, and the others ask it whether a pass is honest.
    honest_passes.observe_changes,
    hints.observe,
    line_history.observe,
    tool_calls.observe,
    lessons.observe,
    verbal.observe,
    attribution.observe,
    pairing.observe,
    decisions.observe,
    honest_passes.observe_results,
)
