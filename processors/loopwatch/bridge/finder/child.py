"""The process that keeps the indexes and answers queries. It indexes whenever nothing is asked."""

import contextlib
import os
import queue
import signal
import socket
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from loopwatch.analysis.causes import rank_causes
from loopwatch.bridge.finder.history import History
from loopwatch.bridge.finder.index import Index
from loopwatch.bridge.finder.messages import Reply, Request
from loopwatch.errors import LoopwatchError
from loopwatch.events.wire import Place

_MAX_OPEN_INDEXES = 8
_MAX_PARSING_S = 20
_SLICE_S = 0.1
_MAX_READ_AT_ONCE = 100
# A checkout with more files is listed after a query instead of before it.
_MAX_LISTED_AT_ONCE = 1500
# Listing a folder that is too large takes seconds, in which no other checkout is served.
_REFUSED_S = 600


class Searcher:
    def __init__(self, folder: Path, marker: int) -> None:
        self._folder = folder
        self._marker = marker
        # The latest used last.
        self._open: dict[bytes, tuple[Index, History]] = {}
        self._to_scan: set[Index] = set()
        # When and why a checkout could not be listed.
        self._refused: dict[Path, tuple[float, str]] = {}

    @property
    def has_work(self) -> bool:
        return any(index.pending or index in self._to_scan for index, _ in self._open.values())

    def work(self) -> None:
        for root, (index, _) in reversed(self._open.items()):
            if index.pending or index in self._to_scan:
                with contextlib.suppress(LoopwatchError), self._closed_on_fault(root):
                    self._scan(index) if index in self._to_scan else self._catch_up(index)
                return

    def handle(self, request: Request) -> list[Place]:
        with self._closed_on_fault(request.root):
            index, history = self._opened(request)
            if request.skip:
                index.skip(request.skip)
            if request.check and request.passed_ns:
                history.note_pass(request.check, request.passed_ns)
            if request.edited and index.file_count and index.look_at(request.edited):
                return []
            self._to_scan.add(index)
            if not request.clues:
                return []
            if request.waits_for_index:
                self._to_scan.discard(index)
                index.scan(is_asked_for=True)
                while index.pending:
                    self._catch_up(index)
                return self._rank(request, index, history)
            return self._answer_at_once(request, index, history)

    def _answer_at_once(self, request: Request, index: Index, history: History) -> list[Place]:
        if is_listed := index.file_count <= _MAX_LISTED_AT_ONCE:
            self._scan(index)
        for _ in range(2):
            if len(index.pending) <= _MAX_READ_AT_ONCE:
                self._catch_up(index)
            # Half an index would name the wrong places with the same confidence.
            if index.pending:
                break
            places = self._rank(request, index, history)
            if is_listed or not places:
                return places
            # Without a fresh list, a file may have changed, or been ignored, since it was read.
            paths = [place.file for place in places]
            for path in paths:
                index.look_at(path)
            if not index.pending:
                return [] if index.ignores_any(paths) else places
        return []

    def _rank(self, request: Request, index: Index, history: History) -> list[Place]:
        with index.reading():
            changes = history.changes_before(request.check, request.clues[0])
            return rank_causes(request.clues, index, request.output, changes)

    def _opened(self, request: Request) -> tuple[Index, History]:
        options = list(map(os.fsdecode, request.git_options))
        if not (opened := self._open.pop(request.root, None)):
            index = Index(Path(os.fsdecode(request.root)), options, self._folder)
            opened = index, History(index)
        opened[0].git_options = options
        self._open[request.root] = opened
        if len(self._open) > _MAX_OPEN_INDEXES:
            self._close(next(iter(self._open)))
        return opened

    def _close(self, root: bytes, is_damaged: bool = False) -> None:
        if opened := self._open.pop(root, None):
            self._to_scan.discard(opened[0])
            opened[0].discard() if is_damaged else opened[0].close()

    def _scan(self, index: Index) -> None:
        self._to_scan.discard(index)
        since_s, reason = self._refused.get(index.root, (0, ""))
        if reason and time.monotonic() - since_s < _REFUSED_S:
            raise LoopwatchError(reason)
        try:
            index.scan()
        except LoopwatchError as error:
            self._refused[index.root] = time.monotonic(), str(error)
            raise

    def _catch_up(self, index: Index) -> None:
        index.catch_up(_SLICE_S, partial(self._parsing, index.root))

    @contextlib.contextmanager
    def _parsing(self, root: Path, path: str) -> Iterator[None]:
        """Leave the file's name where the parent finds it if this process ends now, and end a hang."""
        os.pwrite(self._marker, os.fsencode(f"{root}\0{path}\0"), 0)
        signal.alarm(_MAX_PARSING_S)
        yield
        signal.alarm(0)
        os.pwrite(self._marker, b"\0\0", 0)

    @contextlib.contextmanager
    def _closed_on_fault(self, root: bytes) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            # An operational error, such as a full disk or a lock, leaves the file sound.
            self._close(root, is_damaged=not isinstance(error, sqlite3.OperationalError))
            raise LoopwatchError(f"The index in {self._folder} cannot be used ({error}); try again") from None


def serve(channel: socket.socket, searcher: Searcher) -> None:
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(OSError):
            for line in channel.makefile("rb"):
                requests.put(line)
        # The parent is gone. SQLite undoes a transaction that this cuts short.
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        while requests.empty() and searcher.has_work:
            searcher.work()
        request = msgspec.json.decode(requests.get(), type=Request)
        try:
            reply = Reply(request.number, searcher.handle(request))
        except LoopwatchError as error:
            reply = Reply(request.number, error=str(error).encode(errors="replace").decode())
        if request.clues:
            with contextlib.suppress(OSError):
                channel.sendall(msgspec.json.encode(reply) + b"\n")


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), Searcher(Path(sys.argv[3]), int(sys.argv[2])))
