"""Who changed a file, when no edit tool has said so. Nothing else in the bridge decides that.

Only `user` makes a correction, so every doubt ends in another answer. The first row that fits holds:

    an agent's command ran                 agent if it is seen to write the file, or to discard work with git;
                                           tool for other uses of git and for formatters; else unknown
    git made the content                   tool; but a path that is restored counts as saved
    `loopwatch check` finds it             agent
    the earlier content is not known       unknown
    an agent had written within 3 s        tool (a formatter hook), if that agent's turn goes on
    a session works and announces nothing  unknown
    otherwise                              user

The last three wait, while they can, for a hook that settles them. Git's part is read from its objects and
from when they were stored: git writes a file from a blob that it has, and stores a save only afterwards.
"""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import NamedTuple

from loopwatch.agents.hooks import HookCall, Phase
from loopwatch.bridge.files import MAX_FILE_BYTES, KnownFile
from loopwatch.bridge.git import Commit, Position, Repository
from loopwatch.bridge.sessions import Command, Session, names_file
from loopwatch.events.wire import Actor

_FORMATTER_S = 3
# From the start of a commit to a hook's rewrite.
_COMMIT_HOOK_NS = 60 * 10**9
_SWITCHES = ("pull", "merge", "rebase", "checkout", "switch", "reset")
_MERGE_MARKS = ("AUTO_MERGE", "MERGE_MSG", "SQUASH_MSG")
# In the name or address of a commit's author or co-author. A person who matches is only overlooked.
_MACHINE = re.compile(
    r"bot\b|github-actions|noreply@(?:anthropic|openai)|^claude <|\b(?:claude (?:code|opus|sonnet|haiku)"
    r"|aider|codex|copilot|cursor(?:agent)?|gemini|qwen|opencode|openhands|cline|ampcode|windsurf|devin[- ]ai"
    r"|agent)\b",
    re.IGNORECASE,
)
_CO_AUTHOR = re.compile(r"^ *+co-(?:authored|developed)-by: *+(.*)", re.IGNORECASE | re.MULTILINE)
_AGENT_MARK = re.compile(
    r"^[^\w\n]{0,12}(?:aider: |(?:generated|made)[- ](?:with|by)\b"
    r"|(?:assisted-by|ai-[a-z]++|[a-z]++-(?:checkpoint|session|thread-id)):)",
    re.IGNORECASE | re.MULTILINE,
)


class Change(NamedTuple):
    path: str
    # None is content that is not known, or is no text.
    before: bytes | None
    after: bytes | None
    # It was made between these times. They differ only if the file has been written again since.
    earliest_ns: int
    latest_ns: int


class GitRole(Enum):
    NONE = auto()
    # Checkout, pull, merge, rebase, stash.
    REPLACED = auto()
    COMMIT_HOOK = auto()
    # It looks like a save that was committed at once, but so may a cherry-pick.
    COMMITTED = auto()
    # Uncommitted work was dropped: all of it, as by `reset --hard`, or that of chosen paths.
    RESET = auto()
    RESTORED = auto()


class Moment:
    """What the agents of a workspace are doing when a change is found: at a hook call, a check or a save."""

    def __init__(
        self,
        sessions: Collection[Session],
        commands: Sequence[Command],
        being_edited: Collection[str],
        now_s: float,
        call: HookCall | None = None,
        check: Command | None = None,
    ) -> None:
        self.commands, self.being_edited, self._check = commands, being_edited, check
        self.is_check = check is not None
        working = [session for session in sessions if session.is_working(now_s)]
        caller = next((one for one in working if call and one.id == call.session_id), None)
        is_prompt = call is not None and call.phase is Phase.PROMPT
        # A prompt shows that the turn before it was cut short, most often in order to change something.
        writers = [one for one in working if one.has_just_written and not is_prompt]
        self._formatting_until_s = max((one.last_call_s + _FORMATTER_S for one in writers), default=0)
        self._writer_goes_on = caller in writers
        # A session with the prompt hook also reports each call's end, so at its own hook nothing is open.
        self._has_unseen_work = any(
            not one.reports_starts
            and (one.reports_prompts or not is_prompt)
            and not (one is caller and one.reports_prompts and not one.has_background_work)
            for one in working
        )
        starts_command = bool(call and call.tool and call.tool.writes_anywhere)
        self._can_wait = not (commands or check or is_prompt or starts_command)

    def must_wait(self, change: Change) -> bool:
        """Whether a later hook will know better."""
        may_be_formatted = self._may_be_formatted(change) and not self._writer_goes_on
        return self._can_wait and (self._has_unseen_work or may_be_formatted)

    def author(self, change: Change, git: GitRole) -> Actor:
        if self.commands:
            return _command_author(change.path, git, self.commands)
        if check := self._check:
            if change.latest_ns / 1e9 > (check.started_s or 0):
                return _command_author(change.path, git, [check])
            return "tool" if git in (GitRole.REPLACED, GitRole.COMMIT_HOOK) else "agent"
        if git not in (GitRole.NONE, GitRole.RESTORED):
            return "tool"
        if change.before is None or change.after is None or change.path in self.being_edited:
            return "unknown"
        if self._may_be_formatted(change):
            return "tool"
        return "unknown" if self._has_unseen_work else "user"

    def command_behind(self, path: str) -> Command | None:
        """The command that an `agent` or `tool` change is laid to, so that its session hears of it."""
        commands = [*self.commands, *([self._check] if self._check else [])]
        return max(reversed(commands), key=lambda one: (names_file(one.text, path), one.edits), default=None)

    def is_by_person(self, commit: Commit) -> bool:
        """A person commits an agent's work too, so the caller also asks whether the content is new."""
        names = [commit.author, *_CO_AUTHOR.findall(commit.message)]
        if any(map(_MACHINE.search, names)) or _AGENT_MARK.search(commit.message):
            return False
        return not any(_may_have_made(command, commit) for command in self.commands)

    def _may_be_formatted(self, change: Change) -> bool:
        return change.latest_ns / 1e9 < self._formatting_until_s


