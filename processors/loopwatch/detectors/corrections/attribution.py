"""Decides whose each change to a file is: an agent's, a person's or a tool's.

An event can show two changes to a file: from the last known content to the event's `before`, which no event
explains, and from `before` to `after`, which is its actor's. The first is taken for a person's only if no
command has run in the workspace since the file was last seen, and for an agent's if its command named
the file.

A person's change goes to the edit table, and an agent's to the guard.
"""

import re
from typing import Any
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from loopwatch.analysis.replacements import Replacement, apply_replacements
from loopwatch.analysis.secrets.values import MASK
from loopwatch.detectors.context import Context, stable_id
from loopwatch.detectors.corrections import edit_table, guard, lost_work, overwrites, requests, silent
from loopwatch.detectors.corrections.edit_table import EDIT_TABLE, Follow, Turn
from loopwatch.detectors.sessions import SESSIONS
from loopwatch.detectors.workspace import agent_lines, partial_file
from loopwatch.detectors.workspace.authorship import (
    Author,
    Diff,
    Ownership,
    Span,
    Version,
    diff_of,
)
from loopwatch.detectors.workspace.files import (
    FILES,
    FileChange,
    KnownFile,
    file_content,
    is_trackable,
    known_paths,
)
from loopwatch.detectors.workspace.shell_writes import ShellWrite, shell_writes
from loopwatch.events.inputs import EDIT_TOOLS, Event, Proposal, ToolUse
from loopwatch.languages.notebooks import authored_text
from loopwatch.state.table import Table

# A file with a longer line is taken to be generated, so a change to it is not inferred to be a person's.
_MAX_TYPED_LINE_CHARS = 5000
# These can change any file, and no event says which.
_COMMAND_TOOLS = frozenset({"Bash", "Agent", "Task"})
# So can tools of other makers, such as `apply_patch` and `run_shell_command`, that come without a path.
_CHANGING_TOOL = re.compile(r"(?<!dis)patch|edit|(?<!todo)write(?!_todo)|shell|terminal|exec", re.IGNORECASE)
_MAX_MOVED_FILES = 50
_EMPTY = Version("", Ownership())


class Activity(Struct):
    """What a workspace has seen. Comparing two counts says whether a command or prompt came between."""

    commands: int = 0
    prompts: int = 0
    # Commands that put another tree in place, and the count of commands when all files were last restored.
    switches: int = 0
    restored_at: int = 0


class Claim(Struct, frozen=True, array_like=True):
    """An agent's command named the file as one that it changes. This lapses when the tree is switched."""

    # None if the command only restored committed text, which does not become the agent's.
    author: Author | None
    switches: int
    is_guarded: bool = False


class Authorship(Struct):
    ownership: Ownership = Ownership()
    # The partial file that `ownership` is about while the whole file is unknown.
    sketch: str | None = None
    # The session of the agent that last changed the file.
    agent: str = ""
    # Who last showed the file, and the workspace's count of commands then; None if it may have changed.
    seen_by: str = ""
    seen_at_commands: int | None = None
    # The checksum and ownership of the text that a tool replaced: `git stash pop` may bring it back.
    displaced: tuple[int, list[Span]] | None = None
    claim: Claim | None = None
    # The name under which `agent_lines` keeps this working file.
    lineage: str = ""


ACTIVITY = Table("workspace-activity", Activity)
AUTHORSHIP = Table("authorship", Authorship)


def observe(event: Event, context: Context) -> None:
    if isinstance(event, Proposal):
        guard.check_proposal(event.call, context)
    if not isinstance(event, ToolUse):
        return
    state, workspace = context.state, context.header.workspace
    is_pathless = event.path is None and event.tool not in EDIT_TOOLS
    if event.tool in _COMMAND_TOOLS or (is_pathless and _CHANGING_TOOL.search(event.tool)):
        state.edit(ACTIVITY, workspace).commands += 1
        if event.actor == "agent" and not event.changes_reported:
            for write in shell_writes(event.command, context.header.root):
                _claim(write, event, context)
    elif event.tool == "Prompt":
        state.edit(ACTIVITY, workspace).prompts += 1
    if event.path is None:
        return
    change = context.change
    if event.renamed_from:
        known = _rename(context, event.renamed_from, event.path)
        change = change and replace(change, known=authored_text(event.path, known))
    if event.commit:
        edit_table.judge_commit(event, event.path, context)
    elif change:
        _FileEvent(event, context, change).follow()
    elif event.tool not in ("Read", *EDIT_TOOLS) and state.get(AUTHORSHIP, workspace, event.path) is not None:
        # That tool may have changed the file.
        state.edit(AUTHORSHIP, workspace, event.path).seen_at_commands = None
    if event.tool == "Read" and event.actor == "agent":
        lost_work.note_read(context, event.path)


