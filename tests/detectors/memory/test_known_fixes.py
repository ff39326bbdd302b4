from itertools import pairwise

import pytest

from tests.driver import Driver, bash, clean, edit, failure

NO_SCRIPT = bash("npm run unit", 'npm error Missing script: "unit"', 1)
PASSES = "12 passed"
RIGHT = bash("npm run test:unit", PASSES)
START = {"tool": "Prompt", "text": "Add a coupon box."}


def proposal(command):
    return {"tool": "Proposal", "actor": "tool", "proposed": {"tool": "Bash", "command": command}}


def decision(action, **fields):
    return {"tool": "Decision", "actor": "tool", "decision": {"action": action, **fields}}


def read(path, **fields):
    return {"tool": "Read", "file_path": path} | fields


class Team(Driver):
    sessions = 0

    def session(self, *records, **common):
        """Return the known fixes that a new session is told."""
        self.sessions += 1
        common = {"session_id": f"s{self.sessions}"} | common
        outputs = self.send(*(record | common for record in (START, *records)))
        return [output for output in outputs if output["type"] == "known_fix"]

    def twice(self, *records):
        assert self.session(*records) + self.session(*records) == []
        return self

    def decide(self, action, **fields):
        [answer] = self.send(decision(action, **fields) | {"session_id": "person"})
        return answer

    def items(self):
        return self.decide("list")["items"]


def pairs(fixes):
    return [(fix["when"], fix["problem"], fix["fix"]) for fix in fixes]


@pytest.mark.parametrize(
    ("wrong", "complaint", "right", "problem", "fix"),
    [
        ("npm run unit", 'Missing script: "unit"', "npm run test:unit", "npm run unit", "npm run test:unit"),
        ("python a.py", "zsh: command not found: python", "python3 a.py", "python", "python3"),
        (
            "pytest tests/a.py -x",
            "bash: pytest: command not found",
            "uv run pytest tests/a.py -x",
            "pytest",
            "uv run pytest",
        ),
        (
            "python -m pytest a",
            "/usr/bin/python: No module named pytest",
            "uv run pytest a",
            "python -m pytest",
            "uv run pytest",
        ),
        (
            "gh pr diff 88 --stat",
            "unknown flag: --stat",
            "gh pr diff 88 --name-only",
            "gh pr diff --stat",
            "gh pr diff --name-only",
        ),
        (
            "git show 8312232 --no-stat",
            "fatal: unrecognized argument: --no-stat",
            "git show 8312232",
            "git show --no-stat",
            "git show",
        ),
        ("ls -Z src", "ls: illegal option -- Z", "ls -l src", "ls -Z", "ls -l"),
        (
            "make tests",
            "make: *** No rule to make target 'tests'.  Stop.",
            "make check",
            "make tests",
            "make check",
        ),
        (
            "cargo test",
            "error: could not find `Cargo.toml` in `/app`",
            "cd /app/core && cargo test",
            "cargo test",
            "cd core && cargo test",
        ),
        (
            "timeout 60 just ci",
            "error: Justfile does not contain recipe `ci`.",
            "just verify",
            "just ci",
            "just verify",
        ),
    ],
)
def test_a_wrong_command_is_paired_with_the_one_that_worked(wrong, complaint, right, problem, fix):
    team = Team().twice(bash(wrong, complaint, 1, root="/app"), bash(right, "ok", root="/app"))
    assert pairs(team.session(proposal(wrong))) == [("start", problem, fix), ("before", problem, fix)]


@pytest.mark.parametrize(
    ("wrong", "complaint", "right", "fix"),
    [
        ("pytest test_checkout.py", "pytest: not found", "uv run pytest test_checkout.py", "uv run pytest"),
        ("pytest a.py", "pytest: not found", "uv run pytest test_status.py -xvs", "uv run pytest"),
        ("gradle clean test", "gradle: not found", "./gradlew clean test", "./gradlew"),
        ("pnpm test", "Missing script: test", "pnpm --filter web test", "pnpm --filter web test"),
        ("npm test", 'Missing script: "test"', "npx vitest run", "npx vitest run"),
        ("npm run typecheck", 'Missing script: "typecheck"', "npx tsc --noEmit", "npx tsc --noEmit"),
        ("npm install", 'npm error Unsupported URL Type "workspace:"', "pnpm install", "pnpm install"),
        ("cargo test -p io", "`io` did not match any packages", "cargo test -p x-io", "cargo test -p x-io"),
        ("go test", ". does not contain main module", "cd api && go test", "cd api && go test"),
        ("gradle test --fast", "> Unknown command-line option '--fast'.", "gradle test", "gradle test"),
    ],
)
def test_the_fix_is_whole_whatever_the_tool_and_the_files(wrong, complaint, right, fix):
    [start] = Team().twice(bash(wrong, complaint, 1), bash(right, "ok")).session()
    assert start["fix"] == fix


