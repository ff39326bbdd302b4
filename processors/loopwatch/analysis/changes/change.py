"""What the analysis of a change gives."""

from dataclasses import dataclass

from loopwatch.events.outputs import DiffAnalysis, Pattern


@dataclass(frozen=True)
class Rule:
    """One lesson in a change. The same correction has the same `key` in any file and session."""

    key: str
    # The key of the same correction made the other way round.
    opposite: str
    pattern: Pattern
    # What to do next time. It names no file or function.
    text: str
    before: str
    after: str


@dataclass(frozen=True)
class Change:
    pattern: Pattern
    diff_analysis: DiffAnalysis
    # What the person did.
    summary: str
    # What the agent should do next time.
    advice: str
    # The weightiest first.
    rules: tuple[Rule, ...]
