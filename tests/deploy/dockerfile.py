"""Reads deploy/Dockerfile."""

import json
import shlex

from tests.deploy.tools import DEPLOY


def _stages():
    stages = []
    for line in (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        if line and not line.startswith("#"):
            keyword, _, rest = line.partition(" ")
            if keyword == "FROM":
                stages.append([])
            stages[-1].append((keyword, rest))
    return stages


BUILD_STEPS, IMAGE_STEPS = _stages()
IMAGE = dict(IMAGE_STEPS)
ENVIRONMENT = dict(pair.split("=", 1) for pair in shlex.split(IMAGE["ENV"]))
ENTRYPOINT, CMD = json.loads(IMAGE["ENTRYPOINT"]), json.loads(IMAGE["CMD"])
HEALTH_CHECK = json.loads(IMAGE["HEALTHCHECK"].partition(" CMD ")[2])
