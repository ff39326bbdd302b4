import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopwatch.analysis.changes import without_layout
from loopwatch.analysis.lines import diff_lines, split_lines
from tests.analysis.changes.cases import files

LAYOUT = [
    ("rb", "f(a, b)", "f(\n  a,\n  b,\n)"),
    ("rb", "items.each { |i| use(i) }", "items.each { |i|\n  use(i)\n}"),
    ("php", "f($a, $b);", "f(\n  $a,\n  $b,\n);"),
    ("kt", "items.forEach { use(it) }", "items.forEach {\n  use(it)\n}"),
    ("cs", "if (a) {\n  Go();\n}", "if (a)\n{\n  Go();\n}"),
    ("py", "x=f( a,b )", "x = f(a, b)"),
    ("py", "x = f(a, b)", "x = f(\n    a,\n    b,\n)"),
    ("py", "x = a + b", "x = (\n    a\n    + b\n)"),
    ("py", "x = a + \\\n    b", "x = a + b"),
    ("py", "a()\nb()", "a()  \n\n\nb()"),
    ("py", "if a:\n  b()\n  c()", "if a:\n    b()\n    c()"),
    ("py", "if a: b()", "if a:\n    b()"),
    ("py", 'say("one two")', 'say(\n    "one "\n    "two"\n)'),
    ("py", "a() #why", "a()  # why"),
    ("py", "# one two\n# three\na()", "# one\n# two three\na()"),
    ("py", '"""One.\n   \n"""', '"""One.\n\n"""'),
    ("py", "x = {'a': 1, 'b': (1, 2)}", "x = {\n    'a': 1,\n    'b': (1, 2,),\n}"),
    ("py", "return a, b", "return (\n    a,\n    b,\n)"),
    ("py", "f(a,\n  b", "f(a, b"),
    ("a.py", "from a import b, c", "from a import (\n    b,\n    c,\n)"),
    ("a.py", "def f(a):\n\treturn a", "def f(\n    a,\n):\n    return a"),
    ("a.py", "from a import b", "from a import (\n    b,\n)"),
    ("py", "a, b = c", "(\n    a,\n    b,\n) = c"),
    ("py", "x = f(\n    a,\n)", "x = (\n    f(\n        a,\n    )\n)"),
    ("js", "a.b().c();", "a\n  .b()\n  .c();"),
    ("js", "if (a) { b(); } else { c(); }", "if (a) {\n  b();\n}\nelse {\n  c();\n}"),
    ("ts", "const a = {b: 1};", "const a = {\n  b: 1,\n};"),
    ("a.ts", "type A = 'a' | 'b';", "type A =\n  | 'a'\n  | 'b';"),
    ("a.ts", "interface A { a: string; b: number }", "interface A {\n  a: string;\n  b: number;\n}"),
    ("tsx", "return <a b='c'>Hi there</a>;", "return (\n  <a b='c'>\n    Hi there\n  </a>\n);"),
    ("go", "f(a, b)", "f(\n\ta,\n\tb,\n)"),
    ("go", "if a { b() }", "if a {\n\tb()\n}"),
    ("rs", "let a = B { c: 1 };", "let a = B {\n    c: 1,\n};"),
    ("rs", 'println!("{}", a);', 'println!(\n    "{}",\n    a,\n);'),
    ("rs", "a.map(|b| b + 1);", "a.map(|b| {\n    b + 1\n});"),
    ("rs", "match a {\n    B => c(),\n}", "match a {\n    B => {\n        c()\n    }\n}"),
    ("rs", "let a: B<C> = d;", "let a: B<\n    C,\n> = d;"),
    ("java", "if (a) {\n  b();\n}", "if (a)\n{\n    b();\n}"),
    ("c", "char* p=f(a);", "char *p = f(a);"),
    ("a.c", "#define F(a) a+1", "#define F(a) \\\n  a + 1"),
    ("cpp", "vector<vector<int> > a;", "vector<vector<int>> a;"),
    ("kt", "if (a) {\n  b()\n}", "if (a)\n{\n      b()\n}"),
    ("a.css", "a{color:red;}", "a {\n  color: red;\n}"),
    ("a.json", '{"a":[1,2]}', '{\n  "a": [\n    1,\n    2\n  ]\n}'),
    ("a.yml", "a:\n  b: 1", "a:\n    b:   1\n"),
    ("a.md", "one two\nthree", "one\ntwo three"),
    ("a.sh", "run a b", "run  a \\\n  b"),
    ("a.html", "<p><b>a</b></p>", "<p>\n  <b>a</b>\n</p>"),
]
MEANING = [
    ("rb", "a = <<~B\n  c d\nB", "a = <<~B\n  c  d\nB"),
    ("rb", "return a", "return\na"),
    ("php", "$a = <<<B\n  c d\n  B;", "$a = <<<B\n  c  d\n  B;"),
    ("kt", 'val a = """b c"""', 'val a = """b  c"""'),
    ("cs", "#if A\nB();\n#else\nC(1,\n  2);\n#endif", "#if A\nB();\n#else\nC(1,\n  3);\n#endif"),
    ("py", "if a:\n    b()\n    c()", "if a:\n    b()\nc()"),
    ("py", "if a:\n    b()\nc()", "if a:\n    b()\n    c()"),
    ("py", "a()\nb()", "a()\n  b()"),
    (
        "py",
        "for a in b:\n    if a:\n        c()\n    else:\n        d()",
        "for a in b:\n    if a:\n        c()\nelse:\n    d()",
    ),
    ("py", "x = 'a b'", "x = 'a  b'"),
    ("py", 'x = """a\n b"""', 'x = """a\n  b"""'),
    ("py", 'x = """a\nb"""', 'x = """a\n\nb"""'),
    ("py", "x = (a,)", "x = (a)"),
    ("py", "x = a,", "x = a"),
    ("py", "x = (a + b) * c", "x = (\n    a + b * c\n)"),
    ("py", "return a", "return\na"),
    ("py", "if a\n    b()\n    c()", "if a\n    b()\nc()"),
    ("js", "return a;", "return\na;"),
    ("js", "x = `a ${b}`;", "x = `a  ${b}`;"),
    ("js", "x = /a b/;", "x = /a  b/;"),
    ("js", "x = a + +b;", "x = a++ + b;"),
    ("js", "// a\nb();", "// a b();"),
    ("go", "x := `a\n b`", "x := `a\nb`"),
    ("rs", "let a = (b,);", "let a = (b);"),
    ("java", "char c = ' ';", "char c = '\t';"),
    ("a.c", "#define F(a) a", "#define F (a) a"),
    ("a.yml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2"),
    ("a.css", "a .b { top: 0 }", "a.b { top: 0 }"),
    ("a.sh", "rm -r a/b", "rm -r a /b"),
    ("a.sh", "a = 1", "a=1"),
    ("Makefile", "a:\n    b", "a:\n\tb"),
    ("a.json", '{"a": 1,}', '{"a": 1}'),
    ("a.md", "a part", "apart"),
]


