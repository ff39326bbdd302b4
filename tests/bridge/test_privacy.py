"""What may leave the machine, and under which names."""

import json
import os

import pytest

from benchmarks.rig.bridge import ClaudeCalls
from loopwatch.agents.registry import AGENTS
from loopwatch.bridge.privacy import MAX_TEXT_CHARS
from loopwatch.bridge.workspace import project_name
from tests.bridge.scratch import Claude, git, make_repository, save, who

PASSWORD = "tr0ub4dor" + "-and-3x"


@pytest.mark.parametrize(
    "name", [".env", "api/.env.local", "prod.env", "build/out.py", "../outside.py", ".git/x"]
)
def test_some_files_are_skipped(claude, recording, name):
    read = claude.tool("PostToolUse", "Read", {"file_path": str(claude.cwd / name)})
    assert recording.call(claude.write(name, "x = 1\n"), read) == []


def test_a_link_counts_as_what_it_points_to(repo, claude, recording):
    (repo.parent / "outside").mkdir()
    (repo / "linked").symlink_to(repo.parent / "outside")
    (repo / "settings.py").symlink_to(".env")
    (repo / "basket.py").symlink_to("cart.py")
    calls = [claude.write(name, "x = 1\n") for name in ("linked/a.py", "settings.py", "basket.py")]
    assert [event["file_path"] for event in recording.call(*calls)] == ["cart.py"]


def test_a_watched_file_that_becomes_a_link_or_ignored_is_dropped(repo, claude, recording):
    recording.call(claude.write("lib/a.py", "x = 1\n"), claude.write("b.py", "x = 1\n"), claude.event("Stop"))
    (repo / "lib").rename(repo.parent / "lib")
    (repo / "lib").symlink_to(repo.parent / "lib")
    (repo / ".gitignore").write_text("b.py\n")
    save(repo / "lib/a.py", "1", "2")
    save(repo / "b.py", "1", "2")
    assert recording.rest() == []


def test_secrets_reach_neither_an_event_nor_the_disk(claude, recording, tmp_path):
    events = recording.call(
        claude.prompt(f'Use password = "{PASSWORD}"'),
        claude.tool("PostToolUse", "mcp__db__connect", {"user": "shop", "password": PASSWORD + "y"}),
        claude.write("db.py", f'DB_PASSWORD = "{PASSWORD}"\n'),
        claude.edit("db.py", PASSWORD, PASSWORD + "x"),
        claude.command("pytest", f"E   assert '{PASSWORD}' == ''", 1),
    )
    assert len(events) == 5
    assert PASSWORD not in str(events)
    stored = b"".join(file.read_bytes() for file in (tmp_path / "data").glob("spool*"))
    assert b"DB_PASSWORD" in stored and PASSWORD.encode() not in stored


def test_a_refused_edit_is_masked_by_what_its_file_shows(repo, claude, recording):
    (repo / "db.py").write_text(f'DB_PASSWORD = "{PASSWORD}"\n')
    arguments = {"file_path": str(repo / "db.py"), "old_string": PASSWORD, "new_string": "x"}
    [event] = recording.call(claude.tool("PostToolUseFailure", "Edit", arguments, error=f"No {PASSWORD}"))
    assert (event["old_string"], event["error"]) == ("REDACTED", "No REDACTED")
    assert event["content_before"] == 'DB_PASSWORD = "REDACTED"\n'


def test_output_that_may_quote_a_skipped_file_is_withheld(claude, recording):
    search = claude.tool("PostToolUse", "Grep", {"pattern": "HOST"}, tool_response={"content": "HOST=inner"})
    loads = claude.command("source .env && pytest", "1 failed", 1)
    *withheld, kept = recording.call(search, claude.command("cat api/.env", "HOST=inner"), loads)
    assert len(withheld) == 2 and "inner" not in str(withheld)
    assert kept["output"] == "1 failed"


@pytest.fixture
def private(repo):
    for name in (".env", "build/key.txt", "build/log", "../notes.txt"):
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text("HOST=inner\n")


