"""`loopwatch up`: Kafka, a processor and the bridge, on this machine."""

import asyncio
import contextlib
import dataclasses
import http.client
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import click

from loopwatch.bridge.settings import BridgeSettings
from loopwatch.broker.local import BrokerSettings, LocalBroker
from loopwatch.broker.ports import HOST, free_port, require_free_port
from loopwatch.cli.broker import require_running, running_broker, until_interrupted
from loopwatch.cli.options import data_dir_option, settings_options
from loopwatch.cli.serving import serve
from loopwatch.errors import LoopwatchError
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import ensure_topics
from loopwatch.logs import LogSettings, configure_logging
from loopwatch.pipeline import Pipeline
from loopwatch.processor.settings import ProcessorSettings

_POLL_S = 0.1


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
        # Reading a config file loads every command, and `replay` must not pay for Faust.
        from loopwatch.bridge.service import run_bridge
        from loopwatch.processor.service import run_processor

        async def run_all() -> None:
            # Else the bridge might make the topics first, without these settings.
            await ensure_topics(kafka, topics)
            await _run_together(
                run_processor(kafka, topics, pipeline, settings, data_dir),
                run_bridge(kafka, bridge, data_dir),
                _announce_and_watch(broker, settings),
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


async def _announce_and_watch(broker: LocalBroker, settings: ProcessorSettings) -> None:
    host = {"0.0.0.0": HOST, "": HOST, "::": "::1"}.get(settings.http_host, settings.http_host)
    while not await asyncio.to_thread(_is_healthy, host, settings.http_port):
        require_running(broker)
        await asyncio.sleep(_POLL_S)
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.http_port}/metrics"
    click.echo(f"Loopwatch is ready, with metrics at {url}. Ctrl-C stops it.")
    click.echo(f"To see its advice: loopwatch tail --broker {broker.address}")
    while True:
        require_running(broker)
        await asyncio.sleep(5 * _POLL_S)


def _is_healthy(host: str, port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=2)) as connection:
        try:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == http.client.OK
        except (OSError, http.client.HTTPException):
            return False
