"""Every tool that is read. Of two entries that open on one line, the earlier wins."""

from loopwatch.analysis.failures.tools import c, go, java, linters, node, pytest, python, rust, shell

TOOLS = (
    *python.TOOLS,
    *pytest.TOOLS,
    *linters.TOOLS,
    *node.TOOLS,
    *go.TOOLS,
    *rust.TOOLS,
    *java.TOOLS,
    *c.TOOLS,
)
FALLBACKS = shell.TOOLS
"""Tried only when `TOOLS` find nothing."""
