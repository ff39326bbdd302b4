"""Where to look: the scopes around a failure, and its likely causes."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from loopwatch.analysis.languages import Language
from loopwatch.analysis.lines import split_lines
from loopwatch.analysis.quoting import excerpt
from loopwatch.analysis.scope import enclosing_regions
from loopwatch.detectors.workspace.files import file_content, known_paths
from loopwatch.events.outputs import Scope
from loopwatch.state.transaction import State

# With no syntax to go by, this many lines on each side: about a screenful in all.
_LINES_AROUND = 25
_MAX_READ_CHARS = 32_000_000


@dataclass(frozen=True, slots=True)
class Place:
    file: str | None = None
    line: int | None = None
    source: str | None = None
    language: Language | None = None
    # A scratch file has no package worth naming.
    is_scratch: bool = False


def scopes_around(place: Place, tolerance: int) -> list[Scope]:
    """Return the levels that exist, from the narrowest to the package."""
    file = None if place.is_scratch else place.file
    length = len(split_lines(place.source)) if place.source else None
    scopes = []
    if place.line is not None:
        # A parser reports an unexpected end one line past the last.
        known_length = length if length and place.line <= length + 1 else None
        if place.source and place.language and known_length:
            line = min(max(place.line, 1), known_length)
            scopes = [
                Scope(
                    level=r.level,
                    name=excerpt(r.name or "") or None,
                    start_line=r.start_line,
                    end_line=r.end_line,
                )
                for r in enclosing_regions(place.source, place.language, line)
                if r.level != "module"
            ]
        else:
            reach = max(_LINES_AROUND, 2 * tolerance)
            end = min(place.line + reach, known_length or place.line + reach)
            scopes = [Scope(level="lines", name=None, start_line=max(1, place.line - reach), end_line=end)]
    if place.file or place.source or place.line is not None:
        scopes.append(Scope(level="module", name=file, start_line=1 if length else None, end_line=length))
    folder = posixpath.dirname(file or "") or None
    return [*scopes, Scope(level="package", name=folder, start_line=None, end_line=None)]


def workspace_files(state: State, workspace: str, skipped: Iterable[str | None]) -> Iterator[tuple[str, str]]:
    """Yield the files seen in the workspace, the latest first, reading each only when asked."""
    left_out, budget = set(skipped), _MAX_READ_CHARS
    for path in reversed(known_paths(state, workspace)):
        if budget > 0 and path not in left_out and (content := file_content(state, workspace, path)):
            budget -= len(content)
            yield path, content
