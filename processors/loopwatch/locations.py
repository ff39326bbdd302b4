"""Where Loopwatch keeps files by default. Hook calls import this, so it imports only `os`."""

import os


def _under(variable: str, fallback: str) -> str:
    base = os.environ.get(variable) or os.path.expanduser(fallback)  # noqa: PTH111
    return f"{base}/loopwatch"


def default_data_dir() -> str:
    return _under("XDG_DATA_HOME", "~/.local/share")


def default_cache_dir() -> str:
    return _under("XDG_CACHE_HOME", "~/.cache")
