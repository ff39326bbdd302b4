"""What `loopwatch check` reports: the files changed since the last check, then the command's result."""

import math
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from loopwatch.bridge.authorship import Change, Moment
from loopwatch.bridge.checkout import Checkout
from loopwatch.bridge.files import MAX_FILE_BYTES, Stamp, if_text, stamp_of
from loopwatch.bridge.git import Position
from loopwatch.bridge.sessions import Command, Report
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
    session = checkout.session(check.session_id or f"check-{checkout.workspace.name}")
    moment = checkout.moment(
        now_s, check=Command(check.command, session.id, started_s=check.started_ns / 1e9)
    )
    # An agent without hooks may be editing at any time. One with hooks says itself when it is idle.
    session.is_stopped, session.last_call_s = bool(moment.commands), now_s
    reports = checkout.look(moment, wanted=checkout.files.known)
    records = list(_other_files(checkout, check, moment))
    checkout.state.last_check_ns = int(now_s * 1e9)
    result: Json = {"tool": "Bash", "actor": "agent", "command": check.command}
    result |= {"output": check.output, "exit_code": check.exit_code}
    records += [*checkout.failing_files(result, Path(check.cwd)), result]
    return reports + [session.report(record) for record in records]


def _other_files(checkout: Checkout, check: Check, moment: Moment) -> Iterator[Json]:
    workspace, state, repository = checkout.workspace, checkout.state, checkout.workspace.repository
    if not (repository or state.last_check_ns):
        return  # Nothing tells which files have changed.
    now = repository.position() if repository else Position("", "")
    base, state.last_check_commit = state.last_check_commit or now.head, now.head
    for path, stamp in _changed_since(base, checkout, check)[-MAX_NEW_FILES:]:
        after = checkout.files.read(path)[1]
        if after is None or workspace.admit(path) != path:
            continue
        [blob] = repository.object_ids(f"{base}:{path}") if repository and base else [""]
        before = if_text(repository.blob(blob, MAX_FILE_BYTES)) if repository and blob else None
        if before == after:
            continue
        checkout.files.note(path, stamp, after)
        change = Change(path, before, after, stamp.written_ns, stamp.written_ns)
        record = checkout.changes.record(change, moment, since=now._replace(head=base))
        yield record | {"tool": "Write", "content_before": None} if repository and not blob else record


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
