"""The agents whose hooks the bridge understands."""

from loopwatch.bridge.agents.claude_code import CLAUDE_CODE
from loopwatch.bridge.agents.gemini_cli import GEMINI_CLI

AGENTS = {"claude-code": CLAUDE_CODE, "gemini-cli": GEMINI_CLI}
