import pytest

from loopwatch.analysis.changes import analyse_change
from loopwatch.analysis.changes.advice import MAX_TEXT_CHARS
from tests.analysis.changes.cases import files

SECRET = "made-up-example-value-42"


def analyse(kind, before, after):
    return analyse_change(*files(kind, before, after))


@pytest.mark.parametrize(
    ("before", "after", "advice"),
    [
        ("print(a)", "log.info(a)", "use `log.info` instead of `print`"),
        ("if a >= 0:\n    b()", "if a > 0:\n    b()", "use `if a > 0` instead of `if a >= 0`"),
        ("open(a)", "open(a, mode='b')", "pass `mode='b'` to `open`"),
        ("f(a, b)", "f(b, a)", "use `f(b, a)` instead of `f(a, b)`"),
        ("n = 1\nf(n)", "size = 1\nf(size)", "use the name `size` instead of `n`"),
        ("f(a)", "if not a:\n    return\nf(a)", "add `if not a: return` before `f(a)`"),
        ("f()", "try:\n    f()\nexcept E:\n    g()", "handle a failure of `f()` with `except E: g()`"),
        (
            "for a in b:\n    f()\n    g()",
            "for a in b:\n    f()\ng()",
            "put `g()` outside `for a in b`, not in it",
        ),
        ("r = f(a)\nreturn r", "return f(a)", "write `return f(a)` instead of `r = f(a)`, then `return r`"),
    ],
)
def test_advice_names_the_code_and_its_function(before, after, advice):
    assert analyse("py", before, after).advice == f"In `total`, {advice}."


def test_a_comment_beside_the_fix_is_passed_on_as_the_reason():
    advice = analyse("py", "x = min(a)", "# The dearest item counts\nx = max(a)").advice
    assert advice.endswith("The person's comment: `The dearest item counts`.")


def test_one_correction_in_several_places_is_told_once():
    advice = analyse("py", "f('red')\ng('red')", "f('blue')\ng('blue')").advice
    assert advice == "In `total`, use `f('blue')` instead of `f('red')`, and likewise in 1 more place."


def test_a_large_rework_asks_for_a_new_reading():
    before, after = ("\n".join(f"step{n}({name}{n})" for n in range(6)) for name in "ab")
    assert analyse("py", before, after).advice.startswith("`total` had to be reworked; read the code again")


def test_summary_names_the_operator():
    assert analyse("go", "if a >= 0 {\n}", "if a > 0 {\n}").summary == "`>=` became `>` in `total`"


def test_the_difference_shows_in_a_long_text():
    text = "word " * 200
    change = analyse("py", f"say('{text}left {text}')", f"say('{text}right {text}')")
    assert "left" in change.advice
    assert "right" in change.advice
    assert len(change.advice) <= MAX_TEXT_CHARS


def test_control_characters_are_shown_as_escapes():
    advice = analyse("py", "say('a')", "say('\x1b[2J')").advice
    assert advice.isprintable()
    assert "\\x1b[2J" in advice


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("py", f'password = "{SECRET}"', 'password = os.environ["P"]'),
        ("py", f'password = "{SECRET}"', f'password = "{SECRET}3"'),
        ("py", f'connect(host, password="{SECRET}")', "connect(host)"),
        ("py", f'connect("{SECRET}")', f'password = "{SECRET}"\nconnect(password)'),
        ("py", f'c = {{\n    "api_key":\n        "{SECRET}",\n}}', 'c = {\n    "api_key":\n        "b",\n}'),
        ("py", f'f("{"x " * 50}", token="{SECRET}")', "return"),
        ("py", f'# password = "{SECRET}"\nf()', "f()"),
        ("js", f"f('postgres://me:{SECRET}@db/a');", f"f('postgres://me:{SECRET}@db/b');"),
        ("a.env", f"DB_PASSWORD={SECRET}", "DB_PASSWORD=made-up-example-value-43"),
        ("a.yml", f"password: {SECRET}", "password: made-up-other-value-43"),
        ("a.min.js", f'{"a();" * 2000}password="{SECRET}"', f'{"a();" * 2000}password="{SECRET}3"'),
    ],
)
def test_no_part_of_a_secret_is_quoted(kind, before, after):
    for change in analyse(kind, before, after), analyse(kind, after, before):
        assert not any(part in repr(change) for part in ("made-", "example", "value-4"))


def test_a_line_deep_in_a_private_key_is_not_quoted():
    body = [f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us{n:04}" for n in range(50)]
    before = "\n".join(["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----"])
    assert "MIIE" not in repr(analyse("key.pem", before, before.replace("Us0040", "Xs0040")))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("py", "print(a)", "log.info(a)"), ("py", "print('b', c)", "log.info('b %s', c)")),
        (("js", "if (a == b) f();", "if (a === b) f();"), ("ts", "return c == 1;", "return c === 1;")),
        (("py", "open(a)", "open(a, encoding='utf8')"), ("py", "x = open(b)", "x = open(b, encoding=E)")),
        (("py", "x = a['k']", "x = a.get('k')"), ("py", "return b[c]", "return b.get(c)")),
        (("py", "x = a == None", "x = a is None"), ("py", "if b == None:\n  f()", "if b is None:\n  f()")),
        (("py", "f('a')", 'f("a")'), ("py", "x = 'b'", 'x = "b"')),
        (("py", "f()\nprint(a)", "f()"), ("py", "print('here')\ng()", "g()")),
        (("rs", "a().unwrap();", "a()?;"), ("rs", "let x = b(c).unwrap();", "let x = b(c)?;")),
        (
            ("a.css", "a { margin: 8px; }", "a { margin: 9px; }"),
            ("b.css", "b {\n margin: 8px;\n}", "b {\n margin: 9px;\n}"),
        ),
    ],
)
def test_one_correction_has_one_key_and_its_opposite_another(first, second):
    (rule,), (same,) = analyse(*first).rules, analyse(*second).rules
    (opposite,) = analyse(second[0], second[2], second[1]).rules
    assert rule.key == same.key
    assert rule.key != opposite.key == rule.opposite


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("print(a)", "log.info(a)"), ("print(a)", "log.debug(a)")),
        (("f(size=1)", "f(size=2)"), ("f(tries=1)", "f(tries=2)")),
        (("f(a)", "f(a, b=1)"), ("g(a)", "g(a, b=1)")),
        (("f(a)", "f(a, b=True)"), ("f(a)", "f(a, b=False)")),
    ],
)
def test_other_corrections_have_other_keys(first, second):
    assert analyse("py", *first).rules[0].key != analyse("py", *second).rules[0].key


def test_the_import_that_a_correction_needs_is_no_rule():
    change = analyse("a.py", "import os\nprint(1)", "import logging\nimport os\nlogging.info(1)")
    assert [rule.text for rule in change.rules] == ["Use `logging.info` instead of `print`."]
