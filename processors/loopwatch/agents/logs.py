"""How an agent describes its log, and the conversation that every log is read into.

`recognises` gets up to a file's first 64 KB; from a pipe that may be as little as one line. `read` also gets
the file's name, which is the session of a log that names none.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from loopwatch.agents.tools import OWN_WORDS, Call, Tools
from loopwatch.events.json_codec import Json
from loopwatch.events.wire import PromptContext

# All of an array or an indented object; or else a line, which may follow a damaged one.
_FIRST_ENTRY = re.compile(r"(?:\[\s*\{|\{\s*\n).*|(?:[^#>\n][^\n]*+\n\s*+)?\{[^\n]*+", re.DOTALL)


class Transcript(Protocol):
    def records(self, entry: Json) -> Iterable[Json]: ...

    def end(self) -> Iterable[Json]: ...


class EntryLog(NamedTuple):
    """JSON Lines."""

    recognises: Callable[[str], bool]
    read: Callable[[str], Transcript]


class DocumentLog(NamedTuple):
    """One JSON document."""

    recognises: Callable[[str], bool]
    read: Callable[[Any, str], Iterable[Json]]


class TextLog(NamedTuple):
    """Lines of text. Each record comes with the number of its line."""

    recognises: Callable[[str], bool]
    read: Callable[[Iterable[str], str], Iterable[tuple[int, Json]]]


Log = EntryLog | DocumentLog | TextLog


class Database(NamedTuple):
    """An SQLite file with these tables, which is read in place."""

    tables: frozenset[str]
    read: Callable[[sqlite3.Connection], Iterable[Json]]


def opens_with(*signs: str) -> Callable[[str], bool]:
    """Recognise a log by patterns that its first entry holds, in any order. A space in one is optional.

    The entries may be indented or form an array, and the first line may be cut.
    """
    patterns = [re.compile(sign.replace(" ", r"\s*")) for sign in signs]

    def recognises(head: str) -> bool:
        opening = _FIRST_ENTRY.match(head)
        return opening is not None and all(pattern.search(opening[0]) for pattern in patterns)

    return recognises


class Conversation:
    """Follows one session of a log, and gives the records that its hooks would have given.

    A reader calls `at` for each entry, and then says what the entry holds.
    """

    def __init__(self, tools: Tools, session_id: str, root: str | None = None) -> None:
        self.tools = tools
        self.common: Json = {"session_id": session_id}
        self.is_sub_agent = False
        self._entry_id: str | None = None
        self._records_of_entry = 0
        self._open_calls: dict[object, Call] = {}
        # Ready to be given, if the agent's last message turns out to end its turn.
        self._stop: Json | None = None
        self._after: PromptContext | None = None
        self._tokens = 0
        self._last_cost: tuple[object, int] = None, 0
        self.works_in(root)

    def works_in(self, root: object, remote: str = "") -> None:
        """The first folder counts. Later ones follow the shell's `cd`. `remote` is its repository's URL."""
        if root and isinstance(root, str) and "root" not in self.common:
            self.common |= {"project": root, "root": root, "checkout_remote": remote}

    def sub_agent(self, agent_id: object) -> "Conversation":
        """It has a conversation of its own: three sub-agents that each fail once are no loop."""
        child = Conversation(self.tools, "")
        child.common = self.common | {"session_id": f"{self.common['session_id']}/agent-{agent_id}"}
        child.is_sub_agent = True
        return child

    def at(self, entry_id: object, timestamp: object) -> None:
        self._entry_id, self._records_of_entry = str(entry_id) if entry_id else None, 0
        self.common["timestamp"] = timestamp

    def costs(self, message_id: object, *tokens: object) -> None:
        """A message may be logged several times, each with its count so far."""
        count = sum(part for part in tokens if isinstance(part, int))
        counted = self._last_cost[1] if message_id and message_id == self._last_cost[0] else 0
        self._tokens += max(0, count - counted)
        self._last_cost = message_id, max(count, counted)

    def says(self, text: str) -> None:
        if text.strip() and not self.is_sub_agent:
            event_id = self._entry_id and f"{self._entry_id}.stop"
            self._stop = self.common | {"event_id": event_id, "tool": "Stop", "actor": "agent", "text": text}
            self._after = None

    def calls(self, call_id: object, name: str, arguments: object) -> list[Json]:
        call = self._open_calls[call_id] = self.tools.call(name, arguments)
        self._stop = self._after = None
        if call.name != "Bash" or not call.command:
            return []
        return self.tells([{"tool": "Proposal", "actor": "tool", "proposed": call.proposed()[0]}])

    def gets(self, call_id: object, text: str, failed: bool = False, result: object = None) -> list[Json]:
        call = self._open_calls.pop(call_id, None)
        return self.tells(self.tools.finish(call, text, failed, result)) if call else []

    def is_prompted(self, text: str) -> list[Json]:
        if not text.strip() or self.is_sub_agent or text.lstrip().startswith(OWN_WORDS):
            return []
        prompt = {"tool": "Prompt", "actor": "user", "text": text.strip()}
        after, self._after = self._after, None
        return self.stops() + self.tells([prompt | {"after": after} if after else prompt])

    def person_runs(self, command: str) -> list[Json]:
        """The person's own command may change files, but its failures are not the agent's attempts."""
        return self.stops() + self.tells([{"tool": "Bash", "actor": "user", "command": command.strip()}])

    def is_interrupted(self) -> None:
        self._stop, self._after = None, "interruption"

    def fails(self) -> None:
        """The model's service gave an error, so the agent did not choose to stop."""
        self._stop = None

    def is_compacted(self) -> list[Json]:
        return self.tells([{"tool": "SessionStart", "actor": "tool", "input": "compact"}])

    def stops(self) -> list[Json]:
        stop, self._stop = self._stop, None
        return [stop] if stop else []

    def tells(self, records: Iterable[Json]) -> list[Json]:
        """Add the common fields. An entry's records have its id, then `ID.1` and so on."""
        told = []
        for record in records:
            index, self._records_of_entry = self._records_of_entry, self._records_of_entry + 1
            event_id = f"{self._entry_id}.{index}" if self._entry_id and index else self._entry_id
            told.append({**self.common, "event_id": event_id, **record})
            if self._tokens and record["actor"] == "agent":
                told[-1]["tokens"], self._tokens = self._tokens, 0
        return told
