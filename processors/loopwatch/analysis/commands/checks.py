"""A check is a program and what it is pointed at. Flags that only change its report are left out."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

_MAX_TARGETS = 8
_MAX_TARGET_CHARS = 160

# These check everything when they are given no target.
_TOOLS = re.compile(
    r"py\.?test|unittest|tox|nox|ruff|flake8|pylint|mypy|pyright|tsc|eslint|jest|vitest|mocha|rspec|phpunit"
    r"|ctest|lint|runtests(?:\.py)?|tests?|(?:go|cargo|dotnet|deno|bun) (?:test|build|check|vet|clippy)"
    r"|(?:npm|pnpm|yarn|make|mvnw?|gradlew?)(?: (?:test|build|check|lint|typecheck|compile|verify|all)\S*)?"
)
_RUNS_TESTS = re.compile(r"test|spec|jest|mocha|phpunit|[tn]ox")
_HAVE_SUBCOMMANDS = re.compile(r"go|cargo|dotnet|deno|bun|npm|pnpm|yarn|make|mvnw?|gradlew?|git|pip3?|docker")
_TAKE_A_VALUE = re.compile(
    r"-[pnjWo]|--(?:tb|verbosity|settings|parallel|maxfail|color|reporter|timeout|config)"
)
_FILTERS = re.compile(
    r"-[kmt]|-run|--(?:grep|deselect|ignore|lf|last-failed|collect-only|co|version|help)(?:=.*)?"
)
_EVERYTHING = ("", ".", "...", "run", "check")


class Check(NamedTuple):
    program: str
    targets: tuple[str, ...] = ()
    # Empty if the command does not say.
    folder: str = ""

    @property
    def is_test_or_build(self) -> bool:
        return bool(_TOOLS.fullmatch(self.program))

    @property
    def runs_tests(self) -> bool:
        return self.is_test_or_build and bool(_RUNS_TESTS.search(self.program))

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


def check_of(program: str, arguments: list[str], script: str, folder: str) -> Check:
    targets = []
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if _FILTERS.fullmatch(word) or not (word.startswith("-") or _TAKE_A_VALUE.fullmatch(previous)):
            target = word.removeprefix("./").removesuffix("/...").rstrip("/")
            if target not in _EVERYTHING or (target == "check" and program != "ruff"):
                targets.append(target)
    if targets and _HAVE_SUBCOMMANDS.fullmatch(program):
        program = f"{program} {targets.pop(0)}"
    elif targets and program in ("python", "bash", "sh", "node") and not script:
        program = targets.pop(0).rpartition("/")[2]
    if script:
        targets = [script]
    if len(targets) > _MAX_TARGETS:
        targets[_MAX_TARGETS - 1 :] = [_digest(" ".join(targets))]
    return Check(_short(program), tuple(map(_short, targets)), _short(folder.strip("./")))


def _short(text: str) -> str:
    return text if len(text) <= _MAX_TARGET_CHARS else _digest(text)


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
