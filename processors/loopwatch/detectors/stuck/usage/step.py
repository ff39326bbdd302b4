"""One tool call as the rules see it, and the ways in which they report."""

from collections.abc import Callable
from dataclasses import dataclass

from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import StuckSettings
from loopwatch.detectors.stuck import ladder
from loopwatch.detectors.stuck.advice import Finding, advise, recover
from loopwatch.detectors.stuck.loop import Loop, Sighting
from loopwatch.detectors.stuck.usage.activity import Activity
from loopwatch.events.inputs import ToolUse
from loopwatch.events.outputs import Stuck


@dataclass(frozen=True, slots=True)
class Step:
    event: ToolUse
    context: Context
    activity: Activity
    settings: StuckSettings

    def sighting(self, message: str, error: str = "", line: int | None = None) -> Sighting:
        return Sighting(self.event.header.event_id, self.event.header.timestamp_s, line, error, message)

    def is_recent(self, time_s: float) -> bool:
        return abs(self.event.header.timestamp_s - time_s) <= self.settings.window_s

    def report(self, loop: Loop, finding: Callable[[], Finding]) -> None:
        """Note that the loop has shown again, and speak if that is due."""
        self.activity.activate(loop)
        has_spoken = any(isinstance(output, Stuck) for output in self.context.outputs)
        if ladder.is_due(loop, self.settings) and not has_spoken:
            advise(loop, finding(), self.context, self.settings)

    def report_unless_covered(self, fresh: Loop, finding: Callable[[], Finding]) -> None:
        """Report a loop or its repeat, unless the agent is in another that already has advice."""
        loop = self.activity.loop_named(fresh.subject)
        if loop and self.is_recent(loop.seen_s):
            loop.repeat(fresh.seen_s)
            self.report(loop, finding)
        elif self.activity.active_loop() in (None, loop):
            self.report(fresh, finding)

    def end_in_pass(self, has_ended: Callable[[Loop], bool]) -> None:
        for loop in list(filter(has_ended, self.activity.loops)):
            self.activity.loops.remove(loop)
            recover(loop, self.context)
