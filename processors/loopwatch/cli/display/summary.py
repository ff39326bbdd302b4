"""What a run came to: its loops by kind and its corrections by pattern."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from loopwatch.cli.display.text import counted
from loopwatch.events.outputs import Correction, Output, Stuck, output_type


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
    # By divergence id, in the order of revisions.
    _patterns: dict[str, str | None] = field(default_factory=dict)

    def add(self, output: Output) -> None:
        self.types[output_type(output)] += 1
        if isinstance(output, Stuck):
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

    def rows(self) -> list[tuple[str, str, int, list[tuple[str, int]]]]:
        """Each kind of finding: its card's label, its name, its count and the count's parts."""
        return [
            ("stuck", "stuck alerts", self.kinds.total(), self.kinds.most_common()),
            ("recovered", "recovered", self.types["recovered"], []),
            ("correction", "corrections", self.patterns.total(), self.patterns.most_common()),
            ("overwrite", "overwrites", self.types["overwrite"], []),
            ("lesson", "lessons", self.types["lesson"], []),
            ("hint", "retry hints", self.types["retry_hint"], []),
        ]
