import re

import yaml

from tests.deploy.tools import DEPLOY, ROOT, output_of, tool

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
    headings = re.findall(r"^## (.+)", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)

    assert {rule["alert"]: rule["annotations"]["runbook_url"] for rule in RULES} == {
        heading: f"docs/runbook.md#{heading.lower()}" for heading in headings
    }
