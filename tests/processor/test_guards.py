"""The Faust adapter and loopwatch.kafka replace or call private parts of Faust, mode and aiokafka.

When a digest here changes, read the new code against those, run `make chaos`,
and only then record the new digest.
"""

import hashlib
import inspect
import pkgutil

import pytest

RELIED_ON = {
    "aiokafka.consumer.fetcher:FetchResult": "d7db13f06de8",
    "aiokafka.consumer.fetcher:Fetcher": "2b011d9164fa",
    "aiokafka.consumer.fetcher:PartitionRecords": "94aa0da0dbec",
    "aiokafka.consumer.group_coordinator:GroupCoordinator": "3cc75f875a23",
    "aiokafka.consumer.subscription_state:Assignment": "ce6859542c70",
    "aiokafka.consumer.subscription_state:TopicPartitionState": "2b83334afadf",
    "aiokafka.record.default_records:_DefaultRecordBatchPy": "f63fbb5a8a24",
    "aiokafka.record.memory_records:_MemoryRecordsPy": "795a0314fbca",
    "faust.app.base:App._on_partitions_assigned": "de932b7927db",
    "faust.app.base:App._on_partitions_revoked": "d5c895bbe57d",
    "faust.app.base:BootStrategy": "ecc05db10abc",
    "faust.stores.rocksdb:Store._open_for_partition": "1dc4e0113d67",
    "faust.tables.manager:TableManager": "f6eed12883a3",
    "faust.transport.consumer:Consumer": "2a6a37200a4d",
    "faust.transport.consumer:Fetcher": "c922e4ab78d9",
    "faust.transport.consumer:ThreadDelegateConsumer": "a1b934b198fa",
    "faust.transport.drivers.aiokafka:AIOKafkaConsumerThread": "8ca70be32815",
    "faust.transport.drivers.aiokafka:Consumer": "959f899e8ebf",
    "mode.threads:ServiceThread": "327e312386fa",
}


@pytest.mark.parametrize("name", RELIED_ON)
def test_the_code_that_the_guards_rely_on_is_unchanged(name):
    source = inspect.getsource(pkgutil.resolve_name(name))
    assert hashlib.sha256(source.encode()).hexdigest()[:12] == RELIED_ON[name]
