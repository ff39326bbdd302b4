"""The problems that a project's sessions have solved, and how each is told to the next session.

`pairing` finds a problem and its fix in one session. Once two sessions agree, the fix is known. The few
that cost most are told at a session's start, a wrong command before it runs, and the rest at the failure.

Every problem is a value of its own, found by its id. The ranking is made when a problem is solved, so no
other event costs more as the project learns.
"""

import re
from typing import Literal

from msgspec import Struct
from rapidfuzz import fuzz

from loopwatch.analysis.quoting import quote, quote_lines
from loopwatch.analysis.wrong_commands import Call, Misuse
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.memory.wishes import WISHES, is_muted
from loopwatch.events.inputs import main_session
from loopwatch.events.outputs import KnownFix, MemoryItem
from loopwatch.state.retention import Lifetime
from loopwatch.state.table import Table
from loopwatch.state.transaction import State

MAX_PROBLEMS = 500
MAX_CHARS_AT_START = 1500
AGREEING_SESSIONS = 2
MAX_EXAMPLE_CHARS = 500
_MAX_AT_START = 16
_MAX_BRIEF_EXAMPLE_CHARS = 80
_MAX_FIXES = 8
_LIKE_COMPLAINT_PERCENT = 70
_MAX_SESSIONS = 8
_MAX_MISUSES_A_PROGRAM = 16
_MAX_MISSES = 2
# A problem that nobody has met for so long is not worth a session's attention at its start.
_STALE_AFTER_S = 60 * 24 * 3600.0
_RULES_OPENING = "Earlier sessions here had to redo code that broke these lint rules:"
_MEET_RULES = "Write code that meets the rules"
_WORD = re.compile(r"\w+")
# A path or a signature, which would crowd out the words that say what the rule wants.
_LONG_NAME = re.compile(r"\S{32,}")

Kind = Literal["command", "setup", "path", "lint", "compiler", "forgotten", "loop"]
When = Literal["start", "before", "after", "compaction"]


class Problem(Struct):
    """All its text is masked and cut."""

    id: str
    kind: Kind
    # The command, path, rule or error.
    subject: str
    complaint: str = ""


class Fix(Struct):
    # Equal for the same fix in any session.
    id: str
    # A command, a path, or an edit in words.
    text: str
    # Of an edit: its lines as a diff, and the complaint that it answered.
    example: str = ""
    complaint: str = ""
    is_in_test: bool = False


class Sessions(Struct):
    count: int = 0
    latest: list[str] = []

    def add(self, session_id: str) -> None:
        if session_id not in self.latest:
            self.count += 1
            self.latest = [*self.latest[1 - _MAX_SESSIONS :], session_id]


class Solved(Struct):
    problem: Problem
    sessions: Sessions
    # The latest last.
    fixes: list[tuple[Fix, Sessions]] = []
    # The failed attempts that it has taken.
    cost: int = 0
    met_s: float = 0.0
    told: int = 0
    worked: int = 0
    # Times in a row that the fix was tried and failed.
    misses: int = 0
    # The wrong command has also been seen to work, so it is spoken of only after it fails.
    sometimes_works: bool = False
    pinned: bool = False
    wording: str | None = None

    @property
    def usual(self) -> Fix | None:
        """The best fix for the complaint that most sessions met."""
        complaints = [fix.complaint for fix, _ in self.fixes]
        usual = max(complaints, key=lambda one: sum(by.count for _, by in self._fixes_like(one)), default="")
        return self.fix_for(usual or None)

    def fix_for(self, complaint: str | None, is_for_test: bool = True) -> Fix | None:
        """One rule may make quite different complaints, and an edit answers only its own."""
        like = self.fixes[::-1] if complaint is None else self._fixes_like(complaint)
        # What suits a test, such as failing on the spot, does not suit other code.
        like = [pair for pair in like if is_for_test or not pair[0].is_in_test]
        return max(like, key=lambda pair: (pair[1].count, -len(pair[0].example)))[0] if like else None

    def _fixes_like(self, complaint: str) -> list[tuple[Fix, Sessions]]:
        return [
            (fix, sessions)
            for fix, sessions in reversed(self.fixes)
            if fuzz.token_set_ratio(fix.complaint, complaint) >= _LIKE_COMPLAINT_PERCENT
        ]

    def is_shared(self, fix: Fix) -> bool:
        return any(one.id == fix.id and by.count >= AGREEING_SESSIONS for one, by in self.fixes)

    def adds_to(self, fix: Fix, complaint: str, attempts: int) -> bool:
        """Whether an example is worth showing to an agent that was warned of its rule at the start.

        It must tell more than the linter's complaint does. One session's edit may be a poor one, so it is
        shown only for the very same complaint, and once the agent's own edit has failed.
        """
        old, _, new = f"\n{fix.example}".partition("\n+ ")
        is_news = not set(_WORD.findall(new)) <= set(_WORD.findall(f"{old} {complaint}"))
        return is_news and (self.is_shared(fix) or (fix.complaint == complaint and attempts > 1))

    @property
    def is_bare_rule(self) -> bool:
        return self.problem.kind == "lint" and not self.wording

    @property
    def agreeing(self) -> int:
        """That a linter enforces a rule is worth knowing, however each session met it."""
        if self.problem.kind == "lint":
            return self.sessions.count
        return max((sessions.count for _, sessions in self.fixes), default=0)

    @property
    def is_known(self) -> bool:
        # A loop costs so much that one session's way out is worth telling.
        return self.pinned or self.agreeing >= (1 if self.problem.kind == "loop" else AGREEING_SESSIONS)

    @property
    def start_rank(self) -> int:
        """0 for what is of use only at the failure."""
        if self.pinned:
            return 2**31
        is_foreseeable = self.problem.kind not in ("loop", "compiler") and not self.sometimes_works
        return self.cost if self.is_known and is_foreseeable else 0


