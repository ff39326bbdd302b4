"""Typed, versioned, expiring values over a store of bytes."""
