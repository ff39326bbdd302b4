"""What `status` and `incidents` are built from."""

import pytest

from tests.detectors.stuck.steps import advice, crash, failing, passing, repairs
from tests.driver import Driver, bash

STOP = {"tool": "Stop", "actor": "agent", "text": "I could not do it."}


def test_every_step_names_its_loop():
    alerts = advice(*repairs(6))
    assert {alert["loop_id"] for alert in alerts} == {alerts[0]["id"]}


def test_a_silent_loop_still_counts_its_attempts_and_is_given_up_once():
    driver = Driver()
    driver.send(*repairs(9), STOP, STOP, *repairs(1, first=10), STOP, passing(), STOP)
    seen = [(status["attempts"], status["abandoned"]) for status in driver.of_type("loop_status")]
    assert seen[-3:] == [(9, True), (10, False), (10, True)]


def test_a_stop_or_a_proposal_is_no_call():
    proposal = {"tool": "Proposal", "actor": "tool", "proposed": {"tool": "Bash", "command": "pytest -q"}}
    start = {"tool": "SessionStart", "actor": "tool", "input": "compact", "output": ""}
    assert len(advice(*repairs(1), *[STOP, start, proposal, failing()] * 2)) == 1


@pytest.mark.parametrize(
    ("command", "output", "package"),
    [
        ("pip install -e .", "ERROR: No matching distribution found for acme-auth==2.1", "acme-auth"),
        ("npm ci", "npm error notarget No matching version found for @acme/auth@^2.1.0.", "@acme/auth"),
        (
            "npm ci",
            "npm error 404 Not Found - GET https://example.com/npm/acme-auth - Not found",
            "acme-auth",
        ),
        ("cargo build", "error: no matching package named `acme-auth` found", "acme-auth"),
        ("go mod tidy", "go: example.com/auth@v2.1.0: invalid version: unknown revision", "example.com/auth"),
        ("apt-get install acme", "E: Unable to locate package acme", "acme"),
    ],
)
def test_a_package_that_cannot_be_fetched_is_the_environment(command, output, package):
    (alert,) = advice(*[bash(command, output, 1)] * 3)
    assert (alert["kind"], alert["cause"]) == ("environment", f"The package {package} cannot be fetched")


def test_the_cause_is_the_same_in_every_checkout():
    errors = [f"OSError: cannot load /home/{user}/libacme.so after {n}.5s" for n, user in enumerate("ab")]
    first, second = (advice(*[crash(error)] * 3)[0]["cause"] for error in errors)
    assert first == second == "OSError: cannot load libacme.so after <duration>"
