"""Tells a person of hand-overs and new incidents, once each.

A hand-over whose cause other sessions share is part of that incident, and is not sent by itself. So that
the others have time to show up, each message waits a little before it goes.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import apprise
import msgspec

from loopwatch.analysis.quoting import quote
from loopwatch.errors import LoopwatchError
from loopwatch.fleet import Incident, OpenLoops, ReportedLoop

log = logging.getLogger(__name__)

# An incident that comes back after so long a pause is a new one.
WITHIN_S = 24 * 3600.0
_MAX_RETRY_S = 300.0
_MAX_NAMED_PROJECTS = 10
# What chat services turn into a ping or a link with a false label.
_MENTION = re.compile(r"@(?=everyone|here|channel|all|room)|<(?=[!@#]|https?:)")

Send = Callable[[str, str], Awaitable[bool]]


class Message(NamedTuple):
    key: str
    title: str
    body: str
    heard_s: float


class Sent(msgspec.Struct):
    """What is kept between runs."""

    version: int = 1
    # What was over before the first run is history, and no news.
    started_s: float = msgspec.field(default_factory=time.time)
    # By destination and message: when its subject was last heard of.
    heard_s: dict[str, float] = {}


class Notifier:
    def __init__(self, destinations: dict[str, Send], file: Path, wait_s: float) -> None:
        self._destinations = destinations
        self._file = file
        self._wait_s = wait_s
        try:
            self._sent = msgspec.json.decode(file.read_bytes(), type=Sent) if file.exists() else Sent()
        except msgspec.DecodeError as error:
            raise LoopwatchError(f"{file} is damaged ({error}). Delete it to start afresh.") from None
        self._due_s: dict[str, float] = {}
        # By destination: when to try it again, and how long the last pause was.
        self._retries: dict[str, tuple[float, float]] = {}
        self._save()

    async def send_due(self, loops: OpenLoops, now_s: float) -> None:
        messages = [one for one in _messages(loops, now_s) if one.heard_s >= self._sent.started_s]
        self._due_s = {one.key: self._due_s.get(one.key, now_s + self._wait_s) for one in messages}
        sent = self._sent.heard_s
        before = dict(sent)
        for key in [key for key, heard_s in sent.items() if now_s - heard_s > WITHIN_S]:
            del sent[key]
        for name in self._destinations:
            for message in messages:
                key = f"{name} {message.key}"
                if key in sent:
                    sent[key] = message.heard_s
                elif self._due_s[message.key] <= now_s and await self._try(name, message, now_s):
                    sent[key] = message.heard_s
                    self._save()
        if sent != before:
            self._save()

    async def _try(self, name: str, message: Message, now_s: float) -> bool:
        retry_at_s, pause_s = self._retries.get(name, (now_s, 0.5))
        if retry_at_s > now_s:
            return False
        if await self._destinations[name](message.title, _MENTION.sub("\\g<0>\u200b", message.body)):
            self._retries.pop(name, None)
            log.info("Sent to %s: %s", name, message.body)
            return True
        pause_s = min(2 * pause_s, _MAX_RETRY_S)
        self._retries[name] = now_s + pause_s, pause_s
        log.warning("Could not send to %s. Trying again in %g s.", name, pause_s)
        return False

    def _save(self) -> None:
        scratch = self._file.with_suffix(".new")
        scratch.write_bytes(msgspec.json.encode(self._sent))
        scratch.replace(self._file)


def destinations(urls: Sequence[str]) -> dict[str, Send]:
    """By a name that holds no secret. A plain web address gets JSON."""
    # Its warnings can quote an address with its token.
    logging.getLogger("apprise").disabled = True
    found: dict[str, Send] = {}
    for number, url in enumerate(urls, 1):
        service = apprise.Apprise()
        if not (service.add(url) or service.add(_as_json_address(url))):
            raise LoopwatchError(f"Address {number} is neither a web address nor one that Apprise knows.")
        name = f"{url.partition(':')[0]}-{blake2b(url.encode(), digest_size=4).hexdigest()}"
        found[name] = partial(_send, service)
    return found


def _as_json_address(url: str) -> str:
    """Apprise takes a query for its own options, and passes on only the keys that start with a dash."""
    if not url.startswith(("http://", "https://")):
        return url
    place, mark, query = url.partition("?")
    pairs = "&".join(f"-{pair}" for pair in query.split("&") if pair)
    return f"json{place.removeprefix('http')}{mark}{pairs}"


async def _send(service: apprise.Apprise, title: str, body: str) -> bool:
    text = apprise.NotifyFormat.TEXT
    return bool(await asyncio.to_thread(service.notify, body, title=title, body_format=text))


def _messages(loops: OpenLoops, now_s: float) -> Iterator[Message]:
    incidents = loops.incidents(now_s, WITHIN_S)
    yield from map(_of_incident, incidents)
    shared = {incident.subject for incident in incidents}
    for loop in loops.handed_over():
        if loop.subject not in shared and now_s - loop.heard_s <= WITHIN_S:
            yield _of_hand_over(loop)


def _of_incident(incident: Incident) -> Message:
    projects = ", ".join(map(quote, incident.projects[:_MAX_NAMED_PROJECTS]))
    if (more := len(incident.projects) - _MAX_NAMED_PROJECTS) > 0:
        projects += f" and {more} more"
    body = (
        f"{incident.sessions} sessions have spent {incident.attempts} attempts on {quote(incident.cause)} "
        f"since {incident.first:%Y-%m-%d %H:%M} UTC. Projects: {projects}."
    )
    return Message(
        incident.subject, "Loopwatch: several agents are stuck on one cause", body, incident.heard_s
    )


def _of_hand_over(loop: ReportedLoop) -> Message:
    place = f" in {quote(loop.file)}" if loop.file else ""
    body = (
        f"Session {quote(loop.session_id)} of {quote(loop.project)} has spent {loop.attempts} attempts on "
        f"{quote(loop.cause or loop.kind)}{place} since {loop.since:%Y-%m-%d %H:%M} UTC."
    )
    return Message(loop.loop_id, "Loopwatch: an agent needs a person", body, loop.heard_s)