@pytest.mark.parametrize(
    "command",
    [
        "cat build/key.txt",
        "head -n 3 < ../notes.txt | sort",
        "cat cart.py build/*.txt",
        "cd build && sed -n 1p 'key.txt'",
        "sh -c 'tail build/key.txt'",
        "grep -rn HOST .",
        "git show HEAD:.env",
        "echo A=1 >> .env; cat .env*",
        "git -C . diff --no-index cart.py build/key.txt",
        "git grep --no-index HOST",
        "rg HOST build",
        "cd build; rg HOST",
        "diff -r . ..",
        "find . -name 'key*' -exec cat {} +",
        "ls build/* | xargs head",
        'for file in build/*; do cat "$file"; done',
        "cat $(ls build/*)",
        'echo "key: $(cat build/key.txt)"',
        "echo `cat build/key.txt`",
        "cat build/{key,other}.txt",
        "cat {cart.py,build/key.txt}",
        "grep --regexp=HOST build/key.txt",
        "git -C build diff --no-index /dev/null key.txt",
        "while read line; do echo $line; done < build/key.txt",
        "python3 -c \"print(open('build/key.txt').read())\"",
        "node <<EOF\nconsole.log(fs.readFileSync('.env', 'utf8'))\nEOF",
    ],
)
def test_a_command_that_prints_a_skipped_file_loses_its_output(private, claude, recording, command):
    [event] = recording.call(claude.command(command, "HOST=inner"))
    assert event["output"].startswith("[withheld ")


@pytest.mark.parametrize(
    "command",
    [
        "cat cart.py",
        "build/key.txt 2>&1 | tail -n 5",
        "pytest > build/log; tail build/log",
        "cp .env.example .env && pytest",
        "export $(grep -v '^#' .env | xargs) && pytest",
        "node -e 'console.log(process.env)'",
        "pytest | grep '.*'",
        'echo "on $(git branch --show-current)"; pytest',
        "pytest | rg failed | awk '{print $1}'",
        "rg total . cart.py",
        "python -c 'import cart; cart.total([1])'",
        "python - <<EOF\ndiff = build/*\nEOF",
        "cat " + "x" * 5000,
    ],
    ids=lambda command: command[:30],
)
def test_other_commands_keep_their_output(private, claude, recording, command):
    [event] = recording.call(claude.command(command, "1 failed", 1))
    assert event["output"] == "1 failed"


@pytest.mark.parametrize(
    "command",
    [
        "cat > build/new.txt <<EOF\ninner\nEOF\npytest",
        "cat <<'EOF' | tee ../new.txt\ninner\nEOF\npytest",
        "cd build && echo 'an inner; word' > new.txt && pytest",
        "printf '%s' inner | tee -a .env; pytest",
        "sed -i s/inner/other/ build/key.txt; pytest",
    ],
    ids=lambda command: command[:20],
)
def test_what_a_command_types_into_a_skipped_file_is_withheld(private, claude, recording, command):
    [event] = recording.call(claude.command(command, "1 failed", 1))
    assert "inner" not in event["command"] and event["command"].endswith("pytest")


@pytest.mark.parametrize(
    "command",
    ["cat > new.py <<EOF\nx = 1\nEOF\npytest > build/log", "sed -i 's/..//' cart.py", "echo x > /dev/null"],
)
def test_other_commands_keep_their_text(private, claude, recording, command):
    assert [
        event["command"] for event in recording.call(claude.command(command)) if event["tool"] == "Bash"
    ] == [command]


def test_a_command_that_fails_with_no_exit_code_is_withheld_too(private, claude, recording):
    arguments = {"command": "tail -f build/key.txt"}
    events = recording.call(
        claude.tool("PostToolUseFailure", "Bash", arguments, error="Timed out\nHOST=inner")
    )
    assert len(events) == 1 and "inner" not in str(events)


def test_an_env_files_values_stay_out_of_commands_and_other_tools(repo, claude, recording):
    (repo / ".env").write_text(f"DB_PASSWORD={PASSWORD}\n")
    events = recording.call(
        claude.command("pytest", f"Could not log in with {PASSWORD}", 1),
        claude.command("cat >> .env <<EOF\nHOST=inner\nEOF"),
        claude.tool("PostToolUse", "mcp__files__read", {"path": ".env"}, tool_response="HOST=inner"),
    )
    assert len(events) == 3 and PASSWORD not in str(events) and "inner" not in str(events)


def test_large_and_binary_things_are_bounded(claude, recording):
    large, binary = recording.call(claude.write("big.py", "x = 1\n" * 200_000), claude.write("a.bin", "\0"))
    assert not {"content_before", "content_after"} & {*large, *binary}
    [command] = recording.call(claude.command("make", "first\n" + "step\n" * 400_000 + "last"))
    assert len(command["output"]) <= MAX_TEXT_CHARS
    assert command["output"].startswith("first") and command["output"].endswith("last")


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/acme/shop.git",
        "https://user:p@ss/word@Example.com:8443/acme/shop/",
        "https://example.com/acme/shop?token=abc",
        "git@example.com:acme/shop.git",
        "ssh://git@example.com:22/acme/shop",
    ],
)
def test_a_remote_gives_one_project_without_credentials(url, tmp_path):
    assert project_name(url, tmp_path) == "example.com/acme/shop"