def _claim(write: ShellWrite, event: ToolUse, context: Context) -> None:
    """Note that the next change seen in a file is the work of the agent's command."""
    state, header = context.state, context.header
    activity = state.edit(ACTIVITY, header.workspace)
    known = state.get(AUTHORSHIP, header.workspace, write.path)
    author = Author.of(header.session_id, context.turn, header.timestamp_s)
    if write.kind == "switch":
        activity.switches, activity.restored_at = activity.switches + 1, 0
    elif write.kind == "restore" and write.path == ".":
        activity.restored_at = activity.commands
    elif write.kind == "move" and not known and not event.exit_code:
        inside = [x for x in known_paths(state, header.workspace) if x.startswith(f"{write.source}/")]
        for old in [write.source, *inside[-_MAX_MOVED_FILES:]]:
            new = write.path + old.removeprefix(write.source)
            if (content := _rename(context, old, new)) is not None:
                state.put(FILES, header.workspace, new, value=KnownFile(content))
    elif known or write.here_document:
        file = state.edit(AUTHORSHIP, header.workspace, write.path)
        is_guarded = guard.check_shell_write(write, event, context)
        file.claim = Claim(None if write.kind == "restore" else author, activity.switches, is_guarded)
        file.agent = header.session_id
        if is_guarded and file_content(state, header.workspace, write.path) is None:
            # The shell may have expanded parts of it, so the text only stands in for the file.
            file.sketch = write.here_document
            file.ownership = Version(write.here_document, Ownership()).all_by(author).ownership


def _rename(context: Context, old: str, new: str) -> str | None:
    """Take all that is known of a file to its new path. Return its last known content."""
    state, workspace = context.state, context.header.workspace
    content = file_content(state, workspace, old)
    if old != new:
        tables: tuple[Table[Any], ...] = (AUTHORSHIP, EDIT_TABLE, lost_work.PERSONS_LINES)
        for table in tables:
            state.put(table, workspace, new, value=state.get(table, workspace, old))
        for table in (*tables, FILES):
            state.put(table, workspace, old, value=None)
        agent_lines.copy(state, old, new)
        overwrites.follow_rename(state, old, new)
    return content


