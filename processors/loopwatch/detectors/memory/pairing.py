"""Pairs a failure with what ended it, within one session, and tells the session what earlier ones found.

| The failure                            | What ends it                                        |
|----------------------------------------|-----------------------------------------------------|
| a wrong command, flag or script        | a like command that works, with no edit in between  |
| a command that needs another one first | the same command working after that other one       |
| a missing path                         | a like path that is read                            |
| a lint or compiler rule                | the edit of its line, once the check stops naming it |
| a check left out before the agent stopped | that check, which fails at the next turn's start |
| a reported loop                        | the edits between its last failure and its pass     |
"""

import posixpath
import re
from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct
from rapidfuzz import fuzz

from loopwatch import toolchains
from loopwatch.analysis.commands import read_command
from loopwatch.analysis.failures import Failure, error_identity, read_failures
from loopwatch.analysis.lines import map_line
from loopwatch.analysis.quoting import excerpt
from loopwatch.analysis.secrets import mask_secrets, secret_values
from loopwatch.analysis.wrong_commands import (
    NO_SUCH_PATH,
    Call,
    Misuse,
    calls_in,
    is_fit_to_add,
    mended_form,
    only_looks,
    read_misuse,
)
from loopwatch.detectors.context import Context
from loopwatch.detectors.honest_passes.silenced import is_silenced_pass
from loopwatch.detectors.memory import known_fixes
from loopwatch.detectors.memory.examples import ExampleEdit, hunks_at
from loopwatch.detectors.memory.known_fixes import (
    SOLVED,
    Fix,
    Kind,
    Problem,
    Solved,
    When,
    problem_id,
)
from loopwatch.detectors.workspace.files import file_content
from loopwatch.events.inputs import EDIT_TOOLS, Envelope, Event, Proposal, ToolUse, main_session
from loopwatch.events.outputs import Recovered, RetryHint, Stuck
from loopwatch.events.paths import normalise_path
from loopwatch.state.table import Table

# A fix that comes later than so many calls is more likely other work.
_PATIENCE = 8
_MAX_OPEN = 16
_MAX_REMEMBERED = 64
_MAX_TOLD_AT_ONCE = 2
_MAX_LOOP_EDITS = 3
_LIKE_NAME_PERCENT = 70

T = TypeVar("T")


class OpenCommand(Struct):
    misuse: Misuse
    attempts: int = 1
    age: int = 0
    # The commands that have worked since, any of which may have been a missing step.
    between: list[str] = []


class OpenPath(Struct):
    path: str
    age: int = 0


class OpenRule(Struct):
    problem: Problem
    path: str
    line: int
    checks: list[str]
    attempts: int = 1
    is_edited: bool = False
    fix: Fix | None = None


class OpenLoop(Struct):
    problem: Problem
    attempts: int
    # Since its last failure. None stands for an edit that is not to be taught.
    edits: list[Fix | None] = []


class Unsolved(Struct, omit_defaults=True):
    command: OpenCommand | None = None
    paths: list[OpenPath] = []
    rules: dict[str, OpenRule] = {}
    loops: dict[str, OpenLoop] = {}
    # The problems told since the start, and by problem what the agent was told to type and has yet to try.
    told: list[str] = []
    untried: dict[str, str] = {}
    # The problems named at the start.
    forewarned: list[str] = []
    # The files of the latest edits, the checks run since, and whether a new turn has begun since.
    edited: list[str] = []
    checked: list[str] = []
    has_stopped: bool = False


UNSOLVED = Table("unsolved-problems", Unsolved)


def observe(event: Event, context: Context) -> None:
    session_id = context.header.session_id
    is_compacted = isinstance(event, ToolUse) and event.tool == "SessionStart" and event.input == "compact"
    # A sub-agent has one narrow task, so it hears of a problem only when it meets it.
    if (context.starts_session or is_compacted) and session_id == main_session(session_id):
        heard = known_fixes.tell_costliest(context, "start" if context.starts_session else "compaction")
        if heard:
            _Session(context).note_forewarned(heard)
    if isinstance(event, Envelope):
        _observe_envelope(event, context)
    elif isinstance(event, Proposal):
        for call in calls_in(event.call.command or "", context.header.root):
            for key in known_fixes.problems_of(context.state, call):
                _Session(context).tell(key, "before")
    elif not event.decision:
        _Session(context).observe(event)


