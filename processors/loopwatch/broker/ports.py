"""Ports for servers that are about to start."""

import socket
from collections import deque

from loopwatch.errors import LoopwatchError

HOST = "127.0.0.1"

# Until its server listens, the system may offer a port again.
_claimed: deque[int] = deque(maxlen=64)


def free_port() -> int:
    while (port := _offered_port()) in _claimed:
        pass
    _claimed.append(port)
    return port


def require_free_port(port: int, option: str, host: str = HOST) -> None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            raise LoopwatchError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Choose another port with {option}."
            ) from None
    _claimed.append(port)


def _offered_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])
