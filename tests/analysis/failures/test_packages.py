"""A package that cannot be fetched is one cause, whichever tool and project asked for it.

The files in `outputs/packages` are real tools' output, with a local registry that was empty or down.
Paths and two names were changed, and lines with links to documentation were taken out.
"""

from pathlib import Path

import pytest

from loopwatch.analysis.failures import read_failures
from loopwatch.analysis.failures.environment import unfetchable_package
from tests.driver import Driver, bash, edit

RECORDED = {path.stem: path.read_text() for path in Path(__file__).parent.glob("outputs/packages/*.txt")}
PACKAGES = {
    "acme-billing": ("pip", "uv", "cargo", "bundler", "apt"),
    "@acme/billing": ("npm", "pnpm", "yarn"),
    "example.com/acme/billing": ("go",),
    "com.acme:billing": ("maven", "gradle"),
    "acme.billing": ("nuget",),
    "acme/billing": ("composer",),
}
# Their output does not say which package they wanted.
NAMELESS = ["yarn_down", "bundler_down", "nuget_down", "composer_down"]
NAMED = [
    (RECORDED[name], package)
    for name in sorted(RECORDED.keys() - NAMELESS)
    for package, tools in PACKAGES.items()
    if name.split("_")[0] in tools
]
# Other versions' wordings, which are not recordings.
WRITTEN = [
    "** (Mix) No package with name billing (from: mix.exs) in registry",
    "** (Mix) No matching version for billing ~> 2.1 (from: mix.exs) in registry",
    "  \u00d7 No solution found when resolving dependencies:\n"
    "  ╰─▶ Because billing was not found in the\n      package registry and you require billing, we can",
    "npm ERR! code ETARGET\nnpm ERR! notarget No matching version found for billing@^9.0.0.",
    "npm ERR! 404  'billing@*' is not in this registry.",
    'error An unexpected error occurred: "https://packages.example/billing: Not found".',
    "➤ YN0035: │ billing@npm:^2.1.0: Package not found",
    "error: GET https://packages.example/billing - 404",
    'error: failed to select a version for the requirement `billing = "^9"`',
    "E: Package 'billing' has no installation candidate",
    "ERROR:  Could not find a valid gem 'billing' (>= 0) in any repository",
    'Traceback (most recent call last):\n  File "setup.py", line 3, in <module>\n    setup()\n'
    "DistutilsError: Could not find suitable distribution for Requirement.parse('billing')",
]


def alerts(output):
    attempts = [bash("make install", output, 1), edit("agent", "a = 1\n", "a = 2\n", "setup.py")] * 3
    return [each for each in Driver().send(*attempts) if each["type"] == "stuck"]


def test_every_tool_has_a_recording():
    assert {name.split("_")[0] for name in RECORDED} == set().union(*PACKAGES.values())


@pytest.mark.parametrize(("output", "package"), [*NAMED, *((text, "billing") for text in WRITTEN)])
def test_the_cause_is_the_package_and_no_file_is_blamed(output, package):
    alert = alerts(output)[0]
    assert (alert["kind"], alert["cause"]) == ("environment", f"The package {package} cannot be fetched")
    assert (alert["strategy"], alert["file"], alert["related"]) == ("check_environment", None, [])


@pytest.mark.parametrize("name", NAMELESS)
def test_a_registry_that_is_down_is_an_outage(name):
    assert alerts(RECORDED[name])[0]["kind"] == "environment"


@pytest.mark.parametrize(
    "output",
    [
        "AssertionError: assert 'No matching distribution found for billing' in ''",
        "[WARNING] Could not transfer artifact com.acme:billing:pom:2.1 from/to mirror",
        "error: could not find cart.py:12: no such line",
        'Error: Get "http://localhost/cart": EOF',
    ],
)
def test_what_only_resembles_that(output):
    assert unfetchable_package(output) is None


def test_tests_that_ran_have_the_last_word():
    assert not any(f.tool == "packages" for f in read_failures(RECORDED["pip"] + "3 passed in 0.1s\n"))
    [failure] = read_failures(RECORDED["pip"] + "FAILED tests/test_cart.py::test_total - assert 1 == 2\n")
    assert failure.test == "test_total"
