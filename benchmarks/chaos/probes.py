"""Sessions that show whether every event counts once where Kafka keeps no order.

Each gets two failures with no event id, by different topics or partitioners, in the midst of the faults.
A third comes at the end. It must raise the alarm: an event counted twice raises it early, a lost one never.
"""

from collections import defaultdict
from collections.abc import Iterable

import orjson

from benchmarks.rig.remote import Remote

PROJECT_PREFIX = "probe-"
_SESSIONS_AT_ONCE = 20


class Probes:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.projects: list[str] = []

    def begin(self) -> None:
        topics, first = self._remote.topics, len(self.projects)
        projects = [f"{PROJECT_PREFIX}{first + n}" for n in range(_SESSIONS_AT_ONCE)]
        self.projects += projects
        self._fail(projects, 10, topics.envelopes, shift=1)
        self._fail(projects[::2], 11, topics.tool_usage)
        self._fail(projects[1::2], 11, topics.envelopes)

    def end(self) -> None:
        self._fail(self.projects, 12, self._remote.topics.envelopes)

    def count_wrong(self, outputs: Iterable[bytes]) -> int:
        alarms = defaultdict(set)
        for output in map(orjson.loads, outputs):
            if output["type"] == "stuck":
                alarms[output["project"]].add(tuple(sorted(item["line"] for item in output["evidence"])))
        return sum(alarms[project] != {(10, 11, 12)} for project in self.projects)

    def _fail(self, projects: list[str], line: int, topic: str, shift: int = 0) -> None:
        packet = {"file": "probe.py", "line": line, "code": "RES.NAME_ERROR", "message": "no such name"}
        envelope = {"timestamp": 1000, "metadata": {"rebanker_raw": packet}}
        records = [(name.encode(), orjson.dumps({"session_id": name} | envelope)) for name in projects]
        self._remote.publish(records, topic, shift)
