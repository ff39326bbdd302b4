"""What happened in each session: its attempts in order, and what Loopwatch said."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from loopwatch.analysis.failures import read_failures
from loopwatch.analysis.secrets import mask_secrets
from loopwatch.cli.display.summary import standing_corrections
from loopwatch.cli.display.text import one_line
from loopwatch.events.inputs import EDIT_TOOLS, Envelope, Event, Proposal, ToolUse
from loopwatch.events.outputs import Correction, Output, Recovered, RetryHint, Stuck

_MAX_ERRORS_PER_ATTEMPT = 20
_MAX_MESSAGE_CHARS = 200


class Error(NamedTuple):
    file: str
    line: int | None
    message: str


@dataclass
class Attempt:
    number: int
    # "other" is a call that neither failed nor passed, and is here because it raised an alert.
    result: Literal["failed", "passed", "other"]
    errors: list[Error]
    alerts: list[Stuck] = field(default_factory=list)


@dataclass
class Story:
    project: str
    session_id: str
    first_s: float
    last_s: float = 0.0
    events: int = 0
    attempts: list[Attempt] = field(default_factory=list)
    _outputs: list[Output] = field(default_factory=list)
    _failing_commands: set[str | None] = field(default_factory=set)

    def add(self, event: Event, outputs: Iterable[Output]) -> None:
        said = [output for output in outputs if not isinstance(output, RetryHint)]
        self._outputs += said
        if isinstance(event, Proposal):
            return
        self.events += 1
        self.last_s = event.header.timestamp_s
        errors, passed = _checked(event) if isinstance(event, Envelope) else self._used(event)
        passed = passed or (not errors and any(isinstance(output, Recovered) for output in said))
        alerts = [output for output in said if isinstance(output, Stuck)]
        if errors or passed or alerts:
            number = len(self.attempts) + 1
            self.attempts.append(
                Attempt(number, "failed" if errors else "passed" if passed else "other", errors, alerts)
            )

    def findings(self) -> list[Output]:
        """In order, with each correction at its last revision."""
        standing = {correction.id for correction in standing_corrections(self._outputs)}
        return [out for out in self._outputs if not isinstance(out, Correction) or out.id in standing]

    def _used(self, event: ToolUse) -> tuple[list[Error], bool]:
        if event.tool in EDIT_TOOLS and event.error:
            return [_error(event.path, None, f"edit refused: {event.error}")], False
        if event.tool != "Bash" or event.actor != "agent":
            return [], False
        failures = read_failures(event.output or "", event.header.root)[:_MAX_ERRORS_PER_ATTEMPT]
        errors = [
            _error(failure.path, failure.line, ": ".join(filter(None, (failure.code, failure.message))))
            for failure in failures
        ]
        if not errors and event.exit_code:
            errors = [_error(None, None, f"exit code {event.exit_code}: {event.command or ''}")]
        if errors:
            self._failing_commands.add(event.command)
            return errors, False
        # Only a command that has failed is known to be a check.
        has_result = event.exit_code is not None or event.output is not None
        return [], has_result and event.command in self._failing_commands


def _checked(envelope: Envelope) -> tuple[list[Error], bool]:
    failure = envelope.failure
    errors = [_error(failure.path, failure.line, failure.message or failure.code or "")] if failure else []
    return errors, envelope.passed


def _error(file: str | None, line: int | None, message: str) -> Error:
    words = " ".join(mask_secrets(message).split())
    return Error(one_line(mask_secrets(file or "")), line, one_line(words[:_MAX_MESSAGE_CHARS]))


class Stories:
    def __init__(self) -> None:
        self.by_session: dict[tuple[str, str], Story] = {}

    def add(self, event: Event, outputs: Iterable[Output]) -> None:
        key = event.header.project, event.header.session_id
        if key not in self.by_session:
            self.by_session[key] = Story(*key, first_s=event.header.timestamp_s)
        self.by_session[key].add(event, outputs)
