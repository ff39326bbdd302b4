"""What a hook call costs on top of Python's own start: `python -m benchmarks.hook_latency`.

Every call is a new process, and goes through a bridge, a real Kafka and a processor. The kinds of call
take turns, so that other load on the machine weighs on all alike.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.rig.bridge import LOOPWATCH, BridgeProcess, ClaudeCalls
from benchmarks.rig.worker import WorkerProcess
from loopwatch.broker.local import LocalBroker
from loopwatch.kafka.settings import KafkaSettings

TARGET_MS = 100
# What the guard may add to an edit that undoes nobody's work.
BEFORE_EDIT, BEFORE_EDIT_TARGET_MS = "before an edit", 20
WARM_UP_ROUNDS = 3
SOURCE = "".join(f"def step_{number}(cart):\n    return cart.items[{number}]\n\n\n" for number in range(100))
TRACEBACK = (
    'Traceback (most recent call last):\n  File "cart.py", line 2, in step_0\nIndexError: index out of range'
)


class Timings:
    def __init__(self) -> None:
        self.wall_ms: dict[str, list[float]] = defaultdict(list)
        self.cpu_ms: dict[str, list[float]] = defaultdict(list)

    def take(self, name: str, call: Callable[[], object]) -> object:
        started_s, cpu_s = time.perf_counter(), _children_cpu_s()
        result = call()
        self.wall_ms[name].append(1000 * (time.perf_counter() - started_s))
        self.cpu_ms[name].append(1000 * (_children_cpu_s() - cpu_s))
        return result


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def one_round(bridge: BridgeProcess, claude: ClaudeCalls, timings: Timings) -> None:
    def hook(name: str, call: dict[str, Any], has_advice: bool = False) -> None:
        advice = timings.take(name, lambda: bridge.hook(call))
        if bool(advice) != has_advice:
            raise RuntimeError(f"{name}: the hook printed {advice!r}")

    idle = [LOOPWATCH, "hook", "claude-code", f"--data-dir={bridge.data_dir / 'unused'}"]
    timings.take("python", lambda: subprocess.run([sys.executable, "-c", ""], check=True))
    timings.take("no bridge", lambda: subprocess.run(idle, input=json.dumps(claude.prompt()).encode()))
    for attempt in range(3):
        hook(
            "edit of 400 lines",
            claude.write("cart.py", SOURCE.replace("[0]", f"[{claude.session_id}_{attempt}]")),
        )
        hook("before a command", claude.tool("PreToolUse", "Bash", {"command": "python cart.py"}))
        name = "failure with advice" if attempt == 2 else "failure, no advice"
        hook(name, claude.command("python cart.py", TRACEBACK, 1), has_advice=attempt == 2)
    edit = {"file_path": str(claude.cwd / "cart.py"), "old_string": "[7]", "new_string": "[-7]"}
    hook(BEFORE_EDIT, claude.tool("PreToolUse", "Edit", edit))
    hook("before an edit, judged", claude.tool("PreToolUse", "Edit", edit | {"file_path": "unseen.py"}))
    bridge.hook(claude.event("Stop"))


def measure(folder: Path, rounds: int) -> Timings:
    subprocess.run(["git", "init", "-q", folder / "shop"], check=True)
    # No event ever shows the processor this file, so the bridge must ask about each edit of it.
    (folder / "shop/unseen.py").write_text(SOURCE)
    timings = Timings()
    with LocalBroker(folder / "kafka") as broker:
        kafka = KafkaSettings(broker=broker.address)
        with WorkerProcess(kafka, folder / "worker") as worker:
            worker.wait_until_healthy()
            with BridgeProcess(kafka, folder / "bridge", "--advice-wait-s=7") as bridge:
                bridge.wait_for()
                for number in range(WARM_UP_ROUNDS + rounds):
                    claude = ClaudeCalls(folder / "shop", f"session{number}")
                    one_round(bridge, claude, timings if number >= WARM_UP_ROUNDS else Timings())
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        timings = measure(Path(folder), rounds)
    start_ms = statistics.median(timings.wall_ms.pop("python"))
    start_cpu_ms = statistics.median(timings.cpu_ms["python"])
    print(f"Python's start takes {start_ms:.0f} ms. Medians on top of that:")
    added_ms = {name: statistics.median(times) - start_ms for name, times in timings.wall_ms.items()}
    for name, wall_ms in added_ms.items():
        cpu_ms = statistics.median(timings.cpu_ms[name]) - start_cpu_ms
        print(f"{name:<24}{wall_ms:6.1f} ms, of which the hook's own CPU {cpu_ms:4.1f} ms")
    if max(added_ms.values()) >= TARGET_MS:
        sys.exit(f"The target of {TARGET_MS} ms is missed.")
    if added_ms[BEFORE_EDIT] >= BEFORE_EDIT_TARGET_MS:
        sys.exit(f"The target of {BEFORE_EDIT_TARGET_MS} ms before an edit is missed.")


if __name__ == "__main__":
    main()
