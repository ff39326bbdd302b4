"""Which project and checkout a folder belongs to, and which of its files may leave the machine."""

import os
import re
import socket
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from loopwatch.bridge.git import NOT_RUN, Repository, git_text, run_git

_ENV_FILE = re.compile(r"\.env(?:rc)?(?:[._-].*)?|.*\.env", re.IGNORECASE)
_URL = re.compile(r"[a-z][\w+.-]*://(?:.*@)?(?P<host>[^/:]+)(?::\d*)?(?P<path>/[^?#]*)?.*", re.IGNORECASE)
_SCP_LIKE = re.compile(r"(?:.*@)?(?P<host>[^/:@]+):(?P<path>[^?#]*).*")


def is_env_file(name: str) -> bool:
    return _ENV_FILE.fullmatch(name) is not None


@dataclass(frozen=True)
class Workspace:
    root: Path
    project: str
    name: str
    repository: Repository | None
    # Outside a repository these lend git an empty one, so that .gitignore files still count.
    git_options: tuple[str, ...] = ()
    # Submodules and other repositories inside it.
    _nested: dict[Path, Repository] = field(default_factory=dict)

    def admit(self, path: str | Path) -> str | None:
        """Return the file's real path from the root, or None if it must stay on the machine."""
        try:
            relative = Path(os.path.realpath(self.root / path)).relative_to(self.root)
            str(relative).encode()
        except ValueError:
            return None
        if not relative.parts or ".git" in relative.parts or is_env_file(Path(path).name):
            return None
        return None if is_env_file(relative.name) or self._is_ignored(relative) else relative.as_posix()

    def git_paths(self, *arguments: str) -> list[str]:
        """The paths that a git command lists with `-z`."""
        return git_text(self.root, *self.git_options, *arguments).split("\0")[:-1]

    def repository_of(self, path: str) -> Repository | None:
        """The innermost one that holds the file."""
        folder = self._nested_root(Path(path))
        if folder and folder not in self._nested and (found := Repository.around(folder)):
            self._nested[folder] = found
        return self._nested.get(folder) if folder else self.repository

    def _nested_root(self, path: Path) -> Path | None:
        folders = (self.root / parent for parent in path.parents[:-1])
        return next((folder for folder in folders if os.path.exists(folder / ".git")), None)  # noqa: PTH110

    def _is_ignored(self, path: Path) -> bool:
        """Where git cannot say, as in a repository of another owner, the file counts as ignored."""
        code, _ = run_git(self.root, *self.git_options, "check-ignore", "-q", f"./{path}")
        # Git refuses to answer for a submodule's file, and does not read a nested repository's own excludes.
        if code not in (0, NOT_RUN) and (nested := self._nested_root(path)):
            code, _ = run_git(nested, "check-ignore", "-q", f"./{(self.root / path).relative_to(nested)}")
        return code != 1


def locate(cwd: Path, empty_repository: Path) -> Workspace:
    repository, name = Repository.around(cwd), _local_name(cwd)
    if repository is None and (cwd / ".git").exists():
        return Workspace(cwd, name, name, None)
    if repository is None:
        if not (empty_repository / "HEAD").exists():
            run_git(empty_repository.parent, "init", "-q", "--bare", "--template=", str(empty_repository))
        return Workspace(cwd, name, name, None, (f"--git-dir={empty_repository}", f"--work-tree={cwd}"))
    root = repository.root
    remotes = git_text(root, "remote").split()
    remote = "origin" if "origin" in remotes else next(iter(remotes), None)
    url = git_text(root, "remote", "get-url", remote) if remote else ""
    return Workspace(
        root, project_name(url or str(repository.common_dir), root), _local_name(root), repository
    )


def project_name(url: str, root: Path) -> str:
    """One name for every spelling of a remote, with no user, password or token in it."""
    if not url.startswith("file://") and (remote := _URL.fullmatch(url) or _SCP_LIKE.fullmatch(url)):
        path = (remote["path"] or "").strip("/").removesuffix(".git")
        return f"{remote['host'].lower()}/{path}"[:500]
    folder = (root / url.removeprefix("file://")).resolve()
    return _local_name(folder.parent if folder.name == ".git" else folder)


def _local_name(folder: Path) -> str:
    digest = blake2b(os.fsencode(f"{socket.gethostname()}:{folder}"), digest_size=6).hexdigest()
    return f"{os.fsencode(folder.name).decode(errors='replace')}-{digest}"
