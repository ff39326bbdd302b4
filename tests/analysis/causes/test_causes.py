import json
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import structs

from benchmarks.causes import lay_out, names_cause
from loopwatch.analysis.causes import Clue, causes_among
from loopwatch.analysis.causes.ranking import MAX_PLACES
from loopwatch.analysis.causes.symptoms import read_symptoms
from loopwatch.analysis.failures import read_failures
from loopwatch.bridge.finder import CauseFinder

CASES = {
    f"{path.stem}: {name}": case
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml"))
    for name, case in tomllib.loads(path.read_text(encoding="utf-8")).items()
}
PLANTED, DISTANT = (
    [json.loads(line) for line in Path(__file__).with_name(name).read_bytes().splitlines()]
    for name in ("planted.jsonl", "distant.jsonl")
)
CALLER = "from prices import net_price\n\ndef total(row):\n    return net_price(row)\n"
PRICES = "RATE = 2\n\n@cache\ndef net_price(row, rate):\n    return row * rate\n"
TOO_FEW = Clue("net_price() missing 1 required positional argument: 'rate'", [("cart.py", 4)])
TEST = "from cart import total\n\ndef test_sum():\n    assert total(2) == 4\n"
WRONG_SUM = Clue("assert 3 == 4", [("tests/test_cart.py", 4)], "test_sum")


def ranked(clue, files, **more):
    return causes_among(clue, files.items(), **more)


def first_cause(case, files):
    """The function that fails is always a suspect, so it counts only where it is the answer."""
    places = ranked(Clue(case["message"], [(case["file"], case["line"])]), files)
    return next(
        name
        for place in places
        if (name := f"{place.file} {place.name}") == case["cause"]
        or not (place.file == case["file"] and place.start_line <= case["line"] <= place.end_line)
    )


@pytest.mark.parametrize("name", CASES)
def test_causes_of_real_errors(name):
    case = CASES[name]
    assert first_cause(case, case["files"]) == case["cause"]
    assert first_cause(case, dict(reversed(case["files"].items()))) == case["cause"]


@pytest.mark.parametrize("name", [name for name in CASES if "brace" not in name])
def test_the_first_cause_stands_when_no_file_parses(name):
    case = CASES[name]
    broken = {path: f"{text}\nunfinished(1, [\n" for path, text in case["files"].items()}
    assert first_cause(case, broken) == case["cause"]


@pytest.mark.parametrize("case", PLANTED, ids=lambda case: case["id"])
def test_a_cause_far_from_the_failure_is_named(case):
    failure = read_failures(case["output"], "/repo")[0]
    places = ranked(Clue(failure.message, failure.frames, failure.test), case["files"], output=case["output"])
    # Nothing in this failure tells one helper that the test reaches from another.
    count = 4 if case["id"] == "depot-rust-private" else 3
    assert any(names_cause(structs.asdict(place), case["truth"]) for place in places[:count])


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    with closing(CauseFinder(tmp_path_factory.mktemp("data"))) as finder:
        yield finder


KEYED = "it is registered under a key that the test uses"
NORMALISES = "it handles case or white space, in which alone two of the failure's texts differ"
REASONS = {
    "shop-registry": KEYED,
    "forms-registry": KEYED,
    "report-registry": KEYED,
    "calc-callback": KEYED,
    "forms-private": NORMALISES,
    "cache-helper": NORMALISES,
    "shop-reexport": "it exports `format_plain` as `show_price`, which the test calls",
    "router-reexport": "it exports `text` as `reply`, which the test calls",
    "jobs-decorator": "it wraps `Mail.run`, and does not return its result",
    "cache-attribute": "it sets up `Store` and does not set `items`",
    "forms-attribute": "it sets up `Field` and does not set `rules`",
    "hotel-attribute": "it sets up `Room` and does not set `guests`",
    "calc-constant": "the condition above line 22 of `push` uses it",
    "shop-helper": "the test leads to it through `Cart.tax` and `percent_of`",
    "hotel-near0": "the test's failing line calls it",
}


@pytest.mark.parametrize("name", REASONS)
def test_a_cause_in_a_small_checkout_is_named_with_its_reason(name, finder, tmp_path):
    case = next(case for case in DISTANT if case["id"] == name)
    places = finder.find(lay_out(case, {}, tmp_path), tmp_path)
    assert [place["why"] for place in places[:3] if names_cause(place, case["truth"])] == [REASONS[name]]


