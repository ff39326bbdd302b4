"""Serves /metrics, /healthz and /livez, and nothing else."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest

from loopwatch.errors import LoopwatchError
from loopwatch.processor.health import Health
from loopwatch.processor.metrics import Metrics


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
