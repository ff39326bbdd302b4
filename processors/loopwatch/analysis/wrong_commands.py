"""Tells a command that was put wrongly from one that found a fault, and sees which later command mends it.

Commands are compared by their head: the program with its launcher and subcommands, as in `uv run pytest`.
Files, numbers and other arguments change from one session to the next, so they are left out.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from loopwatch import toolchains
from loopwatch.analysis.failures import without_colour
from loopwatch.analysis.shell import steps

_MAX_COMMAND_CHARS = 4000
_MAX_STEPS = 8
_MAX_WORDS = 24
_MAX_WORD_CHARS = 120
_MAX_SUBCOMMANDS = 2
_END_CHARS = 1500
_END_LINES = 6

_SUBCOMMAND = re.compile(r"(?![0-9a-f]{7,}+$)[a-z][a-z0-9:_-]{0,40}+")
# After a test runner or a linter, any other plain word is a folder.
_MODE = re.compile("check|run|format|lint")
_ONLY_WRAPS = re.compile(r"time|timeout|nice|nohup|\d++[smh]?")
_PLUMBING = frozenset({"", "cd", "echo", "head", "tail", "true", "sleep", "for", "done", "fi", "tee", "wc"})
_NAME = re.compile(r"[\w@./:=+-]++")
_LETTERS = re.compile(r"[A-Z]?[a-z]++|[A-Z]++")

_NO_SUCH_PROGRAM = re.compile(r"command not found|: not found$|is not recognized as", re.IGNORECASE)
NO_SUCH_PATH = re.compile(r"no such file|(?:file|path|directory) (?:does not exist|not found)|enoent", re.I)
# For lines in lower case, which is several times faster than ignoring case.
_MISUSE = re.compile(
    r"(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected|unsupported|no such|missing|bad) (?:\S{1,12} )?"
    r"(?:flag|option|argument|(?:sub)?command|script|task|target|choice|switch|field|service|lifecycle|url)"
    r"|no (?:task|rule to make|module named|projects? matched|upstream branch|go files|configuration file)"
    r"|(?:script|task|command|recipe) [^\n]{0,60}not found|does not contain recipe|is not a \w{1,12} command"
    r"|(?:cannot|could not|couldn't) find (?:module|package|main module|a script|a package\.json|.?cargo\.)"
    r"|did not match any packages|does not contain main module|cannot locate tasks"
    r"|flag provided but not defined|externally-managed-environment|permission denied$|are not trusted"
    rf"|{_NO_SUCH_PROGRAM.pattern}|{NO_SUCH_PATH.pattern}"
)
# How a task runner shows the command that it starts. Gradle puts the same sign before a sentence.
_ECHO = re.compile(r"(?:\[[^\]]{1,60}\] )?[$>] (?![A-Z][a-z])")
_SHORT_OPTION = re.compile(r"-- (?<=option -- )'?(\w)'?$")
_ERROR_WORD = re.compile(r"error|fail|fatal|cannot|could ?n|unable|refused|denied", re.IGNORECASE)

# A command with one of these words finds out how to do the job, or gives it up. It does not do it.
_LOOKS = re.compile(
    "help|version|list|ls|tasks|status|info|which|cat|grep|rg|find|abort|continue|dry|collect"
)
_READS_HISTORY = re.compile("git (?:log|diff|show|blame|branch)")
_JOBS = {
    word: job
    for job, words in {
        "test": "test tests spec unit jest vitest mocha pytest rspec phpunit",
        "lint": "lint eslint biome ruff clippy rubocop format fmt prettier",
        "build": "build compile typecheck types tsc mypy pyright",
    }.items()
    for word in words.split()
}
_DESTROYS = re.compile(
    "rm|rmdir|del|delete|remove|drop|truncate|prune|purge|destroy|reset|clean|restore|revert|checkout|stash|dd"
    "|p?kill|killall|mkfs|shred|flush|down|wipe|uninstall|sudo|chmod|chown|mv|force|hard|amend|approve"
)
_HANDS_WORK_ON = re.compile("commit|push|pull|merge|rebase|tag|publish|deploy|release|apply|upload|send")
_AVOIDS_CHECK = re.compile(
    "skip|ignore|exclude|deselect|insecure|unsafe|bypass|disable|allow|hooks|husky|gpgsign|break|update"
    "|snapshot|zero|under|warnings|no|nocheck|noverify|without|not"
)
_HARMLESS_FLAGS = frozenset({"--noEmit", "--no-pager", "--no-daemon", "--no-color", "--nocapture"})
# Too short to judge, and often `--force`, `--no-verify`, `--update`, `--insecure` or `--exclude-task`.
_DOUBTFUL_FLAG = re.compile(r"-[a-zA-Z]{0,3}[fnukxD][a-zA-Z]{0,3}")
# A command with one of these edits files, fetches or runs any script, so its words do not show what it does.
_OPAQUE = frozenset({"sed", "perl", "curl", "wget", "ssh", "eval", "-c", "-e", "-"})
_OWN_MACHINE = re.compile(r"/(?:home|Users|tmp)/|\$\(|`")


class Call(NamedTuple):
    """One step of a command line."""

    # Where an earlier `cd` took it, from the checkout's root.
    folder: str
    words: tuple[str, ...]
    head_length: int

    @property
    def head(self) -> tuple[str, ...]:
        return self.words[: self.head_length]

    def shown(self, words: tuple[str, ...]) -> str:
        return f"cd {self.folder} && " * bool(self.folder) + " ".join(words)


class Misuse(NamedTuple):
    """What a failed call has in common with every call that would fail alike."""

    call: Call
    # The words that such a call starts with, and the flags that it has further on.
    opening: tuple[str, ...]
    flags: tuple[str, ...]
    complaint: str
    # Whether the complaint is about the command itself. If not, it may be a verdict on the code.
    is_plain: bool

    @property
    def text(self) -> str:
        return self.call.shown(self.opening + self.flags)

    def covers(self, call: Call) -> bool:
        return (
            call.folder == self.call.folder
            and call.words[: len(self.opening)] == self.opening
            and set(self.flags) <= {word.partition("=")[0] for word in call.words}
        )


@lru_cache(maxsize=16)
def calls_in(command: str, root: str | None) -> tuple[Call, ...]:
    root = (root or "").rstrip("/")
    calls, folder = [], ""
    for step in steps(command[:_MAX_COMMAND_CHARS]):
        words = [word[:_MAX_WORD_CHARS] for word in step.words]
        if root:
            words = ["." if word == root else word.replace(f"{root}/", "") for word in words]
        if step.program == "cd":
            folder = words[-1].removeprefix("./").rstrip("/").removeprefix(".")
        # After `||` a failure is expected, and no exit code is this step's.
        if step.program in _PLUMBING or step.ending == "||":
            continue
        is_check = toolchains.CHECK_COMMAND.fullmatch(step.program)
        takes_files = is_check and not toolchains.HAS_SUBCOMMANDS.fullmatch(step.program)
        subcommand = _MODE if takes_files else _SUBCOMMAND
        subcommands = list(takewhile(subcommand.fullmatch, step.arguments[:_MAX_SUBCOMMANDS]))
        wrappers = len(list(takewhile(_ONLY_WRAPS.fullmatch, words[:-1])))
        head_length = len(words) - len(step.arguments) + len(subcommands) - wrappers
        calls.append(Call(folder, tuple(words[wrappers:][:_MAX_WORDS]), max(1, head_length)))
    return tuple(calls[:_MAX_STEPS])


def read_misuse(
    calls: tuple[Call, ...], output: str, exit_code: int | None, has_faults: bool
) -> Misuse | None:
    """`has_faults` says that the output shows failures in the project's code."""
    if not calls or not (exit_code or len(output) <= 4 * _END_CHARS):
        return None
    lines = list(islice(_telling(_lines(output[:_END_CHARS])), _END_LINES if exit_code else 2))
    if exit_code:
        lines += reversed(list(islice(_telling(reversed(_lines(output[-_END_CHARS:]))), _END_LINES)))
    for line in lines:
        if _MISUSE.search(line.lower()):
            if _NO_SUCH_PROGRAM.search(line) and _names(line, ("timeout",)):
                # The machine lacks the wrapper, which says nothing about the command inside it.
                return None
            misuse = _blame(calls, line)
            # Behind `| tail` the exit code says nothing, and the words may be a file's content.
            if exit_code or (
                misuse.opening != misuse.call.head or misuse.flags or _names(line, misuse.opening)
            ):
                return misuse
    if not exit_code or has_faults or not (complaint := next(filter(_ERROR_WORD.search, lines), None)):
        return None
    return Misuse(calls[-1], calls[-1].head, (), complaint, is_plain=False)


