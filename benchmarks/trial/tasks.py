"""The tasks: small programs with one bug planted in each, and the running of their checks."""

import functools
import os
import resource
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loopwatch.analysis.failures import read_failures
from loopwatch.locations import default_cache_dir

CACHE = Path(default_cache_dir(), "trial")
_TSX_VERSION = "4.23.16"
_CHECK_CPU_S = 5
_CHECK_TIMEOUT_S = 30
_MAX_OUTPUT_CHARS = 1200

Files = dict[str, str]


@dataclass(frozen=True)
class Task:
    id: str
    # `on_line` has its cause on the line that fails. Every other kind has it elsewhere.
    kind: str
    language: str
    files: Files
    # The program as it was before the bug.
    right_files: Files

    @property
    def check_file(self) -> str:
        return "check.py" if self.language == "python" else "check.ts"


@dataclass(frozen=True)
class Failed:
    file: str
    line: int | None
    code: str
    message: str
    output: str


def load_tasks(purpose: str) -> Iterator[Task]:
    """`purpose` is `measure` or `tune`. No program serves both."""
    for path in sorted(Path(__file__).with_name("programs").glob("*.toml")):
        program = tomllib.loads(path.read_text())
        for number, bug in enumerate(program["bugs"] if program["purpose"] == purpose else (), 1):
            right, file = program["files"], bug["file"]
            files = right | {file: right[file].replace(bug["right"], bug["wrong"])}
            yield Task(f"{path.stem}-{number}", bug["kind"], path.stem.rpartition("-")[2], files, right)


def run_check(task: Task, files: Files, folder: Path) -> Failed | None:
    for name, text in (files | {"package.json": '{"type": "module"}'}).items():
        (folder / name).write_text(text)
    program = [sys.executable, "-BS"] if task.language == "python" else _typescript_runner()
    try:
        done = subprocess.run(
            [*program, task.check_file],
            cwd=folder,
            # The code is a model's, so it gets no keys and little time.
            env={"PATH": os.defpath, "HOME": str(folder)},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (_CHECK_CPU_S, _CHECK_CPU_S)),
            timeout=_CHECK_TIMEOUT_S,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        return Failed(task.check_file, None, "Error", "the check did not finish", "")
    # Code that exits before the last assertion has not passed.
    if done.returncode == 0 and done.stdout.endswith("ok\n"):
        return None
    output = done.stderr[-20_000:]
    shown = _without_runner(output, folder)
    for one in read_failures(output, str(folder)):
        return Failed(one.path or task.check_file, one.line, one.code or "Error", one.message, shown)
    return Failed(task.check_file, None, "Error", "the check did not finish", shown)


def _without_runner(output: str, folder: Path) -> str:
    lines = output.replace("file://", "").replace(f"{folder}/", "").splitlines()
    noise = ("node:", "node_modules", "Node.js v", "triggerUncaughtException")
    kept = [line for line in lines if line.strip(" ^~") and not any(word in line for word in noise)]
    # Node ends with the error's fields, which repeat its message.
    return "\n".join(kept).partition("\n  generatedMessage:")[0][:_MAX_OUTPUT_CHARS]


@functools.cache
def _typescript_runner() -> list[str]:
    folder = CACHE / f"tsx-{_TSX_VERSION}"
    hook = folder / "node_modules/tsx/dist/esm/index.mjs"
    if not hook.exists():
        install = ["npm", "install", "--silent", "--no-audit", "--no-fund", f"--prefix={folder}"]
        subprocess.run([*install, f"tsx@{_TSX_VERSION}"], check=True)
    return [shutil.which("node") or "node", "--import", str(hook)]
