"""Loopwatch beside its first release, plain Faust and Quix Streams, on one real broker."""
