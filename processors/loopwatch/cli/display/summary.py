"""What a run came to: its loops by kind and its corrections by pattern."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from loopwatch.analysis.quoting import quote
from loopwatch.cli.display.text import counted
from loopwatch.events.outputs import Correction, MemoryItem, Notice, Output, Stuck, output_type
from loopwatch.fleet import OpenLoops

_MAX_MISTAKES = 8


def standing_corrections(outputs: Iterable[Output]) -> list[Correction]:
    """Keep the highest revision of each correction, unless that one retracts it."""
    latest: dict[str, Correction] = {}
    for output in outputs:
        if isinstance(output, Correction):
            known = latest.get(output.divergence_id)
            if known is None or output.revision >= known.revision:
                latest[output.divergence_id] = output
    return [correction for correction in latest.values() if not correction.retracted]


@dataclass
class Summary:
    files: int = 0
    skipped_files: int = 0
    events: int = 0
    resends: int = 0
    errors: int = 0
    has_read: bool = False
    sessions: set[tuple[str, str]] = field(default_factory=set)
    types: Counter[str] = field(default_factory=Counter)
    kinds: Counter[str] = field(default_factory=Counter)
    notices: Counter[str] = field(default_factory=Counter)
    # What the projects remember at the end, with their names; the most often told first.
    learned: list[tuple[str, MemoryItem]] = field(default_factory=list)
    loops: OpenLoops = field(default_factory=OpenLoops)
    # By divergence id, in the order of revisions.
    _patterns: dict[str, str | None] = field(default_factory=dict)

    def add(self, output: Output) -> None:
        self.types[output_type(output)] += 1
        self.loops.add(output, arrival_s=0)
        if isinstance(output, Notice):
            self.notices[output.kind] += 1
        elif isinstance(output, Stuck):
            self.kinds[output.kind] += 1
        elif isinstance(output, Correction):
            self._patterns[output.divergence_id] = None if output.retracted else output.pattern

    @property
    def patterns(self) -> Counter[str]:
        return Counter(pattern for pattern in self._patterns.values() if pattern)

    @property
    def extent(self) -> str:
        read = f"{counted(self.events, 'event')} of {counted(len(self.sessions), 'session')}"
        asides = [
            (self.skipped_files, "other file", " skipped"),
            (self.resends, "repeated event id", " ignored"),
            (self.errors, "error", ""),
        ]
        rest = "".join(f", {counted(count, noun)}{fate}" for count, noun, fate in asides if count)
        return f"{read} in {counted(self.files, 'file')}{rest}"

    def recurring_mistakes(self) -> list[str]:
        """What several sessions got wrong: the causes of their loops, then what the projects have learned."""
        shared = [
            f"{one.sessions} sessions spent {one.attempts} attempts stuck on {quote(one.cause)}."
            for one in self.loops.incidents(now_s=0, within_s=0)
        ]
        has_several = len({project for project, _ in self.learned}) > 1
        learned = [
            f"{project}: " * has_several + item.text
            for project, item in self.learned
            if item.kind != "correction"
        ]
        return [*shared[: _MAX_MISTAKES // 2], *learned][:_MAX_MISTAKES]

    def rows(self) -> list[tuple[str, str, int, list[tuple[str, int]]]]:
        """Each kind of finding: its card's label, its name, its count and the count's parts."""
        return [
            ("stuck", "stuck alerts", self.kinds.total(), self.kinds.most_common()),
            ("recovered", "recovered", self.types["recovered"], []),
            ("correction", "corrections", self.patterns.total(), self.patterns.most_common()),
            ("overwrite", "overwrites", self.types["overwrite"], []),
            ("notice", "notices", self.notices.total(), self.notices.most_common()),
            ("known fix", "known fixes", self.types["known_fix"], []),
            ("lesson", "lessons", self.types["lesson"], []),
            ("hint", "retry hints", self.types["retry_hint"], []),
        ]
