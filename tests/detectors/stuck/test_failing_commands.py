import pytest

from tests.detectors.stuck.steps import (
    advice,
    cart,
    crash,
    failing,
    passing,
    patch,
    read,
    refusal,
    repairs,
    story,
)
from tests.driver import Driver, bash, edit

STUCK = ["same_error widen_scope"]


def each_after_a_patch(*runs):
    return [event for attempt, run in enumerate(runs, 1) for event in (patch(attempt), run)]


def test_the_third_failed_repair_brings_advice_that_names_the_code():
    driver = Driver()
    assert advice(*repairs(2), patch(3), driver=driver) == []
    (alert,) = advice(failing(), driver=driver)
    assert (alert["file"], alert["line"], alert["stuck_count"], alert["step"]) == ("cart.py", 14, 3, 1)
    assert alert["scope"] == {"level": "method", "name": "total", "start_line": 6, "end_line": 22}
    assert "_price" in [related["name"] for related in alert["related"]]
    assert len(alert["evidence"]) == 3


def test_a_long_loop_is_one_line_of_advice_and_one_recovery():
    *alerts, recovered = advice(*repairs(20), passing(), passing())
    assert [alert["step"] for alert in alerts] == [1, 2, 3, 4, 5]
    assert alerts[-1]["strategy"] == "human_review"
    assert (recovered["stuck_id"], recovered["attempts"]) == (alerts[0]["id"], 20)


def test_failures_after_a_hand_over_bring_ever_rarer_reminders():
    alerts = [alert for alert in advice(*repairs(40)) if alert["strategy"] == "human_review"]
    assert [alert["stuck_count"] - alerts[0]["stuck_count"] for alert in alerts] == [0, 9, 27]
    assert "since it was handed over" in alerts[1]["message"]


def test_endless_recursion_is_one_failure_wherever_it_breaks_off():
    runs = (crash("RecursionError: maximum recursion depth exceeded", 40 * n, f"m{n}.py") for n in (1, 2, 1))
    assert story(*repairs(3, lambda: next(runs))) == ["same_error widen_scope"]


