"""Seeded faults on real Kafka, with `loopwatch replay` as the oracle."""
