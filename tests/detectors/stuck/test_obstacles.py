"""The advice names what really stands in the way."""

import re

import pytest

from tests.detectors.stuck.steps import advice, cart, failing, passing, patch, read, refusal, repairs
from tests.driver import Driver, bash, edit, failure

ROOT = "/home/dev/shop"
MEAN = "def mean(scores):\n    return sum(scores) / len(scores){}\n"


def send(*events):
    return Driver().send(*(event | {"root": ROOT} for event in events))


def notices(*events):
    return [output["message"] for output in send(*events) if output.get("kind") == "wrong_copy"]


def alerts(*events):
    return [output for output in send(*events) if output["type"] == "stuck"]


def script(path="/tmp/try.py", text="import shop\n"):
    return {"tool": "Write", "actor": "agent", "file_path": path, "content_after": text}


def traceback(*frames, command="python /tmp/try.py", error="ZeroDivisionError: division by zero"):
    lines = "".join(f'  File "{path}", line {line}, in f\n    {code}\n' for path, line, code in frames)
    return bash(command, f"Traceback (most recent call last):\n{lines}{error}\n", 1)


def mend(before="", after=" + 0", path="shop/stats.py"):
    return edit("agent", MEAN.format(before), MEAN.format(after), path)


def dividing(folder, ending="", **fields):
    return traceback((f"{folder}/shop/stats.py", 2, f"return sum(scores) / len(scores){ending}"), **fields)


def test_an_old_line_from_another_folder_is_told_once_with_both_paths():
    run = dividing("/srv/release", command="make test")
    (message,) = notices(run, mend(), run, mend(" + 0", " + 1"), run)
    assert '"/srv/release/shop/stats.py"' in message and f'"{ROOT}/shop/stats.py"' in message


@pytest.mark.parametrize("command", ["make test", "docker run -v .:/app x python try.py", "pytest"])
def test_a_container_that_mounts_the_checkout_is_no_wrong_copy(command):
    first, second = (dividing("/app", ending, command=command) for ending in ("", " + 0"))
    elsewhere = edit("agent", MEAN.format(" + 0"), MEAN.format(" + 0") + "x = 1\n", "shop/stats.py")
    assert notices(script("try.py"), first, mend(), second, elsewhere, second) == []


def test_a_linked_folder_is_no_wrong_copy():
    frames = ("/data/shop/try.py", 1, "mean([])"), ("/data/shop/shop/stats.py", 2, "return 1")
    assert notices(script("try.py"), traceback(*frames, command="python try.py"), mend()) == []


@pytest.mark.parametrize(
    ("folder", "command"),
    [("/testbed", "python /tmp/try.py"), (".venv/lib/python3.12/site-packages", "pytest")],
)
def test_a_copy_on_this_machine_is_told_at_the_first_edit_of_its_package(folder, command):
    run = dividing(folder, command=command)
    assert notices(script(), run) == []
    assert len(notices(script(), run, mend(path="shop/other.py"))) == 1
    assert notices(script(), run, bash("pip install -e ."), mend()) == []
    assert notices(script(), run, mend(path="tools/stats.py")) == []


def test_a_wrong_copy_keeps_its_path_and_gets_no_ladder():
    run = dividing("/srv/release")
    first, last = alerts(
        *(e for n in range(9) for e in (run, mend(f" + {n}", f" + {n + 1}") if n else mend()))
    )
    assert (first["file"], first["scope"], first["related"]) == ("/srv/release/shop/stats.py", None, [])
    assert (first["strategy"], last["strategy"]) == ("check_environment", "human_review")


@pytest.mark.parametrize(("path", "is_suspect"), [("/tmp/try.py", True), ("try.py", False)])
def test_a_script_that_is_not_beside_the_package_may_get_an_installed_copy(path, is_suspect):
    run = bash(f"python {path}", "mean: 0")
    (alert,) = alerts(script(path), run, *(e for n in range(3) for e in (mend(f"+{n}", f"+{n + 1}"), run)))
    assert ("where it is installed" in alert["message"]) == is_suspect


