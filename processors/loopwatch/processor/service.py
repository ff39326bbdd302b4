"""Runs one worker until it is cancelled or cannot go on."""

import asyncio
import contextlib
import gc
import logging
from collections.abc import Awaitable
from pathlib import Path

import faust

from loopwatch.errors import LoopwatchError
from loopwatch.kafka.connection import connection_options, wait_for_kafka
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, ensure_topics
from loopwatch.pipeline import Pipeline
from loopwatch.processor.app import build_app
from loopwatch.processor.clients import Cluster, describe, wait_for_stopping_clients
from loopwatch.processor.health import Health
from loopwatch.processor.http import serving
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.settings import ProcessorSettings
from loopwatch.processor.state_dir import claimed_state_dir
from loopwatch.processor.worker import Worker

log = logging.getLogger(__name__)

_YOUNG_OBJECTS = 20_000
_STOP_TIMEOUT_S = 5.0


async def run_processor(
    kafka: KafkaSettings,
    topics: TopicSettings,
    pipeline: Pipeline,
    settings: ProcessorSettings,
    data_dir: Path,
) -> None:
    _quiet_libraries()
    metrics = Metrics()
    health = Health(metrics, settings)
    async with contextlib.AsyncExitStack() as stack:

        def in_background(work: Awaitable[None]) -> asyncio.Future[None]:
            task = asyncio.ensure_future(work)
            stack.callback(task.cancel)
            return task

        stack.push_async_callback(wait_for_stopping_clients, 1.0)
        state_dir = stack.enter_context(claimed_state_dir(data_dir, kafka.topic_prefix))
        port = stack.enter_context(serving(settings.http_host, settings.http_port, metrics, health))
        log.info("Serving /metrics and /healthz on %s:%d", settings.http_host, port)
        in_background(health.tick_for_ever())
        await wait_for_kafka(kafka)
        partition_count = await ensure_topics(kafka, topics)
        cluster = Cluster(connection_options(kafka), Topics.under(kafka.topic_prefix), partition_count)
        worker = Worker(cluster, pipeline, settings, metrics)
        app = build_app(worker, state_dir)
        parts = [worker.failure, worker.outbox.run(), health.watch(cluster, worker.ownership), _run_app(app)]
        running = [in_background(part) for part in parts]
        stack.push_async_callback(_stop, worker, app)
        ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()


def _quiet_libraries() -> None:
    """They narrate every step and retry. The worker says once what matters."""
    if not log.isEnabledFor(logging.DEBUG):
        for name, level in (
            ("faust", logging.ERROR),
            ("mode", logging.ERROR),
            ("aiokafka", logging.CRITICAL),
        ):
            logging.getLogger(name).setLevel(level)


async def _run_app(app: faust.App) -> None:
    await app.start()
    # What was loaded so far stays for good, and walking it at each full collection would hold up advice.
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    while not (app.crashed or app.should_stop):
        await asyncio.sleep(0.5)
    if app.crash_reason:
        raise LoopwatchError(f"the worker stopped: {describe(app.crash_reason)}")


async def _stop(worker: Worker, app: faust.App) -> None:
    """Checkpoint, then leave the group so that the partitions move at once."""
    await worker.ownership.stop()
    stopping = asyncio.create_task(app.stop())
    await asyncio.wait([stopping], timeout=_STOP_TIMEOUT_S)
