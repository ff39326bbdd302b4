import orjson
import pytest
from prometheus_client import Histogram

from loopwatch.client.decoding import decode_output
from loopwatch.events.outputs import KnownFix, Notice
from loopwatch.processor.metrics import _PROCESSING_BUCKETS_S, Metrics
from tests.driver import Driver, clean, failure


def counted(outputs, metrics=None):
    metrics = metrics or Metrics()
    metrics.count_event(None, list(outputs), 0.0)
    return metrics


@pytest.mark.parametrize(
    ("output", "name", "labels"),
    [
        (Notice(kind="wrong_copy", file=None, message=""), "notices", {"kind": "wrong_copy"}),
        (
            KnownFix(when="before", problem="", fix="", sessions=2, message=""),
            "known_fixes",
            {"when": "before"},
        ),
    ],
)
@pytest.mark.parametrize("mode", ["advised", "shadow"])
def test_what_was_told_is_counted_apart_from_what_was_not(output, name, labels, mode):
    output.shadow = mode == "shadow"
    registry = counted([output]).registry

    for label in ("advised", "shadow"):
        count = registry.get_sample_value(f"loopwatch_{name}_total", labels | {"mode": label})
        assert count == (label == mode)


def test_a_session_is_stuck_from_its_advice_until_it_passes():
    driver, metrics, counts = Driver(), Metrics(), []
    for event in (*[failure()] * 4, clean()):
        outputs = (decode_output(orjson.dumps(output)) for output in driver.send(event))
        counts.append(len(counted(outputs, metrics).open_loops()))

    assert counts == [0, 0, 1, 1, 0]


def test_reminders_are_no_further_hand_overs():
    outputs = Driver().send(*[failure()] * 40)
    registry = counted(decode_output(orjson.dumps(output)) for output in outputs).registry

    assert [output.get("strategy") for output in outputs].count("human_review") > 1
    labels = {"kind": "same_error", "mode": "advised"}
    assert registry.get_sample_value("loopwatch_handovers_total", labels) == 1


def test_durations_are_served_as_the_librarys_own_histogram_would_serve_them():
    metrics = Metrics()
    expected = Histogram("loopwatch_processing_seconds", "", buckets=_PROCESSING_BUCKETS_S, registry=None)
    for took_s in (0.00001, 0.0001, 0.003, 0.5, 60):
        metrics.count_event(None, [], took_s)
        expected.observe(took_s)

    (family,) = expected.collect()
    for name, labels, value, *_ in family.samples:
        assert name.endswith("_created") or metrics.registry.get_sample_value(name, labels) == value
