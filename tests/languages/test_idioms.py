import pytest

from loopwatch.analysis.outline import Outline
from loopwatch.analysis.probes import is_probe_edit, only_adds_tests
from loopwatch.languages import LANGUAGES


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("csharp", "using Shop.Prices;\nclass Cart : Base {\n  int Limit { get; }\n  Cart() { }\n}\n"),
        ("kotlin", "import shop.Prices\nclass Cart : Base() {\n  val Limit = 1\n  init { }\n}\n"),
        (
            "php",
            "use A\\Prices;\nclass Cart extends Base {\n  const Limit = 1;\n  function __construct(){}}\n",
        ),
        (
            "php",
            "require 'Prices';\nclass Cart extends Base {\n  const Limit = 1;\n  function setUp() { }\n}\n",
        ),
        ("ruby", "require 'Prices'\nclass Cart < Base\n  Limit = 1\n  def initialize; end\nend\n"),
    ],
)
def test_imports_bases_members_and_constructors_are_outlined(language, source):
    outline = Outline(source, LANGUAGES[language])
    _, cart, limit, constructor = outline.definitions
    assert "Prices" in outline.imported_words
    assert outline.bases_of(cart) == ["Base"]
    assert (limit.kind, limit.name, limit.owner) == ("value", "Limit", "Cart")
    assert constructor.name in outline.language.constructors.format("Cart").split()


@pytest.mark.parametrize(
    "line", ["Console.WriteLine(a);", "println(a)", "var_dump($a);", "puts a", "binding.pry"]
)
def test_debug_output_is_no_repair(line):
    assert is_probe_edit(["go"], [line, "go"])


@pytest.mark.parametrize("line", ["p = 3", "p Point", "puts = []"])
def test_code_that_looks_like_another_languages_debug_output_is_a_repair(line):
    assert not is_probe_edit(["go"], [line, "go"])


@pytest.mark.parametrize("line", ["[Fact]", "@Test", "public function testSum()", "it 'sums' do"])
def test_a_new_test_is_recognised(line):
    assert only_adds_tests(["go"], ["go", f"  {line}", "  sum"])
