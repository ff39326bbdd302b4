"""Runs one event through every detector. `replay` and the Faust agents share this, and it does no I/O."""

from dataclasses import dataclass, field

from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections.overwrites import guards_file
from loopwatch.detectors.memory.wishes import is_muted
from loopwatch.detectors.registry import DETECTORS
from loopwatch.detectors.sessions import SESSIONS
from loopwatch.detectors.settings import DetectorSettings
from loopwatch.detectors.workspace.files import track_file
from loopwatch.events.bad_input import detector_error
from loopwatch.events.inputs import Event, ToolUse
from loopwatch.events.outputs import Ack, Output
from loopwatch.masking import masked_outputs
from loopwatch.state.retention import RetentionSettings
from loopwatch.state.store import StorageError, Store
from loopwatch.state.transaction import State


@dataclass(frozen=True)
class Pipeline(DetectorSettings):
    retention: RetentionSettings = field(default_factory=RetentionSettings)

    def process(self, event: Event, store: Store, arrival_s: float) -> list[Output]:
        """Return the event's outputs. If a detector raises, `store` is left as it was."""
        state = State(store, self.retention, event.header.project, arrival_s)
        try:
            outputs = self._detect(event, state)
            state.commit()
        except (StorageError, MemoryError):
            raise
        except Exception as error:
            raise detector_error(error) from error
        return outputs

    def acknowledge(self, event: Event, outputs: list[Output], store: Store, arrival_s: float) -> Ack:
        """The answer to an event that has just been processed."""
        header, output_ids = event.header, [output.id for output in outputs]
        ack = Ack(session_id=header.session_id, caused_by=header.event_id, output_ids=output_ids)
        if isinstance(event, ToolUse) and event.path:
            state = State(store, self.retention, header.project, arrival_s)
            ack.file_is_unguarded = not guards_file(state, header.workspace, event.path)
        return ack

    def _detect(self, event: Event, state: State) -> list[Output]:
        header = event.header
        is_decision = isinstance(event, ToolUse) and event.decision is not None
        starts_session = state.get(SESSIONS, header.session_id) is None and not is_decision
        session = state.edit(SESSIONS, header.session_id)
        if not session.admit(event):
            return []
        change = track_file(event, state) if isinstance(event, ToolUse) else None
        context = Context(header, state, self, session.turn, starts_session, change)
        for observe in DETECTORS:
            observe(event, context)
        if not context.outputs:
            return []
        for output in context.outputs:
            output.shadow = output.shadow or is_muted(state, output)
        return masked_outputs(event, context)
