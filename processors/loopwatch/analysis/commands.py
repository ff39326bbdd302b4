"""What a shell command does, as far as its text shows: it checks the code, edits it or only looks."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from loopwatch import toolchains
from loopwatch.analysis.probes import adds_debug_output
from loopwatch.analysis.shell import Step, steps

_MAX_TARGETS = 8
_MAX_TARGET_CHARS = 160
_MAX_COMMAND_CHARS = 100_000
_MAX_CHECKS = 4
_MAX_PATH_CHARS = 400

# Their output is a file's content or the like, and their exit code no verdict on the code.
_NOT_CHECKS = re.compile(
    r"|cat|tac|nl|bat|less|more|head|tail|[ef]?grep|rg|ag|find|fd|ls|tree|wc|sed|awk|cut|sort|uniq|tr|jq|diff|cmp"
    r"|echo|printf|tee|cd|pushd|popd|pwd|which|type|command|file|stat|du|df|ps|pgrep|date|export|set|unset|source"
    r"|\.|true|false|exit|\[\[?|for|done|fi|sleep|wait|mkdir|touch|chmod|rm|cp|mv|ln|patch|apply_patch|kill|xxd|od"
    r"|git(?! (?:push|pull|fetch|clone|commit|merge|rebase)(?!-)).*|conda activate"
)
_WAITS = re.compile(r"\b(?:sleep|wait|watch|Start-Sleep)\b(?![./_-])", re.IGNORECASE)
_DELETES_LINES = re.compile(r"\d++(?:,\d++)?d")
_SUBSTITUTES = re.compile(r"[\d,]*+s([/|#@])")
_REGEX_MARKS = re.compile(r"\\[/|#@]|[\\^$]")
_WRITES_FILES = re.compile(r"""open\([^\n]{0,200}?["'](?:w|a|r\+)b?["']|\.write_text\(|writeFileSync\(""")
_REVERTS = re.compile(r"git (?:stash(?! (?:list|show|drop))|checkout(?! -b)|restore|reset)")
_NOT_SOURCE = re.compile(r"^/dev/|\.(?:log|out|diff|patch|bak|orig)$")
_TAKE_A_VALUE = re.compile(
    r"-[pnjWo]|--(?:tb|verbosity|settings|parallel|maxfail|color|reporter|timeout|config)"
)
_FILTERS = re.compile(
    r"-[kmt]|-run|--(?:grep|deselect|ignore|lf|last-failed|collect-only|co|version|help)(?:=.*)?"
)
_EVERYTHING = ("", ".", "...", "run", "check")


class Check(NamedTuple):
    """A program and what it is pointed at. Flags that only change its report are left out.

    Its `repr` enters stored error identities, so its name and fields must stay.
    """

    program: str
    targets: tuple[str, ...] = ()
    # Empty if the command does not say.
    folder: str = ""

    @property
    def is_test_or_build(self) -> bool:
        return bool(toolchains.CHECK_COMMAND.fullmatch(self.program))

    @property
    def runs_tests(self) -> bool:
        return bool(toolchains.TEST_COMMAND.fullmatch(self.program))

    def names(self, path: str) -> bool:
        """Whether the run is of this one file."""
        name = path.rpartition("/")[2]
        return any(word.rpartition("/")[2] == name for word in (self.program, *self.targets))

    def covers(self, other: "Check", names: Sequence[str]) -> bool:
        """Whether this run would show a failure that `other` showed, in the test or file with these names."""
        if self.program != other.program or (self.folder and other.folder and self.folder != other.folder):
            return False
        if self.targets == other.targets:
            return True
        if not self.is_test_or_build or any(target.startswith("-") for target in self.targets):
            return False
        return (
            not self.targets
            or any(map(self._includes, names))
            or (bool(other.targets) and all(map(self._includes, other.targets)))
        )

    def _includes(self, name: str) -> bool:
        return any(
            name.startswith(target) and name[len(target) : len(target) + 1] in ("", "/", ":", ".", "[")
            for target in self.targets
        )


@dataclass(slots=True)
class Command:
    checks: list[Check] = field(default_factory=list)
    waits: bool = False
    # It changes the code in the hope of mending it.
    repairs: bool = False
    # It changes something in order to look: debug output, or a revert.
    probes: bool = False
    reverts: bool = False
    # It runs a formatter, or a linter that rewrites files.
    formats: bool = False
    # It deletes lines by number, so its text does not show what they were.
    only_deletes: bool = False
    # The files it is seen to write, and those of them that it writes from its own text.
    paths: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    # What `sed` replaces in the last of `paths`, and with what.
    replacement: tuple[str, str] | None = None
    applies_patch: bool = False
    # Of the last check: the exit code is that of a later command, and its output goes elsewhere.
    hides_exit_code: bool = False
    hides_output: bool = False
    # Where a `cd` took it.
    folder: str = ""


# Several detectors ask about each event. They share the answer, so none may change it.
@lru_cache(maxsize=4)
def read_command(text: str, root: str | None = None) -> Command:
    if root := (root or "").rstrip("/"):
        # A check is the same one whether its targets are named in full or not.
        text = text.replace(f" {root}/", " ./")
    command = Command()
    previous = Step()
    for step in steps(text[:_MAX_COMMAND_CHARS]):
        if command.checks and previous.ending != "&&":
            command.hides_exit_code = True
        _take(step, command)
        previous = step
    # In `python fix.py && pytest`, the verdict is pytest's.
    tools = [check for check in command.checks if check.is_test_or_build]
    command.checks = (tools or command.checks)[-_MAX_CHECKS:]
    return command


def _take(step: Step, command: Command) -> None:
    program, arguments = step.program, step.arguments
    opening = " ".join([program, *arguments[:2]])
    script = step.here_document or (arguments[1] if arguments[:-1][:1] in (["-c"], ["-e"]) else "")
    command.waits = command.waits or bool(_WAITS.search(" ".join([program, *arguments[:8]])[:300]))
    command.formats = command.formats or _is_formatter(step)
    if program == "cd":
        # An absolute folder is most often the checkout itself.
        command.folder = arguments[0] if arguments and not arguments[0].startswith(("/", "~", "$")) else ""
    elif program == "sed" and arguments[:1] == ["-i"] and _DELETES_LINES.fullmatch("".join(arguments[1:-1])):
        command.only_deletes = True
    elif step.edits_in_place:
        _note_change(command, arguments[-1:], adds_debug_output(" ".join(arguments[:-1])))
        command.replacement = _replacement(arguments[-2]) if len(arguments) > 2 else None
    elif program in ("patch", "apply_patch") or opening.startswith("git apply"):
        command.applies_patch = True
        _note_change(command, [], adds_debug_output(script))
    elif _REVERTS.match(opening):
        command.probes = command.reverts = True
    elif program in ("cat", "tee", "echo", "printf", "cp", "mv"):
        named = arguments[-1:] if program in ("tee", "cp", "mv") else step.redirects
        if paths := [path for path in named if not _NOT_SOURCE.search(path)]:
            # A script that writes files is a patch, to files that it does not show.
            is_patch = bool(_WRITES_FILES.search(script))
            _note_change(command, [] if is_patch else paths, is_patch and adds_debug_output(script))
            if not is_patch and program not in ("cp", "mv"):
                command.written += _located(command, paths)
    elif script and _WRITES_FILES.search(script):
        _note_change(command, [], adds_debug_output(script))
    elif _is_check(program, opening, step):
        command.checks.append(_check_of(program, arguments, script, command.folder))
        command.hides_exit_code = step.ending == "&"
        command.hides_output = step.ending == "&" or bool(step.redirects)


def _is_formatter(step: Step) -> bool:
    named = " ".join([step.program, *[word for word in step.arguments if word != "run"][:1]])
    is_known = any(map(toolchains.FORMATTER.fullmatch, (step.program, named)))
    return (
        "--fix" in step.arguments
        or "--write" in step.arguments
        or (is_known and "--check" not in step.arguments)
    )


def _is_check(program: str, opening: str, step: Step) -> bool:
    if step.words[:1] == ["test"]:
        return False
    return not _NOT_CHECKS.fullmatch(opening if program in ("git", "conda") else program)


def _replacement(script: str) -> tuple[str, str] | None:
    """Without escapes and anchors, so that the command that undoes it gives the same two texts."""
    if not (opening := _SUBSTITUTES.match(script)):
        return None
    old, new, *rest = [*_REGEX_MARKS.sub("", script[opening.end() :]).split(opening[1]), ""]
    return (old, new) if len(rest) == 2 else None


def _located(command: Command, named: list[str]) -> list[str]:
    return [posixpath.join(command.folder, path)[-_MAX_PATH_CHARS:] for path in named if path]


def _note_change(command: Command, named: list[str], is_debug_output: bool) -> None:
    command.paths += _located(command, named)
    if is_debug_output:
        command.probes = True
    else:
        command.repairs = True


def _check_of(program: str, arguments: list[str], script: str, folder: str) -> Check:
    targets = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if _FILTERS.fullmatch(word) or not (word.startswith("-") or _TAKE_A_VALUE.fullmatch(previous)):
            target = word.removeprefix("./").removesuffix("/...").rstrip("/")
            if target not in _EVERYTHING or (target == "check" and program != "ruff"):
                targets.append(target)
    if targets and toolchains.INTERPRETER.fullmatch(program) and not script:
        program = targets.pop(0).rpartition("/")[2]
    if targets and toolchains.HAS_SUBCOMMANDS.fullmatch(program):
        program = f"{program} {targets.pop(0)}"
    if script:
        targets = [script]
    if len(targets) > _MAX_TARGETS:
        targets[_MAX_TARGETS - 1 :] = [_digest(" ".join(targets))]
    return Check(_short(program), tuple(map(_short, targets)), _short(folder.strip("./")))


def _short(text: str) -> str:
    return text if len(text) <= _MAX_TARGET_CHARS else _digest(text)


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
