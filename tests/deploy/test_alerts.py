import re

import yaml

from deploy.prometheus import render_runbook
from tests.deploy.tools import DEPLOY, output_of, tool

FOLDER = DEPLOY / "prometheus"
GROUPS = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
RULES = [rule for group in GROUPS for rule in group["rules"]]


def test_prometheus_accepts_the_config_and_its_rules():
    assert f"{len(RULES)} rules found" in output_of(
        tool("promtool"), "check", "config", FOLDER / "prometheus.yml"
    )


def test_each_alert_fires_in_its_case_and_in_no_other():
    cases = FOLDER / "alerts_test.yml"

    output_of(tool("promtool"), "test", "rules", cases)

    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == {rule["alert"] for rule in RULES}


def test_each_alert_links_to_its_own_section_of_the_runbook():
    page = render_runbook.PAGE.read_text()

    assert page == render_runbook.rendered(), "run python -m deploy.prometheus.render_runbook"
    assert {rule["alert"]: rule["annotations"]["runbook_url"] for rule in RULES} == {
        heading: "{{ $externalURL }}/user/runbook.html#" + anchor
        for anchor, heading in re.findall(r'<h\d id="(\w+)">(Loopwatch\w+)<', page)
    }
