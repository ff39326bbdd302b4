"""What the outputs say of all agents together: the loops that are open, and the causes that they share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from loopwatch.events.inputs import main_session
from loopwatch.events.outputs import LoopStatus, Output, Recovered, RetryHint, Stuck

MAX_LOOPS = 50_000
# An agent that dies says nothing, so a loop that has been silent this long counts as given up.
SILENCE_S = 1800.0
# A package that cannot be fetched cannot be imported either. A relative path is no package.
_MISSING_PACKAGE = re.compile(
    r"^The package (\S+) cannot be fetched$"
    r"|No module named '(\w+)'|Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)'"
)


@dataclass(slots=True)
class ReportedLoop:
    loop_id: str
    project: str
    session_id: str
    kind: str
    file: str | None
    cause: str
    # Event times, for people to read.
    since: datetime
    last: datetime
    # When its latest output reached Kafka. A publisher's wrong clock must not hide a loop.
    heard_s: float
    attempts: int = 0
    handed_over: bool = False
    recovered: bool = False
    # It passed, or its agent gave up.
    ended: bool = False

    @property
    def subject(self) -> str:
        return _subject(self.cause)


@dataclass(frozen=True)
class Incident:
    """A cause that several sessions share."""

    cause: str
    kind: str
    sessions: int
    projects: list[str]
    attempts: int
    stuck_now: int
    first: datetime
    last: datetime
    heard_s: float

    @property
    def subject(self) -> str:
        return _subject(self.cause)


class OpenLoops:
    """Follows the latest MAX_LOOPS loops. An output that is delivered again changes nothing."""

    def __init__(self) -> None:
        # The one heard of longest ago first.
        self._loops: dict[str, ReportedLoop] = {}
        self._latest_of_session: dict[tuple[str, str], ReportedLoop] = {}

    def add(self, output: Output, arrival_s: float) -> ReportedLoop | None:
        """Return the loop that the output is about."""
        if isinstance(output, RetryHint):
            # A loop of envelopes goes on for as long as attempts fail.
            loop = self._latest_of_session.get((output.project, output.session_id))
            if loop is None or loop.ended or output.timestamp <= loop.last:
                return None
            loop.attempts += 1
        elif isinstance(output, Stuck):
            if loop := self._loops.get(output.loop_id) or self._begin(output, arrival_s):
                self._count(loop, output.stuck_count, output.timestamp)
                loop.kind, loop.file, loop.cause = output.kind, output.file, output.cause or loop.cause
                loop.handed_over |= output.strategy == "human_review"
        elif isinstance(output, LoopStatus):
            if loop := self._loops.get(output.loop_id):
                self._count(loop, output.attempts, output.timestamp)
                loop.ended |= output.abandoned and output.attempts >= loop.attempts
        elif isinstance(output, Recovered):
            if loop := self._loops.get(output.stuck_id):
                loop.ended = loop.recovered = True
        else:
            return None
        if loop:
            loop.last, loop.heard_s = max(loop.last, output.timestamp), arrival_s
            self._loops[loop.loop_id] = self._loops.pop(loop.loop_id)
        return loop

    def at(self, now_s: float) -> list[ReportedLoop]:
        """Each stuck session's costliest open loop, the costliest first, then the oldest."""
        by_session: dict[tuple[str, str], ReportedLoop] = {}
        for loop in sorted(self._open(now_s), key=lambda loop: (-loop.attempts, loop.since)):
            by_session.setdefault((loop.project, loop.session_id), loop)
        return list(by_session.values())

    def incidents(self, now_s: float, within_s: float) -> list[Incident]:
        """Those with a loop in the last `within_s`, the one that wasted most attempts first."""
        by_subject: dict[str, list[ReportedLoop]] = defaultdict(list)
        for loop in self._loops.values():
            if loop.cause and now_s - loop.heard_s <= within_s:
                by_subject[loop.subject].append(loop)
        found = (
            Incident(
                cause=_commonest(loop.cause for loop in _most_telling(loops)),
                kind=_commonest(loop.kind for loop in _most_telling(loops)),
                sessions=_count_sessions(loops),
                projects=sorted({loop.project for loop in loops}),
                attempts=sum(loop.attempts for loop in loops),
                stuck_now=_count_sessions([loop for loop in loops if _is_open(loop, now_s)]),
                first=min(loop.since for loop in loops),
                last=max(loop.last for loop in loops),
                heard_s=max(loop.heard_s for loop in loops),
            )
            for loops in by_subject.values()
            if _count_sessions(loops) > 1
        )
        return sorted(found, key=lambda incident: -incident.attempts)

    def handed_over(self) -> list[ReportedLoop]:
        """Those that have been left to a person, and that no pass has ended."""
        return [loop for loop in self._loops.values() if loop.handed_over and not loop.recovered]

    def _open(self, now_s: float) -> list[ReportedLoop]:
        return [loop for loop in self._loops.values() if _is_open(loop, now_s)]

    def _begin(self, advice: Stuck, arrival_s: float) -> ReportedLoop | None:
        # Version 0.1 named no loop, so only its first advice can be followed.
        loop_id = advice.loop_id or (advice.id if advice.step == 1 else "")
        if not loop_id or loop_id in self._loops:
            return None
        when, session = advice.timestamp, (advice.project, advice.session_id)
        loop = ReportedLoop(loop_id, *session, advice.kind, advice.file, advice.cause, when, when, arrival_s)
        self._loops[loop_id] = self._latest_of_session[session] = loop
        if len(self._loops) > MAX_LOOPS:
            oldest = self._loops.pop(next(iter(self._loops)))
            if self._latest_of_session.get((oldest.project, oldest.session_id)) is oldest:
                del self._latest_of_session[oldest.project, oldest.session_id]
        return loop

    @staticmethod
    def _count(loop: ReportedLoop, attempts: int, when: datetime) -> None:
        if attempts > loop.attempts and when >= loop.last:
            loop.attempts, loop.ended = attempts, False


@lru_cache(maxsize=4096)
def _subject(cause: str) -> str:
    """Equal for the causes of one incident, such as every spelling of a missing package."""
    found = _MISSING_PACKAGE.search(cause)
    return f"package {re.sub(r'[-_.]+', '-', found[found.lastindex or 0]).lower()}" if found else cause


def _most_telling(loops: list[ReportedLoop]) -> list[ReportedLoop]:
    """An outside reason explains the other failures."""
    return [loop for loop in loops if loop.kind == "environment"] or loops


def _commonest(words: Iterable[str]) -> str:
    return Counter(words).most_common(1)[0][0]


def _is_open(loop: ReportedLoop, now_s: float) -> bool:
    return not loop.ended and now_s - loop.heard_s <= SILENCE_S


def _count_sessions(loops: list[ReportedLoop]) -> int:
    return len({(loop.project, main_session(loop.session_id)) for loop in loops})