@pytest.mark.parametrize(
    ("wrapper", "body", "is_blamed"),
    [("f(x)", "return x", True), ("return f(x)", "return x", False), ("f(x)", "print(x)", False)],
)
def test_a_decorator_is_blamed_only_for_a_result_that_it_drops(wrapper, body, is_blamed):
    source = f"def timed(f):\n    def run(x):\n        {wrapper}\n    return run\n\n"
    source += f"@timed\ndef total(x):\n    {body}\n"
    places = ranked(WRONG_SUM, {"tests/test_cart.py": TEST, "cart.py": source})
    assert any("it wraps" in place.why for place in places) == is_blamed


@pytest.mark.parametrize(("prefix", "is_call"), [("f", True), ("", False)])
def test_a_call_in_a_formatted_string_is_followed(prefix, is_call):
    source = f"def net(row):\n    return row + 1\n\ndef total(row):\n    return {prefix}'{{net(row)}} EUR'\n"
    places = ranked(WRONG_SUM, {"tests/test_cart.py": TEST, "cart.py": source})
    assert any(place.name == "net" and "leads to it" in place.why for place in places) == is_call


@pytest.mark.parametrize(
    ("message", "is_syntax"),
    [
        ("CS1002: ; expected", True),
        (") expected", True),
        ("expect(received).toBe(expected) Expected: 12 Received: 8", False),
        ("Error: toEqual(expected) // deep equality - Expected - 1", False),
        ("total() expected 2 arguments", False),
    ],
)
def test_only_a_lone_sign_that_is_expected_is_a_syntax_error(message, is_syntax):
    assert read_symptoms(message, "").about_syntax == is_syntax


def test_a_place_has_its_lines_a_reason_and_an_excerpt():
    place = ranked(TOO_FEW, {"cart.py": CALLER, "prices.py": PRICES})[0]
    assert (place.file, place.name, place.start_line, place.end_line) == ("prices.py", "net_price", 3, 5)
    assert place.why == "the error names `net_price`; the failing line calls it"
    assert place.excerpt == "@cache\ndef net_price(row, rate):\n    return row * rate"


def test_the_imported_definition_is_found_among_500_files_that_use_or_repeat_its_name():
    others = {f"m{n}.py": CALLER if n % 2 else PRICES for n in range(498)}
    assert ranked(TOO_FEW, {"cart.py": CALLER, **others, "prices.py": PRICES})[0].file == "prices.py"


@pytest.mark.parametrize(
    ("body", "fact"),
    [
        ("    row * 2\n", "it has no `return` with a value"),
        ("    if row > 5:\n        return row * 2\n", "its last statement is no `return`"),
    ],
)
def test_a_missing_return_two_calls_from_the_test_is_named(body, fact):
    files = {"tests/test_cart.py": TEST, "cart.py": CALLER, "prices.py": f"def net_price(row):\n{body}"}
    place = ranked(WRONG_SUM._replace(message="assert None == 4"), files)[0]
    assert (place.name, place.why) == ("net_price", f"`total` uses its result, and {fact}")


@pytest.mark.parametrize(
    "body",
    [
        "    yield row\n",
        "    raise NotImplementedError\n",
        "    return sum(\n        row\n    ).real\n",
        "    if row:\n        return 1\n    else:\n        return 2\n",
        "    return (\n        row\n    )\n",
        '    return """\nrow\n"""\n',
    ],
)
def test_no_return_is_said_to_be_missing_where_none_is(body):
    files = {"tests/test_cart.py": TEST, "cart.py": CALLER, "prices.py": f"def net_price(row):\n{body}"}
    assert not any("`return`" in place.why for place in ranked(WRONG_SUM, files))


@pytest.mark.parametrize(
    ("line", "is_late"),
    [
        ("checks.append(lambda row: row < limit)", True),
        ("checks[limit] = lambda row: row < limit", True),
        ("checks.append(lambda row, limit=limit: row < limit)", False),
        ("checks.sort(key=lambda row: row < limit)", False),
        ("checks.append(lambda row: row < 5)", False),
    ],
)
def test_a_closure_is_blamed_only_if_it_reads_a_loop_variable_later(line, is_late):
    source = f"def total(checks):\n    for limit in (1, 2):\n        {line}\n    return checks\n"
    [place] = ranked(WRONG_SUM, {"tests/test_cart.py": TEST, "cart.py": source})
    assert ("loop variable `limit`" in place.why) == is_late


