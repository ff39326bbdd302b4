"""`loopwatch up`: Kafka, a processor and the bridge, on this machine."""

import asyncio
import contextlib
import dataclasses
import http.client
import logging
import os
import signal
import sys
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import click

from loopwatch.bridge.settings import BridgeSettings
from loopwatch.broker.child import Child
from loopwatch.broker.local import BrokerSettings, LocalBroker
from loopwatch.broker.ports import HOST, free_port, require_free_port
from loopwatch.cli.broker import require_running, running_broker, until_interrupted
from loopwatch.cli.options import ENVIRONMENT_PREFIX, data_dir_option, settings_flags, settings_options
from loopwatch.cli.serving import serve
from loopwatch.errors import LoopwatchError
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import ensure_topics
from loopwatch.logs import LogSettings, configure_logging
from loopwatch.pipeline import Pipeline
from loopwatch.processor.settings import ProcessorSettings

log = logging.getLogger(__name__)

_POLL_S = 0.1
_WATCH_S = 1.0
_LONGEST_RESTART_WAIT_S = 30


@click.command()
@settings_options("local", BrokerSettings)
@click.option(
    "--topic-prefix",
    default=KafkaSettings.topic_prefix,
    show_default=True,
    help="The start of every topic's and consumer group's name.",
)
@settings_options("topics", TopicSettings)
@settings_options("settings", ProcessorSettings)
@settings_options("bridge", BridgeSettings)
@settings_options("pipeline", Pipeline)
@settings_options("logs", LogSettings)
@data_dir_option
def command(
    local: BrokerSettings,
    topic_prefix: str,
    topics: TopicSettings,
    settings: ProcessorSettings,
    bridge: BridgeSettings,
    pipeline: Pipeline,
    logs: LogSettings,
    data_dir: Path,
) -> None:
    """Run a local Kafka, a processor and the bridge until interrupted."""
    kafka = KafkaSettings(broker=f"{HOST}:{local.port}", topic_prefix=topic_prefix)
    settings = dataclasses.replace(settings, http_port=settings.http_port or free_port())
    if settings.http_port == local.port:
        raise LoopwatchError(f"--port and --http-port must differ, but both are {local.port}.")
    require_free_port(settings.http_port, "--http-port", settings.http_host)
    configure_logging(logs)
    with until_interrupted(), running_broker(local, data_dir) as broker:
        from loopwatch.bridge.service import run_bridge

        where = [f"--broker={kafka.broker}", f"--topic-prefix={topic_prefix}", f"--data-dir={data_dir}"]
        options = [*where, *settings_flags(topics, settings, pipeline, logs)]

        async def run_all() -> None:
            # Else the bridge might make the topics first, without these settings.
            await ensure_topics(kafka, topics)
            is_ready = asyncio.Event()
            await _run_together(
                _keep_processor_running(options, is_ready),
                run_bridge(kafka, bridge, data_dir),
                _announce_and_watch(broker, settings, is_ready),
            )

        serve(run_all())


async def _run_together(*services: Coroutine[Any, Any, None]) -> None:
    """When one ends, stop the others, the last first."""
    tasks = [asyncio.create_task(service) for service in services]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
    finally:
        for task in reversed(tasks):
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)


async def _keep_processor_running(options: list[str], is_ready: asyncio.Event) -> None:
    """In a process of its own, so that its crash leaves Kafka and the bridge running."""
    command = [sys.executable, "-P", "-m", "loopwatch", "run", *options]
    # `options` say everything. A variable meant for another Kafka must not reach it.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(ENVIRONMENT_PREFIX)
    }
    wait_s = 0
    while True:
        # Should `up` be killed, the next one needs the processor's port at once.
        child, started_s = Child(command, orphan_signal="KILL", env=environment), time.monotonic()
        try:
            while (code := child.exit_code()) is None:
                await asyncio.sleep(_WATCH_S)
        finally:
            await asyncio.to_thread(child.stop)
        if code > 0 and not is_ready.is_set():
            raise LoopwatchError("The processor could not start, for the reason above.")
        has_lasted = time.monotonic() - started_s > 2 * _LONGEST_RESTART_WAIT_S
        wait_s = 1 if has_lasted else min(2 * wait_s or 1, _LONGEST_RESTART_WAIT_S)
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        log.error("The processor ended (%s); it starts again in %d s", how, wait_s)
        await asyncio.sleep(wait_s)


async def _announce_and_watch(
    broker: LocalBroker, settings: ProcessorSettings, is_ready: asyncio.Event
) -> None:
    host = {"0.0.0.0": HOST, "": HOST, "::": "::1"}.get(settings.http_host, settings.http_host)
    while not await asyncio.to_thread(_is_healthy, host, settings.http_port):
        require_running(broker)
        await asyncio.sleep(_POLL_S)
    is_ready.set()
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.http_port}/metrics"
    click.echo(f"Loopwatch is ready, with metrics at {url}. Ctrl-C stops it.")
    click.echo(f"To see its advice: loopwatch tail --broker {broker.address}")
    while True:
        require_running(broker)
        await asyncio.sleep(_WATCH_S)


def _is_healthy(host: str, port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=2)) as connection:
        try:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == http.client.OK
        except (OSError, http.client.HTTPException):
            return False
