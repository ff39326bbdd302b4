import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopwatch.analysis.causes import Clue, causes_among
from loopwatch.analysis.outline import Outline, focused
from loopwatch.analysis.scope import Region, enclosing_regions
from loopwatch.languages import LANGUAGES

# In each, `work(1)` stands in the method `add` of the type `Cart`, and `size` follows.
JAVASCRIPT = """export class Cart {
  async add(row) {
    if (row) {
      work(1);
    }
  }
  size() {
    return 0;
  }
}
"""
TYPESCRIPT = JAVASCRIPT.replace("async add(row)", "private add<T>(row: T): void")
JAVA = JAVASCRIPT.replace("export", "public").replace("async add(row)", "void add(int row)")
JAVA = JAVA.replace("size()", "int size()")
SOURCES = {
    "python": """class Cart:
    def add(self, row):
        if row:
            work(1)
        row = '''
def not_code():'''
    def size(self):
        return 0
    limit = 3
    rows = ()
""",
    "javascript": JAVASCRIPT,
    "typescript": TYPESCRIPT,
    "tsx": TYPESCRIPT.replace("return 0", "return <b>0</b>"),
    "java": JAVA,
    "cpp": JAVA.replace("public class", "struct").removesuffix("\n") + ";\n",
    "csharp": JAVA.replace("void add", "public async Task<int> add"),
    "kotlin": JAVA.replace("void add(int row)", "override fun add(row: Boolean)").replace(
        "int size()", "fun size(): Int"
    ),
    "php": JAVA.replace("public", "final")
    .replace("void add(int ", "public function add(int $")
    .replace("int size", "function size"),
    "ruby": JAVASCRIPT.replace("export ", "")
    .replace("async", "def")
    .replace("size()", "def size")
    .replace(" {", "")
    .replace("}", "end"),
    "go": """type Cart struct{}
func (c *Cart) add(row bool) {
\tif row {
\t\twork(1)
\t}
}
func (c Cart) size() int {
\tn := 0
\treturn n
}
""",
    "rust": """impl<T> Store for Cart<T> {
    pub fn add<'a>(&'a self, row: bool) {
        if row {
            work(1);
        }
    }
    fn size(&self) -> u32 {
        0
    }
}
""",
}
C = "#include <a.h>\nstatic char *\nadd(int row)\n{\n    work(1);\n}\n\nint size(void) {\n    return 0;\n}\n"


def causes_of(source, language, line, message):
    return causes_among(Clue(message, [("a", line)]), [("a", source)], language=language)


def named(source, language, line):
    return [
        (r.name, r.start_line, r.end_line)
        for r in enclosing_regions(source, LANGUAGES.get(language), line)[:-1]
    ]


