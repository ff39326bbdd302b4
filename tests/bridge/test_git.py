"""What git does while the agent is idle is no correction, and what the person does still is."""

import os
import time

import pytest

from tests.bridge.scratch import add_commit_hook, commit, git, save, who
from tests.driver import Driver


@pytest.fixture
def cart(repo, claude, recording):
    """The agent's edit is not committed. The branch `other` changes another line of the file."""
    git(repo, "checkout", "-b", "other")
    save(repo / "cart.py", "total(prices)", "total(prices=())")
    git(repo, "commit", "-am", "Earlier", "--date=1 hour ago")
    git(repo, "checkout", "main")
    recording.call(claude.prompt(), claude.edit("cart.py", "return result", "return +result"))
    recording.call(claude.event("Stop"))
    return repo / "cart.py"


@pytest.mark.parametrize(
    "steps",
    [
        ["checkout other -- cart.py"],
        ["reset --hard"],
        ["stash", "stash pop"],
        ["stash", "checkout other", "stash apply"],
        ["commit -am x", "checkout other", "checkout main"],
        ["commit -am x", "reset --hard HEAD~1"],
        ["commit -am x", "rebase other"],
        ["commit -am x", "pull --no-rebase --no-edit . other"],
        ["commit -am x", "merge --squash other"],
        ["commit -am x", "cherry-pick other"],
        ["pull --rebase --autostash . other"],
    ],
    ids=", ".join,
)
def test_git_explains_its_changes(cart, repo, recording, steps):
    for step in steps:
        git(repo, *step.split())
        assert who(recording.rest()) == ([] if step.startswith("commit") else ["Edit by tool"]), step
    save(cart, "> 0", ">= 0")
    assert who(recording.rest()) == ["Edit by user"]


def test_the_agents_lines_are_its_own_again_after_a_stash(repo, claude, recording):
    events = recording.call(claude.edit("cart.py", "> 0", "> 1"), claude.event("Stop"))
    for step in ("stash", "stash pop"):
        git(repo, *step.split())
        events += recording.rest()
    driver = Driver()
    assert driver.send(*events) == []
    save(repo / "cart.py", "> 1", ">= 1")
    assert [output["type"] for output in driver.send(*recording.rest())] == ["correction"]


def test_git_explains_a_conflict(cart, repo, claude, recording):
    recording.call(claude.edit("cart.py", "total(prices)", "total(prices, /)"), claude.event("Stop"))
    commit(repo)
    git(repo, "merge", "other", check=False)
    assert "<<<<<<<" in cart.read_text()
    assert who(recording.rest()) == ["Edit by tool"]


@pytest.mark.parametrize("step", ["status", "add -A", "commit -am x", "checkout -b new", "reset"])
def test_git_does_not_explain_a_save_that_it_only_follows(cart, repo, recording, step):
    save(cart, "+result", "-result")
    git(repo, *step.split())
    assert who(recording.rest()) == ["Edit by user"]


def test_git_explains_what_a_commit_hook_rewrote(cart, repo, recording):
    hook = repo / ".git/hooks/pre-commit"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nsleep 0.02; echo '# Formatted.' >> cart.py; git add cart.py\n")
    hook.chmod(0o755)
    commit(repo)
    assert who(recording.rest()) == ["Edit by tool"]
    save(cart, "+result", "-result")
    os.utime(cart, (time.time() - 5,) * 2)
    hook.write_text("#!/bin/sh\n")
    commit(repo)
    [by_person] = [event for event in recording.rest() if event["actor"] == "user"]
    assert "+result" in by_person["content_before"] and "-result" in by_person["content_after"]


def test_git_explains_each_step_of_a_slow_commit_hook(cart, repo, recording):
    """As the pre-commit tool does, it sets unstaged work aside, runs formatters and brings the work back."""
    add_commit_hook(repo, "")
    (repo / "tax.py").write_text("RATE = 1\n")
    patch = git(repo, "diff").stdout
    git(repo, "add", "tax.py")
    time.sleep(0.02)
    git(repo, "write-tree")
    (repo.parent / "patch").write_bytes(patch)
    for step in (
        lambda: git(repo, "checkout", "--", "."),
        lambda: git(repo, "apply", "../patch"),
        lambda: save(cart, "> 0", ">= 1"),
    ):
        time.sleep(0.02)
        step()
        assert who(recording.rest()) == ["Edit by tool"]


def test_staging_is_no_commit_even_where_there_is_a_hook(cart, repo, recording):
    add_commit_hook(repo, "")
    time.sleep(0.02)
    git(repo, "add", "-A")
    save(cart, "> 0", ">= 0")
    assert who(recording.rest()) == ["Edit by user"]


def test_undoing_the_agents_edit_by_hand_is_the_persons(cart, recording):
    save(cart, "+result", "result")
    assert who(recording.rest()) == ["Edit by user"]


def test_a_checkout_just_before_the_agents_next_edit_is_not_the_persons(cart, repo, claude, recording):
    git(repo, "checkout", "-f", "other")
    events = recording.call(claude.edit("cart.py", "> 0", "> 1", with_original=True))
    assert who(events) == ["Edit by tool", "Edit by agent"]
