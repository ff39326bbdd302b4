"""How many commands and prompts a workspace has seen. Comparing two counts says whether one came between."""

import re

from msgspec import Struct

from loopwatch.detectors.context import Context
from loopwatch.events.inputs import EDIT_TOOLS, Event, ToolUse
from loopwatch.state.table import Table

# These can change any file, and no event says which.
_COMMAND_TOOLS = frozenset({"Bash", "Agent", "Task"})
# Nor do tools of other makers, such as `apply_patch` and `run_shell_command`, that come without a path.
_CHANGING_TOOL = re.compile(r"(?<!dis)patch|edit|(?<!todo)write(?!_todo)|shell|terminal|exec", re.IGNORECASE)


class Activity(Struct):
    commands: int = 0
    prompts: int = 0


ACTIVITY = Table("workspace-activity", Activity)


def observe(event: Event, context: Context) -> None:
    if not isinstance(event, ToolUse):
        return
    is_pathless = event.path is None and event.tool not in EDIT_TOOLS
    if event.tool in _COMMAND_TOOLS or (is_pathless and _CHANGING_TOOL.search(event.tool)):
        activity_of(context).commands += 1
    elif event.tool == "Prompt":
        activity_of(context).prompts += 1


def activity_of(context: Context) -> Activity:
    # Edited even to be read, so that the counts outlive every value that remembers one of them.
    return context.state.edit(ACTIVITY, context.header.workspace)
