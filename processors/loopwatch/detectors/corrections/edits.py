"""Says who made each change to a file, and keeps the file's ownership up to date.

An event can show two changes: from the last known content to the event's `before`, which no event
explains, and from `before` to `after`, which is its actor's.
"""

from zlib import crc32

from msgspec import Struct

from loopwatch.analysis.replacements import Replacement, apply_replacements
from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections import overwrites, sketch
from loopwatch.detectors.corrections.activity import activity_of
from loopwatch.detectors.corrections.drafts import Drafting
from loopwatch.detectors.corrections.ownership import Author, Ownership, Span
from loopwatch.detectors.corrections.versions import Version, diff_of
from loopwatch.detectors.settings import CorrectionSettings
from loopwatch.detectors.workspace.files import FileChange, is_trackable
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse
from loopwatch.state.table import Table

# A file with a longer line is taken to be generated, so a change to it is not inferred to be a person's.
_MAX_TYPED_LINE_CHARS = 5000


class Authorship(Struct):
    ownership: Ownership = Ownership()
    # The text that `ownership` is about while the whole file is unknown.
    sketch: str | None = None
    # The session of the agent that last changed the file.
    agent: str = ""
    # Who last showed the file, and the workspace's count of commands then; None if it may have changed.
    seen_by: str = ""
    seen_at_commands: int | None = None
    # The checksum and ownership of the text that a tool replaced: `git stash pop` may bring it back.
    displaced: tuple[int, list[Span]] | None = None


AUTHORSHIP = Table("authorship", Authorship)


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, ToolUse):
        return
    settings = context.settings.corrections
    state, workspace = context.state, context.header.workspace
    if context.change:
        _FileEvent(event, context, settings, context.change).follow()
    elif (
        event.path
        and event.tool not in ("Read", *EDIT_TOOLS)
        and state.get(AUTHORSHIP, workspace, event.path)
    ):
        # Some other tool worked on the file, and may have changed it.
        state.edit(AUTHORSHIP, workspace, event.path).seen_at_commands = None


class _FileEvent:
    def __init__(
        self, event: ToolUse, context: Context, settings: CorrectionSettings, change: FileChange
    ) -> None:
        self.event, self.context, self.change = event, context, change
        header = context.header
        self.file = context.state.edit(AUTHORSHIP, header.workspace, change.path)
        self.drafting = Drafting(context, settings, change.path)
        self.author = Author.of(header.session_id, context.turn, header.timestamp_s)
        text = self.file.sketch if change.known is None else change.known
        self.version = Version("", Ownership()) if text is None else Version(text, self.file.ownership)

    def follow(self) -> None:
        before, after, event = self.change.before, self.change.after, self.event
        if after is not None and is_trackable(after):
            self._follow_whole(before if before is None or is_trackable(before) else None, after)
        elif after is None and event.old_string and event.new_string is not None:
            self._follow_strings(
                event.old_string.replace("\r\n", "\n"), event.new_string.replace("\r\n", "\n")
            )
        else:
            self._forget()
        self.file.ownership = self.version.ownership
        self.file.seen_by = self.context.header.session_id
        self.file.seen_at_commands = activity_of(self.context).commands

    def _follow_whole(self, before: str | None, after: str) -> None:
        event, known = self.event, self.change.known
        if event.tool in EDIT_TOOLS and event.creates_file and known is not None:
            # A publisher that did not look calls every written file new.
            before = known
        if before is None or (known is None and event.creates_file and event.tool in EDIT_TOOLS):
            self._start_from(before, after)
        else:
            if known is None:
                self._reveal(before)
            self._follow_from(before, after)
        self.file.sketch = None

    def _start_from(self, before: str | None, after: str) -> None:
        """Follow an edit that does not say what it replaced."""
        if self.event.actor != "agent" or (before is None and self.event.tool != "Write"):
            self._reveal(after)
            return
        self.drafting.close()
        self.file.agent = self.context.header.session_id
        version = Version("", Ownership()).edited_by(self.author, self.change.path, after)
        self.version = Version(after, Ownership(version.ownership.spans)) if before is None else version
        overwrites.check_unseen(self.context, self.change.path, after)

    def _follow_from(self, before: str, after: str) -> None:
        event = self.event
        is_save = event.tool in EDIT_TOOLS and event.actor == "user"
        if is_save and self.drafting.starts_from(before, self.file.agent):
            self._save(after)
            return
        if event.before_is_agents:
            self._agent_edit(before)
            self.version = self.version.all_by(self.author)
        elif before != self.version.text and not self._only_a_person_could_have(before):
            self._foreign_edit(before)
        elif before != self.version.text and not is_save:
            self._save(before, inferred=True)
        if event.tool in EDIT_TOOLS:
            self._actors_edit(after)

    def _follow_strings(self, old: str, new: str) -> None:
        before = sketch.including(self.version.text.replace("\r\n", "\n"), old)
        after = apply_replacements(before, [Replacement(old, new, self.event.replace_all)])
        if after is None or not (is_trackable(before) and is_trackable(after)):
            self._forget()
            return
        self._reveal(before)
        self._actors_edit(after)
        self.file.sketch = after

    def _actors_edit(self, after: str) -> None:
        if self.event.actor in ("user", "agent"):
            self.file.displaced = None
        if self.event.actor == "user":
            self._save(after)
        elif self.event.actor == "agent":
            self._agent_edit(after)
        else:
            self._foreign_edit(after)

    def _only_a_person_could_have(self, text: str) -> bool:
        header = self.context.header
        return (
            self.file.seen_at_commands == activity_of(self.context).commands
            and (header.names_workspace or self.file.seen_by == header.session_id)
            and max(map(len, diff_of(self.version.text, text).new), default=0) <= _MAX_TYPED_LINE_CHARS
        )

    def _save(self, text: str, inferred: bool = False) -> None:
        overwrites.release_undone(self.context, self.change.path, diff_of(self.version.text, text))
        self.version = self.drafting.save(self.version, text, self.file.agent, inferred)

    def _agent_edit(self, text: str) -> None:
        if text == self.version.text:
            self.file.agent = self.file.agent or self.context.header.session_id
            return
        path = self.change.path
        self.file.agent = self.context.header.session_id
        overwrites.check(self.context, path, diff_of(self.version.text, text))
        self.version = self.drafting.rebase(
            self.version, text, self.file.agent, lambda version, to: version.edited_by(self.author, path, to)
        )

    def _foreign_edit(self, text: str) -> None:
        old = self.version
        self.version = self.drafting.rebase(old, text, self.file.agent, Version.changed)
        checksum, spans = self.file.displaced or (crc32(old.text.encode()), old.ownership.spans)
        if self.file.displaced and checksum == crc32(text.encode()):
            self.version, self.file.displaced = Version(text, Ownership(spans)), None
        elif spans and text != old.text:
            self.file.displaced = checksum, spans

    def _reveal(self, text: str) -> None:
        self.version = self.drafting.rebase(self.version, text, self.file.agent, sketch.relocated)

    def _forget(self) -> None:
        self.drafting.close()
        self.version = Version("", Ownership())
        self.file.sketch = None
