# ruff: noqa: PTH109, PTH111, PTH112, PTH116
"""How a hook or a check talks to the bridge. Importing `socket` or `pathlib` would cost more than the call.

The caller sends one line, `VERSION SOURCE`, then a JSON object, and closes its side. The bridge sends `BEAT`
while it works, so that a caller can tell a slow answer from none; then the answer, then `END`.
"""

import _socket
import os
import select
import time

from loopwatch.locations import default_data_dir

VERSION = b"1"
BEAT = b"\0"
END = b"\4"
ALL_IS_WELL = b"ok"
BEAT_EVERY_S = 0.1
MAX_SILENCE_S = 0.75
MAX_CALL_S = 8.0
SOCKET_NAME = "socket"

# The shortest limit, macOS's, is 104 with the final zero.
_MAX_ADDRESS_BYTES = 103


def bridge_folder(data_dir: str) -> str:
    return f"{os.path.expanduser(data_dir)}/bridge"


def attach(endpoint: _socket.socket, folder: str, listen: bool = False) -> None:
    """Connect or bind to the socket in `folder`, however long its path is."""
    use = endpoint.bind if listen else endpoint.connect
    path = f"{folder}/{SOCKET_NAME}"
    if len(os.fsencode(path)) <= _MAX_ADDRESS_BYTES:
        use(path)
    elif os.path.isdir("/proc/self/fd"):
        handle = os.open(folder, os.O_RDONLY)
        try:
            use(f"/proc/self/fd/{handle}/{SOCKET_NAME}")
        finally:
            os.close(handle)
    else:
        previous = os.getcwd()
        os.chdir(folder)
        try:
            use(SOCKET_NAME)
        finally:
            os.chdir(previous)


def ask(data_dir: str, source: str, request: bytes) -> bytes:
    """Return the bridge's answer. It is empty if there is no bridge, or none that answers in time."""
    folder = bridge_folder(data_dir)
    try:
        # Source code must not go to a socket that someone else put there.
        if os.stat(folder).st_uid != os.geteuid():
            return b""
        endpoint = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            endpoint.settimeout(MAX_SILENCE_S)
            attach(endpoint, folder)
            endpoint.sendall(b"%b %b\n%b" % (VERSION, source.encode(), request))
            endpoint.shutdown(_socket.SHUT_WR)
            return _answer(endpoint)
        finally:
            endpoint.close()
    except OSError:
        return b""


def _answer(endpoint: _socket.socket) -> bytes:
    deadline_s = time.monotonic() + MAX_CALL_S
    received = b""
    while time.monotonic() < deadline_s and (chunk := endpoint.recv(65536)):
        received = (received + chunk).lstrip(BEAT)
        if received.endswith(END):
            return received.removesuffix(END)
    return b""


def is_running(data_dir: os.PathLike[str]) -> bool:
    return ask(os.fspath(data_dir), "ping", b"{}") == ALL_IS_WELL


def round_trip(data_dir: os.PathLike[str]) -> str | None:
    """Send an event through the bridge, Kafka and a processor. Return what is wrong, if anything."""
    answer = ask(os.fspath(data_dir), "probe", b"{}")
    if not answer:
        return f"No bridge answers in {data_dir}."
    return None if answer == ALL_IS_WELL else f"The bridge runs, but gets no advice. {answer.decode()}"


def run_hook(agent: str, options: list[str]) -> None:
    """Carry one hook call's bytes. It never fails: to an agent, exit code 2 is an order to block."""
    try:
        call, data_dir = _read_stdin(), _data_dir(options)
        hook = f"{agent} shared" if "--shared" in options else agent
        answer = ask(data_dir, hook, call)
        # The word stands in every agent's name for a session's start, and rules out nearly all other calls.
        if not answer and b'essionStart"' in call and ask(data_dir, "ping", b"{}") != ALL_IS_WELL:
            from loopwatch.agents.callers import reply_while_down

            answer = reply_while_down(hook, call, data_dir)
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
        from pathlib import Path

        from loopwatch.settings import read_settings_file

        if stated := read_settings_file(Path(config)).get("data_dir"):
            return str(Path(config).parent / Path(stated[1]).expanduser())
    return default_data_dir()


def _option(options: list[str], name: str) -> str | None:
    for word, following in zip(options, [*options[1:], None], strict=False):
        flag, has_value, value = word.partition("=")
        if flag == f"--{name}":
            return value if has_value else following
    return os.environ.get(f"LOOPWATCH_{name.upper().replace('-', '_')}")
