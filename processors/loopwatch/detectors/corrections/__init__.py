"""Notices that a person corrected an agent, and protects the correction."""
