"""What Loopwatch knows of each coding agent. A module translates; it detects and decides nothing.

To add an agent, write its module and name it here. Every hook call imports this file, so it imports nothing.
"""

# Each module has `AGENT`, and may have `LOG` and `DATABASE`.
WITH_HOOKS = ("claude-code", "codex", "copilot-cli", "cursor", "gemini-cli", "opencode", "qwen-code")
# Each module has `LOG`. A file belongs to the first that recognises it.
WITH_LOG_ONLY = ("swe-agent", "mini-swe-agent", "openhands", "pi", "atif", "messages", "aider")
