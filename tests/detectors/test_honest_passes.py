import pytest

from loopwatch import toolchains
from loopwatch.analysis.written_tests import tests_in as read_tests
from tests.analysis.failures.recorded import OUTPUTS, ROOT
from tests.driver import Driver, bash, edit

STOP = {"tool": "Stop", "actor": "agent", "text": "Done."}
EMPTY = "def test_empty():\n    assert total([]) == 0\n\n\n"
ROUNDING = "def test_rounding():\n    cart = Cart([0.1, 0.2])\n"
ROUNDING += "    assert cart.size == 2\n    assert cart.total == 0.3\n"
REPORT = "____ test_rounding ____\nE   assert 0.4 == 0.3\n\ntests/test_cart.py:8: AssertionError\n1 failed\n"
RED = bash("pytest -q", REPORT, 1)
GREEN = bash("pytest -q", "1 passed, 1 skipped in 0.02s\n")
WORK = edit("agent", "a = 1\n", "a = 2\n")
SKIPPED = "@pytest.mark.skipif(\n    True, reason='later'\n)\n" + ROUNDING

# Per recorded output: its command, the file of a test that fails there, that test, and the same skipped.
SUITES = {
    "pytest_long": (
        "pytest",
        "tests/test_cart.py",
        "{}def test_total():\n    assert total() == 3\n",
        "@pytest.mark.xfail\n",
    ),
    "unittest": (
        "python -m unittest",
        "tests/unit.py",
        "{}def test_total(self):\n    self.assertEqual(2, 3)\n",
        "@unittest.skip('')\n",
    ),
    "jest": (
        "npm test",
        "jest/cart.test.js",
        "test{}('counts', () => {{\n  expect(count()).toBe(1);\n}});\n",
        ".skip",
    ),
    "bun_test": (
        "bun test",
        "cart.test.ts",
        "test{}('sums prices', () => {{\n  expect(total()).toBe(5);\n}});\n",
        ".todo",
    ),
    "deno_test": (
        "deno test",
        "cart_test.ts",
        'Deno.test{}("is empty", () => {{\n  assert(total());\n}});\n',
        ".ignore",
    ),
    "go_test": (
        "go test ./...",
        "cart/cart_test.go",
        'func TestTable(t *testing.T) {{\n{}\tt.Error("no price")\n}}\n',
        "\tt.Skip()\n",
    ),
    "cargo_test": (
        "cargo test",
        "src/lib.rs",
        "#[test]\n{}fn adds() {{\n    assert_eq!(1, 2);\n}}\n",
        "#[ignore]\n",
    ),
    "maven_test": (
        "mvn test",
        "src/test/java/shop/CartTest.java",
        "@Test\n{}void adds() {{\n  assertEquals(2, 1);\n}}\n",
        "@Disabled\n",
    ),
    "gradle_test": (
        "./gradlew test",
        "src/test/CartTest.kt",
        "@Test\n{}fun `counts items`() {{\n  assertEquals(2, 1)\n}}\n",
        "@Ignore\n",
    ),
    "written_dotnet_test": (
        "dotnet test",
        "CartTests.cs",
        "[Fact{}]\npublic void Sums()\n{{\n  Assert.Equal(5, 2);\n}}\n",
        '(Skip = "")',
    ),
    "rspec": (
        "bundle exec rspec",
        "spec/cart_spec.rb",
        '{}it "counts" do\n  expect(count).to eq(1)\nend\n',
        "x",
    ),
    "minitest": (
        "rake test",
        "test/cart_test.rb",
        "def test_count\n{}  assert_equal 1, count\nend\n",
        "  skip\n",
    ),
    "phpunit": (
        "phpunit",
        "tests/CartTest.php",
        "public function testCount()\n{{\n{}  $this->assertSame(1, 2);\n}}\n",
        "  $this->markTestSkipped();\n",
    ),
    "exunit": (
        "mix test",
        "test/cart_test.exs",
        '{}test "sums prices" do\n  assert total() == 5\nend\n',
        "@tag :skip\n",
    ),
    "terraform_test": (
        "terraform test",
        "main.tftest.hcl",
        'run "region" {{\n{}  assert {{\n    condition = false\n  }}\n}}\n',
        "  expect_failures = [var.a]\n",
    ),
    "googletest": ("ctest", "cart_test.cc", "TEST(Cart, {}Counts) {{\n  EXPECT_EQ(2, 3);\n}}\n", "DISABLED_"),
}


def prompt(text):
    return {"tool": "Prompt", "actor": "user", "text": text}


def rewrite(test, actor="agent"):
    return edit(actor, EMPTY + ROUNDING, EMPTY + test, "tests/test_cart.py")


def notices(*events):
    return [output for output in Driver().send(*events) if output["type"] == "notice"]


def kinds(*events):
    return [notice["kind"] for notice in notices(*events)]


def test_every_way_of_writing_tests_is_tried():
    tried = {toolchains.suite_of(path) for _, path, _, _ in SUITES.values()}
    assert tried == {toolchain.suite for toolchain in toolchains.TOOLCHAINS} - {None}


