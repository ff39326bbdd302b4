"""Runs one worker until it is cancelled or cannot go on."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Iterator
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from loopwatch.kafka.connection import connection_options, wait_for_kafka
from loopwatch.kafka.settings import KafkaSettings, TopicSettings
from loopwatch.kafka.topics import Topics, ensure_topics, size_caps
from loopwatch.pipeline import Pipeline
from loopwatch.processor.engine.cluster import Cluster, wait_for_stopping_clients
from loopwatch.processor.engine.isolation import show_stack_at_death
from loopwatch.processor.engine.worker import Worker
from loopwatch.processor.faust_adapter.app import build_app, run_app, stop_app
from loopwatch.processor.health import Health, serving
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.settings import ProcessorSettings
from loopwatch.state.store import StorageError

log = logging.getLogger(__name__)


async def run_processor(
    kafka: KafkaSettings,
    topics: TopicSettings,
    pipeline: Pipeline,
    settings: ProcessorSettings,
    data_dir: Path,
) -> None:
    _quiet_libraries()
    show_stack_at_death()
    metrics = Metrics()
    health = Health(metrics, settings)
    async with contextlib.AsyncExitStack() as stack:

        def in_background(work: Awaitable[None]) -> asyncio.Future[None]:
            task = asyncio.ensure_future(work)
            stack.callback(task.cancel)
            return task

        stack.push_async_callback(wait_for_stopping_clients, 1.0)
        state_dir = stack.enter_context(_claimed_state_dir(data_dir, kafka.topic_prefix))
        port = stack.enter_context(serving(settings.http_host, settings.http_port, metrics, health))
        log.info("Serving /metrics and /healthz on %s:%d", settings.http_host, port)
        in_background(health.tick_for_ever())
        await wait_for_kafka(kafka)
        partition_count = await ensure_topics(kafka, topics)
        names = Topics.under(kafka.topic_prefix)
        caps = await size_caps(kafka, [names.repartition, names.dead_letters])
        cluster = Cluster(connection_options(kafka), names, partition_count, caps, kafka.compression)
        worker = Worker(cluster, pipeline, settings, metrics)
        app = build_app(worker, state_dir)
        parts = [worker.failure, worker.outbox.run(), health.watch(worker), run_app(app)]
        running = [in_background(part) for part in parts]
        stack.push_async_callback(stop_app, app, worker)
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


@contextlib.contextmanager
def _claimed_state_dir(data_dir: Path, topic_prefix: str) -> Iterator[Path]:
    """Yield the first numbered folder that no running worker holds, so that several can share `data_dir`."""
    for number in count():
        folder = data_dir / "processor" / topic_prefix / str(number)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            # The tables hold source code.
            folder.mkdir(mode=0o700, exist_ok=True)
            held = FileLock(folder / "lock").acquire(blocking=False)
        except Timeout:
            continue
        except OSError as error:
            raise StorageError(f"cannot keep state in {folder}: {error.strerror}; set --data-dir") from error
        with held:
            yield folder
            return
