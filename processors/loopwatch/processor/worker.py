"""What one worker is made of, apart from Faust."""

import asyncio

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
