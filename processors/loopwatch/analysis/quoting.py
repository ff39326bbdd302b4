"""Event text as it may stand in advice: masked, short, and unable to start a line."""

from collections.abc import Sequence
from functools import lru_cache

import orjson
from rapidfuzz.distance import Postfix, Prefix

from loopwatch.analysis.secrets import mask_secrets

MAX_EXCERPT_CHARS = 200
MAX_QUOTE_CHARS = 120
_CONTEXT_CHARS = 32
# Longer than any secret that could begin within an excerpt.
_MAX_MASKED_CHARS = 20_000


def excerpt(text: str, limit: int = MAX_EXCERPT_CHARS) -> str:
    return _remembered_excerpt(text, limit) if len(text) <= 2 * MAX_EXCERPT_CHARS else _excerpt(text, limit)


def quote(text: str, limit: int = MAX_EXCERPT_CHARS) -> str:
    """Return a JSON string, so that the text cannot close its own quotation."""
    return orjson.dumps(excerpt(text, limit)).decode()


def quote_lines(text: str, limit: int) -> str:
    """Return a Markdown quotation. Each line is marked, so none can pass for a line of the message."""
    lines = cut(mask_secrets(text[:_MAX_MASKED_CHARS]), limit).strip("\r\n").splitlines()
    return "\n".join(f"> {line if line.isprintable() else _printable(line)}" for line in lines)


def _printable(line: str) -> str:
    return "".join(char if char.isprintable() or char == "\t" else " " for char in line)


def cut(text: str, limit: int) -> str:
    """Shorten text that is masked already."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _excerpt(text: str, limit: int) -> str:
    # Masked first: a secret cut in half is no longer recognised.
    line = cut(" ".join(mask_secrets(text.lstrip()[:_MAX_MASKED_CHARS]).split(maxsplit=limit)), limit)
    return line if line.isprintable() else "".join(char if char.isprintable() else " " for char in line)


_remembered_excerpt = lru_cache(maxsize=2048)(_excerpt)


def quote_code(masked: str, limit: int = MAX_QUOTE_CHARS) -> str:
    """Return a Markdown code span that the text cannot close. Spaces are kept: they may be the point."""
    text = masked.strip() or masked
    if len(text) > limit:
        space = text.rfind(" ", limit - _CONTEXT_CHARS // 2, limit - 1)
        text = text[: space + 1 or limit - 1] + "…"
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def contrast(old: str, new: str) -> tuple[str, str]:
    """Quote two masked texts so that their difference shows, however long they are."""
    if max(len(old), len(new)) > MAX_QUOTE_CHARS:
        head, tail = common_ends(old, new)
        start, dropped = max(head - _CONTEXT_CHARS, 0), max(tail - _CONTEXT_CHARS, 0)
        if start:
            start = old.find(" ", start, head) + 1 or start
        if dropped and (space := old.rfind(" ", len(old) - tail, len(old) - dropped)) > 0:
            dropped = len(old) - space
        old, new = (
            "…" * bool(start) + text[start : len(text) - dropped] + "…" * bool(dropped) for text in (old, new)
        )
    return quote_code(old), quote_code(new)


def listing(quotes: Sequence[str], limit: int = 3) -> str:
    shown = list(dict.fromkeys(quotes))
    if len(shown) > limit:
        shown[limit:] = [f"{len(shown) - limit} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def common_ends(left: str, right: str) -> tuple[int, int]:
    head = Prefix.similarity(left, right)
    return head, Postfix.similarity(left[head:], right[head:])
