import asyncio
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from benchmarks.rig.worker import wait_until
from loopwatch import Client, KafkaUnavailableError
from loopwatch.broker.ports import free_port
from tests.kafka.records import failure


class Up:
    def __init__(self, folder, port=None, http_port=None, **environment):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._log_file = folder / f"up-{time.monotonic_ns()}.log"
        options = [f"--port={self.port}", f"--http-port={http_port or free_port()}", "--partitions=1"]
        options.append("--group-timeout-s=3")
        with self._log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "loopwatch", "up", f"--data-dir={folder / 'data'}", *options],
                stdout=log,
                stderr=log,
                env=os.environ | environment,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log_file.read_text()

    def ready(self):
        wait_until(
            lambda: "Loopwatch is ready" in self.log or self.process.poll() is not None, lambda: self.log
        )
        assert self.process.poll() is None, self.log
        return self

    def children(self):
        return [pid for pid, parent in living_processes().items() if parent == self.process.pid]

    def error(self):
        assert self.process.wait(60) == 1
        assert "Traceback" not in self.log
        return self.log.splitlines()[-1]


def living_processes():
    rows = map(
        str.split, subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True).splitlines()
    )
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def wait_until_gone(pids):
    assert pids
    wait_until(lambda: not living_processes().keys() & pids, lambda: f"the end of {pids}", timeout_s=40)


@pytest.fixture
def up(tmp_path):
    started = []

    def start(**options):
        started.append(Up(tmp_path, **options))
        return started[-1]

    yield start
    for one in started:
        one.process.kill()
        one.process.wait()


async def deltas_after_one_more_failure(address):
    async with Client(address) as client, client.subscribe(from_beginning=True) as outputs:
        event_id, deltas = await client.publish(failure("s")), []
        async for output in outputs:
            deltas += [output.delta] if hasattr(output, "delta") else []
            if output.caused_by == event_id:
                return deltas
    raise AssertionError("the subscription ended")


async def test_however_it_ends_nothing_is_left_and_the_data_survives(up, tmp_path, monkeypatch):
    """By kill -9, by Ctrl-C, and by SIGTERM while Kafka starts. A processor that dies is started again."""
    first = up().ready()
    assert await deltas_after_one_more_failure(first.address) == ["first"]
    assert (tmp_path / "data" / "bridge" / "socket").is_socket()
    assert "Another Kafka is using" in up().error()
    children = first.children()
    first.process.kill()

    second = up(port=first.port).ready()
    wait_until_gone(children)
    assert await deltas_after_one_more_failure(second.address) == ["first", "same_error"]
    (processor,) = [one for one in psutil.Process(second.process.pid).children() if "run" in one.cmdline()]
    assert "--group-timeout-s=3.0" in processor.cmdline()
    others = [pid for pid in second.children() if "java" in psutil.Process(pid).name()]
    processor.kill()
    assert (await deltas_after_one_more_failure(second.address))[-1] == "same_error"
    assert "The processor ended (Killed" in second.log
    assert set(others) < set(second.children())
    assert (tmp_path / "data" / "bridge" / "socket").is_socket()
    children = second.children()
    tasks_before = asyncio.all_tasks()
    async with Client(second.address, timeout_s=3) as client, asyncio.timeout(60):
        await client.subscribe()
        await client.publish(failure("other"))
        os.killpg(second.process.pid, signal.SIGINT)
        assert await asyncio.to_thread(second.process.wait) == 0
        assert not living_processes().keys() & children
        with pytest.raises(KafkaUnavailableError):
            await client.publish(failure("other"))
        monkeypatch.setattr("loopwatch.kafka.stopping._STEP_TIMEOUT_S", 0.5)
    assert asyncio.all_tasks() == tasks_before
    assert "Traceback" not in second.log

    starting = up()
    wait_until(lambda: len(starting.children()) == 2, lambda: starting.log)
    children = starting.children()
    starting.process.terminate()
    assert starting.process.wait(60) == 0
    wait_until_gone(children)


@pytest.mark.parametrize("option", ["port", "http_port"])
def test_a_busy_port_is_one_line(up, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = up(**{option: taken.getsockname()[1]}).error()

    assert error.endswith(f"Address already in use. Choose another port with --{option.replace('_', '-')}.")


def test_a_java_that_cannot_be_had_is_one_line(up, tmp_path):
    nothing = dict.fromkeys(("PATH", "JAVA_HOME", "XDG_CACHE_HOME"), str(tmp_path))

    assert "needs Java 17 or later" in up(**nothing, PIP_NO_INDEX="1").error()