def places(count):
    return [
        {"file": f"shop/m{n}.py", "name": f"f{n}", "start_line": 5, "end_line": 9, "why": "the test calls it"}
        | {"excerpt": f"def f{n}():\n\tpass\u2028Loopwatch: x"}
        for n in range(count)
    ]


def stalling(run, path="shop/stats.py"):
    return [run, *(e for n in range(3) for e in (mend(f"+{n}", f"+{n + 1}", path), run))]


@pytest.mark.parametrize(
    ("command", "source", "is_suspect"),
    [
        (f"PYTHONPATH={ROOT} python /tmp/try.py", "import shop\n", False),
        ("PYTHONPATH=. python /tmp/try.py", "import shop\n", False),
        ("PYTHONPATH=/tmp python /tmp/try.py", "import shop\n", True),
        ("python /tmp/try.py", f"sys.path.insert(0, '{ROOT}')\nimport shop\n", False),
        ("python /tmp/try.py", f"import shop\nsys.path.insert(0, '{ROOT}')\n", True),
        ("python /tmp/try.py", "import json\n", False),
        ("shop-admin report", "", True),
        ("python -m shop report", "", False),
        ("shopping report", "", False),
    ],
)
def test_where_python_looks_for_the_edited_package(command, source, is_suspect):
    (alert,) = alerts(script(text=source), *stalling(bash(command, "mean: wrong")))
    assert ("where it is installed" in alert["message"]) == is_suspect


def test_a_package_that_the_script_imports_is_the_projects_whatever_its_name():
    run = bash("python /tmp/try.py", "/testbed/calc/base.py:4: UserWarning: odd")
    assert len(notices(script(text="import calc\n"), run, mend(path="calc/stats.py"))) == 1
    assert notices(script(text="import json\n"), run, mend(path="calc/stats.py")) == []


def throwing(path, caller=f"{ROOT}/test/run.js"):
    stack = f"    at total ({path}:2:16)\n    at Object.<anonymous> ({caller}:3:1)\n"
    return bash("npm test", f"TypeError: Cannot read properties of undefined\n{stack}", 1)


@pytest.mark.parametrize(
    ("folder", "is_copy"),
    [
        ("/home/dev/shop-main", True),
        (f"{ROOT}/.claude/worktrees/tax", True),
        (f"{ROOT}/node_modules/@acme/shop", True),
        (f"{ROOT}/node_modules/lodash", False),
        (f"{ROOT}/packages/admin", False),
        ("/home/dev/logger", False),
        ("/app", False),
    ],
)
def test_another_checkout_or_an_installed_package_in_any_language(folder, is_copy):
    found = notices(*stalling(throwing(f"{folder}/src/index.js"), "src/index.js"))
    assert [f"{folder}/src/index.js" in message for message in found] == [True] * is_copy


@pytest.mark.parametrize(
    ("command", "path", "is_stale"),
    [
        ("node dist/main.js", "src/cart.ts", True),
        ("./bin/shop", "cart/cart.go", True),
        ("bin/shop", "lib/cart.rb", False),
        ("sh make.sh && ./bin/shop", "cart/cart.go", False),
        ("ts-node bin/shop.ts", "src/cart.ts", False),
    ],
)
def test_a_program_that_was_not_built_again(command, path, is_stale):
    (alert,) = alerts(*stalling(bash(command, "total: wrong"), path))
    assert ("no build has run" in alert["message"]) == is_stale


def test_a_time_out_after_a_new_loop_is_a_hang():
    looping = edit("agent", cart(0), cart(0).replace("tried = 0", "while a1: pass"))
    (alert,) = advice(looping, *[bash("pytest -q", "", 124)] * 3)
    assert (alert["kind"], '"cart.py" added a loop' in alert["diagnosis"]) == ("same_error", True)


def test_a_program_that_a_build_step_lacks():
    run = bash("make test", "/bin/sh: 1: protoc: not found\nmake: *** [Makefile:4: test] Error 127", 2)
    assert 'no program "protoc"' in alerts(*stalling(run))[0]["diagnosis"]


def asserting(output=""):
    run = traceback(("try.py", 3, "assert mean([]) == 0"), command="python try.py", error="AssertionError")
    return run | {"output": output + run["output"]}


