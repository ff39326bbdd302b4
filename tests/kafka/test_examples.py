import json
import shutil
import subprocess
import sys
from pathlib import Path

import loopwatch
from examples import scripted_agent

EXAMPLES = Path(scripted_agent.__file__).parent


def printed_json(*command):
    stdout = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout
    return [json.loads(line) for line in stdout.splitlines()]


def test_the_python_worker_turns_advice_into_chat_messages(shared_processor, shared_settings):
    place = shared_settings.broker, shared_settings.topic_prefix
    messages = printed_json(sys.executable, EXAMPLES / "debugger_worker.py", *place)
    assert [message["role"] for message in messages] == ["user", "user", "system", "user"]
    assert "line 2" in messages[2]["content"]
    start = messages[0]["content"]
    previous = start.pop("rebanker_previous")
    assert previous["hint"] == "Previous patch failed at line 2: name 'rate' is not defined"
    assert start == {
        "type": "attempt.start",
        "attempt": 2,
        "error_type": "NameError",
        "message": "name 'rate' is not defined",
        "last_patch": "def tax(price):\n    return price * rate\n",
        "language": "python",
    }


def test_the_typescript_worker_gets_hints_and_stuck_advice(shared_processor, shared_settings, tmp_path):
    folder = shutil.copytree(
        EXAMPLES / "typescript", tmp_path / "ts", ignore=shutil.ignore_patterns("node_modules")
    )
    for step in (("install", "--no-audit", "--no-fund", "--prefer-offline"), ("run", "build")):
        subprocess.run(["npm", *step], cwd=folder, check=True)
    advice = printed_json(
        "node", folder / "dist/main.js", shared_settings.broker, shared_settings.topic_prefix
    )
    assert [output["type"] for output in advice] == [*["retry_hint"] * 3, "stuck", "recovered"]
    assert advice[0]["rebanker_previous"]["hint"] == "Previous patch failed at line 2: rate is not defined"
    assert shared_processor.metric("moved_records_total") == 0


async def test_the_demos_agent_is_advised_and_repairs_the_program(
    shared_processor, shared_settings, tmp_path
):
    steps = []
    async with loopwatch.Client.from_settings(shared_settings) as client:
        await scripted_agent.act(client, tmp_path, lambda story, advice: steps.append((story, advice)))
    kinds = [type(output).__name__ for _, advice in steps for output in advice]
    assert kinds == [*["RetryHint"] * 3, "Stuck", "Recovered", "Correction", "Overwrite"]
    assert any("prints 90.0" in story for story, _ in steps)
