"""What Loopwatch publishes."""

from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec import Struct

from loopwatch.events.inputs import main_session

SCHEMA_VERSION = 1

Delta = Literal["first", "same_error", "mutated"]
ScopeLevel = Literal["lines", "method", "class", "module", "package"]
StuckKind = Literal[
    "same_error",
    "multi_file",
    "edit_rejected",
    "oscillation",
    "repeated_action",
    "environment",
    "no_progress",
]
Strategy = Literal[
    "widen_scope", "widen_to_module", "reread_file", "change_approach", "check_environment", "human_review"
]
Pattern = Literal[
    "variable_rename", "error_handling", "bug_fix", "style_change", "refactor", "revert", "modification"
]
CorrectionType = Literal["style", "rule", "behavior", "preference"]
NoticeKind = Literal["wrong_copy", "test_silenced", "unfinished", "lost_work"]
ChangeType = Literal["minor", "moderate", "major"]


class BaseOutput(Struct, kw_only=True, tag_field="type"):
    """A detector leaves these fields out; `Context.emit` fills them in."""

    schema_version: int = SCHEMA_VERSION
    id: str = ""
    caused_by: str = ""
    session_id: str = ""
    project: str = ""
    timestamp: datetime = datetime.fromtimestamp(0, UTC)
    # Recorded, but not to be shown to the agent.
    shadow: bool = False


class PreviousError(Struct, kw_only=True):
    file: str | None
    line: int | None
    column: int | None
    error_code: str | None
    error_message: str
    severity: str | None
    hint: str


class RetryHint(BaseOutput, kw_only=True, tag="retry_hint"):
    """The error of a failed attempt, to feed into the next one."""

    rebanker_previous: PreviousError
    delta: Delta
    start_with_scope: ScopeLevel | None = None


class Scope(Struct, kw_only=True, omit_defaults=True):
    level: ScopeLevel
    name: str | None
    start_line: int | None
    end_line: int | None
    # Set if the scope lies in another file than the failure.
    file: str | None = None


class Related(Struct, kw_only=True):
    file: str | None
    name: str
    start_line: int
    end_line: int
    why: str = ""
    excerpt: str | None = None


class Evidence(Struct, kw_only=True):
    event_id: str
    line: int | None
    message: str


class Stuck(BaseOutput, kw_only=True, tag="stuck"):
    """A loop has begun or widened."""

    stuck: bool = True
    kind: StuckKind
    strategy: Strategy
    file: str | None
    line: int | None
    stuck_count: int
    # 1 for a loop's first advice, and one more each time it speaks again.
    step: int = 1
    tolerance: int
    message: str
    scope: Scope | None
    related: list[Related]
    evidence: list[Evidence]
    # The obstacle, when the events show it.
    diagnosis: str | None = None
    # The `id` of the loop's first advice.
    loop_id: str = ""
    # The error, worded alike in every session and project that meets it.
    cause: str = ""


class LoopStatus(BaseOutput, kw_only=True, tag="loop_status"):
    """For operators: a reported loop went on with no new advice, or its agent gave up."""

    loop_id: str
    attempts: int
    abandoned: bool = False


class Recovered(BaseOutput, kw_only=True, tag="recovered"):
    """A reported loop ended in a pass."""

    stuck_id: str
    file: str | None
    attempts: int
    scope_level: ScopeLevel | None


class Overwrite(BaseOutput, kw_only=True, tag="overwrite"):
    """An agent undid a person's correction."""

    divergence_id: str
    file: str
    start_line: int
    end_line: int
    user_content: str
    message: str
    # The edit has not run yet.
    proposed: bool = False


class Notice(BaseOutput, kw_only=True, tag="notice"):
    """A fact that the agent should know, told once, with or without a loop."""

    kind: NoticeKind
    file: str | None
    message: str
    # The call that it is about has not run yet.
    proposed: bool = False


class KnownFix(BaseOutput, kw_only=True, tag="known_fix"):
    """What ended this failure in earlier sessions of the project."""

    when: Literal["start", "before", "after", "compaction"]
    problem: str
    fix: str
    sessions: int
    message: str


class LessonExample(Struct, kw_only=True):
    file: str | None
    before: str
    after: str


class Lesson(BaseOutput, kw_only=True, tag="lesson"):
    """A correction that has recurred in the project."""

    message: str
    pattern: Pattern
    count: int
    examples: list[LessonExample]
    # A person forgets or pins the lesson by this.
    lesson_id: str = ""


class MemoryItem(Struct, kw_only=True):
    id: str
    kind: Literal["lesson", "known_fix", "correction"]
    text: str
    evidence: list[str]
    told: int
    heeded: int
    pinned: bool = False
    # Of a known fix that is an edit: its lines, as a diff.
    example: str = ""


class Mute(Struct, kw_only=True, frozen=True):
    kind: str
    session: str | None = None

    def covers(self, output: "Output") -> bool:
        kinds = ("all", output_type(output), getattr(output, "kind", None))
        return self.kind in kinds and self.session in (
            None,
            output.session_id,
            main_session(output.session_id),
        )


class Memory(BaseOutput, kw_only=True, tag="memory"):
    """The answer to a person's decision."""

    action: str
    # For `list`, all that the project remembers. Otherwise the item that the decision was about.
    items: list[MemoryItem]
    mutes: list[Mute]
    # Why nothing was done.
    error: str | None = None


class DiffAnalysis(Struct, kw_only=True):
    lines_added: int
    lines_removed: int
    lines_modified: int
    change_type: ChangeType
    structural_changes: list[str]
    style_changes: list[str]


class CorrectionCandidate(Struct, kw_only=True):
    turn_number: int
    user_message: str
    correction_text: str
    ai_response: str
    correction_type: CorrectionType
    confidence: float
    context_before: list[str]


class CorrectionRule(Struct, kw_only=True):
    """What a correction teaches. The same correction has the same `id` in any file and session."""

    id: str
    # The id of the same correction made the other way round.
    opposite_id: str
    pattern: Pattern
    text: str
    example: LessonExample
    # Where a call was replaced: the function, and what stands in its place ("" for nothing).
    replaced_call: list[str] = []


class Correction(BaseOutput, kw_only=True, tag="correction"):
    """A person corrected an agent. Of those with one `divergence_id`, the highest `revision` wins."""

    source: Literal["silent", "verbal"]
    divergence_id: str
    revision: int
    retracted: bool = False
    turn_number: int
    file_path: str | None
    ai_content: str
    user_content: str
    diff_summary: str
    pattern: Pattern
    confidence: float
    diff_analysis: DiffAnalysis
    correction_candidate: CorrectionCandidate
    rules: list[CorrectionRule] = []


class Ack(Struct, kw_only=True):
    """Tells a waiting publisher which outputs its event caused."""

    schema_version: int = SCHEMA_VERSION
    session_id: str
    caused_by: str
    output_ids: list[str]
    # The event's file holds no person's work, so an edit of it need not be proposed first.
    file_is_unguarded: bool = False


Recommendation = RetryHint | Stuck | Recovered | Overwrite | Lesson | Notice | KnownFix | LoopStatus | Memory
Output = Recommendation | Correction


def output_type(output: Output) -> str:
    return str(output.__struct_config__.tag)


def encode_output(message: Output | Ack) -> bytes:
    return msgspec.json.encode(message)