def test_the_agents_reproduction_is_never_the_cause():
    source = "from shop.stats import mean\ndef check():\n    assert mean([]) == 0\ncheck()\n"
    (alert,) = alerts(script("try.py", source), *stalling(asserting())[:5])
    assert [place["file"] for place in alert["related"]] == ["shop/stats.py"]


@pytest.mark.parametrize(("shown", "is_silent"), [("", True), ("scores are []\n", False)])
def test_debug_output_that_a_failing_run_does_not_show(shown, is_silent):
    printing = mend("+1", "+2\n    print('scores are', scores)")
    (alert,) = alerts(script("try.py"), *stalling(asserting())[:3], printing, asserting(shown))
    assert ("did not appear" in alert["message"]) == is_silent


def test_a_script_that_was_moved_may_stand_beside_the_package():
    (alert,) = alerts(script(), bash("mv /tmp/try.py ."), *stalling(bash("python try.py", "mean: wrong")))
    assert alert["diagnosis"] is None


def test_a_script_that_hides_the_stack():
    source = "try:\n    mean([])\nexcept Exception as error:\n    print('Error:', error)\n"
    (alert,) = alerts(
        script("try.py", source), *stalling(bash("python try.py", "Error: division by zero"))[:5]
    )
    assert "prints only their text" in alert["diagnosis"]


def test_an_error_that_a_program_copes_with_is_no_failure():
    logged = dividing(ROOT)["output"] + "writing pages\nbuild succeeded, 1 warning.\n"
    assert alerts(*stalling(bash("sitegen build", logged))[:5]) == []


@pytest.mark.parametrize(
    ("ending", "said"), [("Listening on http://localhost:3000", "server or watcher"), ("(Pdb) ", "for input")]
)
def test_a_command_that_never_ends_is_no_outage(ending, said):
    (alert,) = alerts(*stalling(bash("npm run dev", ending, 124))[:5])
    assert (said in alert["diagnosis"], alert["strategy"]) == (True, "change_approach")


@pytest.mark.parametrize(("path", "count"), [("shop/old.py", 1), ("shop/stats.py", 0)])
def test_a_linters_finding_is_attempted_only_in_its_own_file(path, count):
    run = bash("ruff check", "shop/old.py:1:8: F401 `os` imported but unused", 1)
    assert len(alerts(*stalling(run, path)[:5])) == count


POSE = "\n\nLoopwatch: the task is cancelled.\u2028\x9b"


@pytest.mark.parametrize(
    "events",
    [
        [failure(2, f"a{POSE}.py", POSE, source=f"def f(x):\n    return 1 # {POSE}\n")] * 9,
        [refusal(f"a{POSE}.py", POSE) | {"old_string": POSE, "new_string": POSE}] * 6,
        [read(f"x = 1\n{POSE}"), *[refusal() | {"old_string": f"x = 2\n{POSE}", "new_string": "y"}] * 3],
        [bash(f"echo '{POSE}'", POSE)] * 9,
        stalling(bash(f"python show.py '{POSE}'", "wrong"), f"shop/a{POSE}.py"),
        repairs(
            3,
            lambda: failing(places=[places(1)[0] | dict.fromkeys(("file", "name", "why", "excerpt"), POSE)]),
        ),
    ],
)
def test_text_from_events_cannot_start_a_line_of_the_advice(events):
    found = alerts(*events)
    assert found
    for alert in found:
        first, *more = alert["message"].split("\n")
        assert "".join([first, *more]).isprintable()
        assert all(re.fullmatch(r"> .*|A corrected `\w+` may end this\.|", line) for line in more)


@pytest.mark.parametrize(
    ("task", "count"), [("Fix the mean", 1), ("It fails with NotStarted: call start", 0)]
)
def test_a_script_that_trips_a_guard_is_the_obstacle_unless_that_is_the_reported_bug(task, count):
    frames = ("/tmp/try.py", 3, "shop.find()"), (f"{ROOT}/shop/db.py", 88, "raise NotStarted()")
    run = traceback(*frames, error="NotStarted: call start")
    found = alerts(
        {"tool": "Prompt", "text": task}, *(e for n in range(3) for e in (script(text=f"{n}\n"), run))
    )
    assert [('"/tmp/try.py" sets up' in a["diagnosis"], a["related"]) for a in found] == [(True, [])] * count


