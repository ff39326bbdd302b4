"""OAUTHBEARER on the real broker, with a token server on loopback and a stand-in for AWS's signer."""

import asyncio
import base64
import json
import logging
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from loopwatch import Client, KafkaSettings, KafkaUnavailableError, LoopwatchError, RetryHint
from loopwatch.kafka.connection import connection_options, wait_for_kafka
from loopwatch.kafka.tokens import TokenError, shared_tokens
from tests.kafka.commands import flags
from tests.kafka.records import failure
from tests.kafka.secured.cluster import PASSWORD, documented_rights

SIGNER = "aws_msk_iam_sasl_signer.MSKAuthTokenProvider"


def unsigned_token(user, scope, lifetime_s):
    parts = {"alg": "none"}, {"sub": user, "scope": scope, "exp": time.time() + lifetime_s}
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )


class TokenPage(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        user, secret = (
            base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode().split(":")
        )
        is_known = (secret, form["grant_type"]) == (PASSWORD, "client_credentials")
        server.granted.append(unsigned_token(user, form.get("scope", "other"), server.lifetime_s))
        self.send_response(server.status if is_known else 401)
        self.end_headers()
        self.wfile.write(
            json.dumps({"access_token": server.granted[-1], "expires_in": server.lifetime_s}).encode()
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def server(cluster, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(cluster.folder / "ca.crt"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shared_tokens.cache_clear()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "broker.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenPage) as made:
        made.socket = tls.wrap_socket(made.socket, server_side=True)
        made.granted, made.status, made.lifetime_s = [], 200, 600
        threading.Thread(target=made.serve_forever, args=(0.02,), daemon=True).start()
        yield made
        made.shutdown()


def oauth(cluster, server, user="agent", prefix="loopwatch", **changes):
    url = f"https://127.0.0.1:{server.server_port}/token"
    fields = {"sasl_mechanism": "OAUTHBEARER", "oauth_token_url": url, "oauth_scope": "kafka"}
    return KafkaSettings(**cluster.login(user, prefix, **fields | changes))


async def test_a_client_logs_in_with_one_token_which_is_never_logged(cluster, server, caplog):
    caplog.set_level(logging.DEBUG)
    prefix = await cluster.install(agent=documented_rights("publisher", "subscriber"))
    kafka = oauth(cluster, server, prefix=prefix, oauth_extensions="logicalCluster=lkc-1, identityPoolId=p=2")

    async with Client.from_settings(kafka) as client, client.subscribe():
        await client.publish(failure("s"))

    (token,) = server.granted
    assert token not in caplog.text and PASSWORD not in caplog.text
    tokens = connection_options(kafka)["sasl_oauth_token_provider"]
    assert tokens.extensions() == {"logicalCluster": "lkc-1", "identityPoolId": "p=2"}


async def test_a_processor_goes_on_after_its_token_has_expired(cluster, server, start_processor):
    server.lifetime_s = 5
    prefix = await cluster.install(processor=documented_rights("processor"))
    kafka = oauth(cluster, server, "processor", prefix)
    worker = start_processor(*flags(vars(kafka)), kafka=kafka)

    async with Client(cluster.broker.address, prefix) as client, client.subscribe() as outputs:
        for session_id, pause_s in (("before", server.lifetime_s), ("after", 0)):
            await client.publish(failure(session_id))
            hint = await anext(outputs)
            assert (type(hint), hint.session_id) == (RetryHint, session_id)
            await asyncio.sleep(pause_s)

    assert len(server.granted) > 1
    await asyncio.to_thread(worker.wait_until_healthy)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"sasl_password_file": None, "sasl_password": "wrong"},
            "refused the client 'agent' with status 401",
        ),
        ({"oauth_scope": "mail"}, "refused the token: .*insufficient_scope"),
        ({"oauth_token_url": "http://127.0.0.1/token"}, "must start with https://"),
        ({"oauth_token_url": None}, "needs either --oauth-token-url or --aws-region"),
        ({"oauth_extensions": "a"}, "takes NAME=VALUE pairs"),
        ({"sasl_mechanism": "PLAIN"}, "need --sasl-mechanism OAUTHBEARER"),
    ],
)
async def test_what_waiting_cannot_mend_is_named_at_once(cluster, server, changes, cause):
    with pytest.raises(LoopwatchError, match=cause):
        await wait_for_kafka(oauth(cluster, server, **changes), timeout_s=5)


async def test_a_token_server_that_is_down_is_waited_for(cluster, server):
    server.status = 503
    with pytest.raises(KafkaUnavailableError, match="status 503"):
        await wait_for_kafka(oauth(cluster, server), timeout_s=0)

    server.status = 200
    await wait_for_kafka(oauth(cluster, server), timeout_s=30)


async def test_a_token_that_cannot_be_renewed_is_used_until_it_expires(cluster, server, monkeypatch):
    tokens = connection_options(oauth(cluster, server))["sasl_oauth_token_provider"]
    first, server.status = await tokens.token(), 503

    def skip(seconds):
        monkeypatch.setattr(
            "loopwatch.kafka.tokens.time", SimpleNamespace(time=lambda: time.time() + seconds)
        )

    skip(0.9 * server.lifetime_s)
    assert (await tokens.token(), len(server.granted)) == (first, 2)
    skip(server.lifetime_s)
    with pytest.raises(TokenError, match="status 503"):
        await tokens.token()


async def test_msk_takes_its_token_from_the_signer_of_aws(cluster, server, monkeypatch):
    no_user = dict.fromkeys(("oauth_token_url", "oauth_scope", "sasl_username", "sasl_password_file"))
    regions = []

    def sign(region):
        regions.append(region)
        return unsigned_token("agent", "kafka", 900), (time.time() + 900) * 1000

    monkeypatch.setitem(sys.modules, SIGNER, None)
    with pytest.raises(LoopwatchError, match="needs the msk extra"):
        await wait_for_kafka(oauth(cluster, server, aws_region="eu-west-2", **no_user), timeout_s=0)

    monkeypatch.setitem(sys.modules, SIGNER, SimpleNamespace(generate_auth_token=sign))
    for _ in range(2):
        await wait_for_kafka(oauth(cluster, server, aws_region="eu-west-1", **no_user), timeout_s=0)
    assert regions == ["eu-west-1"]
