"""Event times: read in several spellings, written in one."""

from datetime import UTC, datetime

from loopwatch.events.bad_input import BadInputError, Cause

# As seconds this is the year 5138, as milliseconds 1973.
_MILLISECONDS_FROM = 1e11
_EARLIEST_S = datetime(1, 1, 2, tzinfo=UTC).timestamp()
_LATEST_S = datetime(9999, 12, 30, tzinfo=UTC).timestamp()


def parse_timestamp(value: str | float) -> float:
    """Return epoch seconds for ISO 8601 text (no zone: UTC), epoch seconds or epoch milliseconds."""
    try:
        seconds = _from_text(value) if isinstance(value, str) else _from_number(value)
    except ValueError:
        seconds = float("nan")
    if not _EARLIEST_S <= seconds <= _LATEST_S:
        raise BadInputError(Cause.WRONG_TYPE, f"`timestamp` is not ISO 8601 or epoch time: {value!r:.60}")
    return seconds


def _from_number(value: float) -> float:
    return value / 1000 if value >= _MILLISECONDS_FROM else value


def _from_text(text: str) -> float:
    if text.replace(".", "", 1).isdigit():
        return _from_number(float(text))
    moment = datetime.fromisoformat(text.upper())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def to_datetime(timestamp_s: float) -> datetime:
    return datetime.fromtimestamp(min(max(timestamp_s, _EARLIEST_S), _LATEST_S), UTC)
