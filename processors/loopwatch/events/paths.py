"""One spelling for each file."""

import posixpath
from functools import lru_cache


def _with_slashes(path: str) -> str:
    path = posixpath.normpath(path.replace("\\", "/"))
    # Tools disagree on the case of a drive letter.
    return path[0].upper() + path[1:] if path[1:2] == ":" else path


@lru_cache(maxsize=4096)
def normalise_path(path: str, root: str | None = None) -> str:
    """Return `path` without `root`, `./` or backslashes."""
    path = _with_slashes(path)
    return path.removeprefix(_with_slashes(root).rstrip("/") + "/") if root else path
