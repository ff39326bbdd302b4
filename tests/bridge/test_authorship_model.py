"""Random sequences of an agent's, a person's and git's actions, against a model of who typed each line.

Every change puts a line of its own in one of the file's slots, so a line shows who made it. The watcher
looks after some actions and not after others, as it would with people of any speed.
"""

import os
import random
import re
import shlex

import pytest

from tests.bridge.scratch import Claude, Recording, add_commit_hook, commit, git, make_repository, save
from tests.driver import Driver

SLOTS = 8
STEPS = 30
SEEDS = range(*map(int, os.environ.get("MODEL_SEEDS", "8").split(":")))
GIT_COMMANDS = [
    "git add -A",
    "git commit -qam Work",
    "git commit -qam Work",
    "git commit -q --amend -am Work",
    "git status",
    "git stash",
    "git stash pop",
    "git checkout -q main",
    "git checkout -q side",
    "git checkout -qf main && git checkout -qB next && date >> other && git add -A && git commit -qm Other",
    "git checkout side -- slots.py",
    "git reset -q --hard",
    "git reset -q",
    "git merge -q --no-edit side || git merge --abort",
    "git rebase -q side || git rebase --abort",
    "git pull -q --no-rebase --no-edit ../remote main || git merge --abort",
]


def lines(text):
    return set(re.findall(r"^slot_\d = \w+\(\d+\)$", text, re.MULTILINE))


class Model:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.repo = make_repository(folder / "shop")
        self.file = self.repo / "slots.py"
        self.file.write_text("".join(f"slot_{n} = first({n})\n# {n}a\n# {n}b\n" for n in range(SLOTS)))
        commit(self.repo)
        git(self.repo, "branch", "side")
        git(folder, "clone", "shop", "remote")
        if seed % 2:
            git(self.repo, "config", "core.logAllRefUpdates", "false")
        self.recording, self.driver = Recording(folder / "data"), Driver()
        self.agent = Claude(self.send, self.repo)
        self.count, self.story = 0, []
        self.is_idle = True
        # Lines that the person has thrown away or brought back with git, which is their doing too.
        self.restored = set()
        self.reported = []

    def send(self, payload):
        self.judge(self.recording.call(payload))
        return {}

    def look(self):
        self.story.append("look")
        self.judge(self.recording.rest())

    def judge(self, events):
        for event in events:
            if event["actor"] == "user" and event["tool"] == "Edit" and "commit" not in event:
                self.reported += self.persons_lines(event["content_before"], event["content_after"])
        for output in self.driver.send(*events):
            if output["type"] == "correction" and not output["retracted"]:
                self.persons_lines(output["ai_content"], output["user_content"])

    def persons_lines(self, before, after):
        added = lines(after) - lines(before)
        assert all("person" in line or line in self.restored for line in added), (
            f"{added} after " + "; ".join(self.story)
        )
        return added

    def change(self, author, file=None):
        self.count += 1
        old = self.random.choice(sorted(lines((file or self.file).read_text())))
        self.story.append(f"{old} to {author}({self.count})")
        return old, f"{old.split()[0]} = {author}({self.count})"

    def working(self):
        if self.is_idle:
            self.agent.prompt()
        self.is_idle = False
        return self.agent

    def agent_edits(self):
        self.working().edit("slots.py", *self.change("agent"))

    def agent_edits_by_shell(self):
        command = shlex.join(["sed", "-i", "s/{}/{}/".format(*self.change("agent")), "slots.py"])
        self.working().run(command + self.random.choice(["", " && git commit -qam Work"]))

    def agent_uses_git(self):
        self.story.append(self.random.choice(GIT_COMMANDS))
        self.working().run(self.story[-1])

    def agent_stops(self):
        self.agent.event(self.random.choice(["Stop", "StopFailure", "SessionEnd"]))
        self.is_idle = True

    def sub_agent_outlasts_the_turn(self):
        _, same = self.working().begin("Bash", {"command": "./migrate"}, agent_id="a1")
        self.agent.stop(background_tasks=[{}])
        save(self.file, *self.change("agent"))
        self.look()
        self.send(self.agent.calls.command("./migrate") | same)
        self.agent.event("SubagentStop", agent_id="a1", background_tasks=[])
        self.is_idle = True

    def person_saves(self):
        save(self.file, *self.change("person"))

    def person_saves_in_peace(self):
        """With nothing else going on, the save must be seen."""
        self.agent_stops()
        self.look()
        old, new = self.change("person")
        save(self.file, old, new)
        self.look()
        assert new in self.reported or "<<<<<<<" in self.file.read_text(), "; ".join(self.story)

    def person_uses_git(self):
        command = self.random.choice(GIT_COMMANDS)
        self.story.append(command)
        self.agent.result_of(command)
        if "-- slots.py" in command:
            self.restored |= lines(self.file.read_text())
        if "--hard" in command or "-qf" in command:
            # Alone it is git's doing. With a save right behind it, nothing tells it from typing.
            self.look() if self.is_idle else self.working().read("slots.py")

    def person_restores(self):
        git(self.repo, "restore", "slots.py", check=False)
        self.restored |= lines(self.file.read_text())

    def someone_commits_elsewhere(self):
        remote, author = self.repo.parent / "remote", self.random.choice(["person", "robot"])
        save(remote / "slots.py", *self.change(author, remote / "slots.py"))
        trailer = "\n\nCo-Authored-By: Claude <noreply@anthropic.com>" * (author == "robot")
        git(remote, "commit", "-am", f"Review{trailer}")

    def commit_hook_rewrites(self):
        self.agent_edits()
        self.agent_stops()
        script = shlex.join(["sed", "-i", "s/{}/{}/".format(*self.change("hook")), "slots.py"])
        add_commit_hook(self.repo, script + self.random.choice(["; git add -u", "; exit 1", ""]))
        git(self.repo, "commit", "-am", "Work", check=False)
        self.look()
        (self.repo / ".git/hooks/pre-commit").unlink()

    def run(self):
        self.agent_edits()
        actions = [
            *[self.agent_edits, self.agent_stops, self.person_saves, self.person_saves_in_peace] * 2,
            *[self.person_uses_git] * 6,
            self.agent_edits_by_shell,
            self.agent_uses_git,
            self.sub_agent_outlasts_the_turn,
            self.person_restores,
            self.someone_commits_elsewhere,
            self.commit_hook_rewrites,
        ]
        for action in self.random.choices(actions, k=STEPS):
            self.story.append(action.__name__)
            action()
            if self.random.random() < 0.5:
                self.look()
        self.person_saves_in_peace()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_person_is_blamed_only_for_what_they_did(tmp_path, seed):
    model = Model(tmp_path, seed)
    model.run()
    model.recording.storage.close()
