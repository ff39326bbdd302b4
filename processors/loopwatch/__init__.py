"""Loopwatch: tells coding agents when they are stuck and when a person corrected their code.

Only the names exported here are public. They load on first use, so that a hook call stays fast.
"""

__version__ = "0.1.0"
