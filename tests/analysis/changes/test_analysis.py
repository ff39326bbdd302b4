import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopwatch.analysis.changes import analyse_change, without_layout
from loopwatch.analysis.changes.advice import MAX_RULES, MAX_TEXT_CHARS
from loopwatch.analysis.changes.comparison import compare
from tests.analysis.changes.cases import FRAMES, files


def rates(count, changed=()):
    return "".join(f"RATE_{n} = {n + 1000 * (n in changed)}\n" for n in range(count))


@pytest.mark.parametrize(("lines", "size"), [(4, "minor"), (5, "moderate"), (14, "moderate"), (15, "major")])
def test_size_is_added_plus_removed_over_the_files_lines(lines, size):
    found = analyse_change("a.py", rates(100), rates(100, range(lines))).diff_analysis
    assert (found.lines_added, found.lines_removed, found.lines_modified) == (lines, lines, lines)
    assert found.change_type == size


@pytest.mark.parametrize(
    ("kind", "before", "after", "structural", "style"),
    [
        ("py", "a = 1\nreturn f(a)", "b = 1\nreturn f(b)", ["variable_renamed"], []),
        ("a.go", "package a\nfunc f() {}", "package a\nfunc g() {}", ["function_renamed"], []),
        ("js", "x = a.b;", "x = a?.b;", ["error_handling_added"], []),
        ("c", "return a;", "return b;", ["return_changed"], []),
        ("rs", "if a { b(); }", "if !a { b(); }", ["condition_changed"], []),
        ("java", "f(a);", "f(b);", ["call_changed"], []),
        ("a.py", "import a", "import b", ["import_added", "import_removed"], []),
        ("py", "x='a'", 'x = "a"  # why', [], ["spacing", "quotes", "comments"]),
        ("py", "f('a')", 'f(\n    "a"\n)', [], ["quotes", "line_length"]),
        ("a.py", "SIZE = 1", "SIZE = 2", [], []),
    ],
)
def test_lists_the_kinds_of_change(kind, before, after, structural, style):
    found = analyse_change(*files(kind, before, after)).diff_analysis
    assert (found.structural_changes, found.style_changes) == (structural, style)


def test_only_the_given_hunks_are_judged():
    before, after = "x = min(a)\n\ny = 'a'\n", "x = max(a)\n\ny = 'b'\n"
    change = analyse_change("a.py", before, after, compare("a.py", before, after).hunks[1:])
    assert (change.pattern, change.diff_analysis.lines_modified) == ("modification", 1)
    assert "max" not in repr(change)


@pytest.mark.parametrize(("kept", "is_revert"), [(1, True), (3, True), (6, False), (9, False)])
def test_a_revert_undoes_most_of_the_agents_change(kept, is_revert):
    def version(steps):
        return "def f():\n    start()\n" + "".join(f"    step_{n}(a)\n" for n in range(steps))

    change = analyse_change("a.py", version(10), version(kept), original=version(0))
    assert (change.pattern == "revert") == is_revert


def test_replacing_the_agents_change_is_no_revert():
    assert analyse_change("a.py", "f(b)\n", "f(c)\n", original="f(a)\n").pattern == "bug_fix"


@pytest.mark.parametrize(
    ("path", "head", "unit", "tail"),
    [
        ("a.py", "class A:\n", "    def f{n}(self, a):\n        if a >= {n}:\n            return a\n\n", ""),
        ("A.java", "class A {\n", "  int f{n}(int a) {{\n    return a >= {n};\n  }}\n\n", "}\n"),
        ("a.go", "package a\n\n", "func f{n}(a int) bool {{\n\treturn a >= {n}\n}}\n\n", ""),
    ],
)
def test_only_the_surroundings_of_a_change_are_parsed(path, head, unit, tail):
    before = head + "".join(unit.format(n=n) for n in range(1000, 6000)) + tail
    after = before.replace(">= 3000", "> 3000")
    assert analyse_change(path, before, after).summary == "`>=` became `>` in `f3000`"
    comparison = compare(path, before, after)
    assert comparison.reading == "syntax"
    assert len(comparison.old.excerpt) < 30


ODD_FILES = {
    "minified": ("a.js", "f(a);" * 50_000 + "g(1);", "f(a);" * 50_000 + "g(2);", "g(2)"),
    "binary": ("a.png", "\0\1\2", "\0\1\3", "binary"),
    "rewritten": ("a.py", rates(20_000), rates(20_000, range(20_000)), "20,000 lines"),
    "nested": (
        "a.js",
        "x = " + "[\n" * 3000 + "1" + "\n]" * 3000,
        "x = " + "[\n" * 3000 + "2" + "\n]" * 3000,
        "2",
    ),
    "indented": (
        "a.py",
        *("".join(" " * n + "if a:\n" for n in range(400)) + " " * 400 + x for x in "bc"),
        "`c`",
    ),
    "surrogate": ("a.py", "a = '\udc80'\n", "a = '\udc80b'\n", "b'"),
}


@pytest.mark.parametrize("name", ODD_FILES)
def test_odd_files_get_a_short_specific_answer(name):
    path, before, after, expected = ODD_FILES[name]
    hunks = without_layout(path, before, after, compare(path, before, after).hunks)
    change = analyse_change(path, before, after, hunks, original="")
    assert hunks
    assert expected in change.summary
    assert max(len(change.summary), len(change.advice)) <= MAX_TEXT_CHARS


PIECES = [
    *"()[]{},:;=.'\"`#\n\n\n ?<é",
    "\n    ",
    "if ",
    "else",
    "try",
    "catch",
    "for ",
    "return ",
    "a",
    "b",
    "f(",
    "1",
]
CODE = st.lists(st.sampled_from([*PIECES, "import ", "def ", "//", "/*", '"""']), max_size=25).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from([*FRAMES, "a.md", "a.yml", "a.css", "a.sh", "a.py"]), CODE, CODE, CODE, CODE)
def test_any_text_gets_a_bounded_answer(kind, head, old, new, tail):
    path, before, after = files(kind, head + old + tail, head + new + tail)
    hunks = without_layout(path, before, after, compare(path, before, after).hunks)
    change = analyse_change(path, before, after, hunks, original=head)
    assert 0 < len(change.summary) <= MAX_TEXT_CHARS
    assert 0 < len(change.advice) <= MAX_TEXT_CHARS
    assert len(change.rules) <= MAX_RULES
    assert all(rule.key != rule.opposite for rule in change.rules)
