"""Logging to stderr, as text or JSON, with secrets masked and control characters escaped."""

import json
import logging
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from loopwatch.analysis.secrets import mask_secrets
from loopwatch.settings import setting

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_REPEAT_AFTER_S = 30


@dataclass(frozen=True)
class LogSettings:
    log_level: str = setting(
        "info", "The least severe messages that are logged.", choices=("debug", "info", "warning", "error")
    )
    log_format: str = setting(
        "text", "Lines for people, or one JSON object a line.", choices=("text", "json")
    )


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        head = "{time} {level:<7} {logger}: {message}".format_map(fields)
        # Indented, so that no line of an exception's text can pass for a log record.
        traceback = (
            [f"    {line}" for line in fields["traceback"].split("\n")] if "traceback" in fields else []
        )
        return "\n".join(_CONTROL.sub(_escape, line) for line in (head, *traceback))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record))


class _RareRetries(logging.Filter):
    """While a broker is away, aiokafka logs the same few errors ten times a second."""

    def __init__(self) -> None:
        super().__init__()
        # By the line of aiokafka that logs it.
        self._logged_s: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.ERROR or not record.name.startswith("aiokafka"):
            return True
        origin = record.pathname, record.lineno
        if 0 <= record.created - self._logged_s.get(origin, 0) < _REPEAT_AFTER_S:
            return False
        self._logged_s[origin] = record.created
        return True


def configure_logging(settings: LogSettings) -> None:
    """Send all logging, that of libraries and warnings too, through one masking handler."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else TextFormatter())
    if settings.log_level != "debug":
        handler.addFilter(_RareRetries())
    logging.basicConfig(level=settings.log_level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)


def _fields(record: logging.LogRecord) -> dict[str, str]:
    try:
        message = record.getMessage()
    except (TypeError, ValueError, KeyError):
        # Left to `logging`, the fault would be reported with the arguments unmasked.
        message = f"{record.msg} (its arguments do not fit)"
    fields = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": mask_secrets(message),
    }
    exception = logging.Formatter().formatException(record.exc_info) if record.exc_info else None
    if traceback := "\n".join(filter(None, (exception, record.stack_info))):
        fields["traceback"] = mask_secrets(traceback)
    return fields


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
