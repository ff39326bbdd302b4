import asyncio
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from loopwatch import Client, Stuck
from tests.driver import bash
from tests.kafka.commands import flags, run

HOOK = "/hook?sig=a%2Bb%3D&format=card"
NO_PACKAGE = (
    "ERROR: Could not find a version that satisfies the requirement leftpad==9.9 (from versions: none)\n"
    "ERROR: No matching distribution found for leftpad==9.9\n"
)


@pytest.fixture
def webhook():
    """It refuses its first request."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            bodies.append(body | {"path": self.path})
            self.send_response(200 if len(bodies) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{HOOK}", bodies
        server.shutdown()


async def logged(process, words):
    assert await asyncio.to_thread(any, (words in line for line in process.stderr))


async def lines_of(kafka, *arguments):
    result = await run(kafka, *arguments, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


async def test_one_broken_dependency_in_eight_projects_is_one_incident_and_one_notification(
    kafka_settings, processor, webhook, tmp_path
):
    url, bodies = webhook
    options = ["--group-wait-s=3", f"--data-dir={tmp_path}", *flags(vars(kafka_settings))]
    command = [sys.executable, "-m", "loopwatch", "notify", url, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={"NO_PROXY": "*"}) as notify:
        try:
            await logged(notify, "Watching")
            async with Client.from_settings(kafka_settings) as client, client.subscribe() as outputs:
                install = bash("pip install -e .", NO_PACKAGE, 1)
                sessions = [{"session_id": f"s{n}", "project": f"p{n}"} for n in range(8)]
                await client.publish_many([install | names for names in sessions for _ in range(6)])
                waiting = 8
                while waiting:
                    output = await anext(outputs)
                    waiting -= isinstance(output, Stuck) and output.strategy == "human_review"
                await client.publish({"tool": "Stop", "actor": "agent"} | sessions[0])
                while not getattr(await anext(outputs), "abandoned", False):
                    pass
            await logged(notify, "Sent to")
            stuck, [incident] = (
                await lines_of(kafka_settings, "status"),
                await lines_of(kafka_settings, "incidents"),
            )
            table = (await run(kafka_settings, "status")).stdout
        finally:
            notify.terminate()

    assert sorted((one["session_id"], one["attempts"]) for one in stuck) == [
        (f"s{n}", 6) for n in range(1, 8)
    ]
    assert "1 processor" in table and "7 sessions stuck" in table and "leftpad" in table
    assert (incident["kind"], incident["sessions"], incident["attempts"]) == ("environment", 8, 48)
    refused, delivered = bodies
    assert delivered["path"] == HOOK
    assert "leftpad" in refused["message"] and "8 sessions" in delivered["message"]
