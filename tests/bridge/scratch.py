"""A scratch repository, and a recorder whose spool the test can read."""

import os
import subprocess

import orjson

from benchmarks.rig.bridge import ClaudeCalls
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.recorder import Recorder
from loopwatch.bridge.settings import BridgeSettings
from loopwatch.bridge.storage import Storage

CART = """\
def total(prices):
    result = 0
    for price in prices:
        if price > 0:
            result += price
    return result
"""


ENVIRONMENT = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_EDITOR": "true"}
for role in ("AUTHOR", "COMMITTER"):
    ENVIRONMENT |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.com"}


def git(folder, *arguments, check=True):
    return subprocess.run(["git", *arguments], cwd=folder, env=ENVIRONMENT, check=check, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")


def make_repository(folder, *options):
    folder.mkdir()
    git(folder, "init", "-b", "main", "--template=", *options)
    (folder / ".gitignore").write_text("build/\n__pycache__/\n")
    (folder / "cart.py").write_text(CART)
    commit(folder)
    return folder


def save(file, old, new):
    """As an editor does: write a new file, and move it over the old."""
    draft = file.with_suffix(".swap")
    assert old in file.read_text()
    draft.write_text(file.read_text().replace(old, new))
    draft.replace(file)


def add_commit_hook(folder, script):
    hook = folder / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


class Claude:
    """A session with every hook set up. It really does each call between its two hooks, unless refused."""

    def __init__(self, send, folder, session_id="s1"):
        self.send, self.folder, self.calls = send, folder, ClaudeCalls(folder, session_id)

    def prompt(self, text="Go on."):
        return self.send(self.calls.prompt(text))

    def event(self, name, **fields):
        return self.send(self.calls.event(name, **fields))

    def stop(self, **fields):
        return self.event("Stop", **fields)

    def begin(self, tool, arguments, **fields):
        """Return the reply, and what the call's end must repeat."""
        start = self.calls.tool("PreToolUse", tool, arguments, **fields)
        return self.send(start), {"tool_use_id": start["tool_use_id"]} | fields

    def read(self, name):
        arguments = {"file_path": str(self.folder / name)}
        return self._call("Read", arguments, lambda: self.calls.tool("PostToolUse", "Read", arguments))

    def edit(self, name, old, new):
        arguments = {"file_path": str(self.folder / name), "old_string": old, "new_string": new}
        return self._call("Edit", arguments, lambda: self.calls.edit(name, old, new))

    def write(self, name, content):
        arguments = {"file_path": str(self.folder / name), "content": content}
        return self._call("Write", arguments, lambda: self.calls.write(name, content))

    def run(self, command, **fields):
        return self._call("Bash", {"command": command}, lambda: self.result_of(command), **fields)

    def result_of(self, command):
        done = subprocess.run(
            command, shell=True, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True
        )
        return self.calls.command(command, done.stdout + done.stderr, done.returncode)

    def _call(self, tool, arguments, do, **fields):
        """Return the replies before and after it. The second is None if it was refused."""
        before, same = self.begin(tool, arguments, **fields)
        return before, None if before.get("permissionDecision") == "deny" else self.send(do() | same)


class Recording:
    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.storage = Storage(folder / "spool.sqlite3", 2**30)
        self.recorder = Recorder(BridgeSettings(**settings), self.storage, folder)
        self.recorder.restore()

    def call(self, *payloads, agent="claude-code"):
        """Return the events that the calls caused."""
        for payload in payloads:
            self.recorder.hook(AGENTS[agent].read(payload))
        return [event for event in self.take() if event["tool"] != "Stop"]

    def rest(self):
        """Do what the watcher does once saves have come to rest."""
        for root in self.recorder.unpublished():
            self.recorder.saves(root)
        return self.take()

    def take(self):
        batch = self.storage.oldest()
        self.storage.remove_up_to(batch[-1][0] if batch else 0)
        return [orjson.loads(event) for _, event in batch]


def who(events):
    return [f"{event['tool']} by {event['actor']}" for event in events]
