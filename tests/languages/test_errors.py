import pytest

from loopwatch.analysis.causes.symptoms import read_symptoms


@pytest.mark.parametrize(
    ("message", "member", "type_name"),
    [
        ("undefined method `totl' for #<Cart:0x00007fc9cc70a678>", "totl", "Cart"),
        ("undefined method 'full?' for an instance of Shop::Cart", "full", "Cart"),
        ("undefined method `make' for Cart:Class", "make", "Cart"),
        ("undefined method `empty?' for nil:NilClass", "empty", None),
        (r"Call to undefined method App\Cart::totl()", "totl", "Cart"),
        (r"Undefined property: App\Cart::$rows", "rows", "Cart"),
        ("'Cart' does not contain a definition for 'Totl'", "Totl", "Cart"),
    ],
)
def test_a_missing_member(message, member, type_name):
    symptoms = read_symptoms(message, "")
    assert (symptoms.missing, symptoms.is_member, symptoms.type_name) == (member, True, type_name)


@pytest.mark.parametrize(
    ("message", "type_name"),
    [
        (r"Typed property App\Cart::$rows must not be accessed before initialization", "Cart"),
        ("lateinit property rows has not been initialized", None),
    ],
)
def test_a_member_that_is_not_initialised_is_unset_and_not_missing(message, type_name):
    symptoms = read_symptoms(message, "")
    assert (symptoms.missing, symptoms.about_unset, symptoms.type_name) == (None, True, type_name)


@pytest.mark.parametrize(
    "message",
    [
        "undefined local variable or method `Rate' for main:Object",
        "undefined method `Rate' for main:Object",
        "uninitialized constant Shop::Rate",
        r"Call to undefined function App\Rate()",
        r'Class "App\Rate" not found',
        "The name 'Rate' does not exist in the current context",
        "The type or namespace name 'Rate' could not be found",
        "Unresolved reference: Rate",
        "Unresolved reference 'Rate'.",
    ],
)
def test_an_undefined_name(message):
    symptoms = read_symptoms(message, "")
    assert (symptoms.missing, symptoms.is_undefined, symptoms.about_unset) == ("Rate", True, False)
