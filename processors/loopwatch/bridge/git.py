"""Runs git, and reads a repository's objects. It needs no reflog, and works with any store of refs."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_TIMEOUT_S = 10
# These would point git at another repository than the one asked for.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_READ_ONLY = ("--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "diff.autoRefreshIndex=false")
NOT_RUN = -1

_MAX_COMMITS = 100
_MAX_REFS = 100
_AUTHOR = re.compile(r"^author (.*) (\d+) [+-]\d+$", re.MULTILINE)


def run_git(folder: Path, *arguments: str, stdin: bytes = b"") -> tuple[int, bytes]:
    """Return the exit code and stdout. It takes no lock that the person's own git could run into."""
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    try:
        done = subprocess.run(
            ["git", *_READ_ONLY, *arguments],
            cwd=folder,
            # A partial clone would ask its server for each object that it lacks.
            env=environment | {"GIT_NO_LAZY_FETCH": "1"},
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


class Position(NamedTuple):
    """The commits of HEAD and of the latest stash. Each is empty if there is none."""

    head: str
    stash: str


class Commit(NamedTuple):
    id: str
    # `Name <address>`
    author: str
    authored_s: int
    message: str


class CommittedFile(NamedTuple):
    old_path: str
    path: str
    old_blob: str
    blob: str


class Repository:
    """Paths are from its own root, which for a submodule is not the workspace's."""

    def __init__(self, root: Path, git_dir: Path, common_dir: Path) -> None:
        self.root = root
        self.common_dir = common_dir
        self._git_dir = git_dir
        self._objects = common_dir / "objects"

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        places = git_text(folder, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir").split("\n")
        return cls(*((folder / place).resolve() for place in places)) if len(places) == 3 else None

    def is_busy(self) -> bool:
        return (self._git_dir / "index.lock").exists()

    def written_ns(self, *names: str) -> int:
        """When git last wrote one of these files or folders of its own."""
        return max(modified_ns(self._git_dir / name) for name in names)

    def last_used_ns(self) -> int:
        """It changes when the index or HEAD does, and is far cheaper to read than they are."""
        return self.written_ns(".", "reftable")

    def position(self) -> Position:
        return Position(*self.object_ids("HEAD", "refs/stash"))

    def object_ids(self, *names: str) -> list[str]:
        """The id for each name, such as `HEAD:a.py`. It is empty if there is no such object."""
        asked = os.fsencode("".join(name.replace("\n", "?") + "\n" for name in names))
        lines = git_text(self.root, "cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n")
        return [line if line.isalnum() else "" for line in lines + [""] * (len(names) - len(lines))]

    def blob_id(self, path: str, content: bytes) -> str:
        """The id that git would give this content. Nothing is stored."""
        return git_text(self.root, "hash-object", "--stdin", f"--path={path}", stdin=content)

    def blob(self, name: str, max_bytes: int) -> bytes | None:
        size = git_text(self.root, "cat-file", "-s", name)
        if not size or int(size) > max_bytes:
            return None
        code, content = run_git(self.root, "cat-file", "blob", name)
        return None if code else content

    def stored_ns(self, object_id: str) -> int:
        """When the object was last stored. 0 if it is in a pack, and so was fetched or is old."""
        return modified_ns(self._objects / object_id[:2] / object_id[2:]) if object_id else 0

    def has_stored_tree(self, from_ns: int, to_ns: int) -> bool:
        """A commit stores trees, which `git add` does not."""
        stored: list[str] = []
        with contextlib.suppress(OSError):
            for folder in self._objects.glob("??"):
                files = folder.iterdir() if modified_ns(folder) >= from_ns else ()
                stored += [folder.name + file.name for file in files if from_ns <= modified_ns(file) <= to_ns]
        asked, kinds = os.fsencode("\n".join(stored)), "--batch-check=%(objecttype)"
        return bool(stored) and "tree" in git_text(self.root, "cat-file", kinds, stdin=asked).split("\n")

    def has_commit_hook(self) -> bool:
        hook = git_text(self.root, "rev-parse", "--git-path", "hooks/pre-commit")
        return bool(hook) and os.access(self.root / hook, os.X_OK)

    def tips(self) -> list[str]:
        """The commits of the branches and tags that moved last."""
        order = ("--sort=-committerdate", f"--count={_MAX_REFS}")
        return git_text(self.root, "for-each-ref", *order, "--format=%(objectname)").split()

    def commits(self, old_head: str, head: str, paths: Iterable[str], since_s: float) -> list[Commit]:
        """What HEAD has gained that changes one of the paths, oldest first and without merges."""
        lines = [head, *([f"^{old_head}"] if old_head else []), "--"]
        lines += [f":(literal){path}" for path in paths if "\n" not in path]
        limits = ("--no-merges", "--full-history", f"--max-count={_MAX_COMMITS}", f"--max-age={int(since_s)}")
        arguments = ("rev-list", "--header", "--topo-order", "--reverse", *limits, "--stdin")
        commits = []
        for entry in git_text(self.root, *arguments, stdin=os.fsencode("\n".join(lines))).split("\0"):
            headers, _, message = entry.partition("\n\n")
            if author := _AUTHOR.search(headers):
                commits.append(Commit(headers.split()[0], author[1], int(author[2]), message))
        return commits

    def changed_files(self, commit: str) -> Iterator[CommittedFile]:
        """The files that the commit changes or renames, but not those that it adds or deletes."""
        options = ("-r", "-z", "-M", "--no-commit-id", "--diff-filter=MR")
        fields = iter(git_text(self.root, "diff-tree", *options, commit).split("\0")[:-1])
        for summary in fields:
            _, _, old_blob, blob, status = summary.split()
            old_path = next(fields)
            yield CommittedFile(old_path, next(fields) if status[0] == "R" else old_path, old_blob, blob)
