"""The messages that Loopwatch reads and writes."""
