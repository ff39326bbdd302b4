"""What counts as a correction."""

from dataclasses import dataclass

from loopwatch.settings import setting


@dataclass(frozen=True)
class CorrectionSettings:
    ownership_s: float = setting(24 * 3600.0, "How long an agent's lines stay its own.", minimum=1)
    lesson_after: int = setting(3, "Times a correction is made before it becomes a lesson.", minimum=1)
