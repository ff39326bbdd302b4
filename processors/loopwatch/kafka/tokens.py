"""Tokens for SASL OAUTHBEARER: from an OAuth server by client credentials, or signed for Amazon MSK."""

import asyncio
import threading
import time
from functools import cache
from urllib.parse import quote_plus, urlsplit

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from loopwatch.kafka.settings import KafkaSettings

_TIMEOUT_S = 10
_RENEW_AT_SHARE = 0.8
# A processor opens many connections, and an OAuth server may lock out a client that keeps failing.
_PAUSE_AFTER_FAILURE_S = 2.0


class TokenError(KafkaConnectionError):  # type: ignore[misc]
    """To aiokafka's clients it is a failed connection, which they try again."""

    def __init__(self, reason: str, is_final: bool = True) -> None:
        super().__init__(reason)
        self.reason = reason
        # Waiting will not mend it.
        self.is_final = is_final


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300.0


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """One token for all of a process's clients, which run on several threads, until it is nearly spent."""

    def __init__(self, settings: KafkaSettings, secret: str) -> None:
        self._settings = settings
        self._secret = secret
        self._lock = threading.Lock()
        self._latest: str | TokenError = ""
        self._renew_at_s = self._expires_at_s = 0.0

    async def token(self) -> str:
        return await asyncio.to_thread(self._current)

    def extensions(self) -> dict[str, str]:
        pairs = (pair.strip().partition("=") for pair in (self._settings.oauth_extensions or "").split(","))
        return {name: value for name, _, value in pairs if name}

    def _current(self) -> str:
        with self._lock:
            # By the wall clock, which also runs while a laptop sleeps.
            if (now_s := time.time()) >= self._renew_at_s:
                try:
                    grant = self._signed_for_aws() if self._settings.aws_region else self._granted()
                    self._latest, self._expires_at_s = grant.access_token, now_s + grant.expires_in
                    self._renew_at_s = now_s + _RENEW_AT_SHARE * grant.expires_in
                except TokenError as error:
                    self._renew_at_s = time.time() + _PAUSE_AFTER_FAILURE_S
                    # A token that lasts until the next try bridges the server's outage.
                    if self._renew_at_s >= self._expires_at_s:
                        self._latest = error
            if isinstance(self._latest, TokenError):
                raise TokenError(self._latest.reason, self._latest.is_final)
            return self._latest

    def _granted(self) -> _Grant:
        import requests

        settings, url = self._settings, self._settings.oauth_token_url or ""
        server = f"the token server {urlsplit(url).hostname}"
        try:
            answer = requests.post(
                url,
                {"grant_type": "client_credentials", "scope": settings.oauth_scope},
                auth=(quote_plus(settings.sasl_username or ""), quote_plus(self._secret)),
                timeout=_TIMEOUT_S,
                allow_redirects=False,
            )
        except requests.exceptions.SSLError:
            raise TokenError(
                f"TLS to {server} failed; REQUESTS_CA_BUNDLE names certificates to trust"
            ) from None
        except OSError:
            raise TokenError(f"{server} does not answer", is_final=False) from None
        if (status := answer.status_code) != 200:
            is_final = status < 500 and status != 429
            raise TokenError(
                f"{server} refused the client {settings.sasl_username!r} with status {status}", is_final
            )
        try:
            return msgspec.json.decode(answer.content, type=_Grant, strict=False)
        except msgspec.DecodeError:
            raise TokenError(f"the answer of {server} holds no access_token") from None

    def _signed_for_aws(self) -> _Grant:
        try:
            from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
        except ImportError:
            raise TokenError(
                "--aws-region needs the msk extra: pip install '.[msk]' in Loopwatch's folder"
            ) from None
        try:
            token, expiry_ms = generate_auth_token(self._settings.aws_region)
        except Exception as error:  # With no credentials it is an AttributeError.
            raise TokenError(
                f"no AWS credentials could sign one ({type(error).__name__})", is_final=False
            ) from None
        return _Grant(token, expiry_ms / 1000 - time.time())


shared_tokens = cache(Tokens)
