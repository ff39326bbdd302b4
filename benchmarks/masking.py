"""Measures secret masking: how much real source it changes, its speed, and its cost on awkward text.

    python -m benchmarks.masking [--show] GIT_DIR...

With detect-secrets installed, its default plugins scan a sample of the same files beside it.
"""

import argparse
import subprocess
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from loopwatch.analysis.secrets import mask_secrets
from loopwatch.detectors import hints
from loopwatch.detectors.context import Context
from loopwatch.detectors.settings import DetectorSettings
from loopwatch.detectors.workspace.files import MAX_FILE_BYTES
from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.inputs import Envelope
from loopwatch.languages import language_of
from loopwatch.masking import masked_outputs
from loopwatch.state.retention import RetentionSettings
from loopwatch.state.store import MemoryStore
from loopwatch.state.transaction import State

AWKWARD = [
    *["a", " ", "password", "password=", 'password="', "password: a1\n", "token ", "key.", "://a:", "://"],
    *["Bearer ", "cookie: a=", " -p", "mysql -p", "sk-", "eyJ", "eyJaaaaaaaaa-", "secret = {a", "a.pw="],
    *[
        "connect(a, ",
        "hmac('A",
        "${password:-",
        "kind: Secret\ndata:\n",
        "echo a",
        "a:5432:",
        "a_0a1b",
        "0a",
        "A=",
    ],
    "-----BEGIN PRIVATE" + " KEY-----\n",
    "-----END PRIVATE" + " KEY-----\n",
]
SAMPLE_STEP = 10
HINTS = 10_000


def source_files(git_dir: str) -> Iterator[tuple[str, str]]:
    git = ["git", "-C", git_dir]
    paths = subprocess.check_output([*git, "ls-tree", "-rz", "--name-only", "HEAD"], text=True).split("\0")
    for path in filter(language_of, paths):
        yield path, subprocess.check_output([*git, "show", f"HEAD:{path}"]).decode(errors="replace")


def cpu_s(work: Callable[[str], object], texts: list[str]) -> float:
    start = time.process_time()
    for text in texts:
        work(text)
    return time.process_time() - start


def report_changes(git_dir: str, files: list[tuple[str, str]], show: bool) -> None:
    changed = [
        (path, line)
        for path, text in files
        for line, masked in zip(text.split("\n"), mask_secrets(text).split("\n"), strict=True)
        if line != masked
    ]
    lines = sum(text.count("\n") for _, text in files)
    outside_tests = sum("test" not in path.lower() for path, _ in changed)
    print(f"{git_dir}: {len(changed)} of {lines} lines changed, {outside_tests} of them outside tests")
    for path, line in changed if show else []:
        print(f"  {path}: {line.strip()[:150]!r}")


def compare_with_library(texts: list[str]) -> None:
    scan_file = import_module("detect_secrets.core.scan").scan_file
    with TemporaryDirectory() as folder, import_module("detect_secrets.settings").default_settings():
        paths = [str(Path(folder, f"{index}.py")) for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            Path(path).write_text(text)
        theirs = cpu_s(lambda path: list(scan_file(path)), paths)
    print(f"detect-secrets takes {theirs / cpu_s(mask_secrets, texts):.0f} times the CPU")


def report_awkward_cost() -> None:
    slowest, unit = max(
        (cpu_s(mask_secrets, [unit * (MAX_FILE_BYTES // len(unit))]), unit) for unit in AWKWARD
    )
    print(f"the slowest awkward text of 2 MiB takes {slowest:.1f} s ({unit!r})")


def report_hint_cost() -> None:
    source = "def total(rows, token):\n    return sum(row.price for row in rows)\n\n" * 75
    state = State(MemoryStore(), RetentionSettings(), "shop", 0.0)
    attempts = []
    for number in range(HINTS):
        message = f"name 'price_{number % 50}' is not defined"
        packet = {"file": f"/tmp/tmp{number}.py", "line": number % 150, "code": "NAME", "message": message}
        record = {"metadata": {"rebanker_raw": packet}, "patch_data": {"patched_code": source}}
        event = decode_event(record, Fallbacks(session_id="s", event_id=str(number), timestamp_s=0.0))
        assert isinstance(event, Envelope)
        context = Context(event.header, state, DetectorSettings(), 0, False, None)
        hints.observe(event, context)
        attempts.append((event, context))
    start = time.process_time()
    for event, context in attempts:
        masked_outputs(event, context)
    print(f"a retry hint for 5 KB of source takes {(time.process_time() - start) / HINTS * 1e6:.1f} \u00b5s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("git_dirs", nargs="*")
    parser.add_argument("--show", action="store_true", help="print each changed line")
    arguments = parser.parse_args()
    texts: list[str] = []
    for git_dir in arguments.git_dirs:
        files = list(source_files(git_dir))
        report_changes(git_dir, files, arguments.show)
        texts += [text for _, text in files]
    if texts:
        print(f"source is masked at {sum(map(len, texts)) / cpu_s(mask_secrets, texts) / 1e6:.1f} MB/s")
    if texts and find_spec("detect_secrets"):
        compare_with_library(texts[::SAMPLE_STEP])
    report_awkward_cost()
    report_hint_cost()


if __name__ == "__main__":
    main()