def test_a_method_of_a_string_is_not_the_projects_function_of_that_name():
    cart = "from prices import format\n\ndef total(row):\n    return '{}'.format(row)\n"
    files = {"tests/test_cart.py": TEST, "cart.py": cart, "prices.py": "def format(row):\n    return row\n"}
    assert not any("leads to it" in place.why for place in ranked(WRONG_SUM, files))


def test_an_excerpt_fits_in_a_message_and_keeps_the_failing_line():
    body = "".join(f"    value_{n} = row * {'1' * 60}\n" for n in range(40))
    place = ranked(Clue("overflow", [("a.py", 31)]), {"a.py": f"def total(row):\n{body}"})[0]
    assert len(place.excerpt) <= 400 and "\nvalue_29 = row" in place.excerpt


def test_a_failed_assertion_names_no_test_code():
    test = TEST.replace("total(2)", "total(make())").replace(
        "def test", "def make():\n    return 2\n\ndef test"
    )
    files = {"tests/test_cart.py": test, "cart.py": CALLER, "prices.py": PRICES}
    places = ranked(WRONG_SUM._replace(frames=[("tests/test_cart.py", 7)]), files)
    assert {place.file for place in places} == {"cart.py", "prices.py"}


def test_a_test_that_lacks_an_import_is_the_cause():
    clue = Clue("name 'total' is not defined", [("tests/test_cart.py", 4)])
    place = ranked(
        clue, {"tests/test_cart.py": TEST.replace("import total", "import other"), "cart.py": CALLER}
    )[0]
    assert (place.file, place.why) == ("tests/test_cart.py", "`total` is not imported here")


def test_what_changed_since_the_last_pass_comes_first():
    files = {"tests/test_cart.py": TEST, "cart.py": CALLER, "prices.py": PRICES}
    assert ranked(WRONG_SUM, files, changed=[("cart.py", 4, 4)])[0].name == "total"
    place = ranked(WRONG_SUM, files, changed=[("prices.py", 5, 5)])[0]
    assert (place.name, place.why) == (
        "net_price",
        "it has changed since this check last passed",
    )


def test_of_a_long_function_only_the_lines_that_matter_are_named():
    body = ["    row += 1\n"] * 2000
    body[1500] = "    row = rebate(row)\n"
    files = {"tests/test_cart.py": TEST, "cart.py": "def total(row):\n" + "".join(body) + "    return row\n"}
    place = ranked(WRONG_SUM._replace(message="wrong rebate"), files)[0]
    assert place.start_line <= 1502 <= place.end_line < place.start_line + 150
    assert place.excerpt.startswith("…\n") and place.excerpt.endswith("\nrow = rebate(row)\n…")


def test_a_secret_is_in_no_excerpt_and_no_reason():
    line = '    password = "tangerine-Walrus-8841"\n'
    test = f"from cart import total\n\ndef test_sum():\n{line}    assert total(password) == 4\n"
    files = {"tests/test_cart.py": test, "cart.py": f"def total(row):\n{line}    return row\n"}
    [place] = ranked(WRONG_SUM._replace(frames=[("tests/test_cart.py", 5)]), files)
    assert "password" in place.excerpt
    assert not any(word in f"{place.why} {place.excerpt}".lower() for word in ("tangerine", "walrus"))


def test_other_languages_are_no_causes():
    files = {"cart.py": CALLER, "prices.js": "function net_price(row, rate) {\n  return row;\n}\n"}
    assert [place.file for place in ranked(TOO_FEW, files)] == ["cart.py"]


def test_a_name_in_a_string_or_comment_is_no_call():
    source = "def helper():\n    pass\n\ndef f():\n    raise Exception('helper()')  # helper()\n"
    assert [place.name for place in ranked(Clue("failed", [("a.py", 5)]), {"a.py": source})] == ["f"]


def test_there_are_few_places():
    names = [f"step_{n}" for n in range(20)]
    source = "".join(f"def {name}():\n    pass\n" for name in names) + "(), ".join(names) + "()\n"
    found = ranked(Clue("step_7() takes 1 argument", [("a.py", 41)]), {"a.py": source})
    assert (len(found), found[0].name) == (MAX_PLACES, "step_7")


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
    place = ranked(Clue(message, [("", 1)]), {"": "Path(1);\n"}, language=language)[0]
    assert place.why == "`Path` is not imported here"


