"""Measures the cause finder: how often it names the code that a fix changed, and its cost at scale.

    python -m benchmarks.causes accuracy CASES... [--repo OWNER/NAME=GIT_DIR]... [--show]
    python -m benchmarks.causes speed [FOLDER...] [--lines 1000000]

A case is a line of JSON with `id`, `output` and `truth`, a list of `file`, `start_line` and `end_line`. Its
checkout is `files`, by path, on top of the parent of `commit` in `repo` with that commit's `test_files`. In
the output, /repo stands for the checkout, and ⟦PATH:LINE⟧ for the text of that line.
"""

import argparse
import itertools
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from loopwatch.analysis.causes import Clue
from loopwatch.analysis.commands import Check
from loopwatch.analysis.failures import is_library
from loopwatch.analysis.outline import MAX_READ_CHARS
from loopwatch.bridge.finder import CauseFinder
from loopwatch.bridge.finder.child import Searcher
from loopwatch.bridge.finder.messages import Request
from loopwatch.events.json_codec import Json
from loopwatch.languages import language_of

QUERIES = 100


def git(folder: Path | str, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "-C", folder, *arguments])


def lay_out(case: Json, repos: dict[str, str], folder: Path) -> str:
    """Return the output. The checkout has no commits, so its history gives nothing away."""
    files = {path: text.encode() for path, text in case.get("files", {}).items()}
    if "repo" in case:
        repo, commit = repos[case["repo"]], case["commit"]
        subprocess.run(["tar", "-x", "-C", folder], input=git(repo, "archive", f"{commit}^"), check=True)
        files |= {path: git(repo, "show", f"{commit}:{path}") for path in case["test_files"]}
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)

    def quoted(place: re.Match[str]) -> str:
        return (folder / place[1]).read_text(errors="replace").split("\n")[int(place[2]) - 1].strip()

    return re.sub(r"⟦(.+?):(\d+)⟧", quoted, re.sub(r"(?<![\w.])/repo\b", str(folder), case["output"]))


def names_cause(place: Json, truth: list[Json]) -> bool:
    return any(
        place["file"] == true["file"]
        and place["start_line"] <= true["end_line"]
        and true["start_line"] <= place["end_line"]
        for true in truth
    )


def accuracy(case_files: list[Path], repos: dict[str, str], show: bool) -> None:
    results: dict[str, list[tuple[bool, bool, bool]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, closing(CauseFinder(Path(scratch))) as finder:
        for file in case_files:
            for case in map(json.loads, file.read_bytes().splitlines()):
                with tempfile.TemporaryDirectory(dir=scratch) as name:
                    folder = Path(name).resolve()
                    places = finder.find(lay_out(case, repos, folder), folder)[:3]
                hits = [names_cause(place, case["truth"]) for place in places]
                has_file = any(place["file"] == true["file"] for place in places for true in case["truth"])
                for group in (file.name, f"{file.name}: {case.get('repo', 'no repository')}"):
                    results[group].append((any(hits[:1]), any(hits), has_file))
                if show and not any(hits):
                    print(case["id"], *(f"{p['file']} {p['name']}: {p['why']}" for p in places), sep="\n  ")
    print("| Cases | Count | First | In three | File in three |\n|---|---|---|---|---|")
    for group, rows in sorted(results.items()):
        shares = (f"{statistics.mean(column):.0%}" for column in zip(*rows, strict=True))
        print(f"| {group} | {len(rows)} | {' | '.join(shares)} |")


def copy_sources(folders: list[Path], target: Path, lines: int) -> list[str]:
    """Take the folders again under new names if they hold too few lines. Return the paths."""
    sources = [
        (file, file.relative_to(folder).as_posix())
        for folder in folders
        for file in sorted(folder.rglob("*.*"))
        if language_of(file.name) and file.is_file() and 0 < file.stat().st_size <= MAX_READ_CHARS
    ]
    sources = [(file, path) for file, path in sources if not is_library(path)]
    if not sources:
        raise SystemExit("These folders hold no source files.")
    paths = []
    for number, (file, path) in enumerate(itertools.cycle(sources)):
        paths.append(f"part{number // len(sources)}/{path}")
        (target / paths[-1]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target / paths[-1])
        if (lines := lines - max(file.read_bytes().count(b"\n"), 1)) <= 0:
            break
    return paths


def failures(root: Path, paths: list[str]) -> Iterator[tuple[Clue, str]]:
    """A failure at a random line with a call. The lines above it stand for the output."""
    chance = random.Random(0)
    for _ in range(20 * QUERIES):
        lines = (root / (path := chance.choice(paths))).read_text(errors="replace").split("\n")
        if calls := [n for n, line in enumerate(lines, 1) if line[:1].isspace() and re.search(r"\w\(", line)]:
            line = chance.choice(calls)
            clue = Clue(f"wrong result of {lines[line - 1].strip()[:200]}", [(path, line)])
            yield clue, "\n".join(lines[max(line - 30, 0) : line])[-3000:]


def cpu_s() -> float:
    """With that of git."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def speed(folders: list[Path], lines: int) -> None:
    """It does in this process what the finder's child does."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as marker:
        root = Path(scratch, "checkout").resolve()
        paths = copy_sources(folders, root, lines)
        git(root, "init", "-q")
        searcher = Searcher(Path(scratch, "index"), marker.fileno())

        def timed(*, until_idle: bool, **fields: object) -> tuple[float, float]:
            request = Request(root=os.fsencode(root), git_options=[], **fields)  # type: ignore[arg-type]
            cpu, wall = cpu_s(), time.perf_counter()
            searcher.handle(request)
            while until_idle and searcher.has_work:
                searcher.work()
            return cpu_s() - cpu, time.perf_counter() - wall

        print(f"{lines:,} lines in {len(paths):,} files")
        print("Index: {:.1f} s of CPU, {:.1f} s in all".format(*timed(until_idle=True)))
        with (root / paths[len(paths) // 2]).open("a") as file:
            file.write("\n")
        cost = timed(until_idle=True, edited=paths[len(paths) // 2])
        print("One changed file: {:.0f} ms of CPU, {:.0f} ms in all".format(*(1000 * s for s in cost)))
        costs = [
            timed(until_idle=False, clues=[clue], output=output, check=Check("test"))
            for clue, output in itertools.islice(failures(root, paths), QUERIES)
        ]
        for name, times in zip(("of CPU", "in all"), zip(*costs, strict=True), strict=True):
            steps = [1000 * step for step in statistics.quantiles(times, n=20)]
            print(f"Query, {name}: median {steps[9]:.0f} ms, 95th percentile {steps[18]:.0f} ms")
        on_disk = sum(file.stat().st_size for file in Path(scratch, "index").iterdir())
        peak_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"Peak memory: {peak_kb / 1024:.0f} MB. Index on disk: {on_disk / 2**20:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("accuracy", "speed"))
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--repo", action="append", default=[], metavar="OWNER/NAME=GIT_DIR")
    parser.add_argument("--show", action="store_true", help="print the places of each miss")
    parser.add_argument("--lines", type=int, default=1_000_000)
    options = parser.parse_args()
    if options.what == "accuracy":
        accuracy(options.paths, dict(repo.split("=", 1) for repo in options.repo), options.show)
    else:
        speed(options.paths or [Path(sysconfig.get_path("stdlib"))], options.lines)


if __name__ == "__main__":
    main()
