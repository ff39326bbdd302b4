"""Notices that an agent is stuck, and says where to look.

`line_history` reads envelopes. `tool_calls` reads tool usage, keeps `command_history` up to date, and hands
each call to the modules of the kinds. They all speak through `advice`.
"""