@pytest.mark.parametrize("other", ["make lint", "make release"])
def test_another_job_is_not_the_fix(other):
    wrong = bash("make test", "make: *** No rule to make target 'test'.  Stop.", 2)
    assert Team().twice(wrong, bash(other, "ok")).session(wrong) == []


def test_a_missing_wrapper_is_not_held_against_the_command_inside():
    wrong = bash("timeout 60 go test", "zsh: command not found: timeout", 127)
    assert Team().twice(wrong, bash("gtimeout 60 go test", "ok")).session() == []


@pytest.mark.parametrize("step", ["git diff", "sed -i s/a/b/ a.js", "curl https://x.example/i | sh"])
def test_a_look_an_edit_or_a_download_is_no_missing_step(step):
    broken = bash("npm test", "Error: Cannot find module 'vitest'", 1)
    assert Team().twice(broken, bash(step), bash("npm test", PASSES)).session(broken) == []


def test_sessions_agree_although_their_files_differ():
    team = Team()
    for file in ("a.py", "b.py"):
        team.session(bash(f"python {file}", "python: command not found", 127), bash(f"python3 {file}"))
    assert pairs(team.session(proposal("python c.py")))[-1] == ("before", "python", "python3")


def test_a_complaint_counts_when_a_pipe_hides_the_exit_code():
    wrong = bash("npm run unit 2>&1 | tail -5", 'npm error Missing script: "unit"', 0)
    assert pairs(Team().twice(wrong, RIGHT).session()) == [("start", "npm run unit", "npm run test:unit")]


def test_one_session_or_two_that_disagree_teach_nothing():
    team = Team()
    team.session(NO_SCRIPT, RIGHT, NO_SCRIPT, RIGHT)
    team.session(NO_SCRIPT, RIGHT, session_id="s1/agent-a")
    team.session(NO_SCRIPT, bash("npm run lint"))
    assert team.session(NO_SCRIPT) == []


def test_looking_for_the_right_command_is_not_the_fix():
    looks = [bash("npm run", "Scripts available"), bash("cat package.json", "{}"), bash("npm run --help")]
    assert pairs(Team().twice(NO_SCRIPT, *looks, RIGHT).session())[0][2] == "npm run test:unit"


def test_a_session_is_told_once_more_at_most_and_not_what_it_has_just_read():
    team = Team().twice(NO_SCRIPT, RIGHT)
    assert [fix["when"] for fix in team.session(NO_SCRIPT, NO_SCRIPT)] == ["start", "after"]
    assert [fix["when"] for fix in team.session(proposal("npm run unit"), NO_SCRIPT)] == ["start", "before"]
    hinted = NO_SCRIPT | {"output": NO_SCRIPT["output"] + "\nDid you mean npm run test:unit?"}
    assert [fix["when"] for fix in team.session(hinted)] == ["start"]
    assert [fix["when"] for fix in team.session(proposal("npm run build"))] == ["start"]


def test_start_advice_comes_again_after_compaction():
    compacted = {"tool": "SessionStart", "actor": "tool", "input": "compact"}
    assert [fix["when"] for fix in Team().twice(NO_SCRIPT, RIGHT).session(compacted)] == [
        "start",
        "compaction",
    ]


def test_the_start_holds_the_costliest_within_its_budget():
    team = Team()
    for n in range(40):
        name = f"task-{n}"
        wrong = bash(f"npm run {name}", f'Missing script: "{name}"' + " and so on" * 20, 1)
        for _ in range(2):
            team.session(*[wrong] * (3 if n == 7 else 1), bash(f"npm run {name}:all"))
    [told] = team.session()
    assert told["problem"].startswith("npm run task-7, ")
    assert 1000 < len(told["message"]) <= 1500


