"""A single-node Apache Kafka on this machine, for trying Loopwatch and for tests."""
