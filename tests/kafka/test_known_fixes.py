"""What one session learned reaches the next, through hook processes, the bridge, Kafka and a processor."""

import json
import subprocess
import sys
import uuid

from benchmarks.rig.bridge import LOOPWATCH, BridgeProcess
from loopwatch.bridge.channel import round_trip
from tests.bridge.scratch import Claude, make_repository

PATIENT = "--advice-wait-s=7"
WRONG, RIGHT = "./tasks tests", "./tasks test"
TASKS = f"""\
#!{sys.executable} -S
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("task", choices=["build", "test"])
parser.parse_args()
print("2 passed")
"""


def test_a_known_fix_is_told_until_a_person_mutes_or_forgets_it(kafka_settings, processor, tmp_path):
    repo = make_repository(tmp_path / "shop")
    (repo / "tasks").write_text(TASKS)
    (repo / "tasks").chmod(0o755)

    def loopwatch(*words):
        where = [f"--broker={kafka_settings.broker}", f"--topic-prefix={kafka_settings.topic_prefix}"]
        return subprocess.check_output([LOOPWATCH, *words, *where], cwd=repo, text=True)

    def start(bridge):
        agent = Claude(bridge.reply, repo, uuid.uuid4().hex)
        return agent, agent.event("SessionStart")

    def assert_hears_nothing(bridge):
        agent, opening = start(bridge)
        assert opening == agent.prompt() == {}
        assert agent.run(WRONG) == agent.run(RIGHT) == ({}, {})

    with BridgeProcess(kafka_settings, tmp_path / "data", PATIENT).wait_for() as bridge:
        assert_hears_nothing(bridge)
        assert_hears_nothing(bridge)

        third, opening = start(bridge)
        assert f'"{RIGHT}"' in opening["additionalContext"]
        refusal, after = third.run(WRONG)
        assert after is None and f'"{RIGHT}"' in refusal["permissionDecisionReason"]
        assert third.run(RIGHT) == third.run(WRONG) == ({}, {})
        assert f'"{RIGHT}"' in third.event("SessionStart", source="compact")["additionalContext"]

        [item] = map(json.loads, loopwatch("memory", "list", "--json").splitlines())
        assert (item["kind"], item["told"], item["heeded"]) == ("known_fix", 3, 1)
        loopwatch("memory", "export")
        assert "up to date" in loopwatch("memory", "export") and RIGHT in (repo / "AGENTS.md").read_text()

        loopwatch("mute", "known_fix")
        assert_hears_nothing(bridge)
        loopwatch("mute", "known_fix", "--undo")
        assert start(bridge)[0].run(WRONG)[1] is None

        assert RIGHT in loopwatch("memory", "forget", item["id"])
        assert_hears_nothing(bridge)

    assert processor.stop() == 0
    processor.start().wait_until_healthy()
    with BridgeProcess(kafka_settings, tmp_path / "data", PATIENT).wait_for() as bridge:
        assert round_trip(bridge.data_dir) is None
        # Enough sessions to learn it anew, were it not forgotten for good.
        for _ in range(3):
            assert_hears_nothing(bridge)
        loopwatch("memory", "export")
        assert RIGHT not in (repo / "AGENTS.md").read_text()


def test_a_fix_comes_with_the_failure_in_a_session_that_had_begun(
    shared_settings, shared_processor, tmp_path
):
    repo = make_repository(tmp_path / "shop")
    with BridgeProcess(shared_settings, tmp_path / "data", PATIENT).wait_for() as bridge:
        early, *others = (Claude(bridge.reply, repo, uuid.uuid4().hex) for _ in range(3))
        assert early.event("SessionStart") == early.prompt() == {}
        for agent in others:
            assert agent.prompt() == {}
            assert agent.run("cat cart.js") == agent.read("cart.py") == ({}, {})
        before, after = early.run("cat cart.js")
        assert before == {} and 'went on to "cart.py"' in after["additionalContext"]
        assert early.run("cat cart.js") == ({}, {})