def _command_author(path: str, git: GitRole, commands: Sequence[Command]) -> Actor:
    """The person may also save a file while a command runs."""
    naming = [command for command in commands if names_file(command.text, path)]
    restoring = [step for command in commands for step in command.restoring_steps]
    # An edit on top of another tree cannot be told apart from what git brought.
    is_other_tree = git is GitRole.REPLACED and any(command.git_steps(*_SWITCHES) for command in commands)
    is_edited = any(command.edits for command in naming) and not is_other_tree
    if is_edited or any(names_file(step, path) for step in restoring):
        return "agent"
    if git in (GitRole.RESET, GitRole.RESTORED):
        return "agent" if restoring else "tool"
    if git in (GitRole.REPLACED, GitRole.COMMIT_HOOK) or any(command.formats for command in commands):
        return "tool"
    return "agent" if naming or any(command.edits for command in commands) else "unknown"


def _may_have_made(command: Command, commit: Commit) -> bool:
    only_fetches = command.git_steps(*_SWITCHES)
    if only_fetches and not command.git_steps("commit"):
        return False
    return commit.authored_s >= int(command.started_s or 0)


def git_role(
    repository: Repository, since: Position, now: Position, file: KnownFile, change: Change
) -> GitRole:
    """`since` is where the repository stood while the file held `change.before`."""
    role = _role_by_content(repository, since, now, file, change)
    if role in (GitRole.REPLACED, GitRole.RESET):
        return role
    # A commit stores its trees, runs the hook, and only then stores itself, if the hook lets it.
    at_ns, commits_ns = change.earliest_ns, map(repository.stored_ns, (*since, *now))
    finished_ns = max((stored_ns + 1 for stored_ns in commits_ns if stored_ns < at_ns), default=0)
    # A hook may run several formatters in turn. Any other change of the file shows that it has ended.
    changed_ns = file.stamp.changed_ns if file.stamp and not file.was_changed_by_hook else 0
    is_committing = repository.has_stored_tree(max(at_ns - _COMMIT_HOOK_NS, finished_ns, changed_ns), at_ns)
    return GitRole.COMMIT_HOOK if is_committing and repository.has_commit_hook() else role


def _role_by_content(
    repository: Repository, since: Position, now: Position, file: KnownFile, change: Change
) -> GitRole:
    path, before, after = change.path, change.before, change.after
    if after is None:
        return GitRole.NONE
    new, old = repository.blob_id(path, after), "" if before is None else repository.blob_id(path, before)
    commits = (since.head, now.head, ":0", ":2", ":3")
    was_at_head, at_head, staged, ours, theirs, has_new, has_old, parent = repository.object_ids(
        *(f"{commit or '-'}:{path}" for commit in commits), new, old, f"{now.head}^"
    )
    is_conflict = ours or theirs or b"\n<<<<<<< " in b"\n" + (before or b"")
    if not new or is_conflict or _was_stashed(repository, since, now, path):
        return GitRole.REPLACED

    def is_stored_save() -> bool:
        """`git add` also stores anew what git has just written, so the content must be new to git."""
        if new != staged or new == was_at_head or repository.stored_ns(new) < change.earliest_ns:
            return False
        if file.has_held(after) or repository.written_ns(*_MERGE_MARKS) >= change.earliest_ns:
            return False
        return new not in repository.object_ids(*(f"{t}:{path}" for t in repository.tips() if t != now.head))

    if at_head not in (was_at_head, old):
        if at_head != new or repository.stored_ns(now.head) < change.earliest_ns or not is_stored_save():
            return GitRole.REPLACED
        # Git makes no commit of its own over uncommitted work.
        return GitRole.NONE if old and not has_old and parent == since.head else GitRole.COMMITTED

    index_ns = repository.written_ns("index")
    if not (has_new and (index_ns >= change.earliest_ns or repository.is_busy())):
        # A save may come on top of a version that git has put in the index and the file.
        is_restaged = file.stamp and index_ns >= file.stamp.changed_ns and staged not in ("", at_head, old)
        is_foreign = is_restaged and not file.has_held(repository.blob(staged, MAX_FILE_BYTES))
        return GitRole.REPLACED if is_foreign else GitRole.NONE
    if is_stored_save():
        return GitRole.NONE
    if old == at_head or not (new == at_head or (new == staged and file.has_held(after))):
        return GitRole.REPLACED
    moved_head = repository.written_ns("HEAD", "ORIG_HEAD", "reftable") >= change.earliest_ns
    return GitRole.RESET if moved_head or since.head != now.head else GitRole.RESTORED


def _was_stashed(repository: Repository, since: Position, now: Position, path: str) -> bool:
    """Whether a stash that changes the file was made or taken back."""
    stashes = [stash for stash in (since.stash, now.stash) if stash and since.stash != now.stash]
    names = [f"{stash}{part}:{path}" for stash in stashes for part in ("^1", "", "^3")]
    ids = repository.object_ids(*names) if names else []
    # Its third parent holds the untracked files.
    return ids[0::3] != ids[1::3] or any(ids[2::3])