def _lines(text: str) -> list[str]:
    return without_colour(text).splitlines()


def _telling(lines: Iterable[str]) -> Iterator[str]:
    lines = (line.strip()[:300] for line in lines)
    # getopt writes `-A` as `-- A`.
    return (
        _SHORT_OPTION.sub(lambda option: f"-{option[1]}", line)
        for line in lines
        if line and not _ECHO.match(line)
    )


def _names(complaint: str, words: tuple[str, ...]) -> bool:
    return not {name.strip(".:") for name in _NAME.findall(complaint)}.isdisjoint(words)


def _blame(calls: tuple[Call, ...], complaint: str) -> Misuse:
    """Go by the word of the command that the complaint names."""
    names = {name.rstrip(".:") for name in _NAME.findall(complaint)}
    if _NO_SUCH_PROGRAM.search(complaint):
        for call in calls:
            if at := next((at for at, word in enumerate(call.head, 1) if word in names), None):
                return Misuse(call, call.words[:at], (), complaint, is_plain=True)
    for call in calls:
        for at, word in reversed(list(enumerate(call.words))[1:]):
            if (name := word.partition("=")[0]) in names and name.strip("-."):
                if name.startswith("-") and at >= call.head_length:
                    return Misuse(call, call.head, (name,), complaint, is_plain=True)
                return Misuse(call, call.words[: max(at + 1, call.head_length)], (), complaint, is_plain=True)
    call = next((call for call in calls if call.words[0] in names), calls[-1])
    return Misuse(call, call.head, (), complaint, is_plain=True)


