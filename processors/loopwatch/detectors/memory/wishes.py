"""What people have asked of a project's advice: the items to forget, and the kinds to mute."""

from msgspec import Struct

from loopwatch.events.outputs import LoopStatus, Memory, Mute, Output
from loopwatch.state.retention import Lifetime
from loopwatch.state.table import Table
from loopwatch.state.transaction import State


class Wishes(Struct):
    # Ids of known fixes, oldest first.
    forgotten: list[str] = []


class Mutes(Struct):
    mutes: list[Mute] = []


WISHES = Table("wishes", Wishes, Lifetime.PROJECT)
MUTES = Table("mutes", Mutes, Lifetime.PROJECT)


def is_muted(state: State, output: Output) -> bool:
    stored = state.get(MUTES)
    if not stored or isinstance(output, Memory | LoopStatus):
        return False
    return any(mute.covers(output) for mute in stored.mutes)
