"""Serves a small model on loopback, from an environment of its own in the cache."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig.worker import wait_until
from benchmarks.trial.tasks import CACHE
from loopwatch import LoopwatchError
from loopwatch.broker.ports import free_port

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_PACKAGES = ["llama-cpp-python[server]==0.3.38", "gguf", "huggingface-hub", "ml-dtypes", "safetensors"]
_PYTHON = CACHE / "venv/bin/python"
_WEIGHTS = CACHE / "model-q4.gguf"


def _prepare() -> None:
    print(f"Building llama.cpp and fetching {MODEL} into {CACHE}. This takes a quarter of an hour, once.")
    subprocess.run([sys.executable, "-m", "venv", CACHE / "venv"], check=True)
    # No code for images, which is slow to build.
    options = {"CMAKE_ARGS": "-DLLAVA_BUILD=OFF"}
    subprocess.run(
        [_PYTHON, "-m", "pip", "install", "--quiet", *_PACKAGES], env=options | os.environ, check=True
    )
    subprocess.run([_PYTHON, "-P", Path(__file__).with_name("quantise.py"), MODEL, _WEIGHTS], check=True)


@contextlib.contextmanager
def serve_local_model(log_file: Path) -> Iterator[str]:
    """Yield the endpoint's address."""
    if not _WEIGHTS.exists():
        _prepare()
    port, threads = free_port(), os.cpu_count()
    command = [
        str(_PYTHON),
        "-m",
        "llama_cpp.server",
        f"--model={_WEIGHTS}",
        "--host=127.0.0.1",
        f"--port={port}",
    ]
    command += [
        "--n_ctx=2048",
        f"--n_threads={threads}",
        f"--n_threads_batch={threads}",
        "--logits_all=false",
    ]
    with log_file.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log, env={}) as server:

        def is_up() -> bool:
            if server.poll() is not None:
                raise LoopwatchError(f"The model's server ended: {log_file.read_text()[-500:]}")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            wait_until(is_up, lambda: "the model's server", timeout_s=300)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
