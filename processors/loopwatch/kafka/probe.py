"""Tries one connection, and names the cause when it fails.

aiokafka's clients report every failure as "unable to bootstrap". Kafka itself just hangs up on a client
that speaks the wrong protocol, as does a proxy whose broker is down. To tell these apart, the probe asks
the same address again in the other protocols, without credentials.
"""

import asyncio
import os
import ssl
from typing import Any

from aiokafka import errors
from aiokafka.conn import OAuthAuthenticator, collect_hosts, create_conn
from aiokafka.protocol.admin import SaslAuthenticateRequest, SaslHandShakeRequest
from aiokafka.protocol.metadata import MetadataRequest

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.tokens import TokenError

_TIMEOUT_MS = 10_000
# aiokafka raises the last two when something other than Kafka answers.
_FAILURES = (OSError, errors.KafkaError, ValueError, AssertionError)


class KafkaUnavailableError(LoopwatchError):
    """Kafka is not there now. Trying again later may work."""

    def __init__(self, broker: str, reason: str) -> None:
        super().__init__(
            f"Cannot reach Kafka at {broker} ({reason}). Check --broker, or start one with `loopwatch up`."
        )
        self.reason = reason


async def probe(options: dict[str, Any]) -> None:
    """Return as soon as one of the addresses lets this client in."""
    security = dict(options)
    addresses = security.pop("bootstrap_servers")
    attempts = [asyncio.create_task(_try(address, security)) for address in addresses]
    failures = []
    try:
        for attempt in asyncio.as_completed(attempts):
            if (failure := await attempt) is None:
                return
            failures.append(failure)
    finally:
        for task in attempts:
            task.cancel()
    raise min(failures, key=lambda failure: isinstance(failure, KafkaUnavailableError))


async def _try(address: str, security: dict[str, Any]) -> LoopwatchError | None:
    try:
        if not (await _ask(address, security, MetadataRequest([]))).brokers:
            raise errors.KafkaConnectionError("it names no broker")
    except TokenError as error:
        if error.is_final:
            return LoopwatchError(f"Cannot get a token for Kafka at {address}: {error.reason}.")
        return KafkaUnavailableError(address, f"no token: {error.reason}")
    except _FAILURES as error:
        cause = error.__cause__ if isinstance(error.__cause__, ssl.SSLError) else error
        refusal = await _token_refusal(address, security) if "sasl_oauth_token_provider" in security else None
        refusal = refusal or _stated_refusal(cause, security)
        if refusal is None and isinstance(cause, ssl.SSLError | ConnectionResetError | errors.KafkaError):
            refusal = await _protocol_mismatch(address, security)
        if refusal:
            return LoopwatchError(f"Kafka at {address} {refusal}")
        return KafkaUnavailableError(address, _reason(cause, security))
    return None


async def _ask(address: str, security: dict[str, Any], *requests: object) -> Any:
    """Return the answer to the last request."""
    [(host, port, _)] = collect_hosts([address])
    connection = await create_conn(
        host, port, client_id="loopwatch", request_timeout_ms=_TIMEOUT_MS, **security
    )
    try:
        return [await connection.send(request) for request in requests][-1]
    finally:
        connection.close()


def _stated_refusal(error: BaseException, security: dict[str, Any]) -> str | None:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return f"has a certificate that is not trusted ({cause}). Check --tls-ca-file and the host's name."
    if isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or ""):
        return f"refused the TLS connection ({error.reason}). Check the client certificate, --tls-cert-file."
    if isinstance(error, errors.SaslAuthenticationFailed):
        return f"refused the user name or password of {security['sasl_plain_username']!r}."
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return f"does not offer {security['sasl_mechanism']}. Choose another --sasl-mechanism."
    if isinstance(error, errors.IllegalSaslStateError):
        return "takes no SASL login on this port. Leave out the --sasl options."
    return None


async def _token_refusal(address: str, security: dict[str, Any]) -> str | None:
    """aiokafka takes any answer to a token for a welcome, so this logs in again and reads the answer."""
    tls = security.get("ssl_context")
    step = OAuthAuthenticator(sasl_oauth_token_provider=security["sasl_oauth_token_provider"]).step
    try:
        login, _ = await step(None)
        answer = await _ask(
            address,
            {"security_protocol": "SSL", "ssl_context": tls} if tls else {},
            SaslHandShakeRequest("OAUTHBEARER"),
            SaslAuthenticateRequest(login),
        )
    except _FAILURES:
        return None
    reason = answer.error_message or answer.sasl_auth_bytes.decode(errors="replace")
    return f"refused the token: {reason:.300}" if reason else None


async def _protocol_mismatch(address: str, security: dict[str, Any]) -> str | None:
    tls = security.get("ssl_context")
    handshake = SaslHandShakeRequest("PLAIN")
    try:
        if tls:
            await _ask(address, {}, handshake)
            return "does not use TLS on this port. Leave out the --tls options."
        await _ask(
            address, {"security_protocol": "SSL", "ssl_context": ssl.create_default_context()}, handshake
        )
    except ssl.SSLCertVerificationError:
        return "expects TLS. Give --tls-ca-file."
    except _FAILURES:
        pass
    else:
        return "expects TLS. Give --tls."
    if "sasl_mechanism" in security:
        return None
    try:
        answer = await _ask(address, security, handshake)
    except _FAILURES:
        return None
    if answer.enabled_mechanisms:
        offered = ", ".join(sorted(answer.enabled_mechanisms))
        return f"expects a login. Give --sasl-mechanism ({offered}), --sasl-username and a password."
    return None


def _reason(error: BaseException, security: dict[str, Any]) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {error.reason}"
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionResetError):
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    if isinstance(error, OSError) and not isinstance(error, ConnectionResetError):
        return "no address of that host accepts the connection"
    return "it hung up" + ("; it may want another client certificate" if "ssl_context" in security else "")