def test_clones_and_worktrees_share_a_project_but_no_workspace(repo, recording, tmp_path):
    git(tmp_path, "clone", "shop", "clone")
    git(repo, "worktree", "add", "../tree")
    (repo / "src").mkdir()
    folders = [repo, repo / "src", tmp_path / "clone", tmp_path / "tree", make_repository(tmp_path / "blog")]
    events = recording.call(*(ClaudeCalls(folder, folder.name).prompt() for folder in folders))
    assert [event["project"] == events[0]["project"] for event in events] == [True] * 4 + [False]
    assert [event["workspace"] == events[0]["workspace"] for event in events] == [True] * 2 + [False] * 3


def test_outside_git_the_first_folder_is_the_workspace(recording, tmp_path):
    plain = tmp_path / "plain"
    (plain / "src").mkdir(parents=True)
    (plain / ".gitignore").write_text("*.log\n")
    inner = ClaudeCalls(plain / "src")
    prompt, write = recording.call(
        ClaudeCalls(plain).prompt(), inner.write("a.py", "1"), inner.write("a.log", "1")
    )
    assert (write["workspace"], write["file_path"]) == (prompt["workspace"], "src/a.py")


def test_a_commands_paths_start_at_the_folder_that_the_call_names(private, claude, recording):
    arguments = {"command": "cat key.txt", "dir_path": "build"}
    response = {"llmContent": "Output: HOST=inner\nProcess Group PGID: 7"}
    call = claude.event(
        "AfterTool", tool_name="run_shell_command", tool_input=arguments, tool_response=response
    )
    [event] = recording.call(call, agent="gemini-cli")
    assert event["output"].startswith("[withheld ")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("run_in_terminal", {"command": "cat build/key.txt"}),
        ("run_in_terminal", {"command": "echo HOST=inner >> .env"}),
        ("grep_search", {"query": "HOST"}),
        ("put_files", {"items": [{"uri": "file://{repo}/build/key.txt", "text": "HOST=inner"}]}),
    ],
)
@pytest.mark.parametrize("event", ["PostToolUse", "PostToolUseFailure"])
def test_the_result_of_a_tool_that_is_not_known_is_withheld(
    private, claude, recording, tool, arguments, event
):
    arguments = json.loads(json.dumps(arguments).replace("{repo}", str(claude.cwd)))
    events = recording.call(
        claude.tool(event, tool, arguments, tool_response="HOST=inner", error="HOST=inner")
    )
    assert len(events) == 1 and "inner" not in str(events)


@pytest.mark.parametrize("folder", [".", "vendor"])
def test_no_file_leaves_a_repository_that_git_will_not_read(repo, recording, monkeypatch, folder):
    inner = repo if folder == "." else make_repository(repo / folder)
    (inner / "notes.txt").write_text("HOST=inner\n")
    if os.geteuid():
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    else:
        os.chown(inner, 12345, 12345)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    claude = ClaudeCalls(repo)
    read = claude.tool("PostToolUse", "Read", {"file_path": str(inner / "notes.txt")})
    events = recording.call(read, claude.command(f"cat {folder}/notes.txt", "HOST=inner"))
    assert who(events) == ["Bash by agent"] and "HOST" not in str(events)


def test_a_nested_repositorys_own_excludes_count(repo, claude, recording):
    inner = make_repository(repo / "vendor")
    (inner / ".git/info").mkdir()
    (inner / ".git/info/exclude").write_text("notes.txt\n")
    events = recording.call(claude.write("vendor/notes.txt", "inner"), claude.write("vendor/a.py", "x = 1\n"))
    assert [event["file_path"] for event in events] == ["vendor/a.py"]


def test_what_is_proposed_or_written_by_a_command_is_as_private_as_the_rest(private, repo, recording):
    def send(payload):
        call = AGENTS["claude-code"].read(payload)
        recording.recorder.hook(call)
        recording.recorder.propose(call, lambda _: False)
        return {}

    agent = Claude(send, repo)
    agent.run("echo HOST=inner >> .env")
    agent.edit("build/key.txt", "inner", "inner2")
    agent.write("cart.py", f'DB_PASSWORD = "{PASSWORD}"\n')
    agent.run("cp build/key.txt build/copy.txt")
    events = recording.take()
    assert [event["proposed"]["tool"] for event in events if "proposed" in event] == ["Bash", "Write", "Bash"]
    assert "inner" not in str(events) and PASSWORD not in str(events)
