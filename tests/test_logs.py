import json
import logging
import warnings

import pytest

from loopwatch.logs import LogSettings, configure_logging
from tests.analysis.secrets.samples import KEY_LINES, PASSWORD, TOKENS, key_block

log = logging.getLogger("some.library")
HOSTILE = "a\x1b[2J\x1b]0;title\x07\r\x9b\u202e\u2028\ud800\nforged record"


@pytest.fixture(params=["text", "json"])
def log_format(request):
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    yield request.param
    logging.captureWarnings(False)
    root.handlers[:] = handlers
    root.setLevel(level)


@pytest.fixture
def logged(log_format, capsys):
    def run(action):
        configure_logging(LogSettings(log_format=log_format))
        action()
        return capsys.readouterr().err

    return run


def log_failure(text):
    try:
        try:
            raise KeyError(f"postgres://ann:{PASSWORD}@db")
        except KeyError as cause:
            raise ValueError(text) from cause
    except ValueError:
        log.exception("could not connect")


def test_messages_and_their_arguments_are_masked(logged):
    text = logged(lambda: log.info("using %s and %r", TOKENS["github"], {"sasl_password": PASSWORD}))
    assert "using REDACTED and {'sasl_password': 'REDACTED'}" in text


def test_exceptions_and_their_causes_are_masked(logged):
    text = logged(lambda: log_failure("\n".join(key_block())))
    assert "postgres://ann:REDACTED@db" in text
    assert "ValueError" in text
    assert not any(secret in text for secret in [PASSWORD, *KEY_LINES])


def test_warnings_are_masked(logged):
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        text = logged(lambda: warnings.warn(f"password={PASSWORD}", stacklevel=1))
    assert "password=REDACTED" in text


def test_arguments_that_do_not_fit_are_left_out(logged):
    text = logged(lambda: log.info("port %d", PASSWORD))
    assert "do not fit" in text
    assert PASSWORD not in text


def test_a_message_stays_one_inert_line(logged):
    text = logged(lambda: log.warning("bad record: %s", HOSTILE))
    assert text.removesuffix("\n").isprintable()
    assert "forged record" in text


def test_no_line_of_an_exception_passes_for_a_record(logged):
    first, *rest = logged(lambda: log_failure(HOSTILE)).removesuffix("\n").split("\n")
    assert all(line.isprintable() for line in [first, *rest])
    assert all(line.startswith("    ") for line in rest)


@pytest.mark.parametrize("log_format", ["json"], indirect=True)
def test_a_json_record_has_its_fields(logged):
    record = json.loads(logged(lambda: log_failure("no route")))
    assert record.keys() == {"time", "level", "logger", "message", "traceback"}
    assert (record["level"], record["logger"]) == ("error", "some.library")
    assert record["traceback"].endswith("ValueError: no route")


def test_messages_below_the_level_are_dropped(logged):
    assert logged(lambda: log.debug("detail")) == ""


def test_an_outage_of_kafka_does_not_flood_the_log(logged, caplog):
    # An earlier test may have run a command that quiets this logger.
    caplog.set_level(logging.NOTSET, logger="aiokafka")

    def retry():
        for _ in range(50):
            logging.getLogger("aiokafka").error("no connection")
            logging.getLogger("aiokafka.consumer").error("no fetch")
            log.error("another's")

    text = logged(retry)
    assert [text.count(words) for words in ("no connection", "no fetch", "another's")] == [1, 1, 50]