def mended_form(misuse: Misuse, right: Call) -> str | None:
    """If `right` is another try at the same job, and fit to teach, return what to type instead."""
    wrong = misuse.call
    old, new = _vocabulary(wrong.words), _vocabulary(right.words)
    old_jobs, new_jobs = _jobs(wrong), _jobs(right)
    is_alike = 2 * len(old & new) >= min(len(old), len(new))
    if misuse.covers(right) or not (old_jobs & new_jobs if old_jobs and new_jobs else is_alike):
        return None
    options = tuple(word for word in right.words if word.startswith("-"))
    if any(map(_LOOKS.fullmatch, _vocabulary(right.head + options) - old)):
        return None
    if any(map(_HANDS_WORK_ON.fullmatch, _vocabulary(right.head) - old)):
        return None
    length = len(misuse.opening)
    if not _names(misuse.complaint, wrong.words) and wrong.head[-1] not in right.words:
        # Nothing was said against its subcommand, so a command with another one does another job.
        return None
    if right.words[: length - 1] != misuse.opening[:-1]:
        length = 0
    elif len(right.words) < length:
        # As `npm run`, which lists the scripts.
        return None
    if wrong.head[-1] in right.words:
        # New options may stand before the subcommand, as in `pnpm --filter web test`.
        length = max(length, right.words.index(wrong.head[-1]) + 1)
    kept = set(wrong.words[len(misuse.opening) :])
    form = tuple(word for word in right.words[: max(length, right.head_length)] if word not in kept)
    if not is_alike or (form == misuse.opening and right.folder == wrong.folder):
        form += _added_options(wrong, right)
    if not misuse.is_plain and right.words[-len(wrong.words) :] != wrong.words:
        # The failure may have been deserved, so only the same command, started in another way, mends it.
        return None
    added = tuple(word for word in right.words if word not in wrong.words)
    if not form or (not misuse.is_plain and any("=" in word for word in added)):
        return None
    if _NO_SUCH_PROGRAM.search(misuse.complaint):
        # No check ran, so no other new word can have got round one.
        added = tuple(word for word in added if word in form)
    return right.shown(form) if _is_fit_to_teach(right.folder, form, added) else None


def _jobs(call: Call) -> set[str]:
    return {_JOBS[word] for word in _vocabulary(call.head) if word in _JOBS}


def _added_options(wrong: Call, right: Call) -> tuple[str, ...]:
    pairs = list(zip(right.words, right.words[1:], strict=False))[right.head_length - 1 :]
    return tuple(word for before, word in pairs if word not in wrong.words and "-" in (word[:1], before[:1]))


def _is_fit_to_teach(folder: str, words: tuple[str, ...], added: tuple[str, ...]) -> bool:
    """No command that destroys anything, no new words that get round a check, and no path of one machine."""
    return not (
        any(map(_DESTROYS.fullmatch, _vocabulary(words + added)))
        or any(map(_AVOIDS_CHECK.fullmatch, _vocabulary(set(added) - _HARMLESS_FLAGS)))
        or any(map(_DOUBTFUL_FLAG.fullmatch, added))
        or any(map(_OWN_MACHINE.search, (folder, *added)))
    )


def is_fit_to_add(call: Call) -> bool:
    """Whether an agent may be told to run it, although it had not meant to. Only a person asks for a push."""
    return (
        _is_fit_to_teach(call.folder, call.words, call.words)
        and _OPAQUE.isdisjoint(call.words)
        and not any(map(_HANDS_WORK_ON.fullmatch, _vocabulary(call.words)))
    )


def only_looks(call: Call) -> bool:
    # A file's name, such as `test_list.py`, says nothing about the command.
    option = tuple(word for word in call.words[call.head_length :][:1] if word.startswith("-"))
    return bool(_READS_HISTORY.match(" ".join(call.head))) or any(
        map(_LOOKS.fullmatch, _vocabulary(call.head + option))
    )


def _vocabulary(words: Iterable[str]) -> set[str]:
    return {part.lower() for word in words for part in _LETTERS.findall(word)}
