"""Every tool that is read. Of two entries that open on one line, the earlier wins."""

from loopwatch.analysis.failures.tools import linters, pytest, python, shell

TOOLS = (*python.TOOLS, *pytest.TOOLS, *linters.TOOLS)
FALLBACKS = shell.TOOLS
"""Tried only when `TOOLS` find nothing."""
