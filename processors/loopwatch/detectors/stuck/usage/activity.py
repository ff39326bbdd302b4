"""What a session has been doing. Moments are given as call numbers, since logs often have no times."""

from hashlib import blake2b

from msgspec import Struct

from loopwatch.detectors.stuck.loop import MAX_OPEN_LOOPS, Loop, Sighting
from loopwatch.state.table import Table

_MAX_EDITED_PATHS = 3
_MAX_PATH_CHARS = 400
# A loop that has not shown for this many calls no longer speaks for what the agent does.
_ACTIVE_CALLS = 12


class Call(Struct, array_like=True):
    # Digests: of what was asked, and of that with its result.
    request: str
    whole: str
    waits: bool
    sighting: Sighting


class Refusal(Struct, array_like=True):
    at: int
    sighting: Sighting


class Activity(Struct):
    calls: int = 0
    repaired_at: int = 0
    # A repair that lines cannot be followed through.
    blindly_repaired_at: int = 0
    probed_at: int = 0
    # An edit that undid another, and a command that dropped the changes.
    undone_at: int = 0
    reverted_at: int = 0
    waited_at: int = 0
    wrote_prose_at: int = 0
    added_tests_at: int = 0
    passed_at: int = 0
    tests_passed_at: int = 0
    failed_at: int = 0
    # The file last written only to try something out, and when.
    probe_file: str = ""
    probe_written_at: int = 0
    # The latest refused edits.
    refusals: list[Refusal] = []
    # A program that is no known check, and so may have changed anything.
    ran_unknown_at: int = 0
    # With only a failure hook set up, nothing but failed commands is ever seen.
    shows_only_failures: bool = True
    # Until then, calls that are no checks need not read the streaks.
    has_met_outage: bool = False
    # The files repaired last, oldest first, and when.
    edited: dict[str, int] = {}
    latest_calls: list[Call] = []
    # For cycles of 1, 2 and 3 calls: how many calls in a row have equalled the one a cycle earlier.
    repeats: list[int] = []
    # Reported, and not yet ended by a pass.
    loops: list[Loop] = []
    # The subject of the loop that showed last, and when.
    active_subject: str = ""
    active_at: int = 0

    def note_repair(self, paths: list[str], *, is_followed: bool) -> None:
        self.repaired_at = self.calls
        if not is_followed:
            self.blindly_repaired_at = self.calls
        latest = {path[-_MAX_PATH_CHARS:]: self.calls for path in paths}
        earlier = [item for item in self.edited.items() if item[0] not in latest]
        self.edited = dict([*earlier, *latest.items()][-_MAX_EDITED_PATHS:])

    def note_probe(self, file: str | None = None) -> None:
        self.probed_at = self.calls
        if file:
            self.probe_file, self.probe_written_at = file[-_MAX_PATH_CHARS:], self.calls

    def refusals_since(self, call: int) -> list[Sighting]:
        return [refusal.sighting for refusal in self.refusals if refusal.at > call]

    def is_lately(self, call: int) -> bool:
        return self.calls - call <= _ACTIVE_CALLS

    def loop_named(self, subject: str) -> Loop | None:
        return next((loop for loop in self.loops if loop.subject == subject), None)

    def active_loop(self) -> Loop | None:
        """The loop that the agent is in. Another rule that fits now describes the same trouble."""
        return self.loop_named(self.active_subject) if self.is_lately(self.active_at) else None

    def activate(self, loop: Loop) -> None:
        others = [other for other in self.loops if other.subject != loop.subject]
        self.loops = [*others[1 - MAX_OPEN_LOOPS :], loop]
        self.active_subject, self.active_at = loop.subject, self.calls


ACTIVITY = Table("activity", Activity)


def digest(*parts: str | None) -> str:
    return blake2b("\0".join(part or "" for part in parts).encode(), digest_size=8).hexdigest()
