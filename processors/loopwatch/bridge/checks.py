"""What `loopwatch check` reports: the files changed since the last check, then the command's result."""

from collections.abc import Iterator

from msgspec import Struct

from loopwatch.bridge.checkout import Checkout, command_author
from loopwatch.bridge.files import as_text, edit_record, stamp_of
from loopwatch.bridge.git import git_text, run_git
from loopwatch.bridge.sessions import Report
from loopwatch.events.json_codec import Json

MAX_NEW_FILES = 50
# File times come from a clock that lags a little, on some file systems by seconds.
_CLOCK_SLACK_NS = 2 * 10**9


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
    session.is_stopped, session.last_call_s = False, now_s
    result = {"tool": "Bash", "actor": "agent", "command": check.command}
    result_record: Json = result | {"output": check.output, "exit_code": check.exit_code}
    records = [*_known_files(checkout, check), *_other_files(checkout, check)]
    records += [*checkout.failing_files(result_record, check.cwd), result_record]
    return reports + [session.report(record) for record in records]


def _known_files(checkout: Checkout, check: Check) -> Iterator[Json]:
    for path, stamp in checkout.files.saved():
        actor = command_author(path, [check.command]) if stamp[0] > check.started_ns else "agent"
        if record := checkout.files.change(path, actor):
            yield record


def _other_files(checkout: Checkout, check: Check) -> Iterator[Json]:
    workspace, state, files = checkout.workspace, checkout.state, checkout.files
    since_ns, base = state.last_check_ns, state.last_check_commit
    state.last_check_ns = check.started_ns
    if workspace.repository:
        state.last_check_commit = git_text(workspace.root, "rev-parse", "-q", "--verify", "HEAD")
        base = base or state.last_check_commit
    names = workspace.git_paths(
        "ls-files", "-z", "--others", "--exclude-standard", *([] if base else ["--cached"])
    )
    if base:
        names += workspace.git_paths("diff", "-z", "--name-only", "--no-renames", base, "--")
    stamps = {name: stamp_of(workspace.root / name) for name in names if name not in files.known}
    # What the command itself wrote is a report or a build product.
    changed = [
        (stamp[1], name)
        for name, stamp in stamps.items()
        if stamp and since_ns - _CLOCK_SLACK_NS <= stamp[1] <= check.started_ns
    ]
    for _, path in sorted(changed)[-MAX_NEW_FILES:]:
        stamp, after = files.read(path)
        if after is None or workspace.admit(path) != path:
            continue
        files.note(path, stamp, after)
        if not (workspace.repository or since_ns):
            # Nothing tells what the files held before the first check.
            yield edit_record(path, "unknown", None, after)
            continue
        code, stored = run_git(workspace.root, "cat-file", "blob", f"{base}:{path}") if base else (1, b"")
        by_git = workspace.repository and workspace.repository.explains(path, workspace.repository.position())
        record = edit_record(path, "tool" if by_git else "agent", None if code else as_text(stored), after)
        yield record | {"tool": "Write", "content_before": None} if code and workspace.repository else record