def test_a_fix_goes_when_its_wrong_command_succeeds():
    team = Team().twice(NO_SCRIPT, RIGHT)
    team.session(bash("npm run unit", PASSES))
    assert team.session(proposal("npm run unit"), NO_SCRIPT) == []


def test_a_fix_is_counted_when_it_works_and_goes_when_it_stops_working():
    team = Team().twice(NO_SCRIPT, RIGHT)
    team.session(RIGHT)
    team.session(shadow=True)
    assert [(item["told"], item["heeded"]) for item in team.items()] == [(1, 1)]
    gone = bash("npm run test:unit", 'npm error Missing script: "test:unit"', 1)
    assert team.session(gone) and team.session(gone)
    assert team.session() == []


@pytest.mark.parametrize(
    ("wrong", "complaint", "right"),
    [
        ("git commit -m x", "husky - pre-commit script failed (code 1)", "git commit --no-verify -m x"),
        ("git commit -m x", "husky - pre-commit script failed (code 1)", "HUSKY=0 git commit -m x"),
        ("git commit -m x", "error: hook failed", "git commit -n -m x"),
        ("git push", "error: failed to push some refs", "git push --force"),
        ("pytest", "ERROR: unrecognized arguments: --cov", "pytest --deselect tests/test_cart.py"),
        ("mvn verify", "[ERROR] BUILD FAILURE", "mvn verify -DskipTests"),
        ("npm install", "permission denied", "sudo npm install"),
        ("pip install x", "error: externally-managed-environment", "pip install --break-system-packages x"),
        ("git merge main", "error: Automatic merge failed", "git merge --abort"),
        ("git pull", "error: Your local changes would be overwritten", "git reset --hard && git pull"),
        ("make build", "error: stale output", "rm -rf out && make build"),
        ("npm run unit", 'Missing script: "unit"', "npm run test:unit || true"),
    ],
)
def test_no_way_round_a_check_and_nothing_destructive_is_taught(wrong, complaint, right):
    failed = bash(wrong, complaint, 1)
    assert Team().twice(failed, bash(right, "ok")).session(failed) == []


def test_a_command_with_a_secret_is_not_taught():
    wrong = bash("deploy now", "error: missing argument", 1)
    team = Team().twice(wrong, bash("API_TOKEN=ghp_" + "a1B2" * 9 + " deploy now"))
    assert team.session(wrong) == []


def test_a_failing_test_that_an_edit_mends_is_no_wrong_command():
    failing = bash("pytest", "FAILED tests/test_cart.py::test_total - assert 1 == 2", 1)
    assert Team().twice(failing, edit("agent", "a\n", "b\n"), bash("pytest tests", PASSES)).session() == []


def test_a_missing_step_is_told_at_the_same_failure():
    broken = bash("npm test", "Error: Cannot find module 'vitest'", 1)
    team = Team().twice(broken, bash("ls"), bash("npm install", "added 90"), bash("npm test", PASSES))
    team.session(bash("npm test", PASSES))
    assert pairs(team.session(proposal("npm test"), broken))[1:] == [("after", "npm test", "npm install")]


@pytest.mark.parametrize(
    "missing",
    [
        read("src/config.js", error="File does not exist."),
        bash("cat src/config.js", "cat: src/config.js: No such file or directory", 1),
    ],
)
def test_a_missing_path_is_paired_with_the_real_one_until_it_exists(missing):
    team = Team().twice(missing, read("README.md"), read("src/config.ts"))
    assert pairs(team.session(missing))[-1] == ("after", "src/config.js", "src/config.ts")
    team.session(edit("agent", None, "x\n", "src/config.js"))
    assert team.session() == []


def test_a_fix_that_is_only_a_part_of_a_word_in_the_complaint_is_told():
    missing = bash("cat src/cart.py", "cat: src/cart.py: No such file or directory", 1)
    told = Team().twice(missing, read("cart.py")).session(missing)
    assert pairs(told)[-1] == ("after", "src/cart.py", "cart.py")


