"""Which project and checkout a folder belongs to, and which of its files may leave the machine."""

import os
import re
import socket
from dataclasses import dataclass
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

    def admit(self, path: str | Path) -> str | None:
        """Return the file's real path from the root, or None if it must be skipped."""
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

    def _is_ignored(self, path: Path) -> bool:
        code, _ = run_git(self.root, *self.git_options, "check-ignore", "-q", f"./{path}")
        if code not in (0, 1, NOT_RUN) and self.repository:
            # Only a submodule itself answers for its files.
            code, _ = run_git(self.root / path.parent, "check-ignore", "-q", f"./{path.name}")
        # Where git cannot say, the file stays on the machine.
        return code != 1


def locate(cwd: Path, empty_repository: Path) -> Workspace:
    places = git_text(cwd, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir").split("\n")
    if len(places) != 3:
        if not (empty_repository / "HEAD").exists():
            run_git(empty_repository.parent, "init", "-q", "--bare", "--template=", str(empty_repository))
        name = _local_name(cwd)
        return Workspace(cwd, name, name, None, (f"--git-dir={empty_repository}", f"--work-tree={cwd}"))
    root, git_dir, common_dir = ((cwd / place).resolve() for place in places)
    remotes = git_text(root, "remote").split()
    url = (
        git_text(root, "remote", "get-url", "origin" if "origin" in remotes else remotes[0])
        if remotes
        else ""
    )
    project = project_name(url or str(common_dir), root)
    return Workspace(root, project, _local_name(root), Repository(root, git_dir, common_dir))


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
