"""A wrong helper, a missing return and an unset member, in the languages with no planted project."""

import tomllib
from pathlib import Path

import pytest

from loopwatch.analysis.causes import Clue, causes_among

PROJECTS = tomllib.loads(Path(__file__).with_name("carts.toml").read_text())
UNSET = {
    "ruby": ("NoMethodError: undefined method 'push' for nil", "initialize"),
    "php": ("Error: Call to a member function push() on null", "__construct"),
    "csharp": ("NullReferenceException: Object reference not set to an instance of an object.", "Cart"),
    "kotlin": (
        "UninitializedPropertyAccessException: lateinit property items has not been initialized",
        "init",
    ),
}


def after_a_wrong_sum(files):
    test = next(iter(files))
    return causes_among(Clue("expected 12 but got 8", [(test, 5)]), files.items())


@pytest.mark.parametrize("language", PROJECTS)
def test_the_helper_that_does_the_work_is_named_and_the_test_is_not(language):
    places = after_a_wrong_sum(PROJECTS[language])
    assert "gross" in [place.name.lower() for place in places[:2]]
    assert not any("test" in place.file.lower() for place in places)


@pytest.mark.parametrize("language", ["php", "c", "cpp", "typescript"])
def test_a_missing_return_is_named(language):
    files = {
        path: text.replace("return net", "net").replace("return $net", "$net")
        for path, text in PROJECTS[language].items()
    }
    place = after_a_wrong_sum(files)[0]
    assert place.name == "gross" and "no `return`" in place.why


def test_jests_words_for_a_wrong_value_are_no_syntax_error():
    files = {path: text.replace("return net", "net") for path, text in PROJECTS["typescript"].items()}
    message = "expect(received).toBe(expected) Expected: 12 Received: undefined"
    places = causes_among(Clue(message, [("src/cart.test.ts", 5)]), files.items())
    assert "no `return`" in places[0].why and "src/cart.test.ts" not in [place.file for place in places]


@pytest.mark.parametrize("language", UNSET)
def test_a_member_that_is_never_set_leads_to_the_constructor(language):
    message, constructor = UNSET[language]
    files = list(PROJECTS[language].items())[1:]
    place = causes_among(Clue(message, [(files[0][0], 13)]), files)[0]
    assert place.name == constructor and "does not set `items`" in place.why
