"""Sorts the parts of a command line into checks, edits and mere looking."""

import posixpath
import re
from dataclasses import dataclass, field

from loopwatch.analysis.commands.checks import Check, check_of
from loopwatch.analysis.commands.words import Simple, program_and_arguments, simple_commands
from loopwatch.analysis.probes import adds_debug_output, is_probe_file

_MAX_COMMAND_CHARS = 100_000
_MAX_CHECKS = 4
_MAX_PATH_CHARS = 400

# Their output is a file's content or the like, and their exit code no verdict on the code.
_NOT_CHECKS = re.compile(
    r"|cat|tac|nl|bat|less|more|head|tail|[ef]?grep|rg|ag|find|fd|ls|tree|wc|sed|awk|cut|sort|uniq|tr|jq|diff|cmp"
    r"|echo|printf|tee|cd|pushd|popd|pwd|which|type|command|file|stat|du|df|ps|pgrep|date|export|set|unset|source"
    r"|\.|true|false|exit|\[\[?|for|done|fi|sleep|wait|mkdir|touch|chmod|rm|cp|mv|ln|patch|apply_patch|kill|xxd|od"
    r"|git(?! (?:push|pull|fetch|clone|commit|merge|rebase)).*|conda activate"
)
_WAITS = re.compile(r"\b(?:sleep|wait|watch|Start-Sleep)\b(?![./_-])", re.IGNORECASE)
_IN_PLACE = re.compile(r"-[a-zA-Z]{0,3}i|--in-place")
_DELETES_LINES = re.compile(r"\d++(?:,\d++)?d")
_SUBSTITUTES = re.compile(r"[\d,]*+s([/|#@])")
_REGEX_MARKS = re.compile(r"\\[/|#@]|[\\^$]")
_WRITES_FILES = re.compile(r"""open\([^\n]{0,200}?["'](?:w|a|r\+)b?["']|\.write_text\(|writeFileSync\(""")
_REVERTS = re.compile(r"git (?:stash(?! (?:list|show|drop))|checkout(?! -b)|restore|reset)")
_NOT_SOURCE = re.compile(r"^/dev/|\.(?:log|out|diff|patch|bak|orig)$")


@dataclass(slots=True)
class Command:
    checks: list[Check] = field(default_factory=list)
    waits: bool = False
    # It changes the code in the hope of mending it.
    repairs: bool = False
    # It changes something in order to look: debug output, a probe script, a revert.
    probes: bool = False
    reverts: bool = False
    # It deletes lines by number, so its text does not show what they were.
    only_deletes: bool = False
    # The files it is seen to repair, and the probe script that it writes.
    paths: list[str] = field(default_factory=list)
    probe_file: str | None = None
    # What `sed` replaces in the last of `paths`, and with what.
    replacement: tuple[str, str] | None = None
    applies_patch: bool = False
    # Of the last check: the exit code is that of a later command, and its output goes elsewhere.
    hides_exit_code: bool = False
    hides_output: bool = False
    # Where a `cd` took it.
    folder: str = ""


def read_command(text: str, root: str | None = None) -> Command:
    if root := (root or "").rstrip("/"):
        # A check is the same one whether its targets are named in full or not.
        text = text.replace(f" {root}/", " ./")
    command = Command()
    previous = Simple()
    for simple in simple_commands(text[:_MAX_COMMAND_CHARS]):
        program, arguments = program_and_arguments(simple.words)
        is_shell = program in ("bash", "sh", "zsh") and arguments[:1] in (["-c"], ["-lc"])
        for part in simple_commands(" ".join(arguments[1:2])) if is_shell else [simple]:
            if command.checks and previous.ending != "&&":
                command.hides_exit_code = True
            _take(part, command)
            previous = part
    # In `python fix.py && pytest`, the verdict is pytest's.
    tools = [check for check in command.checks if check.is_test_or_build]
    command.checks = (tools or command.checks)[-_MAX_CHECKS:]
    return command


def _take(simple: Simple, command: Command) -> None:
    program, arguments = program_and_arguments(simple.words)
    opening = " ".join([program, *arguments[:2]])
    script = simple.here_document or (arguments[1] if arguments[:-1][:1] in (["-c"], ["-e"]) else "")
    command.waits = command.waits or bool(_WAITS.search(" ".join([program, *arguments[:8]])[:300]))
    if program == "cd":
        # An absolute folder is most often the checkout itself.
        command.folder = arguments[0] if arguments and not arguments[0].startswith(("/", "~", "$")) else ""
    elif program == "sed" and arguments[:1] == ["-i"] and _DELETES_LINES.fullmatch("".join(arguments[1:-1])):
        command.only_deletes = True
    elif program in ("sed", "perl") and any(map(_IN_PLACE.match, arguments)):
        _note_change(command, arguments[-1:], adds_debug_output(" ".join(arguments[:-1])))
        command.replacement = _replacement(arguments[-2]) if len(arguments) > 2 else None
    elif program in ("patch", "apply_patch") or opening.startswith("git apply"):
        command.applies_patch = True
        _note_change(command, [], adds_debug_output(script))
    elif _REVERTS.match(opening):
        command.probes = command.reverts = True
    elif program in ("cat", "tee", "echo", "printf", "cp", "mv"):
        named = arguments[-1:] if program in ("tee", "cp", "mv") else simple.redirects
        if paths := [path for path in named if not _NOT_SOURCE.search(path)]:
            # A script that writes files is a patch, to files that it does not show.
            is_patch = bool(_WRITES_FILES.search(script))
            named = [] if is_patch and not any(map(is_probe_file, _located(command, paths))) else paths
            _note_change(command, named, is_patch and adds_debug_output(script))
    elif script and _WRITES_FILES.search(script):
        _note_change(command, [], adds_debug_output(script))
    elif _is_check(program, opening, simple):
        command.checks.append(check_of(program, arguments, script, command.folder))
        command.hides_exit_code = simple.ending == "&"
        command.hides_output = simple.ending == "&" or bool(simple.redirects)


def _is_check(program: str, opening: str, simple: Simple) -> bool:
    if simple.words[:1] == ["test"]:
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
    paths = _located(command, named)
    if is_debug_output:
        command.probes = True
    elif paths and all(map(is_probe_file, paths)):
        command.probes, command.probe_file = True, paths[-1]
    else:
        command.repairs = True
        command.paths += paths
