"""Each agent's hook payloads and log entries for one session, in the shapes that the real programs have."""

import json
import uuid

TIME = "2026-01-05T10:00:00.000Z"


class Session:
    """A step adds to `log`, and returns its payloads: for a tool, those before and after the call."""

    def __init__(self, cwd, session_id="s1"):
        self.cwd, self.id, self.log = str(cwd), session_id, []
        self.begin()

    def begin(self):
        pass

    def event(self, name, **fields):
        return {"session_id": self.id, "cwd": self.cwd, "hook_event_name": name} | fields

    def start(self):
        return self.event("SessionStart", source="startup")

    def prompt(self, text):
        return self.event("UserPromptSubmit", prompt=text)

    def pair(self, name, arguments, after="PostToolUse", call_id=None, **result):
        call = {"tool_name": name, "tool_input": arguments, "tool_use_id": call_id or uuid.uuid4().hex}
        return self.event("PreToolUse", **call), self.event(after, **call, **result)

    def log_text(self):
        return "".join(f"{json.dumps(entry)}\n" for entry in self.log)


class Codex(Session):
    rollout = None

    def begin(self):
        self.add("session_meta", id=self.id, cwd=self.cwd)

    def add(self, kind, **payload):
        self.log.append({"timestamp": TIME, "type": kind, "payload": payload})
        if self.rollout:
            self.rollout.write_text(self.log_text())

    def event(self, name, **fields):
        return super().event(name, transcript_path=self.rollout and str(self.rollout), **fields)

    def prompt(self, text):
        for words in (f"<environment_context>\n<cwd>{self.cwd}</cwd>\n</environment_context>", text):
            self.add("response_item", type="message", role="user", content=[{"text": words}])
        return super().prompt(text)

    def command(self, command, output, code):
        item = {"type": "CommandExecution", "id": uuid.uuid4().hex, "command": ["/bin/bash", "-lc", command]}
        self.add(
            "event_msg", type="item_completed", item=item | {"aggregated_output": output, "exit_code": code}
        )
        return self.pair("Bash", {"command": command}, call_id=item["id"], tool_response=output)

    def edit(self, file, old, new):
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        call_id, said = uuid.uuid4().hex, "Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess.\n"
        self.add("response_item", type="custom_tool_call", call_id=call_id, name="apply_patch", input=patch)
        change = {"type": "update", "unified_diff": f"@@ -4 +4 @@\n-{old}\n+{new}\n"}
        self.add("event_msg", type="patch_apply_end", call_id=call_id, success=True, changes={file: change})
        self.add("response_item", type="custom_tool_call_output", call_id=call_id, output=said)
        return self.pair("apply_patch", {"command": patch}, tool_response=said)


class Copilot(Session):
    def begin(self):
        self.add("session.start", sessionId=self.id, context={"cwd": self.cwd})

    def add(self, kind, **data):
        self.log.append({"type": kind, "data": data, "id": uuid.uuid4().hex, "timestamp": TIME})

    def event(self, name, tool_use_id=None, **fields):
        return super().event(name, timestamp=f"2026-01-05T10:00:00.{len(self.log):03}Z", **fields)

    def prompt(self, text):
        self.add("user.message", content=text)
        return super().prompt(text)

    def tool(self, name, hook_name, arguments, text):
        self.add("tool.execution_start", toolCallId="c", toolName=name, arguments=arguments)
        self.add("tool.execution_complete", toolCallId="c", success=True, result={"content": text})
        return self.pair(
            hook_name, arguments, tool_result={"result_type": "success", "text_result_for_llm": text}
        )

    def command(self, command, output, code):
        text = f"{output}\n<shellId: {len(self.log)} completed with exit code {code}>"
        return self.tool("bash", "Bash", {"command": command}, text)

    def edit(self, file, old, new):
        return self.tool("edit", "Edit", {"path": file, "old_str": old, "new_str": new}, "File updated.")