def test_slow_attempts_climb_the_ladder_too_and_old_ones_are_evicted():
    def every(gap_s):
        return [event | {"timestamp": gap_s * (n // 2)} for n, event in enumerate(repairs(5))]

    assert [alert["step"] for alert in advice(*every(800))] == [1, 2, 3]
    assert advice(*every(1000)) == []
    driver = Driver()
    driver.send(failing(timestamp=0), crash("KeyError: 'x'", timestamp=1801))
    assert not any(b"test_total" in value for key, value in driver.store.values.items() if b"streaks" in key)


def test_the_level_that_worked_is_the_next_sessions_first_step():
    driver = Driver()
    driver.send(*repairs(4), passing())
    (alert,) = advice(*(event | {"session_id": "s2"} for event in repairs(3)), driver=driver)
    assert alert["scope"]["level"] == "class"


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([failing()] * 3, id="only failures are seen"),
        pytest.param(
            [failing(command=f"pytest {flag}") for flag in ("-q", "-v", "-x")], id="and flags differ"
        ),
        pytest.param(
            [failing(), bash("ls", "a"), failing(), bash("ls", "a"), failing()], id="no edit is seen"
        ),
        pytest.param(repairs(3, lambda: failing(exit_code=None)), id="no exit code"),
        pytest.param(repairs(3, lambda: failing(command="pytest | tail", exit_code=0)), id="exit code 0"),
        pytest.param(repairs(3, lambda: bash("./run.sh", "wrong checksum", 3)), id="no line"),
        pytest.param(repairs(3, lambda: failing(path="tests/test_cart.py")), id="edits go elsewhere"),
        pytest.param(repairs(3, lambda: failing(path="/srv/app/cart.py")), id="another root"),
        pytest.param([e | {"actor": "unknown"} if "file_path" in e else e for e in repairs(3)], id="check"),
        pytest.param(
            [crash(line=9 * n, command=f"sed -i s/a/{n}/ cart.py && python main.py") for n in (1, 2, 3)],
            id="sed",
        ),
        pytest.param(
            [
                e
                for n in range(3)
                for e in (bash(f"cat > cart.py <<'EOF'\nx = {n}\nEOF"), bash("ls"), crash())
            ],
            id="here-document",
        ),
        pytest.param(each_after_a_patch(*(failing(error=f"assert {n} == 5") for n in range(3))), id="values"),
        pytest.param(
            each_after_a_patch(
                crash("SyntaxError: a"), crash("IndentationError: b", 15), crash("SyntaxError: c")
            ),
            id="syntax errors in one place",
        ),
        pytest.param(
            each_after_a_patch(failing(), crash("SyntaxError: a", command="pytest -q"), failing(), failing()),
            id="a slip hides the failure once",
        ),
        pytest.param(
            each_after_a_patch(failing("test_a"), failing("test_a", "test_b"), failing("test_a")),
            id="mending its own regression",
        ),
        pytest.param(
            each_after_a_patch(failing(), passing("ruff check"), failing(), failing()), id="other check"
        ),
        pytest.param(repairs(3, lambda: failing(*(f"test_{n}" for n in range(60)))), id="many failures"),
    ],
)
def test_stuck(events):
    assert story(*events) == STUCK


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(
            each_after_a_patch(*(failing(*[f"test_{c}" for c in "abcd"[:n]]) for n in (4, 3, 2, 1))),
            id="fewer",
        ),
        pytest.param(
            each_after_a_patch(*(crash(f"NameError: name '{c}' is not defined") for c in "abc")),
            id="different",
        ),
        pytest.param(
            each_after_a_patch(*(crash(f"AssertionError: {n} != 0", n) for n in (30, 31, 32))),
            id="next assertion",
        ),
        pytest.param(each_after_a_patch(*(crash(line=line) for line in (14, 40, 90))), id="next use"),
        pytest.param(
            each_after_a_patch(failing(), failing(), passing(), failing(), failing()), id="a pass between"
        ),
        pytest.param(
            [patch(1), *(failing(command=f"pytest {flag}") for flag in ("-q", "-v", "-s"))], id="other flags"
        ),
        pytest.param(
            [patch(1), failing(), read(cart(1)), failing(), bash("grep x ."), failing()], id="looking around"
        ),
        pytest.param(repairs(3, lambda: failing(command="cat old.log")), id="viewing a log"),
        pytest.param(repairs(3, lambda: bash("grep cost cart.py", "", 1)), id="no match"),
        pytest.param([failing(actor="user")] * 3, id="the person's runs"),
        pytest.param([bash("gh pr checks", "build pending", 8)] * 5, id="a status command"),
        pytest.param([crash(command=f"python -c 'total({n})'") for n in range(4)], id="one-line probes"),
        pytest.param(
            [e for n in range(4) for e in (bash(f"sed -i '{n}i print(x)' cart.py"), crash())],
            id="prints by sed",
        ),
        pytest.param(
            [
                e
                for n in range(4)
                for e in (
                    bash(f"cat > reproduce.py <<EOF\nf({n})\nEOF"),
                    crash(command="python reproduce.py"),
                )
            ],
            id="probe scripts",
        ),
        pytest.param(
            [patch(1), failing(), bash("git stash"), failing(), bash("git stash pop"), failing()],
            id="stash to compare",
        ),
        pytest.param(
            [patch(1), failing(), edit("agent", cart(1), cart(0)), failing(), patch(1), failing()],
            id="undo to compare",
        ),
        pytest.param(
            each_after_a_patch(
                *(bash(f"ruff check {c}.py", f"{c}.py:1:8: F401 `os` imported but unused", 1) for c in "abc")
            ),
            id="linting file after file",
        ),
    ],
)
def test_quiet(events):
    assert story(*events) == []


