"""Chooses the few other files of a workspace that are worth parsing for one failure."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from loopwatch.analysis.languages import language_of
from loopwatch.analysis.scope.outline import Outline, outline_of
from loopwatch.analysis.scope.symptoms import Symptoms
from loopwatch.analysis.scope.syntax import SYNTAX

MAX_SEARCHED_FILES = 500
MAX_SEARCHED_CHARS = 16_000_000
MAX_PARSED_FILES = 6
MAX_PARSED_CHARS = 400_000
# These files are imported by their folder's name.
_FOLDER_FILES = ("__init__", "index", "mod", "lib")


class Neighbour(NamedTuple):
    path: str | None
    outline: Outline
    # The failing file is this one, imports it, or shares a package with it.
    is_visible: bool


def neighbours_of(
    path: str | None,
    outline: Outline,
    symptoms: Symptoms,
    upstream: list[str],
    files: Iterable[tuple[str, str]],
) -> list[Neighbour]:
    imports = "\n".join(
        line for d in outline.imports for line in outline.lines[d.start_line - 1 : d.end_line]
    )
    imported = set(re.findall(r"[\w-]+", imports))
    missing = symptoms.missing or ""
    # A name with one slip in it still has one half right.
    halves = [missing[: len(missing) // 2], missing[len(missing) // 2 :]] if len(missing) >= 6 else []
    ranked = []
    searched_chars = 0
    for other, source in islice(files, MAX_SEARCHED_FILES):
        language = language_of(other)
        if other == path or language is None or SYNTAX[language].family != outline.syntax.family:
            continue
        if len(source) > MAX_PARSED_CHARS:
            continue
        if (searched_chars := searched_chars + len(source)) > MAX_SEARCHED_CHARS:
            break
        folder = other.rpartition("/")[0]
        is_imported = not imported.isdisjoint(_import_names(other, outline.syntax.family))
        is_visible = is_imported or (
            outline.syntax.shares_folder and folder == (path or "").rpartition("/")[0]
        )
        wanted = [*symptoms.mentioned, *upstream, *(symptoms.on_line if is_visible else symptoms.called)]
        present = [name for name in dict.fromkeys(wanted) if len(name) > 1 and name in source]
        if present or any(half in source for half in halves):
            defines = any(_seems_to_define(source, name) for name in present)
            rank = (not defines, not is_imported, not is_visible, missing not in present, other)
            ranked.append((rank, other, source, language, is_visible))
    chosen: list[Neighbour] = []
    budget = MAX_PARSED_CHARS
    for _, other, source, language, is_visible in sorted(ranked):
        if len(source) <= budget and len(chosen) < MAX_PARSED_FILES:
            budget -= len(source)
            chosen.append(Neighbour(other, outline_of(source, language), is_visible))
    return chosen


def _import_names(path: str, family: str) -> list[str]:
    *folders, file_name = path.split("/")
    stem = file_name.partition(".")[0]
    return folders[-1:] if stem in _FOLDER_FILES or family == "go" else [stem]


def _seems_to_define(source: str, name: str) -> bool:
    """Tell a file that defines a name from the many that use it, without parsing."""
    at = source.find(name)
    for _ in range(20):
        if at < 0:
            break
        before = source[max(at - 40, 0) : at].rpartition("\n")[2]
        after = source[at + len(name) : at + len(name) + 200].partition("\n")[0].rstrip()
        follows_keyword = re.search(r"\b(?:def|class|fn|func|function|type|struct|const|define) $", before)
        if not re.match(r"\w", after) and (follows_keyword or after.endswith("{") or not before):
            return True
        at = source.find(name, at + len(name))
    return False