class Cursor(Session):
    def event(self, name, **fields):
        name = "beforeSubmitPrompt" if name == "UserPromptSubmit" else name[0].lower() + name[1:]
        common = {"conversation_id": self.id, "workspace_roots": [self.cwd], "cursor_version": "2.4.0"}
        return common | {"hook_event_name": name} | fields

    def command(self, command, output, code):
        arguments = {"command": command, "cwd": ""}
        if code:
            return self.pair(
                "Shell", arguments, "PostToolUseFailure", error_message=output, failure_type="error"
            )
        return self.pair("Shell", arguments, tool_output=json.dumps({"output": output, "exitCode": 0}))

    def edit(self, file, old, new):
        with open(file) as stream:  # noqa: PTH123
            content = stream.read().replace(old, new)
        return self.pair("Write", {"file_path": file, "content": content}, tool_output='{"success": true}')


class OpenCode(Session):
    def add(self, role, **part):
        self.log.append(part | {"_role": role, "_cwd": self.cwd, "_ts": 1767607200000 + len(self.log)})

    def prompt(self, text):
        self.add("user", type="text", text=json.dumps(text))
        return super().prompt(json.dumps(text))

    def tool(self, name, arguments, **result):
        self.add(
            "assistant", type="tool", tool=name, state={"status": "completed", "input": arguments} | result
        )
        return self.pair(name, arguments, tool_response=result)

    def command(self, command, output, code):
        return self.tool("bash", {"command": command}, output=output, metadata={"exit": code})

    def edit(self, file, old, new):
        return self.tool(
            "edit", {"filePath": file, "oldString": old, "newString": new}, output="Edit applied."
        )


class Qwen(Session):
    def add(self, kind, part):
        common = {"uuid": uuid.uuid4().hex, "parentUuid": None, "sessionId": self.id, "cwd": self.cwd}
        self.log.append(common | {"type": kind, "message": {"role": "user", "parts": [part]}})

    def prompt(self, text):
        self.add("user", {"text": text})
        return super().prompt(text) | {"submitted_prompt": text}

    def tool(self, name, arguments, text, failed=False):
        self.add("assistant", {"functionCall": {"id": "c", "name": name, "args": arguments}})
        self.add(
            "tool_result",
            {"functionResponse": {"id": "c", "response": {"error" if failed else "output": text}}},
        )
        if failed:
            return self.pair(name, arguments, "PostToolUseFailure", error=text)
        return self.pair(name, arguments, tool_response={"llmContent": text})

    def command(self, command, output, code):
        text = f"Command: {command}\nDirectory: (root)\nOutput: {output}\nError: (none)\nExit Code: {code}"
        return self.tool("run_shell_command", {"command": command}, text, bool(code))

    def edit(self, file, old, new):
        return self.tool("edit", {"file_path": file, "old_string": old, "new_string": new}, "Updated.")


class Gemini(Session):
    def begin(self):
        self.log.append({"sessionId": self.id, "projectHash": "ab", "startTime": TIME})
        folders = f"<session_context>Workspace Directories:\n  - {self.cwd}\n</session_context>"
        self.log.append({"id": "context", "type": "user", "content": [{"text": folders}]})

    def event(self, name, **fields):
        names = {"UserPromptSubmit": "BeforeAgent", "PreToolUse": "BeforeTool", "PostToolUse": "AfterTool"}
        return super().event(names.get(name, name), **fields)

    def prompt(self, text):
        expanded = (
            f"{text}\n--- Content from referenced files ---\nNo, that is wrong.\n--- End of content ---"
        )
        self.log.append({"id": uuid.uuid4().hex, "type": "user", "content": [{"text": expanded}]})
        return super().prompt(expanded)

    def tool(self, name, arguments, text):
        result = [{"functionResponse": {"response": {"output": text}}}]
        call = {
            "id": uuid.uuid4().hex,
            "name": name,
            "args": arguments,
            "status": "success",
            "result": result,
        }
        self.log.append({"id": uuid.uuid4().hex, "type": "gemini", "toolCalls": [call]})
        return self.pair(name, arguments, tool_response={"llmContent": text})

    def command(self, command, output, code):
        return self.tool("run_shell_command", {"command": command}, f"Output: {output}\nExit Code: {code}")

    def edit(self, file, old, new):
        return self.tool("replace", {"file_path": file, "old_string": old, "new_string": new}, "Done.")


SESSIONS = {
    "codex": Codex,
    "copilot-cli": Copilot,
    "cursor": Cursor,
    "gemini-cli": Gemini,
    "opencode": OpenCode,
    "qwen-code": Qwen,
}
