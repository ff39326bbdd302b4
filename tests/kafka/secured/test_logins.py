import asyncio
import contextlib
import json
import logging
import subprocess
import sys
import time

import pytest

from benchmarks.rig.worker import wait_until
from loopwatch import Client, KafkaSettings, LoopwatchError
from loopwatch.bridge.channel import ask
from loopwatch.bridge.service import run_bridge
from loopwatch.bridge.settings import BridgeSettings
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


def test_a_processor_with_a_wrong_password_ends(cluster, start_processor):
    kafka = settings(cluster, "SASL", WRONG)
    worker = start_processor(*flags(vars(kafka)), "--log-level=warning", kafka=kafka)

    assert worker.wait(30) == 1
    [line] = worker.log.splitlines()
    assert "refused the user name or password" in line
    assert PASSWORD not in line


@contextlib.asynccontextmanager
async def bridge_saying(text, kafka, data_dir, caplog):
    caplog.set_level(logging.INFO, "loopwatch")
    bridge = asyncio.create_task(run_bridge(kafka, BridgeSettings(advice_wait_s=7), data_dir))
    try:
        await asyncio.to_thread(wait_until, lambda: text in caplog.text, lambda: caplog.text, 30)
        yield
    finally:
        bridge.cancel()
        await asyncio.wait([bridge])


async def test_a_bridge_with_a_wrong_password_says_so_and_waits_long(cluster, tmp_path, caplog):
    async with bridge_saying(
        "refused the user name or password", settings(cluster, "SASL", WRONG), tmp_path, caplog
    ):
        assert PASSWORD not in caplog.text and "the next try is in 60 s" in caplog.text


async def test_bridge_commands_and_a_processor_with_a_certificate_work_together(
    cluster, start_processor, tmp_path, caplog
):
    prefix = await cluster.install(
        processor=documented_rights("processor"), agent=documented_rights("publisher", "subscriber", "acks")
    )
    certificate = {"tls_cert_file": "processor.crt", "tls_key_file": "processor.key"}
    processor, agent = (
        settings(cluster, "MUTUAL", NO_LOGIN | certificate, prefix),
        settings(cluster, "SASL", {}, prefix),
    )
    start_processor(*flags(vars(processor)), kafka=processor).wait_until_healthy()
    (tmp_path / "events.jsonl").write_text(json.dumps(failure("from-file")))
    output = f'Traceback (most recent call last):\n  File "{tmp_path}/a.py", line 1, in f\nKeyError: 1'
    check = {"session_id": "s", "cwd": str(tmp_path), "command": "pytest", "output": output, "exit_code": 1}

    assert (await run(agent, "publish", tmp_path / "events.jsonl")).exit_code == 0
    async with bridge_saying("is connected", agent, tmp_path / "data", caplog):
        for _ in range(3):
            request = json.dumps(check | {"started_ns": time.time_ns()}).encode()
            advice = await asyncio.to_thread(ask, str(tmp_path / "data"), "check", request)

    assert b"KeyError" in advice
    tail = [sys.executable, "-m", "loopwatch", "tail", "--no-follow", "--json", *flags(vars(agent))]
    assert {json.loads(line)["session_id"] for line in subprocess.check_output(tail).splitlines()} == {
        "from-file",
        "s",
    }
