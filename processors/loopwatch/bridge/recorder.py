"""Turns hook calls, checks and saves into events in the spool. One thread keeps their order."""

import logging
import os
import re
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from loopwatch.agents.hooks import HookCall, Phase, Tool
from loopwatch.bridge.checkout import Checkout, CheckoutState, folder_of
from loopwatch.bridge.checks import Check, check_reports
from loopwatch.bridge.files import KnownFile
from loopwatch.bridge.finder import CauseFinder
from loopwatch.bridge.privacy import Masker, cut_before_masking, without_private_files
from loopwatch.bridge.sessions import Report, RunningCalls, conversation
from loopwatch.bridge.settings import BridgeSettings
from loopwatch.bridge.storage import Storage
from loopwatch.bridge.workspace import locate
from loopwatch.client.encoding import encode_event
from loopwatch.events.bad_input import BadInputError
from loopwatch.events.json_codec import Json

log = logging.getLogger(__name__)

_MAX_CHECKOUTS = 32
_DAY_S = 24 * 3600
_RUNS_CHECK = re.compile(r"\bloopwatch['\"]? +check\b")


class Recorded(NamedTuple):
    session_id: str
    # The events whose advice is worth waiting for.
    event_ids: list[str]
    project: str = ""
    root: Path = Path()


class FileEvent(NamedTuple):
    """The last event on a file. Its acknowledgement says whether the file holds work to guard."""

    project: str
    path: str
    session_id: str
    event_id: str


class _Caller(NamedTuple):
    conversation: str = ""
    folder: Path | None = None
    # It made the last of the agent's reports.
    tool: Tool | None = None


