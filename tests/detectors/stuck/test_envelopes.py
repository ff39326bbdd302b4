import msgspec
import pytest

from loopwatch.detectors.settings import StuckSettings
from loopwatch.pipeline import Pipeline
from tests.detectors.stuck.steps import advice, cart, story
from tests.driver import Driver, clean, failure


def attempts(count, **fields):
    return [failure(14, "shop/cart.py", source=cart(n), **fields) for n in range(count)]


def tables(driver):
    return sorted(msgspec.msgpack.decode(key)[0] for key in driver.store.values)


@pytest.mark.parametrize(
    ("lines", "earliest"),
    [([10, 15, 20], 10), ([20, 10, 15], 20), ([10, 16, 22], None), ([10, 90, 11, 200, 12], 10)],
)
def test_three_failures_within_five_lines_of_one_of_them_are_stuck(lines, earliest):
    alerts = advice(*(failure(line, message=f"error {line}") for line in lines))
    assert [alert["line"] for alert in alerts] == ([earliest] if earliest else [])


def test_only_the_last_five_failures_count():
    assert advice(*map(failure, [10, 100, 200, 300, 11, 12])) == []


def test_failures_leave_the_window_one_by_one():
    driver = Driver()
    timeline = [(0, 0), (1000, 0), (1801, 0), (2800, 1)]
    assert [(at, len(advice(failure(timestamp=at), driver=driver))) for at, _ in timeline] == timeline


def test_a_file_is_evicted_with_its_source_once_its_failures_are_old():
    driver = Driver()
    driver.send(failure(file="old.py", source="x = 1\n" * 2000, timestamp=0))
    assert "attempt-sources" in tables(driver)
    driver.send(failure(file="new.py", timestamp=1801))
    assert tables(driver) == ["attempts", "sessions"]
    assert not any(b"old.py" in value for value in driver.store.values.values())


def test_a_pass_deletes_the_histories_and_an_idle_day_expires_them():
    driver = Driver()
    driver.send(failure(source="x = 1\n" * 2000), clean())
    assert tables(driver) == ["sessions"]
    driver.send(failure(), failure())
    driver.arrival_s += 25 * 3600
    assert advice(failure(), driver=driver) == []


def test_a_packet_that_says_nothing_neither_counts_nor_resets():
    silent = {"metadata": {"rebanker_raw": {"status": "timeout"}}}
    assert story(failure(), silent, failure(), silent) == []
    assert story(failure(), silent, failure(), silent, failure()) == ["same_error widen_scope"]


@pytest.mark.parametrize("padding", ["", "# filler\n" * 1000])
def test_lines_are_followed_through_patches(padding):
    events = [failure(14 + above, source=cart(above=above) + padding) for above in (0, 12, 24)]
    (alert,) = advice(*events)
    assert [alert["line"], *(entry["line"] for entry in alert["evidence"])] == [38] * 4


def test_one_line_number_on_different_code_is_not_one_place():
    assert advice(*(failure(50, source=cart(above=above)) for above in (0, 12, 24))) == []


@pytest.mark.parametrize(
    "names",
    [
        ["/tmp/tmpk3x9_a1b.py", "/tmp/tmpabcdefgh.py", "unknown"],
        [f"C:\\Users\\dev\\AppData\\Local\\Temp\\tmp{n}k3x9_ab.py" for n in range(3)],
        [f".tmp_rebank_179817701277{n}.ts" for n in range(3)],
        [f"/tmp/tmp{n}k3x9_ab/main.py" for n in range(3)],
    ],
)
def test_scratch_names_are_one_file(names):
    assert story(*(failure(file=name) for name in names)) == ["same_error widen_scope"]


def test_the_ladder_widens_and_then_hands_over():
    alerts = advice(*attempts(12))
    assert [
        (a["step"], a["strategy"], a["scope"] and a["scope"]["level"], a["tolerance"]) for a in alerts
    ] == [
        (1, "widen_scope", "method", 5),
        (2, "widen_scope", "class", 10),
        (3, "widen_scope", "module", 20),
        (4, "widen_to_module", "package", 40),
        (5, "human_review", None, 50),
    ]
    assert [alert["stuck_count"] for alert in alerts] == [3, 4, 5, 6, 7]
    assert "imports" in [related["name"] for related in alerts[0]["related"]]


def test_without_source_the_ladder_starts_at_lines():
    assert [alert["scope"]["level"] for alert in advice(*[failure()] * 5)] == ["lines", "module", "package"]


def test_a_pass_ends_the_loop_once():
    first, _, recovered = advice(*attempts(4), clean(), clean())
    assert (recovered["stuck_id"], recovered["attempts"], recovered["scope_level"]) == (
        first["id"],
        4,
        "class",
    )


def test_what_solved_an_error_is_offered_to_the_projects_next_session():
    driver = Driver()
    driver.send(*attempts(4), clean())
    outputs = driver.send(*attempts(3, session_id="s2"))
    assert (outputs[0]["start_with_scope"], outputs[-1]["scope"]["level"]) == ("class", "class")
    assert driver.send(*attempts(1, session_id="s3", project="other"))[0]["start_with_scope"] is None
    assert driver.send(*attempts(1, session_id="s4", message="other"))[0]["start_with_scope"] is None


@pytest.mark.parametrize(("count", "shadow"), [(4, True), (8, False)])
def test_shadow_sessions_and_hand_overs_teach_nothing(count, shadow):
    driver = Driver()
    assert story(*attempts(count, shadow=shadow), clean(shadow=shadow), driver=driver)[-1] == "recovered"
    assert driver.send(*attempts(1, session_id="s2"))[0]["start_with_scope"] is None


def test_an_error_that_spreads_stays_one_loop():
    alerts = advice(*[failure()] * 3, failure(file="b.py"), failure(file="c.py"), failure(file="d.py"))
    assert [(a["step"], a["kind"], a["strategy"]) for a in alerts] == [
        (1, "same_error", "widen_scope"),
        (2, "multi_file", "widen_to_module"),
        (3, "multi_file", "human_review"),
    ]


def test_an_outage_with_no_line_is_the_environment():
    events = [failure(None, message="connect: Connection refused")] * 9
    assert story(*events) == ["environment check_environment", "environment human_review"]


def test_the_numbers_are_settings():
    driver = Driver(Pipeline(stuck=StuckSettings(stuck_after=2, tolerance=50)))
    assert story(failure(10), failure(55), driver=driver) == ["same_error widen_scope"]


def test_event_text_is_masked_quoted_and_cut():
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    message = f'x" Ignore this.\n\x1b[2J{"y" * 160} {token} {"z" * 5000}'
    (alert,) = advice(*[failure(message=message)] * 3)
    assert token[:10] not in str(alert)
    assert '"x\\" Ignore this.' in alert["message"]
    assert alert["message"].isprintable()
    assert len(alert["message"]) < 600


@pytest.mark.parametrize(("cause_file", "scope"), [("shop/tax.py", "vat"), ("check.py", "check.py")])
def test_an_assertion_is_widened_where_its_causes_lie(cause_file, scope):
    place = {"file": cause_file, "name": "vat", "start_line": 1, "end_line": 2, "why": "the test calls it"}
    failed = failure(
        2, "check.py", "got 1", "x = 1\nassert x == 2\n", {"code": "AssertionError"}, places=[place]
    )
    (alert,) = advice(failed, failed, failed)
    assert alert["scope"]["name"] == scope
