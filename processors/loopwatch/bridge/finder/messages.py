"""What the finder and its child process say to each other, as lines of JSON."""

from msgspec import Struct

from loopwatch.analysis.causes import Clue
from loopwatch.analysis.commands import Check
from loopwatch.events.wire import Place


class Request(Struct, kw_only=True):
    """With no clues it only brings the index up to date, and gets no reply."""

    # As the file system spells them, which need not be UTF-8.
    root: bytes
    git_options: list[bytes]
    number: int = 0
    clues: list[Clue] = []
    output: str = ""
    check: Check | None = None
    # When the check passed, if it did.
    passed_ns: int = 0
    # The one file that has changed, if that is known.
    edited: str = ""
    waits_for_index: bool = False
    # A file that ended the last child.
    skip: str = ""


class Reply(Struct):
    number: int
    places: list[Place] = []
    error: str = ""
