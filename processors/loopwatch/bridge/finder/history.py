"""What changed before a check began to fail: since it last passed, or else by git's account."""

import re
from collections.abc import Iterator

from loopwatch.analysis.causes import Change, Clue, Unit
from loopwatch.analysis.commands import Check
from loopwatch.bridge.finder.index import Index

_MAX_CHECKS = 50
_RECENT_COMMITS = 3
# A larger change says next to nothing about any one place in it.
_MAX_FILES = 20
_HUNK = re.compile(r"^\+\+\+ b/([^\t\n]*)|^@@ -\S+ \+(\d+)(?:,(\d+))?", re.MULTILINE)
_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--dst-prefix=b/")


class History:
    """The suspects are fixed when a failure first shows. Later edits are attempts to mend it."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._passed_ns: dict[Check, int] = {}
        # For each check and test or error. They go by path and full name, since lines move.
        self._suspects: dict[tuple[Check | None, str], dict[tuple[str, str], str]] = {}

    def note_pass(self, check: Check, time_ns: int) -> None:
        self._passed_ns.pop(check, None)
        self._passed_ns = dict([*self._passed_ns.items(), (check, time_ns)][-_MAX_CHECKS:])
        self._suspects = {
            key: value for key, value in self._suspects.items() if key[0] and not check.covers(key[0], ())
        }

    def changes_before(self, check: Check | None, clue: Clue) -> list[Change]:
        key = check, clue.test or clue.message
        if check is None or key not in self._suspects:
            passes = [ns for passed, ns in self._passed_ns.items() if check and passed.covers(check, ())]
            found = dict(self._since(max(passes)) if passes else self._by_git())
            self._suspects = dict([*self._suspects.items(), (key, found)][-_MAX_CHECKS:])
        suspects = self._suspects[key]
        files = filter(None, map(self._index.file, dict.fromkeys(path for path, _ in suspects)))
        return [
            Change(unit.path, unit.start_line, unit.start_line, when)
            for file in files
            for unit in file.units
            if (when := suspects.get((unit.path, unit.full_name)))
        ]

    def _since(self, time_ns: int) -> Iterator[tuple[tuple[str, str], str]]:
        addresses = self._index.changed_since(time_ns)
        paths = {address.path for address in addresses}
        files = {path: self._index.file(path) for path in paths} if len(paths) <= _MAX_FILES else {}
        for path, position, *_ in addresses:
            if file := files.get(path):
                yield (path, file.units[position].full_name), "since_pass"

    def _by_git(self) -> Iterator[tuple[tuple[str, str], str]]:
        """A first commit adds everything, and so is no evidence."""
        commits = self._git("rev-list", "--first-parent", f"-{_RECENT_COMMITS + 1}", "HEAD").split()
        for when, base in (("committed", commits[1:][-1:]), ("uncommitted", commits[:1])):
            paths = (
                self._git("diff", "-z", "--name-only", "--no-renames", *base).split("\0")[:-1] if base else []
            )
            files = {path: file for path in paths[: 4 * _MAX_FILES] if (file := self._index.file(path))}
            if not files or len(files) > _MAX_FILES:
                continue
            units: list[Unit] = []
            for path, start, count in _HUNK.findall(
                self._git("diff", "-U0", *_PLAIN_DIFF, *base, "--", *files)
            ):
                if not start:
                    units = files[path].units if path in files else []
                    continue
                first, last = int(start), int(start) + max(int(count or 1), 1) - 1
                for unit in units:
                    if unit.start_line <= last and first <= unit.end_line:
                        yield (unit.path, unit.full_name), when

    def _git(self, *arguments: str) -> str:
        code, output = self._index.git("--literal-pathspecs", "-c", "core.quotePath=false", *arguments)
        return "" if code else output.decode(errors="replace")
