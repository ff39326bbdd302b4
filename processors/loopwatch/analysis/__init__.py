"""Pure analysis of source code and command output."""
