"""One real Apache Kafka for the whole run. Tests share it by using a topic prefix each."""

import uuid

import pytest

from benchmarks.rig.worker import WorkerProcess
from loopwatch.broker.local import LocalBroker
from loopwatch.kafka.settings import KafkaSettings


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    local = LocalBroker(tmp_path_factory.mktemp("broker"))
    local.start()
    yield local
    local.kill()


def new_installation(broker):
    return KafkaSettings(broker=broker.address, topic_prefix=f"test-{uuid.uuid4().hex[:8]}")


@pytest.fixture
def kafka_settings(broker):
    return new_installation(broker)


@pytest.fixture(scope="session")
def shared_settings(broker):
    return new_installation(broker)


@pytest.fixture(scope="session")
def shared_processor(shared_settings, tmp_path_factory):
    """On the topics of `shared_settings`, for tests that keep to sessions and projects of their own."""
    with WorkerProcess(shared_settings, tmp_path_factory.mktemp("worker"), "--partitions=2") as worker:
        yield worker.wait_until_healthy()


@pytest.fixture
def start_processor(kafka_settings, tmp_path_factory):
    """Start `loopwatch run` with further options. It has two partitions unless they say otherwise."""
    workers = []

    def start(*options, kafka=kafka_settings):
        folder = tmp_path_factory.mktemp("worker")
        workers.append(
            WorkerProcess(kafka, folder, "--partitions=2", "--checkpoint-interval-s=0.2", *options)
        )
        return workers[-1].start()

    yield start
    for worker in workers:
        worker.kill()


@pytest.fixture
def processor(start_processor):
    """A healthy processor on the topics of `kafka_settings`."""
    return start_processor().wait_until_healthy()
