"""`loopwatch run` with a detector that misbehaves as an event's id asks, after it has changed state."""

import ctypes
import os
import re
import resource
import signal
import sys
import time
from collections.abc import Callable

from loopwatch.__main__ import main
from loopwatch.events.inputs import Event
from loopwatch.events.outputs import Output
from loopwatch.pipeline import Pipeline
from loopwatch.state.transaction import State


def _spin(seconds: float) -> None:
    until_s = time.monotonic() + seconds
    while time.monotonic() < until_s:
        pass


FAULTS: dict[str, Callable[[], object]] = {
    "raises": lambda: 1 / 0,
    "slow": lambda: _spin(5),
    "aborts": os.abort,
    "exits": lambda: os._exit(3),
    "is-killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "fills-memory": lambda: bytes(1 << 31),
    # Neither lets another thread run. The first uses the CPU, and the second does not.
    "holds-the-gil": lambda: re.match(r"(a+)+$", "a" * 64 + "b"),
    "hangs": lambda: ctypes.PyDLL(None).sleep(3600),
}


class FaultyPipeline(Pipeline):
    detect = Pipeline._detect

    def _detect(self, event: Event, state: State) -> list[Output]:
        outputs = FaultyPipeline.detect(self, event, state)
        FAULTS.get(event.header.event_id, lambda: None)()
        return outputs


if __name__ == "__main__":
    Pipeline._detect = FaultyPipeline._detect  # type: ignore[method-assign, assignment]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.argv.insert(1, "run")
    main()