def test_a_run_on_the_untouched_code_starts_the_count_again():
    baseline = [*repairs(2), bash("git checkout cart.py"), failing()]
    assert story(*baseline, *repairs(1, first=3)) == []
    assert story(*baseline, *repairs(2, first=3)) == STUCK


def test_what_git_does_to_a_file_is_no_repair():
    stash = [bash("git stash"), edit("tool", cart(1), cart(0)), failing()]
    pop = [bash("git stash pop"), edit("tool", cart(0), cart(1)), failing()]
    assert story(*repairs(1), *stash, *pop) == []


def test_changing_a_print_that_fails_is_a_repair():
    versions = [f"import x\nprint(x.f({n}))\n" for n in range(4)]
    events = [e for n in range(3) for e in (edit("agent", versions[n], versions[n + 1]), crash(line=2))]
    assert story(*events) == STUCK


def test_lines_are_followed_through_edits():
    events = [
        e
        for n in (1, 2, 3)
        for e in (edit("agent", cart(0, 12 * n - 12), cart(0, 12 * n)), crash(line=14 + 12 * n))
    ]
    (alert,) = advice(*events)
    assert (alert["line"], alert["scope"]["name"]) == (50, "total")


def test_an_error_that_moves_through_three_files():
    events = each_after_a_patch(*(crash(path=f"{name}.py") for name in "abcde"))
    assert story(*events, bash("python main.py", "done")) == [
        "multi_file widen_to_module",
        "multi_file human_review",
        "recovered",
    ]


@pytest.mark.parametrize(
    ("run", "ends_it"),
    [
        (passing("python -m pytest -v | tail"), True),
        (passing("pytest tests/test_cart.py::test_total"), True),
        (passing("pytest tests/"), True),
        (passing(exit_code=None), True),
        (passing("pytest tests/test_cart.py::test_other"), False),
        (passing("pytest -k other"), False),
        (passing("ruff check"), False),
        (bash("pytest -q | tail -1", "1 failed in 0.1s"), False),
        (bash("pytest -q", None, None), False),
    ],
)
def test_only_a_check_that_would_show_the_failure_ends_the_loop(run, ends_it):
    assert story(*repairs(3), run) == STUCK + ["recovered"] * ends_it


def test_a_loop_that_gave_way_to_another_error_ends_at_the_pass():
    assert story(*repairs(3), patch(4), failing(error="KeyError: 'x'")) == STUCK
    assert story(*repairs(3), patch(4), failing(error="KeyError: 'x'"), patch(5), passing()) == [
        *STUCK,
        "recovered",
    ]


@pytest.mark.parametrize(
    "event",
    [
        bash("pip install x", "ERROR: Temporary failure in name resolution", 1),
        bash("pytest", "", 124),
        bash("cp a b", "cp: error writing 'b': No space left on device", 1),
        refusal(error="ENOSPC: no space left on device, write"),
        {"tool": "WebFetch", "actor": "agent", "input": "x", "error": "503 Service Unavailable"},
    ],
)
def test_the_environment_gets_advice_once_and_then_a_person(event):
    assert story(*[event] * 2) == []
    assert story(*[event] * 12) == ["environment check_environment", "environment human_review"]


def test_waiting_for_a_server_is_no_outage_until_the_budget_is_spent():
    poll = [bash("sleep 2"), bash("curl localhost:80", "curl: (7) Connection refused", 7)]
    assert story(*poll * 29) == []
    assert story(*poll * 30) == ["repeated_action change_approach"]


def test_an_unseen_test_file_still_leads_to_the_code_that_its_error_names():
    error = "TypeError: Cart.total() takes 1 positional argument but 2 were given"
    (alert,) = advice(*repairs(3, lambda: failing(path="tests/test_cart.py", error=error)))
    assert (alert["file"], alert["scope"]["level"]) == ("tests/test_cart.py", "lines")
    assert ("cart.py", "total") in [(related["file"], related["name"]) for related in alert["related"]]
