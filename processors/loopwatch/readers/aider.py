"""Aider's chat history: `#### ` is the person, `> ` is Aider, and the rest is the model's reply."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from loopwatch.events.bad_input import BadInputError
from loopwatch.events.json_codec import Json
from loopwatch.events.timestamps import parse_timestamp
from loopwatch.readers.aider_chat import Chat
from loopwatch.readers.json_records import Numbered

_Speaker = Literal["start", "person", "aider", "model"]

_START = re.compile(r"^\ufeff?# aider chat started at\b(.*)", re.MULTILINE)
_OPENS_BLOCK = re.compile(r"<{5,9} (?:SEARCH|ORIGINAL)")
_CLOSES_BLOCK = re.compile(r">{5,9} (?:REPLACE|UPDATED)")


def recognises(head: str) -> bool:
    return not head.startswith(("{", "[")) and bool(_START.search(head))


def read(lines: Iterable[str], name: str) -> Iterator[Numbered]:
    """Each chat is a session: `name#1`, `name#2` and so on."""
    chat, chats = Chat(), 0
    common: Json = {"session_id": f"{name}#0"}
    for (speaker, _), group in groupby(_spoken(lines), key=lambda line: line[0]):
        numbered = [line[1:] for line in group]
        first, texts = numbered[0][0], [text for _, text in numbered]
        if speaker == "start":
            chat, chats = Chat(), chats + 1
            common = {"session_id": f"{name}#{chats}", "timestamp": _time(texts[0])}
        elif speaker == "model":
            chat.take_reply(texts)
        elif speaker == "person":
            yield from ((first, common | record) for record in chat.typed("\n".join(texts).strip()))
        else:
            yield from ((first + offset, common | record) for offset, record in chat.reported(texts))


def _spoken(lines: Iterable[str]) -> Iterator[tuple[tuple[_Speaker, int], int, str]]:
    """Yield each line's speaker (with a number that keeps two starts apart), its number and its text."""
    speaker: _Speaker = "model"
    in_block = keeps_spaces = False
    for number, ended in enumerate(lines, 1):
        line = ended.rstrip("\r\n")
        # Replies hold quotes and headings too. Aider's own end in two spaces, unless an editor trimmed them.
        has_spaces = line.endswith("  ")
        may_be_marked = has_spaces or not in_block
        if start := _START.match(line):
            speaker, text = "start", start[1]
        elif may_be_marked and (line.startswith("> ") or line == ">"):
            speaker, text = "aider", line[2:].removesuffix("  ")
        elif (has_spaces or not (in_block or keeps_spaces)) and (line.startswith("#### ") or line == "####"):
            speaker, text = "person", line[5:].removesuffix("  ")
        elif line.strip() or speaker != "aider":
            speaker, text = "model", line
        else:
            text = ""
        in_block = speaker == "model" and bool(
            _OPENS_BLOCK.match(line) or (in_block and not _CLOSES_BLOCK.match(line))
        )
        keeps_spaces = keeps_spaces or (has_spaces and speaker != "model")
        yield (speaker, number if speaker == "start" else 0), number, text


def _time(text: str) -> float | None:
    try:
        return parse_timestamp(text.strip())
    except BadInputError:
        return None
