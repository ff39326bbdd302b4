import re

import pytest

from loopwatch.analysis.failures import read_failures
from tests.analysis.failures.recorded import EXPECTED, HEALTHY, OUTPUTS, ROOT, described, places

each_output = pytest.mark.parametrize("name", EXPECTED)


def test_every_recorded_output_is_checked():
    assert set(OUTPUTS) == {*EXPECTED, *HEALTHY}


@each_output
def test_failures_are_read(name):
    found = described(OUTPUTS[name])
    assert len(found) == len(EXPECTED[name])
    for (place, said, test), expected in zip(found, EXPECTED[name], strict=True):
        assert (place, said[: len(expected[1])], test) == expected


@each_output
def test_colour_and_crlf_change_nothing(name):
    coloured = "".join(f"\x1b[1;31m{line}\x1b[0m\r\n" for line in OUTPUTS[name].split("\n"))
    assert read_failures("\ufeff" + coloured, ROOT) == read_failures(OUTPUTS[name], ROOT)


@each_output
@pytest.mark.parametrize("root", ["C:\\Users\\dev\\shop", "D:\\My Projects\\shop"])
def test_windows_paths(name, root):
    output = OUTPUTS[name].replace(f"file://{ROOT}", "file:///" + root.replace("\\", "/").replace(" ", "%20"))
    output = re.sub(rf"{ROOT}([\w./-]*)", lambda path: root + path[1].replace("/", "\\"), output)
    assert places(output, root[0].lower() + root[1:]) == places(OUTPUTS[name])


@each_output
def test_surrounding_output_changes_nothing(name):
    output = f"> shop@1.0.0 check\nstarting\n\n{OUTPUTS[name]}\nmake: *** [Makefile:3: check] Error 1\nexit=0"
    assert described(output) == described(OUTPUTS[name])


@pytest.mark.parametrize(
    "first", ["python", "pytest_long", "jest", "go_test", "cargo_build", "java", "node", "gcc"]
)
@pytest.mark.parametrize(
    "second", ["mypy", "tsc", "unittest", "go_build", "vitest", "javac", "python_syntax"]
)
def test_one_tool_after_another(first, second):
    assert places(OUTPUTS[first] + OUTPUTS[second]) == places(OUTPUTS[first]) + places(OUTPUTS[second])


def test_a_crash_counts_though_tests_pass_afterwards():
    assert places(OUTPUTS["python"] + OUTPUTS["healthy_pytest"]) == ["shop/cart.py:5"]


def test_frames_are_the_projects_own_outermost_first():
    [failure] = read_failures(OUTPUTS["python_library"], ROOT)
    assert failure.frames == (("lib.py", 3), ("shop/cart.py", 9))


@pytest.mark.parametrize("name", ["python_library", "node_esm", "go_panic", "cargo_panic", "gcc_template"])
def test_libraries_are_known_without_a_root(name):
    assert [place.removeprefix(f"{ROOT}/") for place in places(OUTPUTS[name], None)] == places(OUTPUTS[name])


def test_a_java_library_is_told_by_its_package():
    output = (
        'Exception in thread "main" com.parser.BadJson: unexpected end\n'
        "\tat com.parser.Reader.read(Reader.java:90)\n"
        "\tat com.example.cart.Cart$Line.load(Cart.java:7)\n"
        "\tat com.example.app.Main.main(Main.java:3)\n"
    )
    assert places(output) == ["com/example/cart/Cart.java:7"]


def test_a_crash_of_pytest_itself():
    output = "".join(f"INTERNALERROR> {line}\n" for line in OUTPUTS["python"].splitlines())
    assert described(output) == described(OUTPUTS["python"])


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("ERROR: file or directory not found: tests/gone.py\n", "file or directory not found: tests/gone.py"),
        ("run.sh: line 3:  4242 Segmentation fault      ./shop\n", "Segmentation fault"),
        ("/usr/bin/ld: cannot find -ltax: No such file\n", "cannot find -ltax: No such file"),
        ("error: no matching package named `tax` found\n", "error: no matching package named `tax` found"),
    ],
)
def test_failures_without_a_place(output, said):
    assert described(output) == [("None:None", said, None)]


