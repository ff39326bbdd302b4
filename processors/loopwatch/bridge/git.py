"""Runs git, and tells whether git made a change to a file."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

_TIMEOUT_S = 10
# These would point git at another repository than the one asked for.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_READ_ONLY = ("--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "diff.autoRefreshIndex=false")
_MERGE_MARKS = ("AUTO_MERGE", "MERGE_MSG", "SQUASH_MSG")
NOT_RUN = -1


def run_git(folder: Path, *arguments: str, stdin: bytes = b"") -> tuple[int, bytes]:
    """Return the exit code and stdout. It takes no lock that the person's own git could run into."""
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    try:
        done = subprocess.run(
            ["git", *_READ_ONLY, *arguments],
            cwd=folder,
            env=environment,
            input=stdin,
            capture_output=True,
            timeout=_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired):
        return NOT_RUN, b""
    return done.returncode, done.stdout


def git_text(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    """Stdout, or nothing after a failure."""
    code, output = run_git(folder, *arguments, stdin=stdin)
    return "" if code else os.fsdecode(output).rstrip("\n")


def modified_ns(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except (OSError, ValueError):
        return 0


class _Entry(NamedTuple):
    # The commit before, the commit after, who, the date in seconds, its zone.
    fields: list[str]
    is_commit: bool


class Repository:
    def __init__(self, root: Path, git_dir: Path, common_dir: Path) -> None:
        self._root = root
        self._git_dir = git_dir
        self._objects = common_dir / "objects"
        self._reflog = git_dir / "logs" / "HEAD"

    def is_busy(self) -> bool:
        return (self._git_dir / "index.lock").exists()

    def position(self) -> int:
        """How far HEAD's log has come, for `explains`."""
        try:
            return self._reflog.stat().st_size
        except OSError:
            return 0

    def explains(self, path: str, since: int, content: str, written_ns: int) -> bool:
        """Whether git gave the file this content. To stage or commit a change does not explain it."""
        entries = self._log_entries(since)
        return (
            self._head_moved_over(path, entries)
            or self._commit_hook_was_running(entries, written_ns)
            or self._was_checked_out(path, content, written_ns)
        )

    def _log_entries(self, since: int) -> list[_Entry]:
        if self.position() <= since:
            return []
        with self._reflog.open("rb") as log:
            log.seek(since)
            lines = [os.fsdecode(line).partition("\t") for line in log.read().splitlines()]
        return [_Entry(fields.split(), action.startswith("commit")) for fields, _, action in lines]

    def _commit_hook_was_running(self, entries: list[_Entry], written_ns: int) -> bool:
        """A commit is dated from before its hooks, and logged after them."""
        if not (
            entries and entries[-1].is_commit and (date := "".join(entries[-1].fields[-2:-1])).isdecimal()
        ):
            return False
        if not int(date) * 10**9 <= written_ns <= modified_ns(self._reflog):
            return False
        hook = git_text(self._root, "rev-parse", "--git-path", "hooks/pre-commit")
        return bool(hook) and os.access(self._root / hook, os.X_OK)

    def _head_moved_over(self, path: str, entries: list[_Entry]) -> bool:
        """Checkout, pull, merge, rebase, reset."""
        moves = [entry.fields[:2] for entry in entries if not entry.is_commit]
        moves = [
            move for move in moves if len(move) == 2 and all(map(str.isalnum, move)) and move[0] != move[1]
        ]
        if not moves:
            return False
        first, last = moves[0][0], moves[-1][1]
        return (
            run_git(self._root, "diff-tree", "--quiet", "-r", first, last, "--", f":(literal){path}")[0] == 1
        )

    def _was_checked_out(self, path: str, content: str, written_ns: int) -> bool:
        """Stash, restore, conflicts: git wrote its index after the file, whose content it already had."""
        if modified_ns(self._git_dir / "index") < written_ns:
            return False
        staged = git_text(self._root, "ls-files", "--stage", "--", f":(literal){path}")
        if "\n" in staged and "\n=======" in content:
            return True
        blob = git_text(self._root, "hash-object", "--stdin", f"--path={path}", stdin=content.encode())
        if not blob or run_git(self._root, "cat-file", "-e", blob)[0]:
            return False
        # `git add` also leaves the index newer, but stores the content only after it was saved.
        was_added = blob in staged and modified_ns(self._objects / blob[:2] / blob[2:]) >= written_ns
        # A merge stores it before, though maybe within one tick of the clock.
        return not was_added or any(modified_ns(self._git_dir / name) >= written_ns for name in _MERGE_MARKS)
