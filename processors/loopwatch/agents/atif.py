"""The Agent Trajectory Interchange Format, into which Harbor turns any agent's run."""

from collections.abc import Iterator
from typing import Any

from loopwatch.agents.any_agent import TOOLS
from loopwatch.agents.logs import Conversation, DocumentLog, opens_with
from loopwatch.agents.tools import at, content_text, list_of, text_of
from loopwatch.events.json_codec import Json


def _records(document: Any, name: str) -> Iterator[Json]:
    talk = Conversation(TOOLS, str(document.get("session_id") or name))
    if folder := text_of(document, "agent", "extra", "cwd"):
        # It is a folder of the run's own container, so it names no project.
        talk.common["root"] = folder
    yield from _steps(talk, document)
    for number, inner in enumerate(list_of(document, "subagent_trajectories"), 1):
        yield from _steps(talk.sub_agent(inner.get("trajectory_id") or number), inner)


def _steps(talk: Conversation, trajectory: Json) -> Iterator[Json]:
    for step in trajectory["steps"]:
        if step.get("is_copied_context"):
            continue
        talk.at(None, step.get("timestamp"))
        if step.get("source") == "user":
            yield from talk.is_prompted(content_text(step.get("message")))
        elif step.get("source") == "agent":
            talk.says(content_text(step.get("message")))
            sent, cached, made = (
                at(step, "metrics", f"{k}_tokens") or 0 for k in ("prompt", "cached", "completion")
            )
            talk.costs(None, sent - cached, made)
            yield from _calls(talk, step)
    yield from talk.stops()


def _calls(talk: Conversation, step: Json) -> Iterator[Json]:
    calls, results = list_of(step, "tool_calls"), list_of(step, "observation", "results")
    by_call = {result.get("source_call_id"): result for result in results}
    # Results that name no call belong to the last calls, as when a terminal is read once after several.
    unnamed = [result for result in results if not result.get("source_call_id")]
    unanswered = [call.get("tool_call_id") for call in calls if call.get("tool_call_id") not in by_call]
    by_call |= dict(zip(reversed(unanswered), reversed(unnamed), strict=False))
    for call in calls:
        result = by_call.get(call.get("tool_call_id"), {})
        yield from talk.calls(None, text_of(call, "function_name"), call.get("arguments"))
        failed = at(result, "extra", "is_error") or at(result, "extra", "tool_result_is_error")
        yield from talk.gets(None, content_text(result.get("content")), bool(failed))


LOG = DocumentLog(opens_with('"schema_version" : "ATIF'), _records)
