"""Turns hook calls, checks and saves into events in the spool. One thread keeps their order."""

import logging
import os
import re
import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import orjson

from loopwatch.agents.hooks import HookCall, Tool
from loopwatch.bridge.checkout import Checkout, CheckoutState
from loopwatch.bridge.checks import Check, check_reports
from loopwatch.bridge.files import Stamp
from loopwatch.bridge.privacy import Masker, cut_before_masking, without_private_files
from loopwatch.bridge.sessions import Report
from loopwatch.bridge.settings import BridgeSettings
from loopwatch.bridge.storage import Storage
from loopwatch.bridge.workspace import locate
from loopwatch.client.encoding import encode_event
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.json_codec import Json

log = logging.getLogger(__name__)

_MAX_CHECKOUTS = 32
_IDLE_S = 24 * 3600
_RUNS_CHECK = re.compile(r"\bloopwatch['\"]? +check\b")


class Recorded(NamedTuple):
    session_id: str
    # The events whose advice is worth waiting for.
    event_ids: list[str]


class _Caller(NamedTuple):
    session_id: str = ""
    cwd: str = ""
    # It made the last of the reports.
    tool: Tool | None = None
    agent_id: str = ""

    @property
    def conversation(self) -> str:
        """A sub-agent has its own, as in a transcript: three that each fail once are no loop."""
        return f"{self.session_id}/agent-{self.agent_id}" if self.agent_id else self.session_id


class Recorder:
    def __init__(self, settings: BridgeSettings, storage: Storage, folder: Path) -> None:
        self._settings = settings
        self._storage = storage
        self._empty_repository = folder / "empty.git"
        # By root, least recently used first.
        self._checkouts: dict[Path, Checkout] = {}
        self._maskers: dict[Path, Masker] = {}

    def restore(self) -> None:
        for root, stored in self._storage.workspaces():
            self._restore(Path(os.fsdecode(root)), stored)

    def hook(self, call: HookCall) -> Recorded:
        checkout = self._checkout(call.cwd, call.session_id, call.tool.path if call.tool else None)
        call = replace(call, records=[cut_before_masking(record) for record in call.records])
        if call.tool and _RUNS_CHECK.search(call.tool.command):
            # The check reports its own result, and would otherwise be advised on twice.
            for record in call.records:
                record.update(output=None, exit_code=None)
        reports = checkout.on_call(call, time.time())
        caller = _Caller(call.session_id, call.cwd, call.tool if call.records else None, call.agent_id)
        return self._spool(checkout, reports, caller)

    def check(self, check: Check) -> Recorded:
        checkout = self._checkout(check.cwd, check.session_id)
        reports = check_reports(checkout, check, time.time())
        return self._spool(checkout, reports, _Caller(reports[-1].session_id, check.cwd))

    def saves(self, root: Path) -> None:
        if (checkout := self._checkouts.get(root)) and (reports := checkout.on_saves(time.time())):
            self._spool(checkout, reports, _Caller())

    def watched(self) -> set[Path]:
        return {
            root / path
            for root, checkout in self._checkouts.items()
            for path, file in checkout.files.known.items()
            if file.writer
        }

    def unpublished(self) -> dict[Path, list[tuple[str, Stamp]]]:
        """Each workspace's saved files, except where git is at work."""
        self._evict()
        return {
            root: saved
            for root, checkout in self._checkouts.items()
            if (saved := [save for save in checkout.files.saved() if checkout.files.known[save[0]].writer])
            and not (checkout.workspace.repository and checkout.workspace.repository.is_busy())
        }

    def _checkout(self, cwd: str, session_id: str | None, path: str | None = None) -> Checkout:
        folder = Path(os.path.realpath(cwd))
        # Where the session has been, the latest first.
        visited = [one for one in reversed(self._checkouts.values()) if session_id in one.state.sessions]
        roots = [one.workspace.root for one in visited]
        root = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)
        # Outside a repository, a session that changes folder keeps its workspace.
        root = root or next(iter(roots), folder)
        if path and not (file := Path(os.path.realpath(folder / path))).is_relative_to(root):
            root = next(filter(file.is_relative_to, roots), root)
        checkout = self._opened(root)
        if visited and session_id:
            # It is idle or working in all of its workspaces at once.
            checkout.state.sessions[session_id] = visited[0].state.sessions[session_id]
        return checkout

    def _opened(self, root: Path) -> Checkout:
        checkout = self._checkouts.get(root)
        if checkout is None or (checkout.workspace.repository is None and (root / ".git").exists()):
            workspace = locate(root, self._empty_repository)
            checkout = self._checkouts.get(workspace.root)
            if checkout is None or checkout.workspace.project != workspace.project:
                checkout = Checkout(workspace, CheckoutState())
            elif workspace.repository and not checkout.workspace.repository:
                checkout = Checkout(workspace, checkout.state)
        self._checkouts.pop(checkout.workspace.root, None)
        self._checkouts[checkout.workspace.root] = checkout
        return checkout

    def _spool(self, checkout: Checkout, reports: list[Report], caller: _Caller) -> Recorded:
        workspace, events, awaited = checkout.workspace, [], []
        masker = self._maskers.setdefault(workspace.root, Masker())
        for folder in {workspace.root, workspace.root / caller.cwd} if reports else ():
            masker.learn_env_files(folder)
        for index, (session_id, turn, record) in enumerate(reports, start=1):
            own = caller.tool if index == len(reports) and record["actor"] == "agent" else None
            is_shadow = self._settings.is_shadow(session_id)
            if session_id == caller.session_id and record["actor"] != "user":
                session_id = caller.conversation
            record = without_private_files(record, workspace, caller.cwd, bool(own and own.quotes_files))
            event: Json = {
                **masker.masked(record),
                "session_id": session_id,
                "project": workspace.project,
                "workspace": workspace.name,
                "root": os.fsencode(workspace.root).decode(errors="replace"),
                # A call that two hooks report counts once.
                "event_id": (own and own.call_id) or uuid.uuid4().hex,
                "turn_number": turn,
                "shadow" if is_shadow else "ack": True,
            }
            try:
                events.append(encode_event(event, require_actor=True).value)
            except BadInputError as error:
                log.warning("Left out a %.50s event: %s", record["tool"], error)
                continue
            if session_id == caller.conversation and not is_shadow:
                awaited.append(event["event_id"])
        self._storage.append(events)
        self._storage.keep_workspace(
            os.fsencode(workspace.root), orjson.dumps(msgspec.to_builtins(checkout.state))
        )
        return Recorded(caller.conversation, awaited)

    def _restore(self, root: Path, stored: bytes) -> None:
        try:
            state = msgspec.json.decode(stored, type=CheckoutState)
        except msgspec.DecodeError as error:
            log.warning("Forgot what was known of %s: %s", root, error)
            state = CheckoutState()
        self._checkouts[root] = Checkout(locate(root, self._empty_repository), state)

    def _evict(self) -> None:
        for root, checkout in list(self._checkouts.items()):
            heard_s = max((session.last_call_s for session in checkout.state.sessions.values()), default=0)
            if len(self._checkouts) > _MAX_CHECKOUTS or time.time() - heard_s > _IDLE_S:
                del self._checkouts[root]
                self._maskers.pop(root, None)
                self._storage.keep_workspace(os.fsencode(root), None)
