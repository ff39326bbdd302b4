"""Keeps a record that kills or freezes its worker from doing so twice.

1. A worker that spends too long on one record ends itself, so a freeze becomes a death.
2. The last checkpoint of a partition that was given up in good order says so. If it does not, any record
   that the previous owner may have reached is a suspect.
3. A suspect is processed in a child process, which reads state through the worker and sends back what
   became of the record. If the child crashes or takes too long, the record becomes a dead letter.

So a worker's death proves nothing against a record. Only the end of a child does, while its worker lives.
"""

import asyncio
import contextlib
import faulthandler
import gc
import os
import resource
import signal
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

from aiokafka import ConsumerRecord

from loopwatch.errors import LoopwatchError
from loopwatch.events.bad_input import BadInputError, Cause
from loopwatch.processor.engine.handler import Handler, Outcome
from loopwatch.state.store import StorageError, Store

_BLOCKING_WAIT_S = 0.005
_TICK_S = 0.02
_IDLE_S = 5.0
_MAX_GROWTH_BYTES = 512 * 1024 * 1024
_EXIT_OUT_OF_MEMORY = 12
# People and other programs send these. They count only if they end the child again and again on one record,
# as the system does when memory runs out. SIGALRM also ends a child that was suspended for long.
_FROM_OUTSIDE = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGALRM}
_TRIES = 3

_Writes = dict[bytes, bytes | None]


@contextlib.contextmanager
def ending_process_after(limit_s: float) -> Iterator[None]:
    """The system does it, so it works while native code holds the interpreter's lock.

    The limit is of CPU time, which a suspended process does not use. A hang gets twice that by the clock.
    """
    signal.setitimer(signal.ITIMER_PROF, limit_s)
    signal.setitimer(signal.ITIMER_REAL, 2 * limit_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)


def show_stack_at_death() -> None:
    faulthandler.enable(all_threads=False)
    for number in (signal.SIGPROF, signal.SIGALRM):
        faulthandler.register(number, all_threads=False, chain=True)


class Isolation:
    """One child process for a worker's suspects. It starts when needed, and ends when idle."""

    def __init__(self, handler: Handler, timeout_s: float) -> None:
        self._handler = handler
        self._timeout_s = timeout_s
        self._child: tuple[int, Connection] | None = None
        self._turn = asyncio.Lock()
        self._idle: asyncio.TimerHandle | None = None

    async def evaluate(self, record: ConsumerRecord, store: Store, is_wanted: Callable[[], bool]) -> Outcome:
        """Like `Handler.evaluate`. Once `is_wanted` is false, it changes nothing and its result is void."""
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            try:
                return await self._evaluate(record, store, is_wanted)
            except BaseException:
                self._end_child()
                raise
            finally:
                self._idle = asyncio.get_running_loop().call_later(_IDLE_S, self._end_child)

    async def _evaluate(self, record: ConsumerRecord, store: Store, is_wanted: Callable[[], bool]) -> Outcome:
        for _ in range(_TRIES):
            try:
                return await self._ask_child(record, store, is_wanted)
            except TimeoutError:
                self._end_child()
                code = -signal.SIGPROF
            except (EOFError, OSError):
                code = self._end_child(has_ended=True)
            if -code not in _FROM_OUTSIDE:
                break
        return BadInputError(Cause.WORKER_CRASH, self._describe(code))

    async def _ask_child(
        self, record: ConsumerRecord, store: Store, is_wanted: Callable[[], bool]
    ) -> Outcome:
        if self._child and self._child[1].poll():
            self._end_child()  # It ended between two records.
        pid, pipe = self._child = self._child or self._start_child()
        pipe.send(record)
        # Counted in ticks, so that a time in which the worker itself was suspended is one tick.
        waited_s = 0.0
        while is_wanted():
            if not pipe.poll(_BLOCKING_WAIT_S):
                if (waited_s := waited_s + _BLOCKING_WAIT_S + _TICK_S) > self._timeout_s:
                    raise TimeoutError
                # A child that somebody suspended must not pass for a frozen one.
                os.kill(pid, signal.SIGCONT)
                await asyncio.sleep(_TICK_S)
                continue
            message: bytes | StorageError | tuple[Outcome, _Writes] = pipe.recv()
            if isinstance(message, bytes):
                pipe.send(store.get(message))
            elif isinstance(message, StorageError):
                raise message
            else:
                outcome, writes = message
                for key, value in writes.items():
                    store.put(key, value)
                return outcome
        self._end_child()
        return None

    def _describe(self, exit_code: int) -> str:
        if exit_code == -signal.SIGPROF:
            return f"processing it took over {self._timeout_s:g} s"
        if exit_code == _EXIT_OUT_OF_MEMORY:
            return "processing it ran out of memory"
        how = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
        return f"processing it ended the process ({how})"

    def _start_child(self) -> tuple[int, Connection]:
        """A fork has the worker's very code and settings, and starts within milliseconds."""
        try:
            ours, theirs = Pipe()
            pid = os.fork()
        except OSError as error:
            # No fault of the record's, so it must not look like the end of a child.
            raise LoopwatchError(f"cannot start a process for suspect records: {error.strerror}") from error
        if pid == 0:
            _serve(theirs, self._handler, self._timeout_s)
        theirs.close()
        return pid, ours

    def _end_child(self, has_ended: bool = False) -> int:
        """Return its exit code, or minus the signal that ended it."""
        if self._child is None:
            return 0
        (pid, pipe), self._child = self._child, None
        if not has_ended:
            os.kill(pid, signal.SIGKILL)
        pipe.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


class _WorkersStore:
    """The worker's store as the child sees it. RocksDB cannot be used across a fork."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self.writes: _Writes = {}

    def get(self, key: bytes) -> bytes | None:
        if key in self.writes:
            return self.writes[key]
        self._pipe.send(key)
        value: bytes | None = self._pipe.recv()
        return value

    def put(self, key: bytes, value: bytes | None) -> None:
        self.writes[key] = value


def _serve(pipe: Connection, handler: Handler, timeout_s: float) -> NoReturn:
    """The child's whole life. It ends when the worker does, since the pipe closes."""
    exit_code = 1
    try:
        _leave_worker(keep=pipe.fileno())
        while True:
            record, store = pipe.recv(), _WorkersStore(pipe)
            try:
                with ending_process_after(timeout_s):
                    outcome = handler.evaluate(record, store)
                pipe.send((outcome, store.writes))
            except StorageError as error:
                pipe.send(error)
    except MemoryError:
        exit_code = _EXIT_OUT_OF_MEMORY
    finally:
        os._exit(exit_code)


def _leave_worker(keep: int) -> None:
    """Let go of the worker's signal handlers, sockets and locks, and never run its objects' finalisers."""
    gc.freeze()
    signal.set_wakeup_fd(-1)
    for number in _FROM_OUTSIDE - {signal.SIGKILL}:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    for descriptor in {int(file.name) for file in Path("/dev/fd").iterdir()} - {0, 1, 2, keep}:
        with contextlib.suppress(OSError):
            os.close(descriptor)
    # A container that runs out of memory may be killed whole, worker and all. Only Linux tells the size.
    with contextlib.suppress(OSError, ValueError):
        size_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size_bytes + _MAX_GROWTH_BYTES,) * 2)
