"""One hook call. It only carries bytes: the bridge reads the call and words the answer."""

import os
import select

from loopwatch.bridge.channel import MAX_SILENCE_S, ask
from loopwatch.locations import default_data_dir

AGENT_NAMES = ("claude-code", "gemini-cli")


def is_hook_call(arguments: list[str]) -> bool:
    return bool(arguments) and arguments[0] in AGENT_NAMES and not {"-h", "--help"} & set(arguments)


def run_hook(agent: str, options: list[str]) -> None:
    """Never fails: an agent takes exit code 2 as an order to block what it was doing."""
    try:
        call = _read_stdin()
        answer = ask(_data_dir(options), agent, call)
        while answer:
            answer = answer[os.write(1, answer) :]
    except (Exception, KeyboardInterrupt):
        return


def _read_stdin() -> bytes:
    chunks = []
    while select.select([0], [], [], MAX_SILENCE_S)[0] and (chunk := os.read(0, 1 << 20)):
        chunks.append(chunk)
    return b"".join(chunks)


def _data_dir(options: list[str]) -> str:
    if data_dir := _option(options, "data-dir"):
        return data_dir
    if config := _option(options, "config"):
        import tomllib
        from pathlib import Path

        file = Path(config).expanduser()
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        if data_dir := settings.get("data_dir") or settings.get("data-dir"):
            return str(file.parent / Path(data_dir).expanduser())
    return default_data_dir()


def _option(options: list[str], name: str) -> str | None:
    for word, following in zip(options, [*options[1:], None], strict=False):
        flag, has_value, value = word.partition("=")
        if flag == f"--{name}":
            return value if has_value else following
    return os.environ.get(f"LOOPWATCH_{name.upper().replace('-', '_')}")
