"""How an agent describes its log, and what the translations of logs and hook calls share.

`recognises` gets up to a file's first 64 KB; from a pipe that may be as little as one line. `read` also gets
the file's name, which is the session of a log that names none.
"""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

from loopwatch.events.json_codec import Json

# What `timeout` exits with. It stands for a command that the agent's own time limit ended.
TIMEOUT_EXIT_CODE = 124


class EntryLog(NamedTuple):
    """JSON Lines. `read` returns the function that translates each entry in turn."""

    recognises: Callable[[str], bool]
    read: Callable[[str], Callable[[Json], Iterable[Json]]]


class DocumentLog(NamedTuple):
    """One JSON document."""

    recognises: Callable[[str], bool]
    read: Callable[[Any, str], Iterable[Json]]


class TextLog(NamedTuple):
    """Lines of text. Each record comes with the number of its line."""

    recognises: Callable[[str], bool]
    read: Callable[[Iterable[str], str], Iterable[tuple[int, Json]]]


Log = EntryLog | DocumentLog | TextLog


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(value: Any, *keys: str) -> str:
    return found if isinstance(found := at(value, *keys), str) else ""


def object_of(value: Any, *keys: str) -> Json:
    return found if isinstance(found := at(value, *keys), dict) else {}


def without_tag(text: str, tag: str) -> str:
    """Drop each `<tag>…</tag>`."""
    first, *rest = text.split(f"<{tag}>")
    parts = (piece.partition(f"</{tag}>") for piece in rest)
    return first + "".join(after if closed else f"<{tag}>{inside}" for inside, closed, after in parts)


def content_text(content: object) -> str:
    """A message's or result's text. An image stands as a digest, so that two different ones differ."""
    if isinstance(content, list):
        return "\n".join(map(content_text, content))
    if isinstance(content, dict) and not isinstance(content.get("text"), str):
        return f"[{content.get('type')} {blake2b(ascii(content).encode(), digest_size=4).hexdigest()}]"
    return content["text"] if isinstance(content, dict) else content if isinstance(content, str) else ""
