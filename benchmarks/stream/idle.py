"""What `loopwatch up` uses while no agent works."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.rig.worker import wait_until
from loopwatch.broker.ports import free_port


def idle_share_of_core(folder: Path, settle_s: float, measure_s: float) -> float:
    """Of the command, its processor and its JVM together."""
    log_file = folder / "up.log"
    options = [f"--port={free_port()}", "--http-port=0", f"--data-dir={folder / 'idle'}"]
    with log_file.open("wb") as log, contextlib.ExitStack() as stack:
        command = [sys.executable, "-m", "loopwatch", "up", *options]
        up = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(up.terminate)
        wait_until(lambda: "Loopwatch is ready" in log_file.read_text(), log_file.read_text, timeout_s=180)
        time.sleep(settle_s)
        family = [psutil.Process(up.pid), *psutil.Process(up.pid).children(recursive=True)]

        def cpu_s() -> float:
            return sum(sum(process.cpu_times()[:2]) for process in family)

        started_cpu_s, started_s = cpu_s(), time.monotonic()
        time.sleep(measure_s)
        return (cpu_s() - started_cpu_s) / (time.monotonic() - started_s)
