"""Outputs as people and programs read them. Only `terminal` imports rich."""
