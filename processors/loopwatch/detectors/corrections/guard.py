"""Checks an agent's change against people's work, whether it has run or is only proposed."""

from loopwatch.detectors.context import Context
from loopwatch.detectors.corrections import lost_work, overwrites
from loopwatch.detectors.workspace.files import edit_contents, file_content, is_trackable
from loopwatch.detectors.workspace.shell_writes import ShellWrite, shell_writes
from loopwatch.events.inputs import EDIT_TOOLS, ToolUse
from loopwatch.languages.notebooks import authored_text


def check(
    context: Context, call: ToolUse, path: str, before: str | None, after: str, proposed: bool = False
) -> None:
    """Tell the agent what its change does to people's work."""
    overwrites.check(context, path, before, after, proposed)
    if before is not None:
        lost_work.check(context, call, path, before, after, proposed)


def check_proposal(call: ToolUse, context: Context) -> None:
    state, header = context.state, context.header
    if call.tool in EDIT_TOOLS and call.path and overwrites.guards_file(state, header.workspace, call.path):
        known = file_content(state, header.workspace, call.path)
        before, after = edit_contents(call, known)
        if call.creates_file:
            before = known
        before, after = authored_text(call.path, before), authored_text(call.path, after)
        if after is None and call.old_string and call.new_string is not None:
            before, after = call.old_string, call.new_string
        if after is not None and is_trackable(after) and is_trackable(before or ""):
            check(context, call, call.path, before, after, proposed=True)
    writes = [] if call.changes_reported else shell_writes(call.command, header.root)
    for write in writes:
        # Only a command's end counts. It may write a file in parts, put it back, or change branch.
        if not any(x is not write and (x.kind == "switch" or x.path in (write.path, ".")) for x in writes):
            check_shell_write(write, call, context, proposed=True)


def check_shell_write(write: ShellWrite, call: ToolUse, context: Context, proposed: bool = False) -> bool:
    """Return whether the command shows what the file becomes."""
    known = file_content(context.state, context.header.workspace, write.path)
    after = None if known is None and write.appends else write.result(known or "")
    if after is None or not is_trackable(after):
        return False
    check(context, call, write.path, known, after, proposed)
    return True
