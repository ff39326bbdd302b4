"""Connects agents on this machine to Kafka. Hook calls load this package, so it imports nothing."""
