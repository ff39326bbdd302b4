"""What happened in each session: its attempts in order, what they cost, and what Loopwatch said."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from loopwatch.analysis.commands import read_command
from loopwatch.analysis.failures import error_identity, read_failures
from loopwatch.analysis.quoting import excerpt
from loopwatch.cli.display.summary import standing_corrections
from loopwatch.events.inputs import EDIT_TOOLS, Envelope, Event, Proposal, ToolUse
from loopwatch.events.outputs import Correction, LoopStatus, Output, Recovered, RetryHint, Stuck

_MAX_ERRORS_PER_ATTEMPT = 20
_MAX_TITLE_CHARS = 110
# A longer pause is someone away from the desk.
_MAX_PAUSE_S = 600.0


class Error(NamedTuple):
    file: str
    line: int | None
    message: str
    # Equal for the errors that count as one: the same rule, or the same message.
    identity: str


@dataclass
class Cost:
    attempts: int = 0
    seconds: float = 0.0
    tokens: int = 0

    def add(self, other: "Cost") -> None:
        self.attempts += other.attempts
        self.seconds += other.seconds
        self.tokens += other.tokens


@dataclass
class Attempt:
    number: int
    # "other" is a call that neither failed nor passed, and is here because it raised an alert.
    result: Literal["failed", "passed", "other"]
    errors: list[Error]
    alerts: list[Stuck] = field(default_factory=list)
    # Of a failure: all that is spent until the next attempt, or until the person speaks.
    cost: Cost = field(default_factory=Cost)


@dataclass
class LoopSpan:
    first: Stuck
    # Positions in the story's attempts.
    start: int
    end: int
    attempts: int
    recovered: bool = False


@dataclass
class Story:
    project: str
    session_id: str
    first_s: float
    last_s: float
    first_prompt: str = ""
    events: int = 0
    attempts: list[Attempt] = field(default_factory=list)
    loops: dict[str, LoopSpan] = field(default_factory=dict)
    _outputs: list[Output] = field(default_factory=list)
    _failing_commands: set[str] = field(default_factory=set)
    _mending: Attempt | None = None

    @property
    def failures(self) -> int:
        return sum(attempt.result == "failed" for attempt in self.attempts)

    def add(self, event: Event, outputs: Iterable[Output], tokens: int) -> None:
        said = [output for output in outputs if not isinstance(output, RetryHint)]
        self._outputs += [output for output in said if not isinstance(output, LoopStatus)]
        if isinstance(event, ToolUse) and event.tool == "Prompt":
            self._mending = None
            self.first_prompt = self.first_prompt or excerpt(event.text or "", _MAX_TITLE_CHARS)
        if self._mending:
            pause_s = min(max(0.0, event.header.timestamp_s - self.last_s), _MAX_PAUSE_S)
            self._mending.cost.add(Cost(0, pause_s, tokens))
        self.last_s = event.header.timestamp_s
        if isinstance(event, Proposal):
            return
        self.events += 1
        errors, passed = _checked(event) if isinstance(event, Envelope) else self._used(event)
        passed = passed or (not errors and any(isinstance(output, Recovered) for output in said))
        alerts = [output for output in said if isinstance(output, Stuck)]
        if errors or passed or alerts:
            result: Literal["failed", "passed", "other"] = (
                "failed" if errors else "passed" if passed else "other"
            )
            self.attempts.append(Attempt(len(self.attempts) + 1, result, errors, alerts, Cost(bool(errors))))
            self._mending = None if passed else self.attempts[-1]
        for output in said:
            self._follow_loop(output)

    def findings(self) -> list[Output]:
        """In order, with each correction at its last revision."""
        standing = {correction.id for correction in standing_corrections(self._outputs)}
        return [out for out in self._outputs if not isinstance(out, Correction) or out.id in standing]

    def cost_of(self, loop: LoopSpan) -> Cost:
        cost = Cost()
        for attempt in self.attempts[loop.start : loop.end]:
            cost.add(attempt.cost)
        cost.attempts = loop.attempts
        return cost

    def _follow_loop(self, output: Output) -> None:
        end = len(self.attempts)
        if isinstance(output, Stuck):
            start = max(0, end - len(output.evidence or [output]))
            loop = self.loops.setdefault(output.loop_id or output.id, LoopSpan(output, start, end, 0))
            loop.end, loop.attempts = end, output.stuck_count
        elif isinstance(output, LoopStatus) and output.loop_id in self.loops:
            self.loops[output.loop_id].end, self.loops[output.loop_id].attempts = end, output.attempts
        elif isinstance(output, Recovered) and output.stuck_id in self.loops:
            self.loops[output.stuck_id].end, self.loops[output.stuck_id].recovered = end, True

    def _used(self, event: ToolUse) -> tuple[list[Error], bool]:
        if event.tool in EDIT_TOOLS and event.error:
            reason = event.error.strip().partition("\n")[0]
            return [_error(event.path, None, f"edit refused: {reason}")], False
        if event.tool != "Bash" or event.actor != "agent":
            return [], False
        checks = read_command(event.command or "", event.header.root).checks
        if event.command and not checks:
            return [], False
        failures = read_failures(event.output or "", event.header.root)[:_MAX_ERRORS_PER_ATTEMPT]
        errors = [
            _error(one.path, one.line, ": ".join(filter(None, (one.code, one.message))), one.rule)
            for one in failures
        ]
        if not errors and event.exit_code:
            errors = [_error(None, None, f"exit code {event.exit_code}: {event.command or ''}")]
        programs = {check.program for check in checks} or {""}
        if errors:
            self._failing_commands |= programs
            return errors, False
        # Only a command that has failed is known to be a check.
        has_result = event.exit_code is not None or event.output is not None
        return [], has_result and not programs.isdisjoint(self._failing_commands)


def _checked(envelope: Envelope) -> tuple[list[Error], bool]:
    failure = envelope.failure
    errors = [_error(failure.path, failure.line, failure.message or failure.code or "")] if failure else []
    return errors, envelope.passed


def _error(file: str | None, line: int | None, message: str, rule: str | None = None) -> Error:
    return Error(excerpt(file or ""), line, excerpt(message), rule or error_identity(None, message))


@dataclass
class CostlyError:
    message: str
    cost: Cost = field(default_factory=Cost)
    # The attempts that it took in each session, by the story's position.
    sessions: Counter[int] = field(default_factory=Counter)


class Stories:
    def __init__(self) -> None:
        self.by_session: dict[tuple[str, str], Story] = {}

    def add(self, event: Event, outputs: Iterable[Output], tokens: object) -> None:
        """`tokens` is what the log says that the model spent on this step, if it says so."""
        key, time_s = (event.header.project, event.header.session_id), event.header.timestamp_s
        if key not in self.by_session:
            self.by_session[key] = Story(*key, first_s=time_s, last_s=time_s)
        self.by_session[key].add(event, outputs, tokens if isinstance(tokens, int) else 0)

    def costliest_errors(self) -> list[CostlyError]:
        """An attempt with several errors counts for its first."""
        errors: dict[str, CostlyError] = {}
        for position, story in enumerate(self.by_session.values()):
            for attempt in story.attempts:
                for error in attempt.errors[:1]:
                    costly = errors.setdefault(error.identity, CostlyError(error.message))
                    costly.cost.add(attempt.cost)
                    costly.sessions[position] += 1
        return sorted(errors.values(), key=lambda error: (-error.cost.attempts, -error.cost.seconds))
