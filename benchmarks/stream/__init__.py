"""Loopwatch beside plain Faust and Quix Streams, on one real broker."""
