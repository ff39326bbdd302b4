"""Why a record cannot be processed."""

from enum import StrEnum

from loopwatch.errors import LoopwatchError


class Cause(StrEnum):
    NOT_JSON = "not_json"
    NOT_AN_OBJECT = "not_an_object"
    WRONG_TYPE = "wrong_type"
    NO_SESSION = "no_session"
    HASH_MISMATCH = "hash_mismatch"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    DETECTOR_ERROR = "detector_error"
    WORKER_CRASH = "worker_crash"


class BadInputError(LoopwatchError):
    """The record is at fault: it becomes a dead letter, and the next one goes on."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(f"{cause}: {detail}")
        self.cause = cause
        self.detail = detail

    def __reduce__(self) -> tuple[type["BadInputError"], tuple[Cause, str]]:
        return BadInputError, (self.cause, self.detail)


def detector_error(error: Exception) -> BadInputError:
    """Blame the record for what it set off."""
    bad_input = BadInputError(Cause.DETECTOR_ERROR, f"{type(error).__name__}: {error!s:.200}")
    bad_input.__cause__ = error
    return bad_input