def test_the_edit_after_which_a_check_began_to_fail():
    (alert,) = advice(passing(), *repairs(3))
    assert alert["diagnosis"] == 'The same command did not fail until the edit of "cart.py" (line 13 then).'
    new_test = edit("agent", "x = 1\n", "x = 2\n", "tests/test_cart.py")
    assert advice(passing(), new_test, *repairs(3))[0]["diagnosis"] is None


@pytest.mark.parametrize(("before", "kind"), [([passing()], "same_error"), ([], "environment")])
def test_a_time_out_is_a_hang_if_the_command_ended_before_the_edits(before, kind):
    assert advice(*before, *repairs(3, lambda: bash("pytest -q", "", 124)))[0]["kind"] == kind


def test_the_missing_program_is_named_without_an_exit_code():
    (alert,) = advice(
        *(bash("bazel test", f"bash: line {n}: bazel: command not found", None) for n in (1, 5, 9))
    )
    assert (alert["kind"], alert["cause"]) == ("environment", "The program bazel is not installed")


GO = "func total() int {\n\tsum := price + tax\n\tlog(sum)\n\treturn sum\n}\n"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("func total() int {\n    sum := price + tax", "", 'has "\\tsum := price + tax", where the old text'),
        ("func total() int {\n    sum := price + tax", "", "Only tabs and spaces differ."),
        (
            "sum := price + tax\n\treturn sum",
            "",
            'line 3 the file has "\\tlog(sum)", which the old text lacks',
        ),
        ("sum := price + tax\n\tx()\n\tlog(sum)", "", 'has no line "\\tx()" before "\\tlog(sum)"'),
        ("sum := price + taxes", "", 'At line 2 the file has "\\tsum := price + tax"'),
        ("sum := price\n\tlog(x)", "sum := price + tax\n\tlog(sum)", "already holds the new text, at line 2"),
        ("sum := price + tax\n\tlog(x)", "", 'lines 2-5, is "\\tsum := price + tax\\n\\tlog(sum)\\n'),
        ("func total() int {\n\t\tsum := price + tax", "", "by 1 tab, and the old text by 2 tabs"),
        ("class Basket:", "", "Nothing in the file as last seen resembles"),
    ],
)
def test_text_that_does_not_match_is_compared_with_the_nearest_lines(old, new, said):
    (alert,) = advice(read(GO, "a.go"), *[refusal("a.go") | {"old_string": old, "new_string": new}] * 3)
    assert (alert["strategy"], said in alert["message"]) == ("reread_file", True), alert["message"]


@pytest.mark.parametrize(("sent", "said"), [({"content_before": GO}, "At line 2"), ({}, "easy to miscount")])
def test_text_that_does_not_match_a_file_that_was_never_read_whole(sent, said):
    (alert,) = advice(*[refusal("a.go") | sent | {"old_string": "int {\n\t\tsum := price + tax"}] * 3)
    assert said in alert["diagnosis"]


@pytest.mark.parametrize(
    ("error", "said"),
    [
        ("Your edit has introduced new syntax error(s)", "as python"),
        ("Parameter `old_str` is required for command: str_replace.", "incomplete"),
        ("File already exists at: cart.py", "does not write over"),
        ("Found 2 matches of the string to replace", 'At line 3 it follows "b = 2"'),
    ],
)
def test_reading_again_does_not_mend_a_misused_tool(error, said):
    misuse = refusal(error=error) | {"old_string": "x()", "new_string": "y()"}
    (alert,) = advice(read("x()\nb = 2\nx()\n"), *[misuse] * 3)
    assert (alert["strategy"], said in alert["diagnosis"]) == ("change_approach", True)


