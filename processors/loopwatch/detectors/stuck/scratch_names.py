"""Checkers write each attempt to a new temporary file. This gives those files one name."""

import re
from functools import lru_cache

SCRATCH = ""

_NO_FILE = re.compile(r"unknown|<.*>|\[(?:eval|stdin)\]|-|stdin", re.IGNORECASE)
_TEMP_FOLDER = re.compile(r"(?:/private)?(?:/var)?/(?:tmp|folders)/|/dev/shm/|.*/(?:Temp|TEMP)/")
_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
# Anywhere: tmp-4711-Xy3, .tmp_rebank_1798177012779, temp_1798177012, mktemp's tmp.Xy3kLm9QzA, a UUID.
_GENERATED = re.compile(
    rf"\.?te?mp[-_.](?:[a-z]+[-_])?\d{{4,}}[-\w]*|\.?tmp\.\w{{10}}|\.tmp\w{{6}}|[-\w]*{_UUID}|"
    r"tmp(?=[a-z_]*\d)[a-z0-9_]{6,8}"
)
# Python's names may hold no digit, and then look like a word.
_PYTHON_TEMPFILE = re.compile(r"tmp(?!l_)[a-z0-9_]{8}")
# In a temporary folder: any name with a time or a process id in it.
_NUMBERED = re.compile(r".*\d{5}.*|tmp\w{6,}")


@lru_cache(maxsize=1024)
def file_key(path: str | None) -> str:
    """Return SCRATCH for a scratch file, and otherwise the path less any scratch folder's name."""
    if not path or _NO_FILE.fullmatch(path):
        return SCRATCH
    *folders, name = path.split("/")
    is_temporary = bool(_TEMP_FOLDER.match(path))
    in_project = bool(folders) and not (path.startswith("/") or path[1:2] == ":" or folders[0] == "..")

    def is_generated(part: str) -> bool:
        return bool(
            _GENERATED.fullmatch(part)
            or (not in_project and _PYTHON_TEMPFILE.fullmatch(part))
            or (is_temporary and _NUMBERED.fullmatch(part))
        )

    if is_generated(name) or is_generated(name.rpartition(".")[0]):
        return SCRATCH
    return "/".join([*("*" if is_generated(folder) else folder for folder in folders), name])