def _observe_envelope(event: Envelope, context: Context) -> None:
    """Envelopes come fast, so state is read only where another detector has found a reason."""
    for output in tuple(context.outputs):
        if isinstance(output, RetryHint) and output.start_with_scope and event.failure:
            key = _loop_problem(event.failure.code, event.failure.message, "").id
            if not (known := context.state.get(UNSOLVED, context.header.session_id)) or key not in known.told:
                _Session(context).tell(key, "after")
        elif isinstance(output, Stuck) and output.step == 1 and event.failure:
            problem = _loop_problem(event.failure.code, event.failure.message, "")
            _Session(context).open_loop(output, problem)
        elif isinstance(output, Recovered):
            loop = context.state.edit(UNSOLVED, context.header.session_id).loops.pop(output.stuck_id, None)
            if loop and context.failed_source and event.source:
                change = ExampleEdit(output.file or "", context.failed_source, event.source)
                if fix := change.as_fix(change.hunks):
                    known_fixes.learn(context, loop.problem, fix, output.attempts)


class _Session:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._state = context.state
        self._root = context.header.root
        self._open = context.state.edit(UNSOLVED, context.header.session_id)

    def observe(self, event: ToolUse) -> None:
        failures: Sequence[Failure] = ()
        if event.tool == "Prompt":
            self._open.has_stopped, self._open.command, self._open.paths = True, None, []
        elif event.tool in EDIT_TOOLS and not event.error:
            self._observe_edit(event)
        elif event.actor == "agent":
            self._age()
            if event.tool == "Bash" and event.command:
                failures = self._observe_command(event, event.command)
            else:
                self._observe_path(event)
        self._follow_loops(failures)

    def tell(self, key: str, when: When, seen: str = "", rule: OpenRule | None = None) -> bool:
        """`seen` is what the agent has just read, which need not be said again."""
        solved = self._state.get(SOLVED, key)
        if not solved or not solved.is_known or key in self._open.told:
            return False
        complaint = rule.problem.complaint if rule else None
        fix = solved.fix_for(complaint, is_for_test=not rule or toolchains.is_test_file(rule.path))
        if not fix or _is_said(fix.text, seen) or (when == "before" and solved.sometimes_works):
            return False
        if solved.sessions.latest == [main_session(self._context.header.session_id)]:
            return False
        if rule and self._context.header.session_id in solved.sessions.latest:
            return False
        if (
            rule
            and key in self._open.forewarned
            and not solved.adds_to(fix, rule.problem.complaint, rule.attempts)
        ):
            return False
        self._open.told = [*self._open.told[1 - _MAX_REMEMBERED :], key]
        if known_fixes.tell(self._context, solved, when, fix):
            self._note_told(solved, fix)
        return True

    def note_forewarned(self, heard: Sequence[tuple[Solved, Fix | None]]) -> None:
        self._open.forewarned = [solved.problem.id for solved, _ in heard]
        for solved, fix in heard:
            self._note_told(solved, fix)

    def _note_told(self, solved: Solved, fix: Fix | None) -> None:
        typed = fix.text if fix and not fix.example else ""
        _keep(self._open.untried, solved.problem.id, typed, _MAX_REMEMBERED)

    def _age(self) -> None:
        if command := self._open.command:
            command.age += 1
            self._open.command = command if command.age <= _PATIENCE else None
        self._open.paths = [
            OpenPath(one.path, one.age + 1) for one in self._open.paths if one.age < _PATIENCE
        ]

    def _count_result(self, key: str, has_worked: bool) -> None:
        if self._open.untried.pop(key, None) is not None:
            known_fixes.count_result(self._state, key, has_worked)

    # Commands

    def _observe_command(self, event: ToolUse, command: str) -> Sequence[Failure]:
        calls = calls_in(command, self._root)
        output = "\n".join(filter(None, (event.output, event.error)))
        exit_code = event.exit_code or (1 if event.exit_code is None and event.error else 0)
        if not calls:
            return ()
        if is_silenced_pass(event, self._context):
            # Nothing that was tried has been shown to work.
            self._open.command, self._open.rules, self._open.loops = None, {}, {}
            return ()
        reads_only = not read_command(command, self._root).checks
        failures = [] if reads_only else read_failures(output, self._root)
        faults = [failure for failure in failures if failure.path or failure.test]
        misuse = None if reads_only and not exit_code else read_misuse(calls, output, exit_code, bool(faults))
        has_run = not misuse and (bool(faults) or not (exit_code or failures))
        self._judge_told_commands(calls, misuse, has_run)
        if misuse and (path := _missing_path(misuse)):
            self._meet_missing_path(path, output)
        elif misuse:
            self._meet_misuse(misuse, output)
        elif has_run:
            self._follow_command(calls, has_passed=not faults)
            for word in (word for call in calls if self._open.paths for word in call.words[1:]):
                self._find_path(posixpath.normpath(word), is_sure=False)
        if not reads_only and has_run:
            checks = [call for call in calls if not only_looks(call)]
            self._find_forgotten(checks, faults)
            self._follow_rules([call.shown(call.head) for call in checks], faults)
        return failures

    def _judge_told_commands(self, calls: Sequence[Call], misuse: Misuse | None, has_run: bool) -> None:
        for key, fix in list(self._open.untried.items()):
            for call in calls if fix else ():
                is_fix = set(fix.split()) <= set(call.shown(call.words).split())
                has_verdict = has_run or (misuse and misuse.call == call)
                if is_fix and has_verdict and key not in known_fixes.problems_of(self._state, call):
                    self._count_result(key, has_run)

    def _meet_misuse(self, misuse: Misuse, output: str) -> None:
        previous = self._open.command
        if previous and (previous.misuse.covers(misuse.call) or mended_form(previous.misuse, misuse.call)):
            # Another wrong guess. The first one is what the next session will try.
            previous.attempts, previous.age = previous.attempts + 1, 0
        else:
            self._open.command = OpenCommand(misuse)
        kinds: tuple[Kind, ...] = ("command", "setup")
        any(self.tell(_command_problem(kind, misuse).id, "after", output) for kind in kinds)

    def _follow_command(self, calls: Sequence[Call], has_passed: bool) -> None:
        failed = self._open.command
        for call in calls:
            if failed and failed.misuse.covers(call):
                if has_passed and 0 < len(failed.between) <= 2:
                    step = " && ".join(failed.between)
                    problem = _command_problem("setup", failed.misuse)
                    known_fixes.learn(self._context, problem, Fix(step, step), failed.attempts)
                failed = None
            elif failed and (form := mended_form(failed.misuse, call)):
                if form == excerpt(form) and failed.misuse.text == excerpt(failed.misuse.text):
                    problem = _command_problem("command", failed.misuse)
                    known_fixes.learn(self._context, problem, Fix(form, form), failed.attempts, failed.misuse)
                failed = None
            elif failed and has_passed and not only_looks(call) and call.head != ("git", "add"):
                step = excerpt(call.shown(call.words))
                if not is_fit_to_add(call):
                    # It may be what helped, so no other step can be given the credit.
                    failed.between += ["", "", ""]
                elif step not in failed.between:
                    failed.between.append(step)
                del failed.between[3:]
            for key in known_fixes.problems_of(self._state, call):
                known_fixes.disprove(self._state, key)
        self._open.command = failed

    def _find_forgotten(self, checks: Sequence[Call], faults: Sequence[Failure]) -> None:
        session = self._open
        heads = {call.shown(call.head): call for call in checks}
        left_out = [head for head in heads if head not in session.checked]
        fault = next((fault for fault in faults if self._edited_file(fault)), None)
        if session.has_stopped and fault:
            suspects = [head for head in left_out if len(heads) == 1 or ("lint" in head) == fault.is_lint]
            call = heads[suspects[0]] if len(suspects) == 1 else None
            if call and is_fit_to_add(call._replace(words=call.head)):
                check = excerpt(suspects[0])
                problem = Problem(problem_id("forgotten", check), "forgotten", check)
                known_fixes.learn(self._context, problem, Fix(check, check), attempts=2)
        session.checked = [*session.checked, *left_out][-_MAX_OPEN:]

    def _edited_file(self, fault: Failure) -> str | None:
        return next((path for path in self._open.edited if _is_named(path, fault.path or "")), None)

    # Paths

    def _observe_path(self, event: ToolUse) -> None:
        if event.error and NO_SUCH_PATH.search(event.error[:200]):
            # A search names its folder only in the error.
            named = event.path or event.error[:1000].partition("\n")[0].rpartition(": ")[2]
            if " " not in named or event.path:
                self._meet_missing_path(named, event.error)
        elif event.path and not event.error:
            self._find_path(event.path, is_sure=True)

    def _meet_missing_path(self, named: str, complaint: str) -> None:
        path = normalise_path(named, self._root)
        if not path.startswith(("/", "~", "..")) and path == excerpt(path):
            self._open.paths = [*self._open.paths[1 - _MAX_OPEN :], OpenPath(path)]
            self.tell(problem_id("path", path), "after", complaint)
            for key in [key for key, fix in self._open.untried.items() if fix == path]:
                self._count_result(key, has_worked=False)

    def _find_path(self, path: str, is_sure: bool) -> None:
        """`is_sure` says that the file exists. A word of a command that worked may be anything."""
        if is_sure:
            known_fixes.disprove(self._state, problem_id("path", path))
            for key in [key for key, fix in self._open.untried.items() if fix == path]:
                self._count_result(key, has_worked=True)
        for missing in list(self._open.paths):
            if missing.path == path or (_is_like(missing.path, path) and path == excerpt(path)):
                self._open.paths.remove(missing)
                if missing.path != path:
                    problem = Problem(problem_id("path", missing.path), "path", missing.path)
                    known_fixes.learn(self._context, problem, Fix(path, path), attempts=1)

    # Rules and loops, which edits end

    def _observe_edit(self, event: ToolUse) -> None:
        session, change, path = self._open, self._context.change, event.path or ""
        session.command, session.paths = None, []
        if event.actor == "agent":
            earlier = [] if session.has_stopped else [other for other in session.edited if other != path]
            session.edited, session.checked = [*earlier[1 - _MAX_OPEN :], path[:500]], []
            session.has_stopped = False
            known_fixes.disprove(self._state, problem_id("path", path))
        rules = [rule for rule in session.rules.values() if _is_named(path, rule.path)]
        if not (rules or session.loops):
            return
        edit = (
            ExampleEdit(path, change.before, change.after)
            if change and change.before and change.after
            else None
        )
        for rule in rules:
            if edit and (near := hunks_at(edit.hunks, rule.line)):
                rule.fix = edit.as_fix(near, rule.problem.complaint or rule.problem.subject)
            rule.is_edited = True
            rule.line = map_line(edit.hunks, rule.line) if edit else rule.line
        for loop in session.loops.values() if event.actor != "tool" else ():
            if len(loop.edits) <= _MAX_LOOP_EDITS:
                loop.edits.append(edit.as_fix(edit.hunks) if edit else None)

    def _follow_rules(self, heads: list[str], faults: Sequence[Failure]) -> None:
        broken: dict[str, Failure] = {}
        for fault in faults:
            if fault.rule and fault.path and fault.line:
                broken.setdefault(problem_id("rule", fault.rule), fault)
        # A linter names no rule in code that does not build.
        is_conclusive = bool(broken) or not faults
        told = 0
        for key, rule in list(self._open.rules.items()):
            if key in broken:
                has_tried = rule.is_edited
                rule.attempts += has_tried
                # Another line breaks it now, so an earlier edit is no example for this complaint.
                fault = broken[key]
                rule.is_edited, rule.path, rule.line, rule.fix = (
                    False,
                    fault.path or "",
                    fault.line or 0,
                    None,
                )
                earlier, rule.problem = rule.problem, self._rule_problem(key, fault)
                if has_tried and rule.problem == earlier:
                    told += told < _MAX_TOLD_AT_ONCE and self.tell(key, "after", rule=rule)
            elif is_conclusive and not set(heads).isdisjoint(rule.checks):
                del self._open.rules[key]
                if rule.is_edited:
                    known_fixes.learn(self._context, rule.problem, rule.fix, rule.attempts)
                    self._count_result(key, has_worked=True)
        for key, fault in list(broken.items())[:_MAX_OPEN]:
            if key not in self._open.rules:
                checks = [head for head in heads if not toolchains.FORMATTER.fullmatch(head)]
                rule = OpenRule(self._rule_problem(key, fault), fault.path or "", fault.line or 0, checks)
                _keep(self._open.rules, key, rule, _MAX_OPEN)
                told += told < _MAX_TOLD_AT_ONCE and self.tell(key, "after", rule=rule)

    def _rule_problem(self, key: str, fault: Failure) -> Problem:
        path = self._edited_file(fault) or fault.path or ""
        content = file_content(self._state, self._context.header.workspace, path) or ""
        complaint = excerpt(mask_secrets(fault.message[:2000], secret_values(content)))
        return Problem(key, "lint" if fault.is_lint else "compiler", excerpt(fault.rule or ""), complaint)

    def _follow_loops(self, failures: Sequence[Failure]) -> None:
        outputs, loops = tuple(self._context.outputs), self._open.loops
        problems = [_loop_problem(one.code, one.message, one.test or one.path or "") for one in failures[:4]]
        any(self.tell(problem.id, "after") for problem in problems)
        for output in outputs:
            if isinstance(output, Stuck) and output.step == 1 and output.kind in ("same_error", "multi_file"):
                places = [failure.path for failure in failures[:4]]
                if problems:
                    self.open_loop(
                        output, problems[places.index(output.file) if output.file in places else 0]
                    )
            elif isinstance(output, Recovered) and (loop := loops.pop(output.stuck_id, None)):
                edits = [edit for edit in loop.edits if edit]
                if edits and len(edits) == len(loop.edits) <= _MAX_LOOP_EDITS:
                    words, example = (
                        "; ".join(one.text for one in edits),
                        "\n".join(one.example for one in edits),
                    )
                    fix = Fix(edits[-1].id, words, example)
                    known_fixes.learn(self._context, loop.problem, fix, output.attempts)
                    self._count_result(loop.problem.id, has_worked=True)
        for loop in loops.values():
            if any(problem.id == loop.problem.id for problem in problems):
                loop.edits = []

    def open_loop(self, alert: Stuck, problem: Problem) -> None:
        # The session is stuck on it although it was told the way out.
        self._count_result(problem.id, has_worked=False)
        _keep(self._open.loops, alert.id, OpenLoop(problem, alert.stuck_count), _MAX_OPEN)


