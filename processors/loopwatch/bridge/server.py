"""The socket that hooks and checks call. `channel` describes the exchange."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from loopwatch.bridge import channel
from loopwatch.errors import LoopwatchError

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 64 * 1024 * 1024

# Sends the answer, and returns whether the caller was still there.
Send = Callable[[bytes], bool]
Handler = Callable[[str, bytes, Send], Awaitable[None]]


@contextlib.contextmanager
def private_folder(data_dir: Path) -> Iterator[Path]:
    """The bridge's folder, closed to other users and to a second bridge."""
    folder = Path(channel.bridge_folder(str(data_dir))).absolute()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.geteuid():
        raise LoopwatchError(f"{folder} belongs to another user: choose a --data-dir of your own.")
    folder.chmod(0o700)
    try:
        with FileLock(folder / "lock", blocking=False):
            yield folder
    except Timeout:
        raise LoopwatchError(f"Another bridge is running with --data-dir {data_dir}.") from None


async def serve_calls(folder: Path, handle: Handler) -> None:
    path = folder / channel.SOCKET_NAME
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        channel.attach(listener, str(folder), listen=True)
        try:
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
            listener.setblocking(False)
            log.info("The bridge takes hook calls at %s", path)
            async with asyncio.TaskGroup() as calls:
                while True:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                    calls.create_task(_serve(connection, handle))
        finally:
            path.unlink(missing_ok=True)


async def _serve(connection: socket.socket, handle: Handler) -> None:
    def send(data: bytes) -> bool:
        # An answer is far smaller than the socket's buffer.
        try:
            return connection.send(data) == len(data)
        except OSError:
            return False

    async def beat() -> None:
        while True:
            await asyncio.sleep(channel.BEAT_EVERY_S)
            send(channel.BEAT)

    with connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 256 * 1024)
        beating = asyncio.create_task(beat())
        try:
            async with asyncio.timeout(channel.MAX_CALL_S):
                head, _, request = (await _read(connection)).partition(b"\n")
            version, _, source = head.partition(b" ")
            if version == channel.VERSION:
                await handle(source.decode(), request, lambda answer: send(answer + channel.END))
            elif head:
                raise ValueError("it comes from another version of Loopwatch")
        except (ValueError, OSError, LoopwatchError) as error:
            log.warning("Ignored a call: %s", error)
        except Exception:
            log.exception("A call failed")
        finally:
            beating.cancel()


async def _read(connection: socket.socket) -> bytes:
    received = bytearray()
    while chunk := await asyncio.get_running_loop().sock_recv(connection, 1 << 20):
        received += chunk
        if len(received) > MAX_REQUEST_BYTES:
            raise ValueError(f"it is larger than {MAX_REQUEST_BYTES} bytes")
    return bytes(received)
