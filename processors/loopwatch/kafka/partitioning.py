"""Which partition a key belongs to."""

from functools import lru_cache

from aiokafka.partitioner import murmur2


@lru_cache(maxsize=65536)
def partition_of(key: str, partition_count: int) -> int:
    """Agrees with the default partitioner of the Java client and of aiokafka."""
    return int(murmur2(key.encode()) & 0x7FFFFFFF) % partition_count
