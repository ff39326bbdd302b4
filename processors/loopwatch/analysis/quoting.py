"""Event text as it may stand in advice: masked, on one line, and short."""

from functools import lru_cache

import orjson

from loopwatch.analysis.secrets import mask_secrets

MAX_EXCERPT_CHARS = 200
# Longer than any secret that could begin within an excerpt.
_MAX_MASKED_CHARS = 20_000


def excerpt(text: str, limit: int = MAX_EXCERPT_CHARS) -> str:
    return _remembered_excerpt(text, limit) if len(text) <= 2 * MAX_EXCERPT_CHARS else _excerpt(text, limit)


def quote(text: str, limit: int = MAX_EXCERPT_CHARS) -> str:
    """Return a JSON string, so that the text cannot close its own quotation."""
    return orjson.dumps(excerpt(text, limit)).decode()


def cut(text: str, limit: int) -> str:
    """Shorten text that is masked already."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _excerpt(text: str, limit: int) -> str:
    # Masked first: a secret cut in half is no longer recognised.
    line = cut(" ".join(mask_secrets(text.lstrip()[:_MAX_MASKED_CHARS]).split(maxsplit=limit)), limit)
    return line if line.isprintable() else "".join(char if char.isprintable() else " " for char in line)


_remembered_excerpt = lru_cache(maxsize=2048)(_excerpt)
