"""Does what deploy/Dockerfile does, with a folder in place of the container's file system."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.rig.worker import wait_until
from loopwatch.broker.ports import free_port
from tests.deploy import dockerfile
from tests.deploy.tools import ROOT, output_of

LOG = ROOT / "examples" / "session.jsonl"


class Image:
    def __init__(self, root):
        self.root = root
        self._host = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("LOOPWATCH_", "PYTHON", "VIRTUAL_ENV"))
        }
        self.environment = self._host | {
            name: self._moved(value).replace("$PATH", os.environ["PATH"])
            for name, value in dockerfile.ENVIRONMENT.items()
        }
        self.environment["LOOPWATCH_HTTP_HOST"] = "127.0.0.1"

    def build(self):
        folder = self.root / "build"
        folder.mkdir()
        python_first = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        for keyword, rest in dockerfile.BUILD_STEPS:
            if keyword == "COPY":
                *sources, target = rest.split()
                for source in sources:
                    _copy(source, folder / target)
            elif keyword == "RUN":
                output_of("sh", "-c", self._moved(rest), cwd=folder, env=self._host | python_first)
        shutil.rmtree(folder)

    def run(self, *arguments):
        return output_of(*dockerfile.ENTRYPOINT, *arguments, cwd=self.root, env=self.environment)

    def passes_health_check(self, port):
        environment = self.environment | {"LOOPWATCH_HTTP_PORT": str(port)}
        return subprocess.run(dockerfile.HEALTH_CHECK, env=environment, capture_output=True).returncode == 0

    def _moved(self, text):
        return re.sub(r"/(opt|var/lib)/loopwatch", lambda path: f"{self.root}{path[0]}", text)


def _copy(source, target):
    assert f"!{source}" in (ROOT / ".dockerignore").read_text().splitlines()
    if (ROOT / source).is_dir():
        shutil.copytree(ROOT / source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(ROOT / source, target)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    image = Image(tmp_path_factory.mktemp("image"))
    image.build()
    yield image
    shutil.rmtree(image.root)


@pytest.fixture
def start(image, tmp_path):
    """Start the image's program with these arguments and variables; return it and its log's file."""
    processes = []

    def start(*arguments, **variables):
        log_file = tmp_path / f"{len(processes)}.log"
        with log_file.open("wb") as log:
            command, environment = [*dockerfile.ENTRYPOINT, *arguments], image.environment | variables
            processes.append(
                subprocess.Popen(command, cwd=image.root, env=environment, stdout=log, stderr=log)
            )
        return processes[-1], log_file

    yield start
    for process in processes:
        process.kill()
        process.wait()


def types_of(json_lines):
    return {json.loads(line)["type"] for line in json_lines.splitlines()}


def test_the_wheel_holds_every_file_of_the_package(image):
    def files(folder):
        found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(folder) for path in found}

    [installed] = image.root.glob("opt/loopwatch/lib/*/site-packages/loopwatch")

    assert files(installed) == files(ROOT / "processors" / "loopwatch")


def test_replay_works_outside_the_checkout(image):
    assert types_of(image.run("replay", "--json", LOG)) >= {"stuck", "recovered", "correction"}


def test_the_start_command_gives_advice_and_stops_on_sigterm(image, start, kafka_settings):
    port = free_port()
    kafka = {"LOOPWATCH_BROKER": kafka_settings.broker, "LOOPWATCH_TOPIC_PREFIX": kafka_settings.topic_prefix}
    processor, log_file = start(*dockerfile.CMD, LOOPWATCH_HTTP_PORT=str(port), **kafka)
    wait_until(lambda: image.passes_health_check(port), log_file.read_text)
    flags = f"--broker={kafka_settings.broker}", f"--topic-prefix={kafka_settings.topic_prefix}"

    image.run("publish", *flags, LOG)

    wait_until(
        lambda: "stuck" in types_of(image.run("tail", *flags, "--json", "--no-follow")), log_file.read_text
    )
    assert (image.root / "var/lib/loopwatch/processor").is_dir()
    processor.terminate()
    assert processor.wait(30) == 0
    assert not image.passes_health_check(port)


def test_up_works_outside_the_checkout(start, tmp_path):
    ports = f"--port={free_port()}", f"--http-port={free_port()}"
    up, log_file = start("up", *ports, "--partitions=1", f"--data-dir={tmp_path}")

    wait_until(
        lambda: "Loopwatch is ready" in log_file.read_text() or up.poll() is not None, log_file.read_text
    )

    assert up.poll() is None, log_file.read_text()
    up.terminate()
    assert up.wait(60) == 0