class Recorder:
    def __init__(
        self, settings: BridgeSettings, storage: Storage, folder: Path, finder: CauseFinder | None = None
    ) -> None:
        self._settings = settings
        self._storage = storage
        self._finder = finder
        self._empty_repository = folder / "empty.git"
        self._running = RunningCalls()
        # By root, least recently used first.
        self._checkouts: dict[Path, Checkout] = {}
        self._maskers: dict[Path, Masker] = {}
        self._last_events: dict[tuple[Path, str], FileEvent] = {}

    def restore(self) -> None:
        for root, state, files in self._storage.workspaces():
            self._restore(Path(os.fsdecode(root)), state, files)

    def hook(self, call: HookCall) -> Recorded:
        checkout, now_s = self._checkout_of(call), time.time()
        call = replace(call, records=[cut_before_masking(record) for record in call.records])
        if call.tool and _RUNS_CHECK.search(call.tool.command):
            # The check reports its own result, and would otherwise be advised on twice.
            for record in call.records:
                record.update(output=None, exit_code=None)
        if call.tool and call.tool.writes_anywhere and call.phase is Phase.AFTER_TOOL:
            # The command may have written in any workspace where its session has been.
            for other in self._visited(call.session_id):
                if other is not checkout:
                    self._spool(other, other.look(other.moment(now_s, call)), _Caller())
        tool = call.tool if call.records else None
        caller = _Caller(conversation(call.session_id, call.agent_id), folder_of(call), tool)
        return self._spool(checkout, checkout.on_call(call, now_s), caller)

    def propose(self, call: HookCall, is_unguarded: Callable[[FileEvent], bool]) -> Recorded:
        """Publish the call that `hook` has just been told is about to run."""
        checkout, is_shadow = self._checkout_of(call), self._settings.is_shadow(call.session_id)

        def may_be_guarded(path: str) -> bool:
            event = self._last_events.get((checkout.workspace.root, path))
            return not (is_shadow or (event and is_unguarded(event)))

        caller = _Caller(conversation(call.session_id, call.agent_id), folder_of(call))
        return self._spool(checkout, checkout.proposals(call, may_be_guarded), caller)

    def refused(self, call: HookCall) -> None:
        """The call will not run, so no hook will report its end."""
        self._running.end(call)

    def check(self, check: Check) -> Recorded:
        checkout = self._checkout(check.cwd, check.session_id)
        reports = check_reports(checkout, check, time.time())
        return self._spool(checkout, reports, _Caller(reports[-1].session_id, Path(check.cwd)))

    def probe(self) -> Recorded:
        """Publish a proposal of nothing, which the processor only acknowledges."""
        record = {"tool": "Proposal", "actor": "tool", "proposed": {"tool": "Probe"}}
        event = encode_event(record | {"session_id": "loopwatch-probe", "ack": True}, require_actor=True)
        self._storage.append([event.value])
        return Recorded("loopwatch-probe", [event.event_id])

    def saves(self, root: Path) -> None:
        if checkout := self._checkouts.get(root):
            self._spool(checkout, checkout.look(checkout.moment(time.time())), _Caller())

    def watched(self) -> dict[str, Path]:
        """Each watched file's workspace."""
        return {
            f"{root}/{path}": root
            for root, checkout in self._checkouts.items()
            for path, file in checkout.files.known.items()
            if file.writer and file.stamp
        }

    def unpublished(self, roots: Collection[Path] | None = None) -> dict[Path, list[object]]:
        """What is new in these workspaces, or in all, except where git is at work."""
        if roots is None:
            self._evict()
        news: dict[Path, list[object]] = {}
        for root, checkout in self._checkouts.items():
            if (roots is None or root in roots) and not checkout.changes.is_git_busy():
                saves = [save for save in checkout.files.changed() if checkout.files.known[save[0]].writer]
                news[root] = [*saves, *checkout.changes.git_activity()]
        return {root: found for root, found in news.items() if found}

    def _visited(self, session_id: str | None) -> list[Checkout]:
        """Where the session has been, the latest first."""
        return [one for one in reversed(self._checkouts.values()) if session_id in one.state.sessions]

    def _checkout_of(self, call: HookCall) -> Checkout:
        return self._checkout(
            call.cwd, call.session_id, next(iter(call.tool.paths), None) if call.tool else None
        )

    def _checkout(self, cwd: str, session_id: str | None, path: str | None = None) -> Checkout:
        folder, visited = Path(os.path.realpath(cwd)), self._visited(session_id)
        roots = [one.workspace.root for one in visited]
        root = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)
        # Outside a repository, a session that changes folder keeps its workspace.
        root = root or next(iter(roots), folder)
        if path:
            file = Path(os.path.realpath(folder / path))
            # One workspace may lie in another. Only one watches a file, or the other would blame the person.
            watching = (one for one in file.parents if self._is_watching(one, file))
            root = next(watching, None) or next(filter(file.is_relative_to, [root, *roots]), root)
        checkout = self._opened(root)
        if visited and session_id:
            # It is idle or working in all of its workspaces at once.
            checkout.state.sessions[session_id] = visited[0].state.sessions[session_id]
        return checkout

    def _is_watching(self, root: Path, file: Path) -> bool:
        checkout = self._checkouts.get(root)
        known = checkout.files.known.get(file.relative_to(root).as_posix()) if checkout else None
        return bool(known and known.writer)

    def _opened(self, root: Path) -> Checkout:
        checkout = self._checkouts.get(root)
        if checkout is None or (checkout.workspace.repository is None and (root / ".git").exists()):
            workspace = locate(root, self._empty_repository)
            checkout = self._checkouts.get(workspace.root)
            if checkout is None or checkout.workspace.project != workspace.project:
                if not (workspace.repository or workspace.git_options):
                    log.warning(
                        "Git will not read %s, so none of its files is published: try `git status`", root
                    )
                self._storage.drop_workspace(os.fsencode(workspace.root))
                checkout = Checkout(workspace, CheckoutState(), {}, self._running)
            elif workspace.repository and not checkout.workspace.repository:
                checkout = Checkout(workspace, checkout.state, checkout.files.known, self._running)
        self._checkouts.pop(checkout.workspace.root, None)
        self._checkouts[checkout.workspace.root] = checkout
        return checkout

    def _spool(self, checkout: Checkout, reports: list[Report], caller: _Caller) -> Recorded:
        workspace, events, awaited = checkout.workspace, [], []
        folder = caller.folder or workspace.root
        masker = self._maskers.setdefault(workspace.root, Masker())
        for place in {workspace.root, folder} if reports else ():
            masker.learn_env_files(place)
        own = next((report for report in reversed(reports) if report.record["actor"] == "agent"), None)
        for report in reports:
            is_shadow = self._settings.is_shadow(report.session_id)
            session_id = conversation(report.session_id, report.agent_id)
            quotes_files = bool(caller.tool and caller.tool.quotes_files)
            record = without_private_files(report.record, workspace, folder, quotes_files)
            event: Json = {
                **masker.masked(record),
                "session_id": session_id,
                "project": workspace.project,
                "workspace": workspace.name,
                "root": os.fsencode(workspace.root).decode(errors="replace"),
                # A call that two hooks report counts once.
                "event_id": (report is own and caller.tool and caller.tool.call_id) or uuid.uuid4().hex,
                "turn_number": report.turn,
                "shadow" if is_shadow else "ack": True,
            }
            if self._finder and (
                places := self._finder.observe(workspace, event, folder, masker, self._settings.causes_wait_s)
            ):
                event["places"] = places
            if path := record.get("file_path"):
                last = FileEvent(workspace.project, path, session_id, event["event_id"])
                self._last_events[workspace.root, path] = last
            try:
                events.append(encode_event(event, require_actor=True).value)
            except BadInputError as error:
                log.warning("Left out a %.50s event: %s", record["tool"], error)
                continue
            if session_id == caller.conversation and not is_shadow:
                awaited.append(event["event_id"])
        if events:
            self._storage.append(events)
        self._store(checkout)
        return Recorded(caller.conversation, awaited, workspace.project, workspace.root)

    def _store(self, checkout: Checkout) -> None:
        root, files = checkout.workspace.root, checkout.files
        changed = {
            path: msgspec.json.encode(files.known[path]) if path in files.known else None
            for path in files.unstored
        }
        self._storage.keep_workspace(os.fsencode(root), msgspec.json.encode(checkout.state), changed)
        for path in files.unstored - files.known.keys():
            self._last_events.pop((root, path), None)
        files.unstored.clear()

    def _restore(self, root: Path, stored: bytes, files: dict[str, bytes]) -> None:
        try:
            state = msgspec.json.decode(stored, type=CheckoutState)
            known = {path: msgspec.json.decode(file, type=KnownFile) for path, file in files.items()}
        except msgspec.DecodeError as error:
            log.warning("Forgot what was known of %s: %s", root, error)
            self._storage.drop_workspace(os.fsencode(root))
            return
        for session in state.sessions.values():
            # What it announced while the bridge was away is lost.
            session.reports_starts = False
        self._checkouts[root] = Checkout(locate(root, self._empty_repository), state, known, self._running)

    def _evict(self) -> None:
        """Files go when they have been watched long enough, and a workspace after its last file."""
        now_s = time.time()
        for root, checkout in list(self._checkouts.items()):
            files = checkout.files
            for path, file in list(files.known.items()):
                if now_s - file.used_s > _DAY_S * (self._settings.watch_days if file.writer else 1):
                    files.forget(path)
            heard_s = max((session.last_call_s for session in checkout.state.sessions.values()), default=0)
            if now_s - heard_s > _DAY_S and not (files.known and root.exists()):
                self._drop(root)
            elif files.unstored:
                self._store(checkout)
        for root in list(self._checkouts)[:-_MAX_CHECKOUTS]:
            self._drop(root)

    def _drop(self, root: Path) -> None:
        for path in self._checkouts.pop(root).files.known:
            self._last_events.pop((root, path), None)
        self._maskers.pop(root, None)
        self._storage.drop_workspace(os.fsencode(root))
