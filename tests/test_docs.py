"""The manual lists every setting and metric once, and its links lead somewhere."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from loopwatch.bridge.settings import BridgeSettings
from loopwatch.broker.local import BrokerSettings
from loopwatch.cli.options import setting_fields
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics
from loopwatch.logs import LogSettings
from loopwatch.pipeline import Pipeline
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.settings import ProcessorSettings

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
SETTINGS = (
    KafkaSettings,
    TopicSettings,
    BrokerSettings,
    ProcessorSettings,
    BridgeSettings,
    Pipeline,
    LogSettings,
)


def rows(page):
    return [line for line in (ROOT / "docs" / page).read_text().splitlines() if line.startswith("| `")]


def setting_row(field):
    shown = "" if field.default is None else f"`{str(field.default).lower().removesuffix('.0')}`"
    return f"| `{field.name}` | {shown} | {field.metadata['help']} |"


def test_every_setting_is_listed_once_with_its_default():
    expected = [setting_row(field) for group in SETTINGS for field in setting_fields(group)]
    listed = [row for row in rows("settings.md") if not row.startswith(("| `data_dir`", "| `config`"))]
    assert Counter(listed) == Counter(expected)


def test_every_metric_is_listed_once():
    names = [f"{m.name}_total" if m.type == "counter" else m.name for m in Metrics().registry.collect()]
    own = [name for name in names if not name.startswith(("loopwatch_process_", "process_"))]
    assert Counter(row.split("`")[1] for row in rows("metrics.md")) == Counter([*own, "process_*"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_script_that_creates_topics_gives_them_the_processors_settings(tmp_path):
    script = re.search(r"```sh\n(create\(\).*?)```", (ROOT / "docs" / "kafka.md").read_text(), re.DOTALL)[1]
    (tmp_path / "kafka-topics.sh").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "kafka-topics.sh").chmod(0o755)
    calls = subprocess.check_output(["/bin/sh", "-ec", script], env={"PATH": str(tmp_path)}, text=True)
    kafkas_defaults = {"cleanup.policy": "delete", "delete.retention.ms": "86400000"}
    created = {
        re.search(r"--topic (\S+)", call)[1]: kafkas_defaults
        | dict(re.findall(r"--config (\S+)=(\S+)", call))
        for call in calls.splitlines()
    }
    assert created == {
        name: kafkas_defaults | {"min.insync.replicas": "2", **kind.config}
        for name, kind in Topics.under("loopwatch").kinds.items()
    }
