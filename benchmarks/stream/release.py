"""The first release, taken from the repository's history, and `replay` beside it."""

import compileall
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import click

import loopwatch

COMMIT = "1030bc4"
_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Version:
    # The folder that holds its `loopwatch` package. All versions use this environment's libraries.
    folder: Path

    @property
    def command(self) -> tuple[str, ...]:
        return "env", f"PYTHONPATH={self.folder}", sys.executable, "-m", "loopwatch"

    def replay_cpu_s(self, files: list[Path]) -> float:
        """The whole command's, with its start and any processes that it waits for."""
        before = os.times()
        command = [*self.command, "replay", "--json", *map(str, files)]
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace")
        # Real logs have bad records, for which the exit code is 1.
        if done.returncode > 1 or done.returncode < 0 or "Traceback (most" in done.stderr:
            raise click.ClickException(f"replay failed in {self.folder}:\n{done.stderr[-2000:]}")
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system


TODAY = Version(Path(loopwatch.__file__).parents[1])


def unpack_release(folder: Path) -> Version:
    archive = subprocess.run(["git", "archive", COMMIT, "processors"], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        raise click.ClickException(f"This checkout lacks commit {COMMIT}: run `git fetch --unshallow`.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    release = Version(folder / "processors")
    for version in (release, TODAY):
        compileall.compile_dir(version.folder, quiet=1)
    return release


def sample_of(transcripts: Path, max_bytes: float) -> list[Path]:
    """Logs from all over the folder, of about that size in all."""
    files = sorted(transcripts.rglob("*.jsonl")) if transcripts.is_dir() else [transcripts]
    if not files:
        raise click.ClickException(f"There is no .jsonl file in {transcripts}.")
    return files[:: int(sum(file.stat().st_size for file in files) // max_bytes) + 1]