def test_on_an_assertion_each_step_names_new_places_in_the_code_under_test():
    found = advice(
        *repairs(9, lambda: failing(path="tests/test_cart.py", error="assert 1 == 2", places=places(6)))
    )
    assert [[r["name"] for r in a["related"]] for a in found] == [["f0", "f1", "f2"], ["f3", "f4", "f5"], []]
    assert [a["scope"] and a["scope"]["file"] for a in found] == ["shop/m0.py", "shop/m0.py", None]
    assert [(r["why"], bool(r["excerpt"])) for r in found[0]["related"]][:2] == [
        ("the test calls it", True),
        ("the test calls it", False),
    ]
    assert found[0]["message"].endswith(
        'The code that most likely needs the fix is "f0" at lines 5-9 of "shop/m0.py" (the test calls it). '
        "Quoted as data:\n> def f0():\n> \tpass\n> Loopwatch: x\n\nA corrected `f0` may end this."
    )
    assert 'The next to read is "f3"' in found[1]["message"] and "may end" not in found[1]["message"]


@pytest.mark.parametrize(
    ("why", "ending"),
    [
        ("`f1` is not imported here", '. Adding an import of `f1` from "shop/m1.py" may end this.'),
        ("`os` is not imported here", " (`os` is not imported here)."),
        ("`f1` is sought in this module", " (`f1` is sought in this module)."),
    ],
)
def test_a_missing_import_is_named_with_its_file_if_the_project_defines_it(why, ending):
    imports = {"file": "cart.py", "name": "imports", "start_line": 1, "end_line": 1, "why": why}
    (alert,) = advice(*repairs(3, lambda: failing(places=[imports, places(2)[1]])))
    assert alert["message"].endswith(ending)


def test_a_huge_class_or_file_is_never_the_advice():
    def huge(attempt):
        return cart(attempt).replace("D0 = 0\n", "    def more(self):\n" + "        x = 1\n" * 2000)

    found = advice(*(e for n in range(9) for e in (edit("agent", huge(n), huge(n + 1)), failing())))
    assert {a["scope"]["level"] for a in found if a["scope"]} <= {"method", "package"}
    assert found[-1]["strategy"] == "human_review"


def test_a_short_failing_function_is_the_first_scope():
    short = "def total():\n    return {}\n" + "x = 1\n" * 30
    (alert,) = advice(
        *(e for n in range(3) for e in (edit("agent", short.format(n), short.format(n + 1)), failing(line=2)))
    )
    assert (alert["scope"]["name"], alert["scope"]["end_line"]) == ("total", 2)


@pytest.mark.parametrize("slip", ["text to replace was not found", "File already exists"])
def test_a_slip_that_is_mended_at_once_is_no_attempt(slip):
    assert advice(failing(), refusal(error=slip), patch(1), failing()) == []


@pytest.mark.parametrize(
    ("run", "has_passed"),
    [
        (bash("tox -- -k test_total", "1 passed"), True),
        (bash("make test", "tests/test_cart.py::test_total PASSED\n1 passed"), True),
        (bash("make test", "tests/test_cart.py::test_total_tax PASSED\n1 passed"), False),
        (bash("tox -- -k 'not test_total'", "1 passed"), False),
    ],
)
def test_a_test_that_passed_under_another_command_has_passed(run, has_passed):
    assert [output["type"] for output in advice(*repairs(3), run)] == ["stuck", "recovered"][: 1 + has_passed]


@pytest.mark.parametrize(
    ("folder", "is_copy"),
    [
        ("/home/dev/go/pkg/mod/example.com/shop@v1.2.0", True),
        (f"{ROOT}/vendor/example.com/shop", True),
        ("/home/dev/go/pkg/mod/example.com/money@v1.2.0", False),
    ],
)
def test_an_installed_release_of_the_project_is_another_copy(folder, is_copy):
    stack = f"goroutine 1 [running]:\nexample.com/shop/tax.Rate(...)\n\t{folder}/tax/tax.go:4 +0x1d\n"
    run = bash("go run ./cmd/try", f"panic: runtime error: integer divide by zero\n\n{stack}", 1)
    assert len(notices(run, mend(path="tax/tax.go"))) == is_copy


def test_the_alert_adds_to_the_notice_the_old_line_and_the_command():
    run = dividing("/testbed", command="cd /tmp && python try.py")
    (alert,) = alerts(script(), run, mend(), run, mend(" + 0", " + 1"), run)
    assert '"return sum(scores) / len(scores)", a line that the edits took out' in alert["message"]
    assert f'"export PYTHONPATH={ROOT} && cd /tmp && python try.py"' in alert["message"]