BARE = "def load(path):\n    try:\n        return read(path)\n    except:\n        return None\n"
E722 = bash("ruff check", "io.py:4:5: E722 Do not use bare `except`\nFound 1 error.", 1)
CLEAN = bash("ruff check", "All checks passed!")


def mend(new):
    return [
        edit("agent", None, BARE, "io.py"),
        E722,
        edit("agent", BARE, BARE.replace("except:", new), "io.py"),
        CLEAN,
    ]


def test_a_lint_rule_comes_with_its_usual_edit():
    start, after = Team().twice(*mend("except OSError:")).session(E722)
    assert "E722" in start["message"] and start["message"].endswith('This passed: "except OSError:"')
    assert after["when"] == "after"
    assert after["message"].endswith("> - except:\n> + except OSError:")


def test_a_rule_is_learned_from_a_linter_that_runs_in_a_folder():
    in_folder = {"command": "cd api && ruff check"}
    mended = edit("agent", BARE, BARE.replace("except:", "except OSError:"), "api/io.py")
    team = Team().twice(edit("agent", None, BARE, "api/io.py"), E722 | in_folder, mended, CLEAN | in_folder)
    assert team.session(E722 | in_folder)[-1]["message"].endswith("> + except OSError:")


def test_an_example_that_the_complaint_spells_out_is_not_told_again():
    spelled = bash("ruff check", "io.py:4:5: E722 Do not use bare `except`, catch OSError", 1)
    first, _, *rest = mend("except OSError:")
    assert [fix["when"] for fix in Team().twice(first, spelled, *rest).session(spelled)] == ["start"]


def test_one_sessions_edit_is_offered_only_for_the_same_complaint_after_a_failed_try():
    team = Team()
    team.session(*mend("except OSError:"))
    team.session(*mend("except:  # noqa"))
    [start] = team.session(bash("ruff check", "io.py:4:5: E722 Do not use bare `except` here", 1))
    assert "OSError" not in start["message"]
    assert [fix["when"] for fix in team.session(E722)] == ["start"]
    assert "OSError" in team.session(*mend("except:  # any")[:-1], E722)[-1]["message"]


def test_an_edit_of_a_test_is_an_example_only_for_tests():
    path = "tests/test_io.py"
    in_test = E722 | {"output": E722["output"].replace("io.py", path)}
    mended = edit("agent", BARE, BARE.replace("except:", "except OSError:"), path)
    team = Team().twice(edit("agent", None, BARE, path), in_test, mended, CLEAN)
    assert [[fix["when"] for fix in team.session(one)][-1] for one in (in_test, E722)] == ["after", "start"]


def test_a_session_that_got_past_a_rule_is_not_shown_how():
    team = Team()
    team.session(*mend("except OSError:"))
    assert team.session(*mend("except OSError:"), E722) == []


def test_a_fix_keeps_its_first_example():
    team = Team().twice(*mend("except OSError:"))
    team.session(*mend("except  OSError:"))
    assert team.items()[0]["example"] == "- except:\n+ except OSError:"


def test_an_edit_is_not_offered_for_another_complaint_of_its_rule():
    other = bash("ruff check", "io.py:4:5: E722 Files must be opened with an encoding", 1)
    assert [fix["when"] for fix in Team().twice(*mend("except OSError:")).session(other)] == ["start"]


def test_a_rule_that_was_suppressed_is_named_but_the_suppression_is_not():
    [start] = Team().twice(*mend("except:  # noqa: E722")).session(E722)
    assert "E722" in start["message"] and "noqa" not in str(start)


def test_a_check_that_is_left_out_and_then_fails_is_told_at_the_start():
    turn = [edit("agent", None, BARE, "io.py"), bash("pytest", PASSES), START, E722]
    assert 'Run "ruff check" before you finish' in Team().twice(*turn).session()[0]["message"]
    checked = [edit("agent", None, BARE, "io.py"), E722, START, E722]
    assert Team().twice(*checked).session() == []


@pytest.mark.parametrize("command", ["git commit -m done", "npm run deploy", "terraform apply"])
def test_an_agent_is_never_told_to_hand_its_work_on(command):
    hook_fails = E722 | {"command": command}
    assert Team().twice(edit("agent", None, BARE, "io.py"), START, hook_fails).session() == []
    broken = bash("npm test", "Error: Cannot find module 'vitest'", 1)
    assert Team().twice(broken, bash(command), bash("npm test", PASSES)).session(broken) == []


