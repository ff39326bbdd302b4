"""The agents' modules, loaded."""

from importlib import import_module

from loopwatch.agents import WITH_HOOKS, WITH_LOG_ONLY
from loopwatch.agents.hooks import Agent
from loopwatch.agents.logs import Database, Log

_MODULES = {
    name: import_module(f"loopwatch.agents.{name.replace('-', '_')}") for name in WITH_HOOKS + WITH_LOG_ONLY
}

AGENTS: dict[str, Agent] = {name: _MODULES[name].AGENT for name in WITH_HOOKS}
LOGS: dict[str, Log] = {name: module.LOG for name, module in _MODULES.items() if hasattr(module, "LOG")}
DATABASES: list[Database] = [module.DATABASE for module in _MODULES.values() if hasattr(module, "DATABASE")]