class _FileEvent:
    """Takes one file's authorship through one event."""

    def __init__(self, event: ToolUse, context: Context, change: FileChange) -> None:
        self.event, self.context, self.change, self.path = event, context, change, change.path
        self.header = header = context.header
        self.file = context.state.edit(AUTHORSHIP, header.workspace, self.path)
        # Edited even to be read, so that the counts outlive every value that remembers one of them.
        self.activity = context.state.edit(ACTIVITY, header.workspace)
        self.author = Author.of(header.session_id, context.turn, header.timestamp_s)
        text = self.file.sketch if change.known is None else change.known
        self.version = _EMPTY if text is None else Version(text, self.file.ownership)
        self.claim, self.is_authored = self._take_claim(), False

    def follow(self) -> None:
        before, after, event = self.change.before, self.change.after, self.event
        if after is not None and is_trackable(after):
            self._follow_whole(before if before is None or is_trackable(before) else None, after)
        elif after is None and event.old_string and event.new_string is not None:
            self._follow_strings(*(x.replace("\r\n", "\n") for x in (event.old_string, event.new_string)))
        else:
            self._forget()
        self.file.ownership = self.version.ownership
        self.file.seen_by, self.file.seen_at_commands = self.header.session_id, self.activity.commands
        is_whole = self.file.sketch is None and self.version is not _EMPTY
        if self.is_authored and is_whole and (self.file.ownership.spans or self.file.lineage):
            self.file.lineage = (
                self.file.lineage or stable_id(self.header.session_id, self.header.event_id)[:8]
            )
            agent_lines.remember(self.context, self.path, self.file.lineage, self.version)

    def _take_claim(self) -> Claim | None:
        claim, self.file.claim = self.file.claim, None
        if claim and claim.switches == self.activity.switches:
            return claim
        seen_at = self.file.seen_at_commands
        return Claim(None, 0) if seen_at is not None and seen_at < self.activity.restored_at else None

    def _follow_whole(self, before: str | None, after: str) -> None:
        known, creates_file = self.change.known, self.event.tool in EDIT_TOOLS and self.event.creates_file
        if creates_file and known is not None:
            # A publisher that did not look calls every written file new.
            before = known
        if before is None or (known is None and creates_file):
            self._start_from(before, after)
        else:
            if known is None:
                self._rebase(before, partial_file.relocated)
                self.claim, self.is_authored = None, True
            self._follow_from(before, after)
        self.file.sketch = None

    def _start_from(self, before: str | None, after: str) -> None:
        """Follow an edit that does not say what it replaced."""
        if self.event.actor != "agent" or (before is None and self.event.tool != "Write"):
            self._rebase(after, partial_file.relocated)
            return
        edit_table.drop(self.context, self.path)
        self.file.agent = self.header.session_id
        version = _EMPTY.edited_by(self.author, self.path, after)
        self.version = Version(after, Ownership(version.ownership.spans)) if before is None else version
        self.is_authored = True
        guard.check(self.context, self.event, self.path, None, after)

    def _follow_from(self, before: str, after: str) -> None:
        event = self.event
        is_save = event.tool in EDIT_TOOLS and event.actor == "user"
        if is_save and edit_table.is_baseline(self.context, self.path, self._turn(), before):
            # Some publishers give each save of a turn with the agent's text as its `content_before`.
            self._save(after)
            return
        if event.before_is_agents:
            self._agent_edit(before)
            self.version = self.version.all_by(self.author)
        elif before != self.version.text and self.claim:
            self._claimed_edit(before, self.claim)
        elif before != self.version.text and not self._only_a_person_could_have(before):
            self._foreign_edit(before)
        elif before != self.version.text and not is_save:
            self._save(before, inferred=True)
        if event.tool in EDIT_TOOLS:
            self._actors_edit(after)

    def _follow_strings(self, old: str, new: str) -> None:
        before = partial_file.including(self.version.text.replace("\r\n", "\n"), old)
        after = apply_replacements(before, [Replacement(old, new, self.event.replace_all)])
        if after is None or not (is_trackable(before) and is_trackable(after)):
            self._forget()
            return
        self._rebase(before, partial_file.relocated)
        self._actors_edit(after)
        self.file.sketch = after

    def _actors_edit(self, after: str) -> None:
        if self.event.actor in ("user", "agent"):
            self.file.displaced = None
        if self.event.actor == "user":
            self._save(after)
        elif self.event.actor == "agent":
            self._agent_edit(after)
        elif self.claim:
            self._claimed_edit(after, self.claim)
        else:
            self._foreign_edit(after)

    def _only_a_person_could_have(self, text: str) -> bool:
        return (
            self.file.seen_at_commands == self.activity.commands
            and (self.header.names_workspace or self.file.seen_by == self.header.session_id)
            and not requests.latest(self.context).took_back
            and _looks_typed(self.path, diff_of(self.version.text, text))
        )

    def _agent_edit(self, text: str) -> None:
        if text == self.version.text:
            self.file.agent = self.file.agent or self.header.session_id
            return
        self.file.agent = self.header.session_id
        kinds = {write.kind for write in shell_writes(self.event.command, None)}
        only_restores = bool(kinds) and kinds <= {"restore", "switch"}
        self._claimed_edit(text, Claim(None if only_restores else self.author, 0))

    def _claimed_edit(self, text: str, claim: Claim) -> None:
        self.claim, author = None, claim.author
        if not claim.is_guarded:
            guard.check(self.context, self.event, self.path, self.version.text, text)
        if author is None:
            self._foreign_edit(text)
            return
        if not self.file.lineage:
            self.version = agent_lines.recalled(
                self.context.state, self.path, self.version, self.header.workspace
            )
        self.is_authored = True
        self._rebase(text, lambda version, to: version.edited_by(author, self.path, to))

    def _foreign_edit(self, text: str) -> None:
        old = self.version
        self._rebase(text, Version.changed)
        checksum, spans = self.file.displaced or (crc32(old.text.encode()), old.ownership.spans)
        if self.file.displaced and checksum == crc32(text.encode()):
            self.version, self.file.displaced = Version(text, Ownership(spans)), None
        elif spans and text != old.text:
            self.file.displaced = checksum, spans
        if 2 * self.version.ownership.line_count < old.ownership.line_count:
            # This is likely another branch, so what is remembered of the last one stays.
            self.file.lineage = ""

    def _forget(self) -> None:
        edit_table.drop(self.context, self.path)
        self.version, self.file.sketch = _EMPTY, None

    def _save(self, text: str, inferred: bool = False) -> None:
        self.is_authored = True
        self.version = edit_table.save(self.context, self.path, self._turn(), self.version, text, inferred)

    def _rebase(self, text: str, follow: Follow) -> None:
        """Follow a change that is not the person's."""
        current, self.version = self.version.text, follow(self.version, text)
        if text != current:
            edit_table.follow_other(self.context, self.path, current, self.version, follow)

    def _turn(self) -> Turn:
        header, agent = self.header, self.context.state.get(SESSIONS, self.file.agent)
        agents_turn = (self.file.agent, agent.turn if agent else 0)
        return Turn(
            header.session_id, self.context.turn, *agents_turn, self.activity.prompts, header.timestamp_s
        )


def _looks_typed(path: str, diff: Diff) -> bool:
    """Whether a change that no event explains may be a person's, by what it holds."""
    if max(map(len, diff.new), default=0) > _MAX_TYPED_LINE_CHARS:
        return False
    removed = [line for hunk in diff.hunks for line in diff.old[hunk.old_start : hunk.old_end]]
    added = [line for hunk in diff.hunks for line in diff.new[hunk.new_start : hunk.new_end]]
    # A log that was masked gives several files one name, and one line several texts.
    if MASK in path or sum(MASK in x for x in removed) != sum(MASK in x for x in added):
        return False
    return not silent.only_tidies_imports(removed, added)
