// Loopwatch's plugin for OpenCode. `loopwatch hook install opencode` writes it, and `uninstall` removes it.
// It reports to a hook command as Claude Code would. If that command fails, OpenCode goes on as usual.
import { spawn } from "node:child_process";

const COMMAND = "";
const TIMEOUT_MS = 10_000;

function run(payload) {
  return new Promise((resolve) => {
    const child = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT_MS });
    const chunks = [];
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.on("error", () => resolve(""));
    child.on("close", () => resolve(Buffer.concat(chunks).toString()));
    child.stdin.end(JSON.stringify(payload));
  })
    .then(JSON.parse)
    .catch(() => ({}));
}

const wrapped = (texts) => `\n\n<system-reminder>\n${texts.join("\n\n")}\n</system-reminder>`;

export const Loopwatch = async ({ client, directory }) => {
  const sessions = new Map();
  // By call: the advice on a tool that threw. Such a tool skips `tool.execute.after`.
  const failures = new Map();
  const refused = new Set();

  function session(id) {
    if (!sessions.has(id)) sessions.set(id, { advice: [] });
    return sessions.get(id);
  }

  // Advice waits in its session until there is a message or a result to carry it.
  async function hook(id, event, fields = {}) {
    const state = session(id);
    const who = state.parent ? { session_id: state.parent, agent_id: id } : { session_id: id };
    const reply = await run({ ...who, cwd: directory, hook_event_name: event, ...fields });
    const context = reply.hookSpecificOutput?.additionalContext;
    if (context) state.advice.push(context);
    if (reply.systemMessage) {
      const body = { message: reply.systemMessage, variant: "warning", duration: 20_000 };
      client.tui.showToast({ body }).catch(() => {});
    }
    if (reply.continue === false) client.session.abort({ path: { id } }).catch(() => {});
    return reply;
  }

  function takeAdvice(id) {
    const texts = session(id).advice.splice(0);
    return texts.length ? wrapped(texts) : "";
  }

  async function stop(id) {
    const state = session(id);
    if (!state.isWorking) return;
    state.isWorking = false;
    const event = state.parent ? "SubagentStop" : state.choseToStop ? "Stop" : "StopFailure";
    const reply = await hook(id, event, { last_assistant_message: state.text, stop_hook_active: state.wasSentBack });
    state.wasSentBack = reply.decision === "block";
    if (state.wasSentBack) {
      const body = { parts: [{ type: "text", text: reply.reason }], agent: state.agent, model: state.model };
      client.session.promptAsync({ path: { id }, body }).catch(() => {});
    }
  }

  function update(part) {
    if (part.type === "text" && part.time?.end) session(part.sessionID).text = part.text;
    // A turn that is interrupted, or whose model fails, ends without such a step.
    if (part.type === "step-finish") session(part.sessionID).choseToStop = part.reason === "stop";
    if (part.type !== "tool" || part.state.status !== "error") return;
    if (failures.has(part.callID) || refused.has(part.callID)) return;
    const fields = { tool_name: part.tool, tool_input: part.state.input, tool_use_id: part.callID };
    const told = hook(part.sessionID, "PostToolUseFailure", { ...fields, error: part.state.error });
    failures.set(part.callID, told.then(() => takeAdvice(part.sessionID)));
  }

  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      const state = session(sessionID);
      const isFirst = !state.hasStarted;
      Object.assign(state, { hasStarted: true, isWorking: true, choseToStop: false });
      Object.assign(state, { agent: message.agent, model: message.model });
      if (state.parent) return;
      if (isFirst) await hook(sessionID, "SessionStart", { source: "startup" });
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      await hook(sessionID, "UserPromptSubmit", { prompt: typed.map((part) => part.text).join("\n") });
      const text = parts.length && takeAdvice(sessionID);
      // Parts are ordered by their ids.
      if (text) parts.push({ id: `${parts.at(-1).id}z`, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const reply = await hook(sessionID, "PreToolUse", { tool_name: tool, tool_input: args, tool_use_id: callID });
      if (reply.hookSpecificOutput?.permissionDecision === "deny") {
        refused.add(callID);
        throw new Error(reply.hookSpecificOutput.permissionDecisionReason);
      }
    },

    async "tool.execute.after"({ tool, sessionID, callID, args }, result) {
      const tool_response = { output: result?.output, metadata: result?.metadata };
      await hook(sessionID, "PostToolUse", { tool_name: tool, tool_input: args, tool_use_id: callID, tool_response });
      if (typeof result?.output === "string") result.output += takeAdvice(sessionID);
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const part of messages.flatMap((message) => message.parts)) {
        if (part.type !== "tool" || part.state.status !== "error") continue;
        const advice = await failures.get(part.callID);
        if (advice && !part.state.error.endsWith(advice)) part.state.error += advice;
      }
    },

    async event({ event: { type, properties } }) {
      const id = properties.sessionID ?? properties.info?.id;
      if (type === "session.created" && properties.info.parentID) {
        session(id).parent = session(properties.info.parentID).parent ?? properties.info.parentID;
      } else if (type === "message.part.updated") update(properties.part);
      else if (type === "session.compacted") await hook(id, "SessionStart", { source: "compact" });
      else if (type === "session.idle") await stop(id);
      else if (type === "session.deleted") sessions.delete(id);
    },
  };
};
