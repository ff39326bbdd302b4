"""The dashboard's and the alerts' queries, on what Prometheus scrapes from a running processor."""

import asyncio
import json
import re
import time

import pytest

from benchmarks.rig.worker import WorkerProcess, wait_until
from loopwatch import Client
from loopwatch.broker.ports import free_port
from loopwatch.kafka.settings import KafkaSettings
from loopwatch.kafka.topics import Topics
from tests.deploy.tools import DEPLOY
from tests.driver import clean, edit, failure
from tests.kafka.deploy.prometheus import Prometheus
from tests.kafka.records import write_raw

DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "loopwatch.json").read_text())
TARGETS = [(panel["title"], target) for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
WRITTEN, CORRECTED = "def free(total):\n    return total > 50\n", "def free(total):\n    return total >= 50\n"


async def play_agents(kafka):
    sessions = {
        "recovers": [failure()] * 3 + [clean()],
        "gives up": [failure()] * 10,
        "unadvised": [failure(shadow=True)] * 4 + [clean(shadow=True)],
        "overwrites": [
            edit("agent", None, WRITTEN),
            edit("user", WRITTEN, CORRECTED),
            edit("agent", CORRECTED, WRITTEN),
        ],
    }
    async with Client.from_settings(kafka) as client:
        for session_id, events in sessions.items():
            await client.publish_many([event | {"session_id": session_id} for event in events])
    await write_raw(kafka, Topics.under(kafka.topic_prefix).envelopes, [b"not JSON"])


@pytest.fixture(scope="module")
def prometheus(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scraped")
    kafka = KafkaSettings(broker=broker.address, topic_prefix="scraped")
    with WorkerProcess(kafka, folder, "--partitions=1") as processor:
        server = Prometheus(folder, processor.http_port)
        try:
            server.wait_for("loopwatch_healthy == 1 and on () loopwatch_consumer_lag_records")
            asyncio.run(play_agents(kafka))
            wait_until(lambda: processor.metric("dead_letters_total"), lambda: processor.log)
            server.wait_for(f"timestamp(loopwatch_healthy) > {time.time()}")
            yield server
        finally:
            server.kill()


def as_grafana_sends(target):
    return re.sub(r"\$__(range|rate_interval)\b", "5m", target["expr"])


def assert_names_exist(prometheus, expression):
    """A misspelt name is valid PromQL, and only ever gives nothing."""
    selectors = re.findall(r"\b(?:loopwatch_\w+|up\b|ALERTS)(?:\{[^}]*\})?", expression)
    assert selectors and len(re.findall(r"\{", expression)) == len(selectors), expression
    grouped = {label for labels in re.findall(r"by \((.*?)\)", expression) for label in labels.split(", ")}
    for selector in selectors:
        if not selector.startswith("ALERTS"):  # Prometheus's own, and empty while all is well.
            series = prometheus.query(selector)
            assert series, f"nothing matches {selector}"
            assert grouped <= series[0]["metric"].keys(), expression


def test_every_panel_shows_numbers_with_a_full_legend(prometheus):
    for title, target in TARGETS:
        assert_names_exist(prometheus, target["expr"])
        lines = prometheus.query(as_grafana_sends(target))

        assert lines, title
        for line in lines:
            assert float(line["value"][1]) >= 0, title
            assert set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])) <= line["metric"].keys(), title


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Recovered", {"advised": 0.5, "shadow": 1}),
        ("Handed to a person", {"advised": 0.5, "shadow": 0}),
        ("Attempts until recovery", {"advised": 3, "shadow": 4}),
    ],
)
def test_advised_stands_beside_shadow(prometheus, title, expected):
    lines = prometheus.query(as_grafana_sends(dict(TARGETS)[title]))

    assert {line["metric"]["mode"]: float(line["value"][1]) for line in lines} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("title", "labels"),
    [
        ("Loops by kind", {"kind": "same_error"}),
        ("Corrections by pattern", {"pattern": "bug_fix"}),
        ("Overwrites", {}),
    ],
)
def test_what_the_agents_did_is_shown(prometheus, title, labels):
    lines = prometheus.query(f"({as_grafana_sends(dict(TARGETS)[title])}) > 0")

    assert [line["metric"] for line in lines] == [labels]


def test_every_alert_reads_series_that_exist_and_is_quiet(prometheus):
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]

    assert rules
    for rule in rules:
        assert_names_exist(prometheus, rule["query"])
        assert prometheus.query(rule["query"]) == [], rule["name"]


def test_the_session_that_never_passed_is_stuck_now(prometheus):
    (line,) = prometheus.query(dict(TARGETS)["Sessions stuck now"]["expr"])

    assert line["value"][1] == "1"


def test_the_runbook_opens_from_an_alert(tmp_path):
    server = Prometheus(tmp_path, free_port())
    try:
        server.wait_for('ALERTS{alertname="LoopwatchDown"}')
        url = server.get("alerts")["alerts"][0]["annotations"]["runbook_url"]
        kind, page = server.page(url)
    finally:
        server.kill()

    assert kind == "text/html"
    assert f'id="{url.partition("#")[2]}">LoopwatchDown<' in page
