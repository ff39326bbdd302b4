"""What counts as stuck, and as a correction."""

from dataclasses import dataclass, field

from loopwatch.settings import setting


@dataclass(frozen=True)
class StuckSettings:
    history_size: int = setting(5, "Failures kept per session and file.", minimum=1, maximum=100)
    window_s: float = setting(1800.0, "How long a failure counts towards a loop.", minimum=1)
    stuck_after: int = setting(3, "Failures near one line that make a loop.", minimum=2)
    tolerance: int = setting(5, "How many lines apart failures may be and still count as one.", minimum=0)
    max_tolerance: int = setting(50, "The ladder doubles the tolerance up to this many lines.", minimum=0)
    multi_file_after: int = setting(
        3, "Files that one error must visit to make a loop.", minimum=2, maximum=20
    )
    environment_after: int = setting(
        3, "Failures caused by an outage or a broken harness that make a loop.", minimum=2, maximum=100
    )
    edit_rejected_after: int = setting(3, "Refused edits that make a loop.", minimum=2, maximum=100)
    oscillation_after: int = setting(
        2, "Returns of a file to earlier content that make a loop.", minimum=1, maximum=20
    )
    repeated_action_after: int = setting(
        6, "Rounds of the same calls with unchanged results that make a loop.", minimum=2
    )
    polling_after: int = setting(30, "The same, for calls that sleep or wait.", minimum=2)
    no_progress_after: int = setting(
        10, "Calls in a row that show nothing new and make a loop. An error counts twice.", minimum=2
    )
    hand_over_after: int = setting(
        3, "Further repeats before a loop with no ladder is handed to a person.", minimum=1
    )


@dataclass(frozen=True)
class CorrectionSettings:
    ownership_s: float = setting(30 * 24 * 3600.0, "How long an agent's lines stay its own.", minimum=1)
    lesson_after: int = setting(3, "Times a correction is made before it becomes a lesson.", minimum=1)


@dataclass(frozen=True)
class DetectorSettings:
    stuck: StuckSettings = field(default_factory=StuckSettings)
    corrections: CorrectionSettings = field(default_factory=CorrectionSettings)
