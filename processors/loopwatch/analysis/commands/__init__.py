"""What a shell command does, as far as its text shows."""

from loopwatch.analysis.commands.checks import Check
from loopwatch.analysis.commands.command import Command, read_command

__all__ = ["Check", "Command", "read_command"]
