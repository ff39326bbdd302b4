"""A short `make chaos`."""

import dataclasses

from benchmarks.chaos.run import Plan, run

SHORT = Plan(
    faults=("kill", "resend", "freeze", "abort_transaction", "kill_broker", "wrong_clock", "kill_and_wipe"),
    events=7000,
    round_trips_ms=(5, 20, 50),
    load_s=5,
    group_timeout_s=3,
)


def test_nothing_is_lost_under_faults(tmp_path):
    verdict = run(SHORT, tmp_path)
    assert verdict.lost_nothing, verdict


def test_outputs_are_lost_without_the_guards(tmp_path):
    plan = dataclasses.replace(
        SHORT, faults=("reject_outputs",), events=1500, guards=False, recreates_topics=False
    )
    assert run(plan, tmp_path).outputs.missing > 0
