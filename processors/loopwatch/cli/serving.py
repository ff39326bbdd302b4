"""What the commands that run until they are interrupted have in common."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop


def stop_signals() -> list[signal.Signals]:
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if is_under_nohup else [signal.SIGHUP])]


def serve(service: Coroutine[Any, Any, None]) -> None:
    """Run `service`. Ctrl-C, SIGTERM and a closed terminal cancel it, and its clean-up runs."""

    async def until_signalled() -> None:
        task = asyncio.create_task(service)
        for number in stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with contextlib.suppress(asyncio.CancelledError):
            await task

    uvloop.run(until_signalled())
