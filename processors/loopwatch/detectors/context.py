"""What a detector is given beside the event."""

from hashlib import blake2b

from loopwatch.detectors.settings import DetectorSettings
from loopwatch.detectors.workspace.files import FileChange
from loopwatch.events.inputs import Header
from loopwatch.events.outputs import Output, output_type
from loopwatch.events.timestamps import to_datetime
from loopwatch.state.transaction import State


def stable_id(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


class Context:
    __slots__ = (
        "change",
        "failed_source",
        "header",
        "outputs",
        "settings",
        "starts_session",
        "state",
        "turn",
    )

    def __init__(
        self,
        header: Header,
        state: State,
        settings: DetectorSettings,
        turn: int,
        starts_session: bool,
        change: FileChange | None,
    ) -> None:
        self.header = header
        self.state = state
        self.settings = settings
        self.turn = turn
        self.starts_session = starts_session
        self.change = change
        # When a passing envelope ends a loop: the source of its last failed attempt.
        self.failed_source: str | None = None
        self.outputs: list[Output] = []

    def emit(self, output: Output) -> str:
        """Publish `output` as caused by this event, and return its id."""
        header = self.header
        output.id = stable_id(
            header.project, header.session_id, header.event_id, output_type(output), len(self.outputs)
        )
        output.caused_by = header.event_id
        output.session_id = header.session_id
        output.project = header.project
        output.timestamp = to_datetime(header.timestamp_s)
        output.shadow = header.shadow
        self.outputs.append(output)
        return output.id
