"""What counts as stuck."""

from dataclasses import dataclass

from loopwatch.settings import setting


@dataclass(frozen=True)
class StuckSettings:
    history_size: int = setting(5, "Failures kept per session and file.", minimum=1, maximum=100)
    window_s: float = setting(1800.0, "How long a failure counts towards a loop.", minimum=1)
    stuck_after: int = setting(3, "Failures near one line that make a loop.", minimum=2)
    tolerance: int = setting(5, "How many lines apart failures may be and still count as one.", minimum=0)
