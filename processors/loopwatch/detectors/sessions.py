"""Each session's turn, and the ids that tell a resend."""

from hashlib import blake2b

from msgspec import Struct

from loopwatch.events.inputs import Event, ToolUse
from loopwatch.state.table import Table

REMEMBERED_IDS = 1000
_DIGEST_BYTES = 8


class Session(Struct):
    turn: int = 0
    # Digests of the latest event ids, oldest first, in one string so that a search is one call.
    id_digests: bytes = b""

    def admit(self, event: Event) -> bool:
        """Count the event, unless it is a resend."""
        if event.header.names_event_id:
            digest = blake2b(event.header.event_id.encode(), digest_size=_DIGEST_BYTES).digest()
            if digest in self.id_digests:
                return False
            self.id_digests = (self.id_digests + digest)[-REMEMBERED_IDS * _DIGEST_BYTES :]
        if isinstance(event, ToolUse):
            if event.turn_number is not None:
                self.turn = event.turn_number
            elif event.tool == "Prompt":
                self.turn += 1
        return True


SESSIONS = Table("sessions", Session)