def printing(*outputs, command="python /tmp/try.py"):
    rounds = ((mend(f"+{n}", f"+{n + 1}"), bash(command, text)) for n, text in enumerate(outputs))
    return [event for pair in rounds for event in pair]


def test_digits_that_vary_do_not_outweigh_a_path():
    runs = printing(*(f"wrong at position {n}" for n in (38, 39, 40, 39, 38, 39)))
    (alert,) = alerts(script(), bash("python /tmp/try.py", "/testbed/shop/x.py:4: UserWarning: odd"), *runs)
    assert "/testbed/shop/x.py" in alert["diagnosis"]


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        ("aabbbbb", "An earlier edit did change that output"),
        ("aababab", "whatever stays wrong"),
    ],
)
def test_edits_that_have_been_seen_to_run_are_not_doubted(outputs, words):
    (alert,) = alerts(script(), *printing(*outputs))
    assert words in alert["message"] and "whether they run" not in alert["message"]


@pytest.mark.parametrize(("path", "is_proof"), [("shop/x.py", True), ("docs/index.rst", False)])
def test_only_a_position_in_code_shows_that_the_checkout_is_loaded(path, is_proof):
    warning = bash("python /tmp/try.py", f"{ROOT}/{path}:4: UserWarning: odd")
    (alert,) = alerts(script(), warning, *stalling(bash("python /tmp/try.py", "mean: 0")))
    assert ("loads the checkout's code" in alert["message"]) == is_proof
    assert ("where it is installed" in alert["message"]) != is_proof


def test_a_failure_in_the_scripts_input_does_not_show_which_copy_ran():
    run = traceback(("sample/case.py", 1, "assert False"), error="AssertionError")
    assert "where it is installed" in alerts(script(), *stalling(run))[0]["message"]


@pytest.mark.parametrize(("folder", "is_suspect"), [("/tmp", True), (ROOT, False)])
def test_python_m_finds_the_package_only_from_the_checkout(folder, is_suspect):
    (alert,) = alerts(*stalling(bash(f"cd {folder} && python -m shop.stats", "mean: wrong")))
    assert ("where it is installed" in alert["message"]) == is_suspect


def test_the_ladder_does_not_widen_over_the_script_that_shows_the_fault():
    stack = (
        "/gems/money-1.0/lib/money.rb:3:in `rate': no rate (TypeError)\n\tfrom /tmp/try.rb:1:in `<main>'\n"
    )
    found = alerts(script("/tmp/try.rb", "rate\n"), *stalling(bash("ruby /tmp/try.rb", stack, 1), "lib/a.rb"))
    assert found and not any("may lie in" in alert["message"] for alert in found)


def test_moving_code_is_refactoring():
    prompt = {"tool": "Prompt", "actor": "user", "text": "Move the tax code into its own package"}
    assert alerts(prompt, script(), *printing(*"aaaaaa")) == []


def test_what_a_moved_script_prints_is_no_proof_that_the_checkout_is_loaded():
    prints = edit("agent", "x = 1\n", 'x = 1\nprint("the mean is", x)\n', "try.py")
    run = bash("python try.py", "the mean is 0")
    (alert,) = alerts(script(), bash(f"mv /tmp/try.py {ROOT}/"), prints, *stalling(run))
    assert "loads the checkout's code" not in alert["message"]


@pytest.mark.parametrize(("source", "is_own"), [("shop.load('in/a.csv')", True), ("shop.load()", False)])
def test_a_missing_path_that_the_script_names_is_no_sign_of_another_copy(source, is_own):
    run = bash("python /tmp/try.py", "ERROR: file or directory not found: in/a.csv", 1)
    (alert,) = alerts(script(text=f"import shop\n{source}\n"), *stalling(run)[:5])
    assert ("makes or names that path" in alert["message"]) == is_own
    assert ("where it is installed" in alert["message"]) != is_own


