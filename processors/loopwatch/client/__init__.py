"""Publishes events and receives advice."""
