"""Hands each event to the parts of the corrections detector."""

from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections import activity, edits, lessons, verbal
from loopwatch.detectors.corrections.settings import CorrectionSettings
from loopwatch.events.inputs import Event, ToolUse


def observe(event: Event, context: Context, settings: CorrectionSettings) -> None:
    if context.starts_session:
        lessons.teach(context)
    if not isinstance(event, ToolUse):
        return
    activity.note(event, context)
    verbal.observe(event, context, settings)
    edits.observe(event, context, settings)
