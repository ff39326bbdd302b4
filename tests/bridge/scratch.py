"""A scratch repository, and a recorder whose spool the test can read."""

import os
import subprocess

import orjson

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


def git(folder, *arguments, check=True):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(
        ["git", *identity, *arguments], cwd=folder, env=environment, check=check, capture_output=True
    )


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")


def make_repository(folder):
    folder.mkdir()
    git(folder, "init", "-b", "main", "--template=")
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
