"""Notices saves of the files that agents wrote.

Editors replace a file rather than write to it, so its folder is watched. A notification is only a reason
to look: what counts is each file's stamp, and so one that is missed costs time and loses nothing.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

from watchfiles import awatch

from loopwatch.bridge.recorder import Recorder
from loopwatch.bridge.storage import Worker

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 5.0
_STEP_MS = 50


class Watcher:
    def __init__(
        self, recorder: Recorder, worker: Worker, debounce_s: float, on_events: Callable[[], None]
    ) -> None:
        self._recorder = recorder
        self._worker = worker
        self._debounce_s = debounce_s
        self._on_events = on_events
        self._look = asyncio.Event()
        # The workspaces to look at next. All others have their turn every few seconds.
        self._due: set[Path] = set()
        self._next_sweep_s = 0.0
        # Each watched file's workspace.
        self._files: dict[str, Path] = {}
        self._folders: set[Path] = set()
        self._folders_changed = asyncio.Event()
        # Each workspace's unpublished saves, and since when they have been the same.
        self._resting: dict[Path, tuple[object, float]] = {}

    def look_soon(self, root: Path) -> None:
        self._due.add(root)
        self._look.set()

    async def run(self) -> None:
        # It would log every notification.
        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._listen())
            while True:
                self._look.clear()
                try:
                    wait_s = await self._publish_what_rests()
                except Exception as error:  # One workspace's fault must not end the bridge.
                    log.warning("Could not record a save: %s", error)
                    wait_s = _LOOK_EVERY_S
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._look.wait(), wait_s)
                await asyncio.sleep(_STEP_MS / 1000)

    async def _publish_what_rests(self) -> float:
        """Return how long to wait before the next look."""
        files = await self._worker.run(self._recorder.watched)
        if files != self._files:
            folders = {Path(folder) for folder in {file.rpartition("/")[0] for file in files}}
            if folders != self._folders:
                self._folders_changed.set()
            self._files, self._folders = files, folders
        now_s = asyncio.get_running_loop().time()
        roots: set[Path] | None = self._due | self._resting.keys()
        self._due = set()
        if now_s >= self._next_sweep_s:
            roots, self._next_sweep_s = None, now_s + _LOOK_EVERY_S
        unpublished = await self._worker.run(self._recorder.unpublished, roots)
        now_s = asyncio.get_running_loop().time()
        wait_s = self._next_sweep_s - now_s
        previous, self._resting = self._resting, {}
        for root, saves in unpublished.items():
            seen, since_s = previous.get(root, (None, now_s))
            since_s = since_s if seen == saves else now_s
            self._resting[root] = saves, since_s
            if (left_s := since_s + self._debounce_s - now_s) > 0:
                wait_s = min(wait_s, left_s)
            else:
                await self._worker.run(self._recorder.saves, root)
                self._on_events()
        return wait_s

    async def _listen(self) -> None:
        while True:
            self._folders_changed = changed = asyncio.Event()
            try:
                if folders := [folder for folder in self._folders if folder.is_dir()]:
                    async for saves in awatch(
                        *folders,
                        watch_filter=lambda _, path: path in self._files,
                        debounce=_STEP_MS,
                        step=_STEP_MS,
                        recursive=False,
                        stop_event=changed,
                    ):
                        for root in filter(None, (self._files.get(path) for _, path in saves)):
                            self.look_soon(root)
            except (OSError, RuntimeError) as error:
                log.warning("Saves are noticed only every %.0f s: %s", _LOOK_EVERY_S, error)
            await changed.wait()
