"""A bridge in a process of its own, and Claude Code's hook calls to send it."""

import json
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any, Self

from benchmarks.rig.worker import wait_until
from loopwatch.kafka.settings import KafkaSettings

LOOPWATCH = str(Path(sys.executable).with_name("loopwatch"))


class BridgeProcess:
    def __init__(self, kafka: KafkaSettings, data_dir: Path, *options: str) -> None:
        data_dir.mkdir(parents=True, exist_ok=True)
        self.data_dir = data_dir
        self._log_file = data_dir / "bridge.log"
        where = [f"--broker={kafka.broker}", f"--topic-prefix={kafka.topic_prefix}", f"--data-dir={data_dir}"]
        with self._log_file.open("wb") as log:
            self.process = subprocess.Popen([LOOPWATCH, "bridge", *where, *options], stdout=log, stderr=log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def log(self) -> str:
        return self._log_file.read_text(errors="replace")

    def wait_for(self, text: str = "connected to Kafka") -> Self:
        wait_until(lambda: text in self.log, lambda: f"{text!r} in:\n{self.log}", timeout_s=60)
        return self

    def reply(self, payload: dict[str, Any], agent: str = "claude-code") -> dict[str, Any]:
        """Return what the hook printed, with the fields of `hookSpecificOutput` among the others."""
        command = [LOOPWATCH, "hook", agent, f"--data-dir={self.data_dir}"]
        done = subprocess.run(command, input=json.dumps(payload).encode(), capture_output=True, check=True)
        fields: dict[str, Any] = json.loads(done.stdout or "{}")
        if specific := fields.pop("hookSpecificOutput", {}):
            assert specific.pop("hookEventName") == payload["hook_event_name"]
        return fields | dict(specific)

    def hook(self, payload: dict[str, Any], agent: str = "claude-code") -> str:
        """Return the advice for the model, if any."""
        return str(self.reply(payload, agent).get("additionalContext", ""))


class ClaudeCalls:
    """Payloads of one session, as Claude Code documents them."""

    def __init__(self, cwd: Path, session_id: str = "s1") -> None:
        self.cwd = cwd
        self.session_id = session_id

    def event(self, name: str, **fields: Any) -> dict[str, Any]:
        return {"session_id": self.session_id, "cwd": str(self.cwd), "hook_event_name": name} | fields

    def prompt(self, text: str = "Go on.") -> dict[str, Any]:
        return self.event("UserPromptSubmit", prompt=text)

    def tool(self, event: str, name: str, arguments: dict[str, Any], **fields: Any) -> dict[str, Any]:
        call = {"tool_name": name, "tool_input": arguments, "tool_use_id": f"toolu_{uuid.uuid4().hex}"}
        return self.event(event, **call | fields)

    def command(self, command: str, output: str = "", exit_code: int = 0, **fields: Any) -> dict[str, Any]:
        arguments = {"command": command}
        if exit_code:
            error = f"Exit code {exit_code}\n{output}"
            return self.tool("PostToolUseFailure", "Bash", arguments, error=error, **fields)
        response = {"stdout": output, "stderr": "", "interrupted": False}
        return self.tool("PostToolUse", "Bash", arguments, tool_response=response, **fields)

    def write(self, name: str, content: str) -> dict[str, Any]:
        """Write the file, and return the call that reports it."""
        file = self.cwd / name
        response = {"type": "update" if file.exists() else "create", "originalFile": None}
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode())
        arguments = {"file_path": str(file), "content": content}
        return self.tool("PostToolUse", "Write", arguments, tool_response=response)

    def edit(self, name: str, old: str, new: str, with_original: bool = False) -> dict[str, Any]:
        """Edit the file, and return the call that reports it."""
        file = self.cwd / name
        original = file.read_bytes().decode()
        assert old in original
        file.write_bytes(original.replace(old, new, 1).encode())
        arguments = {"file_path": str(file), "old_string": old, "new_string": new}
        response = {"originalFile": original if with_original else None}
        return self.tool("PostToolUse", "Edit", arguments, tool_response=response)
