"""Errors that a person can mend."""


class LoopwatchError(Exception):
    """Its message is one line that names the cause. The CLI prints it without a traceback."""
