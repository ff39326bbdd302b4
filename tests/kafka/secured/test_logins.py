import logging

import pytest

from loopwatch import Client, KafkaSettings, LoopwatchError
from tests.kafka.commands import flags, run
from tests.kafka.records import failure, read_all
from tests.kafka.secured.cluster import PASSWORD, documented_rights

NO_LOGIN = {"sasl_mechanism": None, "sasl_username": None, "sasl_password_file": None}
CERTIFICATE = {"tls_cert_file": "agent.crt", "tls_key_file": "agent.key", "tls_key_password_file": "password"}


def settings(cluster, listener, changes, prefix="loopwatch"):
    files = {name: cluster.folder / value for name, value in changes.items() if value and "_file" in name}
    return KafkaSettings(**cluster.login("agent", prefix, broker=cluster.address(listener)) | changes | files)


@pytest.mark.parametrize(
    ("listener", "changes"),
    [
        ("TLS", NO_LOGIN),
        ("MUTUAL", NO_LOGIN | CERTIFICATE),
        ("SASL", {"sasl_mechanism": "PLAIN"}),
        ("SASL", {"sasl_mechanism": "SCRAM-SHA-256"}),
        ("SASL", {"sasl_password_file": None, "sasl_password": PASSWORD}),
        ("BARE", {"tls_ca_file": None, "allow_sasl_without_tls": True}),
    ],
)
async def test_good_credentials_work_and_are_not_logged(cluster, caplog, listener, changes):
    caplog.set_level(logging.DEBUG)
    prefix = await cluster.install(agent=documented_rights("publisher", "subscriber"))
    kafka = settings(cluster, listener, changes, prefix)

    async with Client.from_settings(kafka) as client:
        await client.publish(failure("s"))
        assert [one async for one in client.subscribe(from_beginning=True, follow=False)] == []

    assert len(await read_all(KafkaSettings(cluster.broker.address), f"{prefix}.envelopes")) == 1
    assert caplog.text
    assert PASSWORD not in caplog.text + repr(kafka)


WRONG = {"sasl_password_file": None, "sasl_password": f"not-{PASSWORD}"}
STRANGER = {"tls_cert_file": "stranger.crt", "tls_key_file": "stranger.key"}


@pytest.mark.parametrize(
    ("listener", "changes", "cause"),
    [
        ("SASL", WRONG, "refused the user name or password of 'agent'"),
        ("SASL", WRONG | {"sasl_mechanism": "PLAIN"}, "refused the user name or password"),
        ("SASL", {"sasl_username": "nobody"}, "refused the user name or password of 'nobody'"),
        ("SASL", {"tls_ca_file": "stranger.crt"}, "certificate that is not trusted"),
        ("SASL", {"tls_ca_file": None, "tls": True}, "certificate that is not trusted"),
        ("SASL", NO_LOGIN, "expects a login"),
        ("SASL", {"sasl_password_file": "absent"}, "Cannot read the password file"),
        ("TLS", NO_LOGIN | {"tls_ca_file": None}, "expects TLS"),
        ("TLS", NO_LOGIN | {"tls_ca_file": "password"}, "holds no PEM certificate"),
        ("TLS", {}, "takes no SASL login"),
        ("PLAINTEXT", NO_LOGIN, "does not use TLS"),
        ("MUTUAL", NO_LOGIN, "client certificate"),
        ("MUTUAL", NO_LOGIN | STRANGER, "client certificate"),
        ("MUTUAL", NO_LOGIN | CERTIFICATE | {"tls_key_password_file": None}, "key's password is wrong"),
        (
            "BARE",
            {"tls_ca_file": None, "allow_sasl_without_tls": True, "sasl_mechanism": "PLAIN"},
            "not offer",
        ),
    ],
)
async def test_a_refusal_is_one_line_with_its_cause(cluster, caplog, listener, changes, cause):
    kafka = settings(cluster, listener, changes)

    with pytest.raises(LoopwatchError, match=cause) as refusal:
        await Client.from_settings(kafka).__aenter__()
    result = await run(kafka, "dead-letters")

    assert result.exit_code == 1
    assert cause in result.output
    assert len(result.output.splitlines()) == 1
    assert PASSWORD not in f"{refusal.value}{result.output}"
    assert caplog.text == ""


async def test_the_certificate_must_be_for_the_hosts_name(cluster):
    kafka = KafkaSettings(**cluster.login("agent", broker=f"localhost:{cluster.ports['SASL']}"))

    assert "Hostname mismatch" in (await run(kafka, "doctor")).output


def test_sasl_without_tls_needs_an_opt_in(cluster):
    with pytest.raises(LoopwatchError, match="--allow-sasl-without-tls"):
        settings(cluster, "BARE", {"tls_ca_file": None})


@pytest.mark.parametrize(
    ("listener", "changes", "cause"),
    [("SASL", WRONG, "refused the user name or password"), ("MUTUAL", NO_LOGIN, "client certificate")],
)
def test_a_processor_that_is_refused_ends(cluster, start_processor, listener, changes, cause):
    kafka = settings(cluster, listener, changes)
    worker = start_processor(*flags(vars(kafka)), "--log-level=warning", kafka=kafka)

    assert worker.wait(30) == 1
    [line] = worker.log.splitlines()
    assert cause in line
    assert PASSWORD not in line
