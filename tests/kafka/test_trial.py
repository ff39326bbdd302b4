"""The trial's harness, with a scripted model that can repair only what it is shown."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.trial.__main__ import read_results, run_tasks
from benchmarks.trial.endpoint import Endpoint
from benchmarks.trial.repair_loop import NUDGE
from benchmarks.trial.report import report
from benchmarks.trial.tasks import load_tasks
from loopwatch import LoopwatchError

TASKS = {task.id: task for task in load_tasks("tune")}
NO_RETURN, TYPO = TASKS["garden-python-6"], TASKS["garden-python-8"]


def answer(messages):
    prompt = messages[-1]["content"]
    if "def label" in prompt:
        return '```python\ndef label(litres):\n    return f"{litres} litres"\n```'
    if "label(litre)" in prompt:
        return '```python\ndef plan(garden):\n    return "Water: " + label(weekly(garden))\n```'
    return "READ units.py" if NUDGE in prompt else "I see no bug."


@pytest.fixture
def model():
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            choice = {"message": {"content": answer(requests[-1]["messages"])}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice], "usage": {"total_tokens": 10}}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Endpoint(f"http://127.0.0.1:{server.server_port}/v1", "scripted", 100), requests
        server.shutdown()


async def test_the_arms_go_on_from_the_third_failure_and_a_run_resumes(
    model, shared_settings, shared_processor, tmp_path
):
    (endpoint, requests), file = model, tmp_path / "results.jsonl"
    await run_tasks([NO_RETURN], endpoint, shared_settings, file, seed=1)
    seeds, asked = [request["seed"] for request in requests], len(requests)
    await run_tasks([NO_RETURN, TYPO], endpoint, shared_settings, file, seed=1)

    stuck, easy = results = read_results(file)
    assert '"label"' in stuck.advice and not easy.arms and len(requests) == asked + 2
    assert {arm: (run.repaired, len(run.replies), run.tokens) for arm, run in stuck.arms.items()} == {
        "none": (False, 2, 20),
        "nudge": (True, 1, 20),
        "advised": (True, 1, 10),
        "window": (True, 1, 10),
    }
    assert stuck.arms["nudge"].reads == 1
    none, *_, advised, window = (request["messages"][-1]["content"] for request in requests[4:asked])
    assert len(advised) - len(none) <= len(window) - len(none) < 1.5 * (len(advised) - len(none))
    with pytest.raises(LoopwatchError, match="seed 1"):
        await run_tasks([TYPO], endpoint, shared_settings, file, seed=2)
    # One seed for each attempt's number, whatever the arm.
    assert len(set(seeds)) == 4
    assert list(report(results))[-1].strip() == "advised=1.00 none=0.00 nudge=1.00 window=1.00"
