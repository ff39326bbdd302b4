from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from loopwatch.client.decoding import decode_output
from loopwatch.events.outputs import LoopStatus, Recovered, Stuck
from loopwatch.fleet import SILENCE_S, OpenLoops

MISSING = "No module named 'yaml'"
NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def stuck(session, count=3, cause=MISSING, project="shop", strategy="widen_scope"):
    common = {"session_id": session, "project": project, "timestamp": NOON + timedelta(minutes=count)}
    nothing = {"file": None, "line": None, "tolerance": 5, "message": "", "scope": None}
    ids = {"id": f"{session}-{count}", "loop_id": f"loop-{session}", "step": count - 2}
    fields = {"kind": "same_error", "strategy": strategy, "stuck_count": count, "cause": cause}
    return Stuck(**common, **nothing, **ids, **fields, related=[], evidence=[])


def status(session, attempts, abandoned=False):
    when = NOON + timedelta(minutes=attempts)
    return LoopStatus(loop_id=f"loop-{session}", attempts=attempts, abandoned=abandoned, timestamp=when)


def recovered(session):
    return Recovered(stuck_id=f"loop-{session}", file=None, attempts=4, scope_level=None, timestamp=NOON)


def loops_of(*outputs, arrival_s=0):
    loops = OpenLoops()
    for output in outputs:
        loops.add(output, arrival_s)
    return loops


def listed(loops, now_s=0):
    return [(loop.session_id, loop.attempts) for loop in loops.at(now_s)]


def test_sessions_are_listed_by_the_attempts_they_have_spent():
    loops = loops_of(stuck("a"), stuck("b"), stuck("b", 4), status("b", 9))
    assert listed(loops) == [("b", 9), ("a", 3)]
    assert loops.at(0)[0].since == NOON + timedelta(minutes=3)


def test_a_session_leaves_when_it_passes_gives_up_or_falls_silent():
    loops = loops_of(stuck("a"), stuck("b"), stuck("c"), recovered("a"), status("b", 3, abandoned=True))
    assert listed(loops) == [("c", 3)]
    assert listed(loops, SILENCE_S + 1) == []
    loops.add(status("b", 4), 0)
    assert listed(loops) == [("b", 4), ("c", 3)]


def test_an_output_that_comes_again_changes_nothing():
    outputs = [stuck("a"), stuck("a", 4), recovered("a"), stuck("b"), status("b", 3, abandoned=True)]
    assert listed(loops_of(*outputs, outputs[0], outputs[1], outputs[3])) == []


def test_incidents_join_sessions_by_cause_and_rank_by_attempts():
    loops = loops_of(
        *(stuck(f"m{n}", project=f"p{n % 2}") for n in range(3)),
        *(stuck(name, 8, "disk full") for name in "xy"),
        *(stuck(name, 20, "alone") for name in ("z", "z/agent-1")),
        recovered("m0"),
    )
    assert [(i.cause, i.attempts, i.sessions, i.projects, i.stuck_now) for i in loops.incidents(0, 60)] == [
        ("disk full", 16, 2, ["shop"], 2),
        (MISSING, 9, 3, ["p0", "p1"], 2),
    ]
    assert loops.incidents(61, 60) == []


def test_an_alert_of_the_first_release_is_listed():
    example = Path(__file__).parents[1] / "schemas/examples/v1/stuck.json"
    assert len(loops_of(decode_output(example.read_bytes())).at(0)) == 1


def test_only_the_latest_loops_are_kept(monkeypatch):
    monkeypatch.setattr("loopwatch.fleet.MAX_LOOPS", 2)
    assert listed(loops_of(stuck("a"), stuck("b"), stuck("a", 4), stuck("c"))) == [("a", 4), ("c", 3)]


def test_a_missing_package_is_one_incident_in_any_wording():
    fetches = [
        replace(stuck(name, cause=f"The package {name} cannot be fetched"), kind="environment")
        for name in ("acme-auth", "Acme.Auth")
    ]
    imports = [stuck(name, cause="ModuleNotFoundError: No module named 'acme_auth'") for name in "abc"]
    others = ["Error: Cannot find module './acme-auth'", "No module named 'acme_auth.jwt'"]
    loops = loops_of(
        *imports,
        *fetches,
        stuck("d", cause="Error: Cannot find module 'acme-auth'"),
        *(stuck(cause, cause=cause) for cause in others),
    )
    [incident] = loops.incidents(0, 1)
    assert (incident.cause, incident.kind, incident.sessions) == (fetches[0].cause, "environment", 6)
