"""Whole-file edits through the pure pipeline."""

from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.outputs import Correction
from loopwatch.pipeline import Pipeline
from loopwatch.state.store import MemoryStore


class EditedFile:
    def __init__(self, path: str) -> None:
        self._path, self._pipeline, self._store = path, Pipeline(), MemoryStore()

    def edit(self, actor: str, before: str | None, after: str) -> Correction | None:
        """Each actor edits once; a second edit would count as a resend."""
        record = {
            "tool": "Edit",
            "actor": actor,
            "file_path": self._path,
            "content_before": before,
            "content_after": after,
        }
        event = decode_event(record, Fallbacks(session_id="s", event_id=actor, timestamp_s=0.0))
        outputs = self._pipeline.process(event, self._store, 0.0) if event else []
        return next((output for output in outputs if isinstance(output, Correction)), None)