class Ranks(Struct):
    # The `start_rank` of every problem; the one met longest ago first.
    by_id: dict[str, int] = {}


class Costliest(Struct):
    ids: list[str] = []


class Misuses(Struct):
    by_id: dict[str, Misuse] = {}


SOLVED = Table("solved-problems", Solved, Lifetime.PROJECT)
RANKS = Table("problem-ranks", Ranks, Lifetime.PROJECT)
COSTLIEST = Table("costliest-problems", Costliest, Lifetime.PROJECT)
# By a command's first word.
MISUSES = Table("misused-programs", Misuses, Lifetime.PROJECT)


def problem_id(*parts: object) -> str:
    return stable_id(*parts)[:12]


def learn(
    context: Context, problem: Problem, fix: Fix | None, attempts: int, misuse: Misuse | None = None
) -> None:
    """This session got past `problem`. Without a `fix`, it did so in a way that is not to be taught."""
    state, session_id = context.state, main_session(context.header.session_id)
    if (wishes := state.get(WISHES)) and problem.id in wishes.forgotten:
        return
    solved = state.get(SOLVED, problem.id) or Solved(problem, Sessions())
    solved.problem, solved.met_s = problem, context.header.timestamp_s
    solved.cost += attempts
    solved.sessions.add(session_id)
    if fix:
        # A fix keeps its first example, so that what a person saw in the list is what agents are told.
        fix, sessions = next((pair for pair in solved.fixes if pair[0].id == fix.id), (fix, Sessions()))
        sessions.add(session_id)
        others = [pair for pair in solved.fixes if pair[0].id != fix.id]
        others = sorted(others, key=lambda pair: pair[1].count)[1 - _MAX_FIXES :]
        solved.fixes = [*others, (fix, sessions)]
    _store(state, solved)
    if misuse:
        by_id = state.edit(MISUSES, misuse.opening[0]).by_id
        by_id.pop(problem.id, None)
        # Only what it takes to know the command again, since other arguments may hold anything.
        by_id[problem.id] = misuse._replace(call=Call(misuse.call.folder, (), 0), complaint="")
        if len(by_id) > _MAX_MISUSES_A_PROGRAM:
            del by_id[next(iter(by_id))]


def problems_of(state: State, call: Call) -> list[str]:
    """The ids of the wrong commands that `call` is a case of."""
    misuses = state.get(MISUSES, call.words[0])
    return [key for key, misuse in misuses.by_id.items() if misuse.covers(call)] if misuses else []


def disprove(state: State, key: str) -> None:
    """The wrong command has worked, or the missing path exists."""
    if (solved := state.get(SOLVED, key)) and solved.fixes and not solved.pinned:
        _store(state, Solved(solved.problem, Sessions(), sometimes_works=True))


def count_result(state: State, key: str, has_worked: bool) -> None:
    """A session that was told the fix has tried it."""
    if solved := state.get(SOLVED, key):
        solved.worked += has_worked
        solved.misses = 0 if has_worked else solved.misses + 1
        if solved.misses >= _MAX_MISSES and not solved.pinned:
            _store(state, Solved(solved.problem, Sessions(), sometimes_works=solved.sometimes_works))
        else:
            state.put(SOLVED, key, value=solved)


def tell_costliest(context: Context, when: When) -> list[tuple[Solved, Fix | None]]:
    """Tell as many as fit a session's start, in one message. Return those that the agent will hear."""
    ranked = context.state.get(COSTLIEST)
    chosen: list[tuple[Solved, Fix | None]] = []
    lines: list[str] = []
    rules: list[str] = []
    room = MAX_CHARS_AT_START - len(_RULES_OPENING)
    for key in ranked.ids if ranked else ():
        solved = context.state.get(SOLVED, key)
        if not solved or (context.header.timestamp_s - solved.met_s > _STALE_AFTER_S and not solved.pinned):
            continue
        fix = solved.usual
        line = f"- {_rule_in_brief(solved, fix)}" if solved.is_bare_rule else _message(solved, fix, False)
        if len(line) < room:
            room -= len(line) + 1
            chosen.append((solved, fix))
            (rules if solved.is_bare_rule else lines).append(line)
    fixes = [fix.text for solved, fix in chosen if fix and not solved.is_bare_rule]
    if rules:
        lines += [_RULES_OPENING, *rules]
        fixes.append(_MEET_RULES)
    group = [solved for solved, _ in chosen]
    return chosen if chosen and _emit(context, group, when, "; ".join(fixes), "\n".join(lines)) else []


