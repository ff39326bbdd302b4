"""Reading failures out of command output."""

from loopwatch.analysis.failures.environment import is_environmental
from loopwatch.analysis.failures.failure import Failure
from loopwatch.analysis.failures.identity import error_identity, stable_text
from loopwatch.analysis.failures.reading import read_failures

__all__ = ["Failure", "error_identity", "is_environmental", "read_failures", "stable_text"]
