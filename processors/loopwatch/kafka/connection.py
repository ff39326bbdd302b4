"""Turns settings into a connection, and waits for Kafka to be there."""

import asyncio
import contextlib
import logging
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError, NodeNotReadyError

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.probe import KafkaUnavailableError, probe
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.kafka.tokens import shared_tokens

log = logging.getLogger(__name__)
# Where nobody has set up logging, aiokafka would print each of its retries beside our one line.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())

_REMIND_EVERY_S = 30
_RETRY_EVERY_S = 0.5


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for any aiokafka client. They hold the password: never log them."""
    options: dict[str, Any] = {"bootstrap_servers": settings.addresses, "security_protocol": "PLAINTEXT"}
    if settings.uses_tls:
        options |= {"security_protocol": "SSL", "ssl_context": _tls_context(settings)}
    if settings.sasl_mechanism:
        logging.getLogger("aiokafka.conn").addFilter(_holds_no_login)
        password = _secret(settings.sasl_password, settings.sasl_password_file)
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": password,
        }
        if settings.sasl_mechanism == "OAUTHBEARER":
            options["sasl_oauth_token_provider"] = shared_tokens(settings, password or "")
    return options


async def wait_for_kafka(
    settings: KafkaSettings, timeout_s: float | None = None, say: Callable[[str], object] = log.warning
) -> None:
    """Return once a broker lets this client in; `timeout_s=0` tries once.

    Raise KafkaUnavailableError when the time is up, and LoopwatchError at once for what waiting cannot
    mend, such as a wrong password or an untrusted certificate.
    """
    options = connection_options(settings)
    started = next_reminder = time.monotonic()
    while True:
        try:
            return await probe(options)
        except KafkaUnavailableError as error:
            now = time.monotonic()
            if timeout_s is not None and now - started >= timeout_s:
                raise
            if now >= next_reminder:
                say(f"Waiting for Kafka at {settings.broker} ({error.reason})")
                next_reminder = now + _REMIND_EVERY_S
        await asyncio.sleep(_RETRY_EVERY_S)


@contextlib.asynccontextmanager
async def admin_client(settings: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(client_id="loopwatch", **connection_options(settings))
    try:
        with kafka_errors(settings):
            await admin.start()
            yield admin
    finally:
        await admin.close()


@contextlib.contextmanager
def kafka_errors(settings: KafkaSettings) -> Iterator[None]:
    """Give aiokafka's errors one line each. Those that may pass become KafkaUnavailableError."""
    try:
        yield
    except TimeoutError as error:
        raise KafkaUnavailableError(settings.broker, "no answer in time") from error
    except KafkaError as error:
        if error.retriable or isinstance(error, KafkaTimeoutError):
            lost = isinstance(error, KafkaConnectionError | NodeNotReadyError)
            raise KafkaUnavailableError(settings.broker, "no connection" if lost else str(error)) from error
        hint = " The rights needed are in docs/kafka.md." if "Authorization" in type(error).__name__ else ""
        raise LoopwatchError(f"Kafka at {settings.broker} refused: {error}.{hint}") from error


def _holds_no_login(record: logging.LogRecord) -> bool:
    """At debug level aiokafka logs every request whole, the one with the password too."""
    return not any(type(argument).__name__.startswith("SaslAuthenticate") for argument in record.args or ())


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise LoopwatchError(f"Cannot use --tls-ca-file {settings.tls_ca_file}: {cause}.") from None
    if settings.tls_cert_file:
        # With None, OpenSSL would prompt on the terminal.
        password = _secret(settings.tls_key_password, settings.tls_key_password_file) or ""
        try:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password)
        except OSError as error:
            unusable = "they are not a PEM certificate and its key, or the key's password is wrong"
            cause = unusable if isinstance(error, ssl.SSLError) else error.strerror
            files = f"{settings.tls_cert_file} with the key in {settings.tls_key_file or 'the same file'}"
            raise LoopwatchError(f"Cannot use --tls-cert-file {files}: {cause}.") from None
    return context


def _secret(value: str | None, file: Path | None) -> str | None:
    if file is None:
        return value
    try:
        secret = Path(file).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise LoopwatchError(f"Cannot read the password file {file}: {cause}.") from None
    if not secret:
        raise LoopwatchError(f"The password file {file} is empty.")
    return secret
