"""Drives the pipeline with no broker: JSON records in, JSON outputs out."""

import orjson

from loopwatch.events.decode import Fallbacks, decode_event
from loopwatch.events.json_codec import parse_object
from loopwatch.events.outputs import encode_output
from loopwatch.pipeline import Pipeline
from loopwatch.state.store import MemoryStore


class Driver:
    def __init__(self, pipeline=None):
        self.pipeline = pipeline or Pipeline()
        self.store = MemoryStore()
        self.arrival_s = 0.0
        self.outputs = []
        self._sent = 0

    def send(self, *records):
        """Return the outputs of `records`. By default they are of session s1 and 10 s apart."""
        first = len(self.outputs)
        for record in records:
            self._sent += 1
            fallbacks = Fallbacks(session_id="s1", event_id=f"e{self._sent}", timestamp_s=10.0 * self._sent)
            event = decode_event(parse_object(orjson.dumps({"project": "shop"} | record)), fallbacks)
            if event:
                outputs = self.pipeline.process(event, self.store, self.arrival_s)
                self.outputs += [orjson.loads(encode_output(output)) for output in outputs]
        return self.outputs[first:]

    def of_type(self, output_type):
        return [output for output in self.outputs if output["type"] == output_type]


def failure(line=10, file="users.py", message="name 'x' is not defined", source=None, packet=(), **fields):
    """A failed envelope."""
    error = {"file": file, "line": line, "code": "RES.NAME_ERROR", "message": message} | dict(packet)
    patch = {"patch_data": {"patched_code": source}} if source is not None else {}
    return {"metadata": {"rebanker_raw": error}} | patch | fields


def clean(**fields):
    """A passing envelope."""
    return {"metadata": {"rebanker_raw": {"status": "clean"}}} | fields


def edit(actor, before, after, path="cart.py", **fields):
    contents = {"content_before": before, "content_after": after}
    return {"tool": "Edit", "actor": actor, "file_path": path} | contents | fields


def bash(command, output="", exit_code=0, **fields):
    return {
        "tool": "Bash",
        "actor": "agent",
        "command": command,
        "output": output,
        "exit_code": exit_code,
    } | fields