def meaningful(path, before, after):
    return without_layout(path, before, after, diff_lines(split_lines(before), split_lines(after)))


@pytest.mark.parametrize(("kind", "before", "after"), LAYOUT)
def test_layout_is_dropped_in_both_directions(kind, before, after):
    assert meaningful(*files(kind, before, after)) == []
    assert meaningful(*files(kind, after, before)) == []


@pytest.mark.parametrize(("kind", "before", "after"), MEANING)
def test_whitespace_and_commas_with_meaning_are_kept(kind, before, after):
    assert meaningful(*files(kind, before, after))
    assert meaningful(*files(kind, after, before))


def test_a_long_block_that_is_wrapped_and_indented_is_layout():
    calls = [f"step({n});\n" for n in range(40)]
    before = "run(a, () => {\n" + "\n".join(calls) + "});\n"
    after = "run(\n  a,\n\n  () => {\n" + "\n".join(f"    {call}" for call in calls) + "  },\n);\n"
    assert meaningful("a.js", before, after) == []


def test_line_endings_and_a_byte_order_mark_are_layout():
    assert meaningful("a.py", 'a = """x\ny"""\n', '\ufeffa = """x\r\ny"""') == []


def test_a_fix_is_kept_apart_from_the_formatting_around_it():
    before = "a=1\n\nif a>=1:\n    pass\n\nb=2\n"
    after = "a = 1\n\nif a > 1:\n    pass\n\nb = 2\n"
    assert [hunk.old_start for hunk in meaningful("a.py", before, after)] == [2]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([" ", "  ", "\n", "\n\n    ", "\t"]), min_size=60, max_size=60))
def test_any_respacing_of_java_is_layout(gaps):
    before = "class A { int f ( int a , int b ) {\nif ( a > b ) { return g ( a , 1 ) ; }\nreturn b ; } }"
    after = "".join(word + gap for word, gap in zip(before.split(), gaps, strict=False))
    assert meaningful("A.java", before, after) == []
