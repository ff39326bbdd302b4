"""Which project a log's records belong to. A log names its checkout, and one repository has many."""

import mmap
import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from loopwatch.bridge.workspace import locate, project_name
from loopwatch.events.json_codec import Json

# Where agents and people keep a repository's worktrees.
_WORKTREE = re.compile(r"(?:[/\\]\.\w{1,20}[/\\]|[/\\]?\.|-)worktrees[/\\].*", re.DOTALL)
_FIRST_FOLDER = re.compile(rb'"cwd": ?"([^"\\]{1,1000})"')
# A pull request that the session opened, and what `git push` prints.
_REMOTES = (
    re.compile(rb'"prUrl": ?"(https://[^"]{1,200}?)/pull/'),
    re.compile(rb"To ((?:https://|ssh://|git@)?[\w-]{1,60}\.[\w.@:/-]{1,200})\\n [ *+]"),
)
# A link to a pull request, what `git pull` prints, and what `git remote -v` does. Any of them may concern
# another repository, so they count only if they end in the name of the checkout's folder.
_MENTIONS = (
    re.compile(rb"(https://[\w.-]{1,100}/[\w.-]{1,100}/[\w.-]{1,100})/pull/\d"),
    re.compile(rb"From ((?:https://|ssh://)?[\w-]{1,60}\.[\w.@:/-]{1,200})\\n [ *+]"),
    re.compile(rb"origin\\t([\w.@:/-]{1,200}) \(fetch\)"),
)
# How each of those begins. With this kind of match, the search is twenty times as fast as the patterns'.
_OPENINGS = BytesAhoCorasick(
    [b'"prUrl":', b"To ", b"https://", b"From ", rb"origin\t"], MatchKind.LeftmostFirst
)
# Once so many of a checkout's logs agree on its remote, the rest are not searched.
_ENOUGH_FILES = 10


class Projects:
    def __init__(self, files: Sequence[Path], as_project: str | None) -> None:
        self._files, self._as_project = files, as_project
        self._known: dict[tuple[str, object], str] = {}

    def placed(self, record: Json) -> Json:
        """The checkout stays the record's workspace, so that two checkouts' files are not taken for one."""
        is_from_log, remote = "checkout_remote" in record, record.pop("checkout_remote", None)
        if self._as_project:
            checkout = record.get("workspace") or record.get("project") or record.get("session_id")
            return record | {"project": self._as_project, "workspace": checkout}
        if not (is_from_log and isinstance(root := record.get("root"), str)):
            return record
        if (key := (root, str(remote or ""))) not in self._known:
            self._known[key] = self._project(*key)
        return record | {"project": self._known[key], "workspace": root}

    def _project(self, root: str, remote: str) -> str:
        """As the bridge would name it, so that published logs and live sessions share what they learn."""
        main = _WORKTREE.sub("", root)
        if on_disk := _project_on_disk(root) or _project_on_disk(main):
            return on_disk
        remote = remote or self._logged_remotes.get(main, "")
        return project_name(remote, Path(root)) if remote else main

    @cached_property
    def _logged_remotes(self) -> dict[str, str]:
        """For each checkout, the remote that its sessions name most often."""
        named: dict[str, Counter[str]] = defaultdict(Counter)
        for file in filter(os.path.isfile, self._files):
            with (
                suppress(OSError, ValueError),
                file.open("rb") as stream,
                mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text,
            ):
                if folder := next((match[1] for match in _FIRST_FOLDER.finditer(text, 0, 4 * 2**20)), None):
                    checkout = _WORKTREE.sub("", folder.decode())
                    if max(named[checkout].values(), default=0) < _ENOUGH_FILES:
                        named[checkout].update(_remotes_in(text, checkout))
        return {checkout: urls.most_common(1)[0][0] for checkout, urls in named.items() if urls}


def _remotes_in(text: mmap.mmap, checkout: str) -> list[str]:
    starts = [start for _, start, _ in _OPENINGS.find_matches_as_indexes(text)]
    stated, mentioned = (
        {
            m[1].decode().removesuffix(".git")
            for each in patterns
            for at in starts
            if (m := each.match(text, at))
        }
        for patterns in (_REMOTES, _MENTIONS)
    )
    return sorted({*stated, *(url for url in mentioned if url.endswith(f"/{Path(checkout).name}"))})


def _project_on_disk(root: str) -> str | None:
    if not (Path(root).is_absolute() and os.path.isdir(root)):  # noqa: PTH112 (never raises)
        return None
    with tempfile.TemporaryDirectory() as scratch:
        workspace = locate(Path(root), Path(scratch, "empty.git"))
    return workspace.project if workspace.repository else None
