"""What the commands that run until they are interrupted have in common."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop


def serve(service: Coroutine[Any, Any, None]) -> None:
    """Run `service`. Ctrl-C, SIGTERM and a closed terminal cancel it, and its clean-up runs."""

    async def until_signalled() -> None:
        task = asyncio.create_task(service)
        signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # It is ignored under nohup.
            signals.append(signal.SIGHUP)
        for number in signals:
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with contextlib.suppress(asyncio.CancelledError):
            await task

    uvloop.run(until_signalled())