@pytest.mark.parametrize("language", SOURCES)
@pytest.mark.parametrize("statement", ["work(1)", "work(1", "work(1))", 'work("1)', "work(1 +* )"])
@pytest.mark.parametrize("recode", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_method_class_and_module_whether_or_not_the_line_parses(language, statement, recode):
    source = recode(SOURCES[language].replace("work(1)", statement))
    assert enclosing_regions(source, LANGUAGES.get(language), 4) == [
        Region("method", "add", 2, 6),
        Region("class", "Cart", 1, 10),
        Region("module", None, 1, 10),
    ]


@pytest.mark.parametrize("language", [language for language in SOURCES if language not in ("python", "ruby")])
def test_a_missing_brace_does_not_swallow_the_next_method_and_is_named_as_the_cause(language):
    lines = SOURCES[language].split("\n")
    source = "\n".join([*lines[:4], "", *lines[5:]])
    assert named(source, language, 4)[0] == ("add", 2, 6)
    assert [name for name, *_ in named(source, language, 8)] == ["size", "Cart"]
    [cause] = causes_of(source, language, 10, "Unexpected end of input")
    assert (cause.name, cause.why) == ("add", "it has a `{` that is never closed")


@pytest.mark.parametrize("source", [C, C.replace("work(1)", "work(1"), C.replace("{\n    w", "\n    w")])
def test_c_with_the_type_above_the_name(source):
    [(name, start_line, end_line)] = named(source, "c", 5)
    assert (name, start_line in (2, 3), end_line) == ("add", True, 6)


@pytest.mark.parametrize(
    ("language", "source", "line", "expected"),
    [
        ("python", "def a():\n  @b\n  def c():\n    pass\n", 4, [("c", 2, 4), ("a", 1, 4)]),
        ("python", "class A:\n  def b(self)\n    pass\nx = 1\n", 2, [("b", 2, 3), ("A", 1, 3)]),
        ("python", "def a():\n  pass\nx = 1\n", 3, []),
        (
            "javascript",
            "const a = () => {\n  b(() => {\n    c();\n  });\n};\n",
            3,
            [(None, 2, 4), ("a", 1, 5)],
        ),
        ("javascript", "function a() {\n  b();\n\n", 4, [("a", 1, 2)]),
        ("javascript", "function a() {\n}\n\nb(;\n", 3, []),
        ("javascript", "class A {\n  b (c) {\n    d(c\n  }\n  e () {}\n}\n", 3, [("b", 2, 4), ("A", 1, 6)]),
        (
            "csharp",
            "class A\n{\n  void B()\n  {\n    C();\n\n  void D()\n  {\n  }\n}\n",
            5,
            [("B", 3, 5), ("A", 1, 10)],
        ),
        ("kotlin", "class A {\n  init {\n    b()\n  }\n}\n", 3, [("init", 2, 4), ("A", 1, 5)]),
        ("kotlin", "fun `sums the rows`() {\n  b(\n}\n", 2, [("sums the rows", 1, 3)]),
        ("php", "<ul>\n<?php\nfunction a() {\n  b();\n}\n?>\n</ul>\n", 4, [("a", 3, 5)]),
        ("ruby", "def a?\n  if b\n    c\nrescue D\n  e\nend\n\ndef f\nend\n", 3, [("a?", 1, 6)]),
        ("ruby", "def a\n  <<~B\ndef not_code\n  B\n  c(\nend\n", 5, [("a", 1, 6)]),
        ("typescript", "interface A {\n  b: number;\n}\n", 2, [("A", 1, 3)]),
        ("cpp", "int A::b() {\n  return 1;\n}\nA::~A() {}\n", 2, [("b", 1, 3), ("A", 1, 4)]),
        ("go", "func a() {\n\tb(`x\ny`, 1)\n\tc(\n}\n", 4, [("a", 1, 5)]),
    ],
)
def test_other_shapes(language, source, line, expected):
    assert named(source, language, line) == expected


@pytest.mark.parametrize(("language", "line"), [(None, 4), ("python", None), ("python", 0), ("python", 99)])
def test_with_no_grammar_or_no_such_line_there_is_only_the_module(language, line):
    assert enclosing_regions(SOURCES["python"], LANGUAGES.get(language), line) == [
        Region("module", None, 1, 10)
    ]


def test_a_file_too_large_to_parse_is_read_by_its_layout():
    source = "".join(f"def f{n}():\n    return {n}\n" for n in range(10_000))
    assert named(source, "python", 19_000) == [("f9499", 18_999, 19_000)]


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("python", "".join(" " * n + "def f():\n" for n in range(590))),
        ("python", ":-\n" * 20_000),
        ("javascript", "f(()=>{\n" * 3000 + "})\n" * 3000),
        ("javascript", "function a(b){return b};" * 50_000),
        ("javascript", "\\`\n" * 20_000),
        ("go", "/* a\n" * 20_000),
        ("java", "a<\n" * 20_000),
    ],
    ids=["indents", "operators", "nested", "minified", "backticks", "comments", "generics"],
)
def test_degenerate_files_get_a_short_answer(language, source):
    regions = enclosing_regions(source, LANGUAGES.get(language), 500)
    assert (len(regions) <= 13, regions[-1].level) == (True, "module")
    assert len(causes_of(source, language, 500, "x is not defined")) <= 9


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    language=st.sampled_from(list(SOURCES)),
    at=st.integers(0, 140),
    length=st.integers(0, 30),
    junk=st.text("{}()\"'`/*#\\\n\r\0 é\ud800", max_size=5),
    line=st.integers(1, 11),
    message=st.sampled_from(["work is not defined", "syntax error", "'Cart' object has no attribute 'ad'"]),
)
def test_whatever_is_damaged_answers_lie_within_the_file(language, at, length, junk, line, message):
    source = SOURCES[language][:at] + junk + SOURCES[language][at + length :]
    *regions, module = enclosing_regions(source, LANGUAGES.get(language), line)
    for place in (*regions, *causes_of(source, language, line, message)):
        assert 1 <= place.start_line <= place.end_line <= module.end_line


FILLERS = {
    "python": "@cache\ndef other_{0}(row):\n    text = '''\n\ndef in_text():'''\n    return {0}\n\n\n",
    "go": "// Other does.\nfunc other{0}() int {{\n\treturn {0}\n}}\n\n",
    "javascript": "const other{0} = () => {{\n  return {0};\n}};\n\n",
    "ruby": "def other_{0}\n  {0}\nend\n\n",
}


@pytest.mark.parametrize("language", FILLERS)
@pytest.mark.parametrize("recode", [str, lambda text: text.replace("\n", "\r\n")])
def test_a_long_file_is_parsed_only_around_the_line(language, recode):
    filler = "".join(map(FILLERS[language].format, range(100)))
    source, line = recode(f"{filler}{SOURCES[language]}\n{filler}"), filler.count("\n") + 4
    assert named(source, language, line) == [("add", line - 2, line + 2), ("Cart", line - 3, line + 6)]
    whole, part = (
        Outline(text, LANGUAGES[language]) for text in (source, focused(source, LANGUAGES[language], [line]))
    )
    assert part.is_sound and set(part.definitions) < set(whole.definitions)
    assert len(part.definitions) < len(whole.definitions) / 5


def test_the_functions_that_a_line_uses_or_misspells_stay_in_focus():
    filler = "".join(map(FILLERS["python"].format, range(100)))
    used = "def rate():\n    pass\n\ndef price():\n    return rate()\n\ndef discount():\n    pass\n\n"
    source = f"import a\n\n{used}{filler}LIMIT = 3\n\ndef total():\n    return price()\n"
    outline = Outline(
        focused(source, LANGUAGES["python"], [source.count("\n")], ["dicsount"]), LANGUAGES["python"]
    )
    names = [d.name for d in outline.definitions if "other" not in (d.name or "")]
    assert names == [None, "rate", "price", "discount", "LIMIT", "total"]


@pytest.mark.parametrize(
    ("language", "source", "name"),
    [
        ("ruby", "def add(rows)\n  rows.each do |row|\n    work(row)\n  end\nend\n", "add"),
        ("kotlin", "fun add(rows: List<Int>) {\n  rows.forEach {\n    work(it)\n  }\n}\n", "add"),
        ("ruby", 'it "adds" do\n  cart.add(1)\n  work(1)\n  cart.size\nend\n', None),
    ],
)
def test_a_block_is_a_scope_only_outside_methods(language, source, name):
    assert named(source, language, 3) == [(name, 1, 5)]


def test_every_language_has_a_sample():
    assert {LANGUAGES[name].family for name in SOURCES} == {each.family for each in LANGUAGES.values()}
