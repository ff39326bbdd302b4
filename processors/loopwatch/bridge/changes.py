"""Finds what has happened to a workspace's files with no edit tool: saves, renames and people's commits."""

from collections.abc import Collection, Iterator
from pathlib import PurePath

from rapidfuzz.distance import Indel

from loopwatch.analysis.lines import diff_lines, split_lines
from loopwatch.analysis.replacements import with_line_ends_of
from loopwatch.bridge.authorship import Change, GitRole, Moment, git_role
from loopwatch.bridge.files import (
    CLOCK_SLACK_S,
    MAX_FILE_BYTES,
    MAX_FILES,
    Files,
    KnownFile,
    add_digest,
    as_text,
    digest_of,
    edit_record,
    if_text,
    stamp_of,
)
from loopwatch.bridge.git import Commit, CommittedFile, Position, Repository, git_text
from loopwatch.bridge.workspace import Workspace
from loopwatch.events.json_codec import Json
from loopwatch.languages import language_of

# Of its lines, for a new file to be one that has gone.
_MIN_SIMILARITY = 0.6
_MAX_COMPARISONS = 500


class Changes:
    def __init__(self, workspace: Workspace, files: Files, positions: dict[str, Position]) -> None:
        self._workspace, self._files = workspace, files
        # By each repository's folder: where it stood when the files were last accounted for.
        self._positions = positions
        self._repositories: dict[Repository, int] = {}
        for path in {PurePath(path).parent: path for path in files.known}.values():
            self.follow_repository_of(path)

    def follow_repository_of(self, path: str) -> Repository | None:
        repository = self._workspace.repository_of(path)
        if repository and repository not in self._repositories:
            self._repositories[repository] = 0
            self._positions.setdefault(self._key(repository), repository.position())
        return repository

    def git_activity(self) -> list[int]:
        """Empty unless git has been used since the last look."""
        return [
            at_ns for one, seen_ns in self._repositories.items() if (at_ns := one.last_used_ns()) != seen_ns
        ]

    def is_git_busy(self) -> bool:
        return any(repository.is_busy() for repository in self._repositories)

    def look(self, moment: Moment, wanted: Collection[str]) -> list[Json]:
        """Account for the watched files and the `wanted` ones, unless an edit is about to."""
        used_ns = {repository: repository.last_used_ns() for repository in self._repositories}

        def due(everything: bool) -> list[str]:
            changed = (path for path, _ in self._files.changed() if path not in moment.being_edited)
            return [
                path for path in changed if everything or path in wanted or self._files.known[path].writer
            ]

        if used_ns == self._repositories and not due(everything=False):
            return []
        # Git writes files before it moves HEAD, so the files are listed after HEAD is read.
        now = {repository: repository.position() for repository in used_ns}
        moved = [one for one, position in now.items() if position != self._positions[self._key(one)]]
        renames = list(self._renames(due(everything=False)))
        saves: list[Json] = []
        is_settled = True
        for path in due(everything=bool(moved)):
            is_settled &= self._account_for(path, moment, now, saves)
        if not is_settled:
            return renames + saves
        old_paths = {record["renamed_from"]: record["file_path"] for record in renames}
        commits = [record for one in moved for record in self._commits(one, now[one], moment, old_paths)]
        self._repositories |= used_ns
        self._positions |= {self._key(repository): position for repository, position in now.items()}
        # A commit is judged while the lines that it replaces are still the agent's.
        return renames + commits + saves

    def record(self, change: Change, moment: Moment, since: Position | None = None) -> Json:
        return self._record(change, moment, {}, since)

    def _account_for(
        self, path: str, moment: Moment, now: dict[Repository, Position], found: list[Json]
    ) -> bool:
        """Return False if the change must wait."""
        files = self._files
        before, (stamp, after) = files.content(path), files.read(path)
        if path not in files.known:
            return True
        if stamp is None:
            # It may be in the middle of a save, or on another branch.
            files.known[path].stamp = None
            return True
        if after != before:
            change = Change(path, before, after, stamp.written_ns, stamp.written_ns)
            if moment.must_wait(change):
                return False
            if self._workspace.admit(path) != path:
                files.forget(path)
                return True
            found.append(self._record(change, moment, now))
        files.note(path, stamp, after).is_published |= after != before
        return True

    def _record(
        self, change: Change, moment: Moment, now: dict[Repository, Position], since: Position | None = None
    ) -> Json:
        file, role = self._files.known.get(change.path) or KnownFile(None, ""), GitRole.NONE
        if repository := self.follow_repository_of(change.path):
            inner = change._replace(path=self._path_in(repository, change.path))
            since = since or self._positions[self._key(repository)]
            role = git_role(repository, since, now.get(repository) or repository.position(), file, inner)
        actor = moment.author(change, role)
        file.was_changed_by_hook = role is GitRole.COMMIT_HOOK
        # A commit of content that is accounted for tells nothing new. One that git brought may.
        is_from_git = role is GitRole.REPLACED or (role is GitRole.COMMITTED and actor == "tool")
        if actor == "agent" or not (is_from_git or change.before is None):
            file.remember(change.after)
        return edit_record(change.path, actor, as_text(change.before), as_text(change.after))

    def _key(self, repository: Repository) -> str:
        return self._path_from(repository, ".")

    def _path_in(self, repository: Repository, path: str) -> str:
        return (self._workspace.root / path).relative_to(repository.root).as_posix()

    def _path_from(self, repository: Repository, path: str) -> str:
        return (repository.root / path).relative_to(self._workspace.root).as_posix()

    def _renames(self, changed: list[str]) -> Iterator[Json]:
        files, root = self._files, self._workspace.root
        gone = [path for path in changed if files.known[path].writer and not stamp_of(root / path)]
        if not gone:
            return
        since_ns = min(stamp.changed_ns for path in gone if (stamp := files.known[path].stamp))
        contents = {
            path: content for path in self._new_files(gone, since_ns) if (content := files.read(path)[1])
        }
        digests = {digest_of(content): path for path, content in contents.items()}
        for number, old_path in enumerate(gone):
            known, path = files.content(old_path), digests.get(files.known[old_path].digest)
            if path not in contents and known and number * len(contents) <= _MAX_COMPARISONS:
                path = _most_similar(known, contents)
            if (
                path in contents
                and path
                and _is_no_backup(old_path, path)
                and self._workspace.admit(path) == path
            ):
                del contents[path]
                files.rename(old_path, path)
                yield edit_record(path, "tool", as_text(known), as_text(known)) | {"renamed_from": old_path}

    def _new_files(self, gone: list[str], since_ns: int) -> list[str]:
        """Untracked files, and those added since the last look. Outside a repository, those nearby."""
        root, paths = self._workspace.root, []
        for repository in {self._workspace.repository_of(path) for path in gone} & self._repositories.keys():
            assert repository is not None
            head = self._positions[self._key(repository)].head
            added = (
                ("diff", "--name-only", "--no-renames", "--diff-filter=A", head) if head else ("ls-files",)
            )
            for listing in (added, ("ls-files", "--others", "--exclude-standard")):
                listed = git_text(repository.root, *listing, "-z").split("\0")[:-1]
                paths += [self._path_from(repository, path) for path in listed]
        if not self._workspace.repository:
            folders = {(root / path).parent for path in gone}
            paths += [file.relative_to(root).as_posix() for folder in folders for file in folder.glob("*")]
        watched = {path for path, file in self._files.known.items() if file.writer and file.stamp}
        stamps = ((path, stamp_of(root / path)) for path in paths if path not in watched)
        return [path for path, stamp in stamps if stamp and stamp.changed_ns >= since_ns][:MAX_FILES]

    def _commits(
        self, repository: Repository, now: Position, moment: Moment, old_paths: dict[str, str]
    ) -> Iterator[Json]:
        known = self._files.known
        names = old_paths | {path: path for path, file in known.items() if file.writer}
        watched = {
            self._path_in(repository, name): path
            for name, path in names.items()
            if path in known and (self._workspace.root / name).is_relative_to(repository.root)
        }
        old_head = self._positions[self._key(repository)].head
        if not watched or now.head in ("", old_head):
            return
        since_s = min(known[path].first_written_s for path in watched.values())
        for commit in repository.commits(old_head, now.head, watched, since_s):
            for changed in repository.changed_files(commit.id):
                path = watched.get(changed.path) or watched.get(changed.old_path)
                if path and (record := self._committed_change(repository, commit, changed, path, moment)):
                    yield record

    def _committed_change(
        self, repository: Repository, commit: Commit, changed: CommittedFile, path: str, moment: Moment
    ) -> Json | None:
        file = self._files.known[path]
        # A commit's date counts only seconds.
        was_here = 0 < repository.stored_ns(commit.id) / 1e9 < file.first_written_s - CLOCK_SLACK_S
        if was_here or commit.authored_s < int(file.first_written_s) or changed.old_blob == changed.blob:
            return None
        old, new = (
            if_text(repository.blob(blob, MAX_FILE_BYTES)) for blob in (changed.old_blob, changed.blob)
        )
        if old is None or new is None:
            return None
        model = as_text(self._files.content(path)) or ""
        before, after = (with_line_ends_of(model, content.decode(errors="replace")) for content in (old, new))
        # By its lines, so that a rebased copy of a commit is known too.
        digest = _digest_of_change(before, after)
        is_new = digest not in file.committed_changes and (not file.has_held(new) or file.goes_back(old, new))
        add_digest(file.committed_changes, digest)
        self._files.unstored.add(path)
        if is_new and moment.is_by_person(commit) and self._workspace.admit(path) == path:
            return edit_record(path, "user", before, after) | {"commit": commit.id}
        return None


def _digest_of_change(before: str, after: str) -> str:
    old, new = split_lines(before), split_lines(after)
    hunks = [(old[h.old_start : h.old_end], new[h.new_start : h.new_end]) for h in diff_lines(old, new)]
    return digest_of(ascii(hunks).encode())


def _most_similar(content: bytes, candidates: dict[str, bytes]) -> str | None:
    lines = content.splitlines()
    scores = {
        path: Indel.normalized_similarity(lines, other.splitlines(), score_cutoff=_MIN_SIMILARITY)
        for path, other in candidates.items()
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] else None


def _is_no_backup(old_path: str, path: str) -> bool:
    """An editor may save by first renaming the file to `cart.py~` or `cart.bak`."""
    return PurePath(path).suffix == PurePath(old_path).suffix or language_of(path) is not None