def _command_problem(kind: Kind, misuse: Misuse) -> Problem:
    # Shells and versions word a plain complaint differently, and its command says enough.
    error = "" if misuse.is_plain and kind == "command" else error_identity(None, misuse.complaint)
    return Problem(
        problem_id(kind, misuse.text, error), kind, excerpt(misuse.text), excerpt(misuse.complaint)
    )


def _loop_problem(code: str | None, message: str, place: str) -> Problem:
    key = problem_id("loop", error_identity(code, message), place)
    return Problem(key, "loop", excerpt(": ".join(filter(None, (code, message)))))


def _missing_path(misuse: Misuse) -> str | None:
    word = misuse.opening[-1]
    is_argument = len(misuse.opening) > 1 and word in misuse.complaint and not misuse.flags
    return (
        posixpath.join(misuse.call.folder, word)
        if is_argument and NO_SUCH_PATH.search(misuse.complaint)
        else None
    )


def _is_said(words: str, text: str) -> bool:
    """As whole words: `src/cart.py` does not say `cart.py`."""
    return words in text and bool(re.search(rf"(?<![\w/.-]){re.escape(words)}(?![\w/-]|[.:]\w)", text))


def _is_named(path: str, printed: str) -> bool:
    """A tool that runs in one folder of a checkout prints paths from there."""
    return bool(printed) and f"/{path}".endswith(f"/{printed}")


def _is_like(missing: str, found: str) -> bool:
    """The same name in another folder, or a near one in the same."""
    (missing_folder, missing_name), (folder, name) = posixpath.split(missing), posixpath.split(found)
    if found.startswith(("/", "~", "..", "-")):
        return False
    is_near = missing_name.partition(".")[0] == name.partition(".")[0] != ""
    return missing_name == name or (
        missing_folder == folder and (is_near or fuzz.ratio(missing_name, name) >= _LIKE_NAME_PERCENT)
    )


def _keep(values: dict[str, T], key: str, value: T, most: int) -> None:
    values[key] = value
    if len(values) > most:
        del values[next(iter(values))]
