"""Whether the worker makes progress, and the server that says so at /healthz, /livez and /metrics."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.partitioning import partition_of
from loopwatch.processor.engine.cluster import KAFKA_FAULTS, Throttle, describe, started
from loopwatch.processor.engine.worker import Worker
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.settings import ProcessorSettings

log = logging.getLogger(__name__)

_INTERVAL_S = 1.0
_LONGEST_IDLE_INTERVAL_S = 10.0
_TOPIC_LABELS = ("envelopes", "tool-usage", "repartition")


class Health:
    """The HTTP thread reads this, so that a worker whose event loop hangs still says so."""

    def __init__(self, metrics: Metrics, settings: ProcessorSettings) -> None:
        self._metrics = metrics
        # A partition with work shows progress only at checkpoints.
        self._stall_s = max(settings.stall_timeout_s, 2 * settings.checkpoint_interval_s)
        self._idle_interval_s = min(self._stall_s / 4, _LONGEST_IDLE_INTERVAL_S)
        self._worker: Worker | None = None
        self._loop_ran_at_s = self._kafka_answered_at_s = time.monotonic()
        self._lagging: set[tuple[str, int]] = set()
        metrics.healthy.set_function(lambda: self.problem() is None)

    def hang(self) -> str | None:
        """Say why only a restart will help, if so."""
        idle_s = time.monotonic() - self._loop_ran_at_s
        return f"the event loop has not run for {idle_s:.0f} s" if idle_s > self._stall_s else None

    def problem(self) -> str | None:
        if hang := self.hang():
            return hang
        if self._worker is None:
            return "waiting for Kafka"
        now_s, assigned, partitions = time.monotonic(), self._worker.assigned, self._worker.open.copy()
        if now_s - self._kafka_answered_at_s > self._stall_s:
            return f"Kafka has not answered for {now_s - self._kafka_answered_at_s:.0f} s"
        if assigned is None:
            return "joining the consumer group"
        if restoring := sorted(assigned - partitions.keys()):
            return f"restoring partitions {restoring}"
        if stalled := sorted(
            n for n, open_ in partitions.items() if now_s - open_.progress_at_s > self._stall_s
        ):
            return f"no progress on partitions {stalled}"
        return None

    async def tick_for_ever(self) -> None:
        while True:
            self._loop_ran_at_s = time.monotonic()
            await asyncio.sleep(_INTERVAL_S)

    async def watch(self, worker: Worker) -> None:
        self._worker = worker
        self._kafka_answered_at_s = time.monotonic()
        self._report_state(worker)
        warnings = Throttle()
        while True:
            try:
                async with started(worker.cluster.consumer()) as consumer:
                    while True:
                        positions = _positions(worker)
                        lag = await self._compare_with_ends(consumer, worker)
                        await asyncio.sleep(_INTERVAL_S)
                        # Asking Kafka is most of what an idle worker does, so it then asks less often.
                        idle_until_s = self._kafka_answered_at_s + self._idle_interval_s
                        while not lag and time.monotonic() < idle_until_s and _positions(worker) == positions:
                            await asyncio.sleep(_INTERVAL_S)
            except KAFKA_FAULTS as fault:
                if warnings.allows():
                    log.warning("Waiting for Kafka: %s", describe(fault))
                await asyncio.sleep(2 * _INTERVAL_S)

    def _report_state(self, worker: Worker) -> None:
        def total(field: str) -> int:
            return sum(getattr(p.store.copy.bookkeeping, field) for p in worker.open.copy().values())

        def stuck_sessions() -> int:
            """A partition that has moved is counted by its new owner."""
            homes = (
                partition_of(loop.project, worker.cluster.partition_count)
                for loop in self._metrics.open_loops()
            )
            return sum(home in worker.open for home in homes)

        self._metrics.stuck_sessions.set_function(stuck_sessions)
        self._metrics.partitions.set_function(lambda: len(worker.open))
        self._metrics.state_keys.set_function(lambda: total("key_count"))
        self._metrics.state_bytes.set_function(lambda: total("byte_count"))

    async def _compare_with_ends(self, consumer: AIOKafkaConsumer, worker: Worker) -> int:
        """Return the whole lag."""
        partitions, topics = worker.open.copy(), worker.cluster.topics.sources
        # With no partition, any question shows that Kafka answers.
        ends = await consumer.end_offsets([TopicPartition(t, n) for n in partitions or [0] for t in topics])
        self._kafka_answered_at_s = time.monotonic()
        lags = {}
        for number, partition in partitions.items():
            if all(partition.committed[topic] >= ends[topic, number] for topic in topics):
                partition.progress_at_s = time.monotonic()
            for label, topic in zip(_TOPIC_LABELS, topics, strict=True):
                lags[label, number] = max(0, ends[topic, number] - partition.offsets[topic])
        for labels in self._lagging - lags.keys():
            self._metrics.lag.remove(*labels)
        for labels, lag in lags.items():
            self._metrics.lag.labels(*labels).set(lag)
        self._lagging = set(lags)
        return int(sum(lags.values()))


def _positions(worker: Worker) -> dict[int, dict[str, int]]:
    return {number: dict(partition.offsets) for number, partition in worker.open.items()}


@contextmanager
def serving(host: str, port: int, metrics: Metrics, health: Health) -> Iterator[int]:
    """Yield the port, which the system picks if `port` is 0."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    probes = {"/healthz": health.problem, "/livez": health.hang}

    class Pages(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(HTTPStatus.OK, generate_latest(metrics.registry), CONTENT_TYPE_PLAIN_0_0_4)
            elif path in probes:
                problem = probes[path]()
                status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
                self._answer(status, f"{problem or 'ok'}\n".encode())
            else:
                self._answer(HTTPStatus.NOT_FOUND, b"see /metrics, /healthz and /livez\n")

        def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """Scrapes and probes are not worth a line each."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: Any, client_address: Any) -> None:
            """A client that hangs up is its own concern."""

    try:
        server = Server((host, port), Pages)
    except OSError as error:
        raise LoopwatchError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check --http-host and --http-port."
        ) from error
    threading.Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
