"""What one worker is made of, apart from Faust."""

import asyncio
from collections.abc import Iterable

from loopwatch.errors import LoopwatchError
from loopwatch.pipeline import Pipeline
from loopwatch.processor.clients import Cluster
from loopwatch.processor.handler import Handler
from loopwatch.processor.metrics import Metrics
from loopwatch.processor.outbox import Outbox
from loopwatch.processor.ownership import Ownership
from loopwatch.processor.partition import Services
from loopwatch.processor.settings import ProcessorSettings


class Worker:
    def __init__(
        self, cluster: Cluster, pipeline: Pipeline, settings: ProcessorSettings, metrics: Metrics
    ) -> None:
        self.cluster = cluster
        self.settings = settings
        self.outbox = Outbox(cluster, metrics)
        handler = Handler(pipeline, cluster.topics, cluster.partition_count, self.outbox, metrics)
        services = Services(handler, self.outbox, metrics, settings, pipeline.retention)
        self.ownership = Ownership(cluster, services, self.fail)
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def fail(self, error: Exception) -> None:
        """End the worker, so that its partitions go to one that can serve them."""
        if not self.failure.done():
            self.failure.set_exception(error)

    def check_assignment(self, assigned: Iterable[tuple[str, int]]) -> None:
        """A partition count that changed under a running worker would split projects from their state."""
        count, sources = self.cluster.partition_count, set(assigned)
        numbers = {number for _, number in sources if number < count}
        if sources != {(topic, number) for topic in self.cluster.topics.sources for number in numbers}:
            raise LoopwatchError(
                f"the input topics no longer all have {count} partitions; `loopwatch doctor` shows which"
            )
