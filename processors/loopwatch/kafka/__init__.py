"""Connections and topics, shared by everything that talks to Kafka."""
