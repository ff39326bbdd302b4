"""Notices that an agent is stuck, and says where to look."""
