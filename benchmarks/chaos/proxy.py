"""A loopback proxy that slows Kafka down. Faust's races hide when a round trip takes no time."""

import asyncio
import contextlib
import threading
import time
from typing import Self

from loopwatch.broker.ports import HOST, free_port

_CHUNKS_IN_FLIGHT = 256


class DelayProxy:
    def __init__(self, target_port: int) -> None:
        self.port = free_port()
        self.round_trip_s = 0.005
        self._target_port = target_port
        self._listening = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._listening.wait(10)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(5)

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._relay, HOST, self.port, limit=1 << 20)
        self._listening.set()
        while not self._closing.is_set():
            await asyncio.sleep(0.1)
        server.close()

    async def _relay(self, client_in: asyncio.StreamReader, client_out: asyncio.StreamWriter) -> None:
        with contextlib.closing(client_out), contextlib.suppress(OSError, asyncio.CancelledError):
            kafka_in, kafka_out = await asyncio.open_connection(HOST, self._target_port, limit=1 << 20)
            await asyncio.gather(self._pass_on(client_in, kafka_out), self._pass_on(kafka_in, client_out))

    async def _pass_on(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        """What a killed worker had sent still arrives, as it would over a network."""
        chunks: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_CHUNKS_IN_FLIGHT)

        async def receive() -> None:
            with contextlib.suppress(OSError):
                while chunk := await source.read(1 << 20):
                    await chunks.put((time.monotonic() + self.round_trip_s / 2, chunk))
            await chunks.put((0, b""))

        receiving = asyncio.create_task(receive())
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while (item := await chunks.get())[1]:
                await asyncio.sleep(item[0] - time.monotonic())
                sink.write(item[1])
                await sink.drain()
        receiving.cancel()
