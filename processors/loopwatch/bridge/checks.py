"""What `loopwatch check` reports: the files changed since the last check, then the command's result."""

import math
from collections.abc import Iterator

from msgspec import Struct

from loopwatch.bridge.checkout import Checkout, command_author
from loopwatch.bridge.files import Stamp, as_text, edit_record, stamp_of
from loopwatch.bridge.git import git_text, run_git
from loopwatch.bridge.sessions import Report
from loopwatch.events.json_codec import Json

MAX_NEW_FILES = 50


class Check(Struct):
    cwd: str
    command: str
    output: str
    exit_code: int
    started_ns: int
    session_id: str | None = None


def check_reports(checkout: Checkout, check: Check, now_s: float) -> list[Report]:
    reports = checkout.on_saves(now_s)
    session = checkout.session(check.session_id or f"check-{checkout.workspace.name}")
    # An agent without hooks may be editing at any time. One with hooks says itself when it is idle.
    session.is_stopped, session.last_call_s = bool(checkout.commands(now_s)), now_s
    result = {"tool": "Bash", "actor": "agent", "command": check.command}
    result_record: Json = result | {"output": check.output, "exit_code": check.exit_code}
    records = [*_known_files(checkout, check), *_other_files(checkout, check)]
    checkout.state.last_check_ns = int(now_s * 1e9)
    records += [*checkout.failing_files(result_record, check.cwd), result_record]
    return reports + [session.report(record) for record in records]


def _known_files(checkout: Checkout, check: Check) -> Iterator[Json]:
    for path, stamp in checkout.files.saved():
        if record := checkout.files.change(path, _author(path, stamp, check)):
            yield record


def _other_files(checkout: Checkout, check: Check) -> Iterator[Json]:
    workspace, state = checkout.workspace, checkout.state
    if not (workspace.repository or state.last_check_ns):
        return  # Nothing tells which files have changed.
    head = git_text(workspace.root, "rev-parse", "-q", "--verify", "HEAD") if workspace.repository else ""
    base, state.last_check_commit = state.last_check_commit or head, head
    for path, stamp in _changed_since(base, checkout, check)[-MAX_NEW_FILES:]:
        after = checkout.files.read(path)[1]
        if after is None or workspace.admit(path) != path:
            continue
        is_new, stored = run_git(workspace.root, "cat-file", "blob", f"{base}:{path}") if base else (1, b"")
        before = None if is_new else as_text(stored)
        if before == after:
            continue
        checkout.files.note(path, stamp, after)
        record = edit_record(path, _author(path, stamp, check), before, after)
        if checkout.files.is_explained_by_git(path, checkout.files.known[path], after, stamp):
            record["actor"] = "tool"
        yield (
            record | {"tool": "Write", "content_before": None} if is_new and workspace.repository else record
        )


def _changed_since(base: str, checkout: Checkout, check: Check) -> list[tuple[str, Stamp]]:
    """The newest last."""
    workspace = checkout.workspace
    versioned = workspace.git_paths("diff", "-z", "--name-only", "--no-renames", base, "--") if base else []
    others = workspace.git_paths("ls-files", "-z", "--exclude-standard", "-o" if base else "-co")
    changed = [
        (path, stamp)
        # An unversioned file that the command wrote is a report or a build product.
        for paths, latest_ns in ((versioned, math.inf), (others, check.started_ns))
        for path in paths
        if path not in checkout.files.known
        and (stamp := stamp_of(workspace.root / path))
        and checkout.state.last_check_ns <= stamp.changed_ns <= latest_ns
    ]
    return sorted(changed, key=lambda file: file[1].changed_ns)


def _author(path: str, stamp: Stamp, check: Check) -> str:
    return command_author(path, [check.command]) if stamp.written_ns > check.started_ns else "agent"
