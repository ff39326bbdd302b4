"""Runs mini-swe-agent with its scripted model: `python mini_swe_agent.py QUERIES_FILE COMMAND...`."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path


def install(cache):
    """Return a folder that holds the agent. Its model libraries, which the scripted model does without, are
    many times the size of everything else here."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    [requirement] = project["dependency-groups"]["agent-under-test"]
    folder = cache.mkdir(requirement)
    if not (folder / "minisweagent").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, f"--target={folder}", requirement], check=True)
    return folder


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        # An exception could be caught and go unnoticed.
        print(f"The agent tried {event}{arguments}", file=sys.stderr, flush=True)
        os._exit(1)


def main(queries_file, *commands):
    sys.addaudithook(refuse_network)
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.test_models import DeterministicModel, make_output

    queries = []

    class RecordingModel(DeterministicModel):
        def query(self, messages, **options):
            queries.append(list(messages))
            return super().query(messages, **options)

    script = [*commands, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]
    model = RecordingModel(outputs=[make_output("Next.", [{"command": line}], cost=0) for line in script])
    agent = DefaultAgent(model, LocalEnvironment(), system_template="Fix bugs.", instance_template="{{task}}")
    assert agent.run("cart.py fails.")["exit_status"] == "Submitted"
    Path(queries_file).write_text(json.dumps(queries))


if __name__ == "__main__":
    main(*sys.argv[1:])
