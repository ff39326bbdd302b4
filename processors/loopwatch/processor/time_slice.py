"""Shares the event loop between the detectors and everything else."""

import asyncio
import time

# A round at half load fits in one slice, so its outputs leave together.
_LENGTH_S = 0.025
# A send passes through several tasks, each of which takes a turn of the loop, before it reaches its socket.
_TURNS_BETWEEN = 8


class TimeSlice:
    def __init__(self) -> None:
        self.ends_at_s = time.monotonic() + _LENGTH_S

    async def renew_if_over(self) -> None:
        if time.monotonic() > self.ends_at_s:
            for _ in range(_TURNS_BETWEEN):
                await asyncio.sleep(0)
            self.ends_at_s = time.monotonic() + _LENGTH_S