def tell(context: Context, solved: Solved, when: When, fix: Fix) -> bool:
    """Return whether the agent will hear it."""
    return _emit(context, [solved], when, fix.text, _message(solved, fix, has_failed=when == "after"))


def _emit(context: Context, group: list[Solved], when: When, fix: str, message: str) -> bool:
    problem = ", ".join(solved.problem.subject for solved in group)
    sessions = max(solved.agreeing for solved in group)
    context.emit(KnownFix(when=when, problem=problem, fix=fix, sessions=sessions, message=message))
    if context.header.shadow or is_muted(context.state, context.outputs[-1]):
        return False
    for solved in group:
        solved.told += 1
        context.state.put(SOLVED, solved.problem.id, value=solved)
    return True


def _rule_in_brief(solved: Solved, fix: Fix | None) -> str:
    complaint = _LONG_NAME.sub("…", fix.complaint if fix else solved.problem.complaint)
    brief = f"{quote(solved.problem.subject)}: {quote(complaint, 70)}"
    # One session's line, cut out of its code, is more likely to mislead than to help.
    match fix.example.splitlines() if fix and solved.is_shared(fix) else ():
        case [old, new] if old.startswith("-") and len(new) <= _MAX_BRIEF_EXAMPLE_CHARS:
            return f"{brief}. This passed: {quote(new[2:])}"
    return brief


def _message(solved: Solved, fix: Fix | None, has_failed: bool) -> str:
    """`has_failed` says that the agent has just read the complaint."""
    if solved.wording:
        return f"A person noted for this project: {quote(solved.wording, 1000)}"
    problem = solved.problem
    if fix is None or (problem.kind == "lint" and not has_failed):
        return f"Agents break the lint rule {_rule_in_brief(solved, fix)}."
    subject, said = quote(problem.subject), quote(fix.text)
    sessions = f"{solved.agreeing} earlier session{'s' * (solved.agreeing != 1)}"
    failing = "" if has_failed else f" ({quote(problem.complaint, 90)})"
    match problem.kind:
        case "command":
            return f"{subject} failed here in {sessions}{failing}. What worked instead: {said}."
        case "setup":
            return f"When {subject} failed like this{failing} in {sessions}, running {said} first mended it."
        case "path":
            return f"There is no {subject} in this project. {sessions} that looked for it went on to {said}."
        case "forgotten":
            return f"Run {subject} before you finish. In {sessions} it was left out, and then failed."
        case "loop":
            opening = f"An earlier session here was stuck on {subject}. The edit that ended it"
        case _:
            opening = f"{sessions} here got past rule {subject}. An edit that passed"
    return f"{opening} ({fix.text}):\n{quote_lines(fix.example, MAX_EXAMPLE_CHARS)}"


def items(state: State) -> list[MemoryItem]:
    ranks = state.get(RANKS)
    known = [
        one for key in (ranks.by_id if ranks else ()) if (one := state.get(SOLVED, key)) and one.is_known
    ]
    return [_item(solved) for solved in sorted(known, key=lambda solved: -solved.cost)]


def _item(solved: Solved) -> MemoryItem:
    fix, problem = solved.usual, solved.problem
    if fix and problem.kind in ("loop", "compiler"):
        text = f"Agents get stuck on {quote(problem.subject)}. What ended it: {fix.text}."
    else:
        text = _message(solved, fix, has_failed=False)
    return MemoryItem(
        id=solved.problem.id,
        kind="known_fix",
        text=solved.wording or text,
        example=fix.example if fix and not solved.wording else "",
        evidence=[
            f"{solved.cost} failed attempts",
            *(f"solved in {one}" for one in solved.sessions.latest[-3:]),
        ],
        told=solved.told,
        heeded=solved.worked,
        pinned=solved.pinned,
    )


def forget(state: State, key: str) -> None:
    state.put(SOLVED, key, value=None)
    _rank(state, key, None)


def pin(state: State, key: str, wording: str | None) -> None:
    if solved := state.get(SOLVED, key):
        solved.pinned, solved.wording = True, wording or solved.wording
        _store(state, solved)


def _store(state: State, solved: Solved) -> None:
    state.put(SOLVED, solved.problem.id, value=solved)
    _rank(state, solved.problem.id, solved.start_rank)


def _rank(state: State, key: str, rank: int | None) -> None:
    by_id = state.edit(RANKS).by_id
    by_id.pop(key, None)
    if len(by_id) >= MAX_PROBLEMS:
        # Of the least costly, the one met longest ago.
        least = min(by_id, key=by_id.__getitem__)
        del by_id[least]
        state.put(SOLVED, least, value=None)
    if rank is not None:
        by_id[key] = rank
    ranked = sorted(filter(by_id.get, reversed(by_id)), key=lambda key: -by_id[key])
    state.put(COSTLIEST, value=Costliest(ranked[:_MAX_AT_START]))