def test_the_message_alone_leads_somewhere_and_no_grammar_nowhere():
    assert ranked(Clue(TOO_FEW.message), {"": PRICES}, language="python")[0].name == "net_price"
    assert ranked(Clue(TOO_FEW.message, [("a.zig", 1)]), {"a.zig": PRICES}) == []


@pytest.mark.parametrize(("body", "verb"), [("pass", "does not set"), ("self.rate = rate", "sets")])
def test_a_parameter_does_not_set_the_member_of_its_name(body, verb):
    source = (
        f"class Cart:\n    def __init__(self, rate):\n        {body}\n    def net(self):\n        return 1\n"
        "    def total(self):\n        return self.net() * self.rate\n"
    )
    place = ranked(Clue("'Cart' object has no attribute 'rate'", [("cart.py", 7)]), {"cart.py": source})[0]
    assert place.why == f"it sets up `Cart` and {verb} `rate`"


@pytest.mark.parametrize(
    ("path", "source", "test", "name"),
    [
        ("prices.py", PRICES + "def net():\n    pass\n", "TestPrices.test_net_price_rounds[2]", "net_price"),
        ("prices.go", "package p\nfunc NetPrice() {}\n", "TestNetPrice/zero", "NetPrice"),
        ("Prices.java", "class Prices {\n  void netPrice() {}\n}\n", "PricesTest.testNetPrice", "netPrice"),
    ],
)
def test_an_unseen_test_leads_to_the_code_that_it_is_named_after(path, source, test, name):
    assert ranked(Clue("got 3, want 4", [(f"t_{path}", 9)], test), {path: source})[0].name == name


def test_imports_are_not_placed_in_a_file_that_was_never_seen():
    assert ranked(Clue("undefined: fmt", [("a.go", 9)]), {"a.go": ""}) == []


def test_without_a_checkout_a_namesake_of_what_an_outer_frame_calls_is_not_named():
    files = [
        ("show.py", "def run(app):\n    return 1 / 0\n\nrun(app.main())\n"),
        ("site/manage.py", "def main():\n    return start()\n"),
    ]
    clue = Clue("ZeroDivisionError: division by zero", (("show.py", 4), ("show.py", 2)), None)
    assert {place.file for place in causes_among(clue, files)} == {"show.py"}


def test_a_script_whose_assertion_fails_is_a_test_whatever_its_name():
    script = "from prices import net_price\n\nresult = net_price(2, 3)\nassert result == 5\n"
    (place,) = ranked(
        Clue("AssertionError: wrong", [("verify.py", 4)]), {"verify.py": script, "prices.py": PRICES}
    )
    assert place.why == "its result goes into `result`, which the test's failing line uses"


def test_a_script_may_hold_the_cause_of_its_own_assertion():
    script = "RATE = 2\n\ndef net(price):\n    return price * RATE\n\nassert net(1) == 3\n"
    assert {place.name for place in ranked(Clue("AssertionError", [("net.py", 6)]), {"net.py": script})} == {
        "net",
        "RATE",
    }


def test_a_missing_import_comes_before_the_definition_that_it_would_bring():
    cart = "def total(rows):\n    return sum(net_price(row) for row in rows if row)\n"
    prices = "def net_price(row):\n    if row and row > 9:\n        return row * 2\n    return row\n"
    clue = Clue("name 'net_price' is not defined", [("cart.py", 2)])
    assert [place.name for place in ranked(clue, {"cart.py": cart, "prices.py": prices})][:2] == [
        "imports",
        "net_price",
    ]


@pytest.mark.parametrize(
    ("message", "code"),
    [("AssertionError", 'size = int("33")'), ("ZeroDivisionError: division by zero", "size = len([])")],
)
def test_a_scripts_own_setting_stays_a_suspect(message, code):
    script = f"from prices import net_price\n{code}\nassert 8 % size == 0\n"
    places = ranked(Clue(message, [("verify.py", 3)]), {"verify.py": script, "prices.py": PRICES})
    assert places[0].name == "size"


def test_imports_that_a_file_lacks_are_not_quoted():
    clue = Clue("name 'save' is not defined", [("go.py", 2)])
    place = ranked(clue, {"go.py": "def go(x):\n    return save(x)\n"})[0]
    assert (place.name, place.excerpt) == ("imports", None)
