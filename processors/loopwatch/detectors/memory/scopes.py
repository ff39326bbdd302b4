"""Per project, the level at which each error was solved."""

from msgspec import Struct

from loopwatch.events.outputs import ScopeLevel
from loopwatch.state.retention import Lifetime
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_LEARNED_ERRORS = 500


class LearnedScope(Struct):
    level: ScopeLevel | None = None


class LearnedErrors(Struct):
    # Oldest first. Only there to enforce the cap, so a failure never reads it.
    errors: list[str] = []


LEARNED_SCOPES = Table("learned-scopes", LearnedScope, Lifetime.PROJECT)
LEARNED_ERRORS = Table("learned-errors", LearnedErrors, Lifetime.PROJECT)


def learned_level(state: State, error: str) -> ScopeLevel | None:
    learned = state.get(LEARNED_SCOPES, error)
    return learned.level if learned else None


def learn(state: State, error: str, level: ScopeLevel) -> None:
    state.put(LEARNED_SCOPES, error, value=LearnedScope(level))
    errors = state.edit(LEARNED_ERRORS).errors
    if error not in errors:
        errors.append(error)
        if len(errors) > MAX_LEARNED_ERRORS:
            state.put(LEARNED_SCOPES, errors.pop(0), value=None)
