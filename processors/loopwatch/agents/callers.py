"""Which agent made a hook call, and whether another of Loopwatch's hooks has reported it already.

One call can reach us up to four times: an agent runs the person's hooks and the project's, and Copilot and
Cursor run Claude Code's as well. Each hook gets the same payload.
"""

import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

import orjson
from filelock import FileLock

from loopwatch.agents.hooks import Agent, HookCall, Phase, Reply
from loopwatch.agents.registry import AGENTS
from loopwatch.events.json_codec import Json

# An agent may run its hooks one after another, and each may wait for advice.
_SAME_CALL_S = 30
_MAX_CALLS = 1000
_DOWN = (
    "Loopwatch is not running, so this session gets no advice. "
    "`loopwatch setup` starts it and keeps it running; `loopwatch doctor` says what is wrong."
)


def caller(hook: str, payload: Json) -> Agent:
    """`hook` is an agent's name, followed by ` shared` if the hook is a project's."""
    name = hook.partition(" ")[0]
    if name not in AGENTS:
        raise ValueError(f"{name!r:.30} is no agent that this version knows")
    others = AGENTS.values() if name == "claude-code" else ()
    return next((agent for agent in others if agent.poses_as_claude(payload)), AGENTS[name])


class RecentCalls:
    def __init__(self) -> None:
        # By the payload's digest: when it came, and through which hooks.
        self._calls: dict[bytes, tuple[float, set[str]]] = {}

    def is_new(self, hook: str, payload: Json) -> bool:
        """The same payload through the same hook is a new call, as when a person repeats a prompt."""
        digest = blake2b(orjson.dumps(payload, option=orjson.OPT_SORT_KEYS), digest_size=16).digest()
        now_s = time.monotonic()
        came_s, hooks = self._calls.pop(digest, (now_s, {hook}))
        is_new = hook in hooks or now_s - came_s > _SAME_CALL_S
        self._calls[digest] = (now_s, {hook}) if is_new else (came_s, hooks | {hook})
        if len(self._calls) > _MAX_CALLS:
            del self._calls[next(iter(self._calls))]
        return is_new


def reply_while_down(hook: str, request: bytes, data_dir: str) -> bytes:
    """Tell the person once, at a session's start."""
    payload = orjson.loads(request)
    agent = caller(hook, payload)
    call = agent.read(payload)
    if call is None or not _is_first_start(call, Path(data_dir).expanduser()):
        return b""
    return agent.render(call, Reply(for_person=_DOWN))


def _is_first_start(call: HookCall, data_dir: Path) -> bool:
    if call.phase is not Phase.START or call.agent_id or call.records[0].get("input") == "compact":
        return False
    # With no bridge, only a file can show that another hook has just said it.
    with suppress(OSError):
        data_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(data_dir / "told-down.lock", timeout=1):
            file, session = data_dir / "told-down", call.session_id.encode()
            if file.exists() and file.read_bytes() == session:
                return False
            file.write_bytes(session)
    return True