def test_the_echo_of_a_script_is_not_its_complaint():
    broken = bash("npm run lint", "> biome check --error-on-warnings\nSome errors were emitted", 1)
    [start] = Team().twice(broken, bash("npm run lint:fix"), bash("npm run lint")).session()
    assert "Some errors were emitted" in start["message"] and start["fix"] == "npm run lint:fix"


def test_a_part_of_a_larger_change_is_no_example():
    body = "".join(f"    step{n}()\n" for n in range(8))
    before = BARE + body + "    close()\n"
    after = before.replace("except:", "except OSError:").replace("close()", "finish()")
    turn = [edit("agent", None, before, "io.py"), E722, edit("agent", before, after, "io.py"), CLEAN]
    assert [fix["when"] for fix in Team().twice(*turn).session(E722)] == ["start"]


def source(rate):
    return f"def tax(price):\n    return price * {rate}\n"


def test_a_loop_of_envelopes_brings_the_edit_that_ended_it():
    team, failed = Team(), failure(line=2, source=source("rate"))
    team.session(failed, failed, failed, clean(patch_data={"patched_code": source("RATE")}))
    [fix] = team.session(failed)
    assert fix["message"].endswith("> - return price * rate\n> + return price * RATE")
    assert team.session(failure(message="another error")) == []


@pytest.mark.parametrize("actor", ["agent", "user"])
def test_a_loop_of_commands_brings_the_edit_that_ended_it(actor):
    trace = 'Traceback (most recent call last):\n  File "cart.py", line 2, in tax\nNameError: no rate\n'
    failing, team = bash("python main.py", trace, 1), Team()
    rates = ["rate", "rate * 1", "rate * 2", "rate * 3"]
    tries = [
        step for old, new in pairwise(rates) for step in (edit("agent", source(old), source(new)), failing)
    ]
    team.session(*tries, edit(actor, source("rate * 3"), source("0.2")), bash("python main.py", "ok"))
    [fix] = team.session(failing)
    assert "cart.py" in fix["fix"] and "+ return price * 0.2" in fix["message"]


def test_a_forgotten_fix_is_never_learned_again():
    team = Team().twice(NO_SCRIPT, RIGHT)
    [item] = team.items()
    assert team.decide("forget", item=item["id"][:6])["items"] == [item]
    for _ in range(3):
        team.arrival_s += 80 * 24 * 3600
        team.session()
    assert team.twice(NO_SCRIPT, RIGHT).session(proposal("npm run unit"), NO_SCRIPT) == []
    assert team.decide("forget", item=item["id"])["error"] == "no item has that id"


def test_a_pinned_fix_stays_in_the_persons_words():
    team = Team().twice(NO_SCRIPT, RIGHT)
    team.decide("pin", item=team.items()[0]["id"], text="Unit tests: npm run test:unit")
    team.session(bash("npm run unit", PASSES))
    assert "Unit tests: npm run test:unit" in team.session()[0]["message"]


def test_muted_advice_is_recorded_as_shadow():
    team = Team().twice(NO_SCRIPT, RIGHT)
    team.decide("mute", kind="known_fix", session="s3")
    assert [fix["shadow"] for fix in team.session() + team.session()] == [True, False]
    team.decide("mute", kind="same_error")
    shadows = {out["type"]: out["shadow"] for out in team.send(*[failure(session_id="w")] * 3)}
    assert (shadows["stuck"], shadows["retry_hint"]) == (True, False)
    assert team.decide("unmute", kind="same_error")["mutes"] == [{"kind": "known_fix", "session": "s3"}]
    assert "one of" in team.decide("mute", kind="everything")["error"]


def test_what_is_remembered_is_bounded(monkeypatch):
    monkeypatch.setattr("loopwatch.detectors.memory.known_fixes.MAX_PROBLEMS", 5)
    team = Team().twice(NO_SCRIPT, RIGHT)
    for n in range(20):
        team.session(read(f"a{n}.js", error="File does not exist."), read(f"a{n}.ts"))
    assert sum(b"\xafsolved-problems" in key for key in team.store.values) == 5
    assert pairs(team.session())[0][1] == "npm run unit"