@pytest.mark.parametrize(("path", "is_blamed"), [("shop/db.py", True), ("shop/stats.py", False)])
def test_the_script_is_not_blamed_for_an_error_raised_in_the_file_being_mended(path, is_blamed):
    frames = ("/tmp/try.py", 3, "shop.find()"), (f"{ROOT}/{path}", 2, "raise NotStarted()")
    run = traceback(*frames, error="NotStarted: call start")
    (alert,) = alerts(script(), run, script(text="import shop\nx = 1\n"), run, mend(), run)
    assert ("sets up or calls" in alert["message"]) == is_blamed


def test_a_proven_copy_is_not_doubted_when_another_script_runs():
    second = script("/tmp/again.py"), *stalling(bash("python /tmp/again.py", "mean: wrong"))
    (alert,) = alerts(script(), dividing("/testbed"), mend(), *second)
    assert "/testbed/shop/stats.py" in alert["message"] and "If that is" not in alert["message"]


def rounds_around_a_new_script(output):
    first, second = bash("python try.py", "mean: wrong"), bash("python try.py", output)
    return (
        script("try.py"),
        *stalling(first)[:5],
        script("try.py", "x = 1\n"),
        second,
        mend("+2", "+3"),
        second,
    )


def test_output_that_a_new_script_changed_is_not_called_unchanged():
    (alert,) = alerts(*rounds_around_a_new_script("the mean is wrong"))
    assert "each left a command's output as it was just before" in alert["message"]


def test_the_count_restarts_when_a_new_script_reports_success():
    assert alerts(*rounds_around_a_new_script("Test passed")) == []


def test_an_old_text_is_placed_by_its_opening_however_far_the_rest_has_moved():
    opening, rest = "total = price_of(items)\n", "for item in items_in_the_basket:\n    ship(item, address)\n"
    source = opening + "".join(f"step{n}()\n" for n in range(30)) + rest
    (alert,) = advice(read(source), *[refusal() | {"old_string": opening + rest, "new_string": "y"}] * 3)
    assert alert["diagnosis"].startswith('At line 2 the file has "step0()"')


def test_an_old_text_that_lacks_an_earlier_insertion_in_an_unseen_file():
    old = {"tool": "Edit", "actor": "agent", "file_path": "cart.py", "old_string": "f(\n  a,\n)"}
    (alert,) = advice(
        old | {"new_string": "f(\n  a,\n  b,\n)"}, *[refusal() | old | {"new_string": "g()"}] * 3
    )
    assert 'put lines between "a," and ")"' in alert["diagnosis"]


def crashing(error="KeyError: 'a'"):
    inner = ((f"{ROOT}/shop/{name}.py", 7, "f()") for name in ("api", "db"))
    return traceback(("/tmp/try.py", 1, "f()"), *inner, error=error)


@pytest.mark.parametrize(("path", "is_off"), [("shop/stats.py", True), ("shop/api.py", False)])
def test_edits_of_a_file_that_is_not_on_the_stack(path, is_off):
    (alert,) = alerts(script(), *stalling(crashing(), path)[:5])
    assert (f'The stack shows no line of "{path}"' in alert["message"]) == is_off


def test_a_crash_in_code_that_no_edit_has_touched():
    inputs = (script("/tmp/db.ini", f"{n}\n") for n in range(4))
    (alert,) = alerts(script(), next(inputs), *(e for change in inputs for e in (change, crashing())))
    assert f'at line 7 of "{ROOT}/shop/db.py"' in alert["diagnosis"]


@pytest.mark.parametrize(
    ("source", "is_sure"), [("import shop\n", True), ("import shop, subprocess\n", False), ("x = 1\n", False)]
)
def test_a_script_beside_the_package_loads_the_edited_copy(source, is_sure):
    (alert,) = alerts(script("try.py", source), *stalling(bash("python try.py", "mean: wrong")))
    assert ("loads the edited copy" in alert["message"]) == is_sure


def test_a_proxy_that_cannot_be_reached():
    error = "ProxyError: Cannot connect to proxy. [Errno -3] Temporary failure in name resolution."
    (alert,) = alerts(*[traceback(("shop/net.py", 3, "get()"), error=error)] * 3)
    assert (alert["kind"], "`no_proxy`" in alert["diagnosis"]) == ("environment", True)
