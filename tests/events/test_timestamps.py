import time

import pytest

from loopwatch.events.bad_input import BadInputError
from loopwatch.events.timestamps import parse_timestamp, to_datetime

NOON_S = 1_735_732_800


@pytest.fixture(autouse=True)
def far_from_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "NZST-12")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "value",
    [
        "2025-01-01T12:00:00Z",
        "2025-01-01T12:00:00",
        "2025-01-01 12:00:00.000000000",
        "2025-01-01T13:30:00+01:30",
        NOON_S,
        NOON_S * 1000,
        float(NOON_S),
        str(NOON_S),
        f"{NOON_S}000",
    ],
)
def test_each_spelling_of_one_moment(value):
    assert parse_timestamp(value) == NOON_S


@pytest.mark.parametrize("value", ["", "noon", "01/02/2025", "2025-13-01", "²", 1e30, -1e30, float("nan")])
def test_anything_else_is_bad_input(value):
    with pytest.raises(BadInputError, match="timestamp"):
        parse_timestamp(value)


def test_times_are_written_in_utc_however_far_off():
    assert to_datetime(NOON_S + 0.25).isoformat() == "2025-01-01T12:00:00.250000+00:00"
    assert (to_datetime(-1e30).year, to_datetime(1e30).year) == (1, 9999)
