"""A finding is one thing that a person did within a change. Each module here looks for one kind."""

from dataclasses import dataclass
from typing import NamedTuple

from loopwatch.analysis.changes.tokens import Statement
from loopwatch.events.outputs import Pattern

# The weight of what usually only follows from something else, such as an import.
INCIDENTAL = 0.2


class Lesson(NamedTuple):
    """Within `topic`, `old` became `new`. All are masked, and free of what differs between occurrences."""

    topic: str
    old: str
    new: str
    text: str


@dataclass(frozen=True)
class Finding:
    pattern: Pattern
    # Both are clauses: no capital, no full stop, and no mention of the function.
    summary: str
    advice: str
    # The statement whose function the sentences name.
    at: Statement | None = None
    # About the number of statements concerned.
    weight: float = 1
    lesson: Lesson | None = None
    # The code concerned, masked.
    before: str = ""
    after: str = ""