@pytest.mark.parametrize("name", ["python", "pytest_long", "pytest_short", "jest", "vitest", "cargo_build"])
def test_the_stack_holds_paths_as_printed_and_the_quoted_line(name):
    failure = [failure for failure in read_failures(OUTPUTS[name], ROOT) if failure.line][-1]
    frame = [frame for frame in failure.stack if frame.path.endswith(failure.path)][-1]
    assert frame.line == failure.line
    assert frame.path in OUTPUTS[name]
    assert frame.source
    assert frame.source in OUTPUTS[name]


@pytest.mark.parametrize(
    "prefix", ["@shop/web:test:unit: ", "//:test: ", "apps/web test: ", "api-1  | ", "[test] "]
)
@pytest.mark.parametrize(
    "name", ["pytest_long", "jest", "go_test", "rspec", "tsc", "cargo_build", "healthy_jest"]
)
def test_a_task_runners_prefix_changes_nothing(name, prefix):
    output = "".join(f"{prefix}{line}\n[other] working\n" for line in OUTPUTS[name].splitlines())
    assert described(output) == described(OUTPUTS[name])


@pytest.mark.parametrize(
    ("output", "place"),
    [
        ("lib/cart.zig:4:9: expected type 'u8'\n", "lib/cart.zig:4"),
        ("[error] src/Cart.scala:4:11: not found: value x\n", "src/Cart.scala:4"),
        ('api/cart.proto:12:3: "Item" is not defined.\n', "api/cart.proto:12"),
        ("cart.lua:12: syntax error near 'end'\n", "cart.lua:12"),
        ("src/cart.nim(7, 3): Error: undeclared identifier\n", "src/cart.nim:7"),
        ("error: Unknown variable\n  ┌─ src/cart.gleam:5:3\n", "src/cart.gleam:5"),
        ("ERROR: no such column in db/cart.sql:8\n", "db/cart.sql:8"),
    ],
)
def test_a_tool_that_is_not_known(output, place):
    assert places(output) == [place]
    assert places(output + OUTPUTS["healthy_pytest"]) == []


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("written_golangci_mise", [("errcheck", True), (None, False)]),
        ("clippy", [("clippy::needless_return", True)]),
        ("eslint", [(None, False), ("no-undef", True)]),
        ("tsc", [("TS2322", False), ("TS2304", False)]),
        ("python", [(None, False)]),
    ],
)
def test_rules_of_linters_and_compilers(name, rules):
    assert [(failure.rule, failure.is_lint) for failure in read_failures(OUTPUTS[name], ROOT)] == rules


def test_a_warning_of_biome_is_a_failure_only_where_it_fails_the_run():
    warning = " at cart.ts:3:2 lint/style/useConst  FIXABLE  ━━━━━━━━━━\n\n  ! This is never reassigned.\n"
    assert read_failures(warning) == []
    [failure] = read_failures(
        f"{warning}\ncheck ━━━━\n\n  \u00d7 Some warnings were emitted while running checks.\n"
    )
    assert (failure.path, failure.line, failure.rule) == ("cart.ts", 3, "lint/style/useConst")


@pytest.mark.parametrize(("error", "place"), [("TypeError", "cart.ts:25"), ("AssertionError", "check.ts:10")])
def test_a_crash_under_an_assertion_helper_stays_where_it_happened(error, place):
    frames = ["Cart.add (cart.ts:25:16)", "assert (check.ts:6:6)", "Object.<anonymous> (check.ts:10:17)"]
    assert places(f"{error}: no items\n" + "".join(f"    at {frame}\n" for frame in frames)) == [place]
