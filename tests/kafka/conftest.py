"""One real Apache Kafka for the whole run. Tests share it by using a topic prefix each."""

import uuid

import pytest

from loopwatch.broker.local import LocalBroker
from loopwatch.kafka.settings import KafkaSettings


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    local = LocalBroker(tmp_path_factory.mktemp("broker"))
    local.start()
    yield local
    local.kill()


@pytest.fixture
def kafka_settings(broker):
    return KafkaSettings(broker=broker.address, topic_prefix=f"test-{uuid.uuid4().hex[:8]}")
