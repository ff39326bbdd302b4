"""One repository is one project, however many checkouts its logs name."""

import json

from loopwatch.cli.display.screen import open_screen
from loopwatch.cli.reading import Reading
from tests.agents.payloads import Codex
from tests.agents.test_claude_code import call, message
from tests.bridge.scratch import git, make_repository


def headers(folder, *logs, as_project=None):
    for number, entries in enumerate(logs):
        (folder / f"{number}.jsonl").write_text("\n".join(map(json.dumps, entries)))
    reading = Reading(sorted(folder.glob("*.jsonl")), open_screen(as_json=True), as_project)
    return list({entry.source: entry.event.header for entry in reading.entries()}.values())


def session(cwd, pushed_to=None):
    push = call("Bash", {"command": "git push"}, f"To {pushed_to}\n * [new branch] a -> a", cwd=str(cwd))
    return [message("user", "Go on", cwd=str(cwd)), *(push if pushed_to else [])]


def test_the_disk_joins_a_worktree_to_its_repository(tmp_path):
    repo, other = make_repository(tmp_path / "shop"), make_repository(tmp_path / "blog")
    git(repo, "worktree", "add", str(tmp_path / "elsewhere"))
    main, tree, apart = headers(tmp_path, session(repo), session(tmp_path / "elsewhere"), session(other))
    assert main.project == tree.project != apart.project and main.workspace != tree.workspace


def test_the_log_joins_checkouts_that_are_gone(tmp_path):
    codex = Codex("/gone/c/shop")
    codex.log[0]["payload"]["git"] = {"repository_url": "https://example.com/team/shop.git"}
    codex.prompt("Go on")
    logs = [
        session("/gone/a/shop", "example.com:team/shop.git"),
        session("/gone/a/shop/.claude/worktrees/tax"),
    ]
    *joined, apart = headers(tmp_path, *logs, codex.log, session("/gone/b/shop"))
    assert len({header.project for header in joined}) == 1 and apart.project == "/gone/b/shop"


def test_a_link_counts_only_if_it_names_the_checkouts_folder(tmp_path):
    link = "See https://example.com/team/shop/pull/7"
    own, other = headers(
        tmp_path, *([message("user", link, cwd=cwd)] for cwd in ("/gone/shop", "/gone/blog"))
    )
    assert (own.project, other.project) == ("example.com/team/shop", "/gone/blog")


def test_as_project_joins_all_and_keeps_the_checkouts_apart(tmp_path):
    joined = headers(tmp_path, session("/gone/a"), session("/gone/b"), as_project="shop")
    assert [(header.project, header.workspace) for header in joined] == [
        ("shop", "/gone/a"),
        ("shop", "/gone/b"),
    ]
