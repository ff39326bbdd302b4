"""Applies and undoes an edit that is given as an old and a new string."""

from collections.abc import Sequence
from typing import NamedTuple

# Replacing everywhere can make a text as large as the square of the event.
_MAX_RESULT_CHARS = 16 * 1024 * 1024


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool = False


def apply_replacements(content: str, replacements: Sequence[Replacement]) -> str | None:
    """None if one does not fit, or the result would be huge. An empty `old` fits only an empty file."""
    for replacement in replacements:
        old, new = _as_written_in(content, replacement.old, replacement.new)
        times = content.count(old) if replacement.everywhere else int(old in content)
        is_huge = len(content) + times * (len(new) - len(old)) > _MAX_RESULT_CHARS
        if not times or is_huge or (content and not old):
            return None
        content = content.replace(old, new, times)
    return content


def undo_replacements(content: str, replacements: Sequence[Replacement]) -> str | None:
    """What `content` was before. None unless each new string stands in exactly one place."""
    for replacement in reversed(replacements):
        new, old = _as_written_in(content, replacement.new, replacement.old)
        if not new or content.count(new) != 1:
            return None
        content = content.replace(new, old)
    return content


def with_line_ends_of(content: str, text: str) -> str:
    """Agents report a CRLF file with plain line feeds."""
    is_crlf = "\r" in content and content.count("\r\n") == content.count("\n") > 0
    return text.replace("\n", "\r\n") if is_crlf and "\r" not in text else text


def _as_written_in(content: str, sought: str, other: str) -> tuple[str, str]:
    if "\r" not in content:
        return sought, other
    # In a file of mixed line ends, the sought text itself shows which are meant.
    crlf = sought.replace("\n", "\r\n")
    model = crlf if sought not in content and crlf in content else content
    return with_line_ends_of(model, sought), with_line_ends_of(model, other)
