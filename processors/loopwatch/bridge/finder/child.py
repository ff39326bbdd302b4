"""The process that keeps the indexes and answers queries. It indexes whenever nothing is asked."""

import contextlib
import os
import queue
import signal
import socket
import sqlite3
import sys
import threading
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
# A checkout that takes longer to list is listed after a query instead of before it.
_MAX_SCAN_S = 0.15


class Searcher:
    def __init__(self, folder: Path, marker: int) -> None:
        self._folder = folder
        self._marker = marker
        # The latest used last.
        self._open: dict[bytes, tuple[Index, History]] = {}
        self._to_scan: set[Index] = set()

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
            self._to_scan.add(index)
            if not request.clues:
                return []
            if is_fresh := request.waits_for_index or index.scan_s < _MAX_SCAN_S:
                self._scan(index)
            self._catch_up(index)
            while request.waits_for_index and index.pending:
                self._catch_up(index)
            # Half an index would name the wrong places with the same confidence.
            if index.pending:
                return []
            with index.reading():
                places = rank_causes(
                    request.clues, index, request.output, history.changes_before(request.check)
                )
            listed = "".join(f"./{place.file}\0" for place in places).encode()
            # Without a fresh list, a file may have been ignored since it was read.
            return (
                places if is_fresh or index.git("check-ignore", "-z", "--stdin", stdin=listed)[0] == 1 else []
            )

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
        index.scan()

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
