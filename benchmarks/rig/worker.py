"""A processor in a process of its own."""

import contextlib
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from loopwatch.broker.ports import free_port
from loopwatch.kafka.settings import KafkaSettings

LOOPWATCH = (sys.executable, "-m", "loopwatch", "run")
FAULTY = (sys.executable, "-m", "benchmarks.rig.faulty")
PLAIN_FAUST = (sys.executable, "-m", "benchmarks.rig.plain_faust")
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(condition: Callable[[], object], what: Callable[[], str], timeout_s: float = 90) -> None:
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"waited {timeout_s:.0f} s for {what()}")
        time.sleep(0.05)


class WorkerProcess:
    """`program` takes the options of `loopwatch run`."""

    def __init__(
        self, kafka: KafkaSettings, folder: Path, *options: str, program: Sequence[str] = LOOPWATCH
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = folder / "data"
        self.log_file = folder / "worker.log"
        self.http_port = free_port()
        self._command = [
            *program,
            f"--broker={kafka.broker}",
            f"--topic-prefix={kafka.topic_prefix}",
            f"--http-port={self.http_port}",
            f"--data-dir={self.data_dir}",
            *options,
        ]
        self._process: subprocess.Popen[bytes] | None = None
        # False from its start until it is stopped, killed or waited for.
        self.was_ended = True

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def start(self, *wrapper: str) -> Self:
        """`wrapper` is a command that executes the worker's."""
        self.was_ended = False
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                [*wrapper, *self._command], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def stop(self) -> int:
        """Ask it to stop, and return its exit code."""
        os.kill(self.pid, signal.SIGTERM)
        return self.wait()

    def wait(self, timeout_s: float = 60) -> int:
        assert self._process
        self.was_ended = True
        return self._process.wait(timeout_s)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self.wait()

    def get(self, path: str) -> tuple[int, str]:
        """Return the status and the body; the status is 0 if nothing answers."""
        try:
            with _HTTP.open(f"http://127.0.0.1:{self.http_port}{path}", timeout=2) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with contextlib.closing(error):
                return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def is_healthy(self) -> bool:
        return self.get("/healthz")[0] == 200

    def wait_until_healthy(self) -> Self:
        wait_until(lambda: self.is_healthy() or not self.is_running, lambda: f"/healthz:\n{self.log}")
        if not self.is_running:
            raise RuntimeError(f"the worker ended:\n{self.log}")
        return self

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples of `loopwatch_<name>` that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"loopwatch_{name}" and labels.items() <= sample.labels.items()
        )
