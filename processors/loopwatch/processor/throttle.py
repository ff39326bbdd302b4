"""Keeps a fault that lasts from flooding the log. The metrics count every occurrence."""

import time


class Throttle:
    def __init__(self, interval_s: float = 10.0) -> None:
        self._interval_s = interval_s
        self._quiet_until_s = 0.0

    def allows(self) -> bool:
        now_s = time.monotonic()
        if now_s < self._quiet_until_s:
            return False
        self._quiet_until_s = now_s + self._interval_s
        return True