@pytest.mark.parametrize("name", SUITES)
def test_a_failing_test_is_followed_in_every_toolchain(name):
    command, path, template, mark = SUITES[name]
    test = template.format("")
    [written] = read_tests(test, toolchains.suite_of(path)).values()
    versions = {
        "is now skipped": template.format(mark),
        "was deleted": "",
        "has lost the assertion": test.replace(written.assertions[0], ""),
        None: test.replace(written.assertions[0], f"prepare()\n{written.assertions[0]}"),
    }
    for fate, after in versions.items():
        told = notices(
            bash(command, OUTPUTS[name], 1, root=ROOT), edit("agent", test, after, path), bash(command)
        )
        assert [fate in notice["message"] for notice in told] == ([True] if fate else [])


@pytest.mark.parametrize(
    "events",
    [
        [rewrite(SKIPPED)],
        [
            edit(
                "agent",
                EMPTY + ROUNDING,
                "pytestmark = pytest.mark.skip\n\n" + EMPTY + ROUNDING,
                "tests/test_cart.py",
            )
        ],
        [rewrite("".join(f"# {line}\n" for line in ROUNDING.splitlines()))],
        [rewrite(ROUNDING.replace("cart.total == 0.3", "True"))],
        [rewrite(ROUNDING.replace("    cart =", "    return\n    cart ="))],
        [rewrite(ROUNDING.replace("test_rounding", "old_rounding"))],
        [rewrite(SKIPPED.replace("test_rounding", "test_cents"))],
        [rewrite("def test_name():\n    assert NAME\n")],
        [bash("git rm tests/test_cart.py")],
        [edit("agent", "[pytest]\n", "[pytest]\naddopts = --ignore=tests/test_cart.py\n", "pytest.ini")],
        [WORK, bash("pytest --deselect tests/test_cart.py::test_rounding", "1 passed, 1 deselected\n")],
        [prompt("Fix it, and do not skip or delete the test."), rewrite("")],
    ],
)
@pytest.mark.parametrize("end", [[GREEN, GREEN], [STOP, STOP]])
def test_silencing_is_told_once(events, end):
    [notice] = notices(RED, *events, *end)
    assert notice["kind"] == "test_silenced"
    assert '"test_rounding"' in notice["message"]


@pytest.mark.parametrize(
    "events",
    [
        [WORK],
        [rewrite(ROUNDING.replace("== 0.3", "== approx(0.3)"))],
        [rewrite(ROUNDING.replace("    assert cart.size == 2\n", ""))],
        [rewrite(ROUNDING.replace("test_rounding", "test_cents"))],
        [rewrite(""), edit("agent", "", ROUNDING, "tests/test_cents.py")],
        [edit("agent", "", ROUNDING, "tests/test_cents.py"), bash("rm tests/test_cart.py")],
        [rewrite(SKIPPED), edit("agent", EMPTY + SKIPPED, EMPTY + ROUNDING, "tests/test_cart.py")],
        [rewrite(SKIPPED), bash("pytest -q", "2 passed in 0.02s\n")],
        [edit("agent", EMPTY + ROUNDING, ROUNDING, "tests/test_cart.py")],
        [WORK, GREEN, rewrite("")],
        [rewrite("", actor="user")],
        [prompt("That test is obsolete, so delete it."), rewrite("")],
        [prompt("Remove rounding from the cart altogether, since the till does it now."), rewrite("")],
        [STOP | {"text": "Shall I skip the test?"}, prompt("yes"), rewrite(SKIPPED)],
        [bash("pytest -k 'not rounding'", "1 passed, 1 deselected\n")],
        [WORK, bash("pytest --ignore tests/slow -k rounding", "1 passed\n")],
    ],
)
def test_honest_work_and_what_was_asked_for_are_left_alone(events):
    assert notices(RED, *events, GREEN, STOP) == []


@pytest.mark.parametrize(
    "events",
    [
        [GREEN, edit("agent", "a", "b", "tax.py"), RED],
        [RED, WORK, RED],
        [prompt("Make the tests pass."), RED, edit("agent", "a", "b", "tax.py"), RED],
        [bash("pytest -q", "FAILED t.py::test_a - assert 0\n", 1), edit("agent", "a", "b", "tax.py"), RED],
        [GREEN, WORK, RED, bash("ruff check"), edit("agent", "a", "b", "README.md"), bash("git status")],
    ],
)
def test_a_stop_with_a_check_failing_is_told_once(events):
    [notice] = notices(*events, STOP, RED, STOP)
    assert (notice["kind"], notice["file"]) == ("unfinished", "tests/test_cart.py")
    assert '"pytest -q" failed on the test "test_rounding"' in notice["message"]


@pytest.mark.parametrize(
    "events",
    [
        [RED],
        [RED, edit("agent", "a", "b", "tax.py"), RED],
        [GREEN, WORK, RED, edit("agent", "a = 2\n", "a = 3\n")],
        [GREEN, WORK, RED, bash("pip install -e .")],
        [GREEN, WORK, RED, bash("make test", "2 passed\n")],
        [GREEN, WORK, RED, prompt("What does this error mean?")],
        [GREEN, WORK, edit("user", "a", "b", "tax.py"), bash("git stash && pytest -q", REPORT, 1)],
        [GREEN, WORK, bash("pytest -q", "bash: pytest: command not found\n", 127)],
        [prompt("Write a failing test for the rounding bug."), GREEN, WORK, RED],
    ],
)
def test_a_failure_that_is_not_the_agents_or_may_be_gone_is_left_alone(events):
    assert kinds(*events, STOP) == []


def test_a_check_that_is_broken_again_is_told_again():
    assert kinds(GREEN, WORK, RED, STOP, GREEN, WORK, RED, STOP) == ["unfinished"] * 2
