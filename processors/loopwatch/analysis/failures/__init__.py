"""Reading failures out of command output."""

from loopwatch.analysis.failures.environment import is_environmental
from loopwatch.analysis.failures.identity import error_identity, stable_text, without_colour
from loopwatch.analysis.failures.reading import Failure, is_library, read_failures

__all__ = [
    "Failure",
    "error_identity",
    "is_environmental",
    "is_library",
    "read_failures",
    "stable_text",
    "without_colour",
]
