"""Picking the project's own frames out of a stack."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from loopwatch.events.paths import normalise_path

_MAX_PATH_CHARS = 400

_LAUNCHER = (
    r"(?:^|/)(?:bin|Scripts)/(?:py\.?test|tox|nox|nosetests|flake8|mypy|pylint|coverage)(?:\.exe/.*)?$"
)
_HARNESS = re.compile(rf"{_LAUNCHER}|-packages/(?:_?pytest|tox|nox|nose|flake8|mypy|pylint)/")
_LIBRARY = re.compile(
    rf"{_LAUNCHER}"
    r"|(?:^|/)(?:site-packages|dist-packages|node_modules|\.venv|\.tox|\.eggs|\.yarn|\.rustup|vendor"
    r"|lib(?:64)?/(?:python|pypy)\d[\d.t]*+|[Pp]ython\d[\d.-]*+/[Ll]ib|\.cargo/(?:registry|git)|pkg/mod)/"
    r"|^/(?:usr/(?:local/)?(?:include|lib|lib64|go)|rustc|Library|Applications|opt/homebrew)/"
    r"|^[A-Z]:/Program Files"
    r"|/go(?:-?[\d.]++)?/src/(?:runtime|testing|reflect|sync|net|internal)/"
    r"|^(?:<|\[|node:|evalmachine|_testmain\.go)"
    # Compiled extensions name sources that are not on the machine.
    r"|^(?:pandas|numpy|scipy)/.*\.px[di]$"
)
_ASSERTION_HELPER = re.compile(r"_*+(?:assert|raises$|fail$)")


class Frame(NamedTuple):
    path: str
    line: int | None = None
    column: int | None = None
    function: str = ""


def frame_of(match: re.Match[str]) -> Frame:
    """Build a frame from the groups `path` and, where present, `line`, `column` and `function`."""
    groups = match.groupdict()
    line, column = groups.get("line"), groups.get("column")
    return Frame(
        groups["path"],
        int(line or 0) or None,
        int(column) if column else None,
        groups.get("function") or "",
    )


def _file_path(path: str) -> str:
    if not path.startswith("file://"):
        return path
    path = unquote(path.removeprefix("file://"))
    return path[1:] if path[2:3] == ":" else path


def _is_outside(path: str) -> bool:
    return path.startswith(("/", "../")) or path[1:2] == ":"


def is_in_harness(frame: Frame) -> bool:
    return bool(_HARNESS.search(frame.path[:_MAX_PATH_CHARS].replace("\\", "/")))


def project_frames(frames: list[Frame], root: str | None) -> list[Frame]:
    """Return the frames in the project's files, with paths relative to `root`."""
    paths = {
        printed: path
        for printed in dict.fromkeys(frame.path for frame in frames)
        if 0 < len(printed) <= _MAX_PATH_CHARS
        and not _LIBRARY.search(path := normalise_path(_file_path(printed), root))
    }
    own = [Frame(paths[frame.path], *frame[1:]) for frame in frames if frame.path in paths]
    if root:
        # A container sees the checkout under another root, so outside frames count if there are no others.
        own = [frame for frame in own if not _is_outside(frame.path)] or own
    # Every test fails on the same line of a shared assertion helper; its caller says which one did.
    for index, frame in enumerate(own):
        if index and _ASSERTION_HELPER.match(frame.function):
            return own[:index] if len(own) - index <= 2 else own
    return own
