import tomllib
from pathlib import Path

import pytest

from loopwatch.analysis.causes import MAX_CAUSES, LikelyCause, likely_causes
from loopwatch.languages import LANGUAGES, language_of

CASES = {
    f"{path.stem}: {name}": case
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml"))
    for name, case in tomllib.loads(path.read_text(encoding="utf-8")).items()
}
CALLER = "from prices import net_price\n\ndef total(row):\n    return net_price(row)\n"
PRICES = "RATE = 2\n\n@cache\ndef net_price(row, rate):\n    return row * rate\n"
TOO_FEW = "net_price() missing 1 required positional argument: 'rate'"


def causes_of(case, files):
    path = case["file"]
    found = likely_causes(path, files[path], language_of(path), case["line"], case["message"], files.items())
    return [f"{cause.file} {cause.name}" for cause in found]


@pytest.mark.parametrize("name", CASES)
def test_causes_of_real_errors(name):
    case = CASES[name]
    assert causes_of(case, case["files"]) == case["causes"]
    assert causes_of(case, dict(reversed(case["files"].items()))) == case["causes"]


@pytest.mark.parametrize("name", [name for name in CASES if "brace" not in name])
def test_the_first_cause_stands_when_no_file_parses(name):
    case = CASES[name]
    broken = {path: f"{text}\nunfinished(1, [\n" for path, text in case["files"].items()}
    assert causes_of(case, broken)[0] == case["causes"][0]


def test_a_cause_has_its_lines_and_a_reason():
    assert likely_causes("cart.py", CALLER, LANGUAGES["python"], 4, TOO_FEW, [("prices.py", PRICES)]) == [
        LikelyCause("prices.py", "net_price", 3, 5, "defines `net_price`, which the failing line uses")
    ]


def test_the_imported_definition_is_found_among_500_files_that_use_or_repeat_its_name():
    others = [(f"m{n}.py", CALLER if n % 2 else PRICES) for n in range(499)] + [("prices.py", PRICES)]
    found = likely_causes("cart.py", CALLER, LANGUAGES["python"], 4, TOO_FEW, others)
    assert [cause.file for cause in found] == ["prices.py"]


def test_other_languages_and_common_names_in_unrelated_files_are_no_causes():
    others = [("get.js", "function get() {}\n"), ("web.py", "class Web:\n    def get(self):\n        pass\n")]
    assert (
        likely_causes("a.py", "def f(d):\n    return d.get(1)\n", LANGUAGES["python"], 2, "bad value", others)
        == []
    )


def test_names_in_strings_and_comments_are_no_causes():
    source = "def helper():\n    pass\n\ndef f():\n    raise Exception('helper()')  # helper()\n"
    assert likely_causes("a.py", source, LANGUAGES["python"], 5, "failed") == []


def test_there_are_few_causes():
    names = [f"step_{n}" for n in range(10)]
    source = "".join(f"def {name}():\n    pass\n" for name in names) + "(), ".join(names) + "()\n"
    found = likely_causes("a.py", source, LANGUAGES["python"], 21, "step_7() takes 1 argument")
    assert (len(found), found[0].name) == (MAX_CAUSES, "step_7")


@pytest.mark.parametrize(
    ("language", "message"),
    [
        ("python", "Undefined name `Path`"),
        ("python", "undefined name 'Path'"),
        ("python", 'Name "Path" is not defined'),
        ("javascript", "'Path' is not defined."),
        ("c", "use of undeclared identifier 'Path'"),
        ("c", "unknown type name 'Path'"),
        ("rust", "failed to resolve: use of undeclared type `Path`"),
        ("java", "cannot find symbol\n  symbol:   class Path\n  location: class Main"),
    ],
)
def test_other_tools_wordings_of_an_undefined_name(language, message):
    [cause] = likely_causes("a", "Path(1);\n", LANGUAGES.get(language), 1, message)
    assert cause.reason == "`Path` may need an import here"


def test_the_message_alone_leads_somewhere_and_no_grammar_nowhere():
    assert likely_causes(None, PRICES, LANGUAGES["python"], None, TOO_FEW)[0].name == "net_price"
    assert likely_causes("a.rb", PRICES, None, 1, TOO_FEW) == []


@pytest.mark.parametrize(("body", "verb"), [("pass", "never sets"), ("self.rate = rate", "sets")])
def test_a_parameter_does_not_set_the_member_of_its_name(body, verb):
    source = (
        f"class Cart:\n    def __init__(self, rate):\n        {body}\n    def net(self):\n        return 1\n"
        "    def total(self):\n        return self.net() * self.rate\n"
    )
    found = likely_causes("cart.py", source, LANGUAGES["python"], 7, "'Cart' object has no attribute 'rate'")
    assert [cause.reason for cause in found] == [f"constructs `Cart` and {verb} `rate`"]


@pytest.mark.parametrize(
    ("path", "source", "test", "name"),
    [
        ("prices.py", PRICES + "def net():\n    pass\n", "TestPrices.test_net_price_rounds[2]", "net_price"),
        ("prices.go", "package p\nfunc NetPrice() {}\n", "TestNetPrice/zero", "NetPrice"),
        ("Prices.java", "class Prices {\n  void netPrice() {}\n}\n", "PricesTest.testNetPrice", "netPrice"),
    ],
)
def test_an_unseen_test_leads_to_the_code_that_it_is_named_after(path, source, test, name):
    found = likely_causes(f"t_{path}", "", language_of(path), 9, "got 3, want 4", [(path, source)], test)
    assert [(cause.file, cause.name) for cause in found] == [(path, name)]


def test_imports_are_not_placed_in_a_file_that_was_never_seen():
    assert likely_causes("a.go", "", LANGUAGES["go"], 9, "undefined: fmt") == []
