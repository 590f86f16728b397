"""Records frameworks without a change to the agent's code."""

import functools
import importlib
import sys
from typing import Any

from ..patching import when_imported
from ..propagation import propagate
from ..settings import is_disabled
from ..watching import safely

# A framework's module, and the function of ours that instruments it once it has been imported.
_HOOKS = (
    ("openai._base_client", "models.sdk:instrument_clients"),
    ("anthropic._base_client", "models.sdk:instrument_clients"),
    ("openai", "models.sdk:instrument_legacy"),
    ("litellm", "models.litellm:instrument"),
    ("babyagi.functionz.core.execution", "adapters.babyagi_functions:instrument_executor"),
    ("babyagi.functionz.db.db_router", "adapters.babyagi_functions:instrument_database"),
    ("babyagi", "adapters.babyagi_functions:instrument_package"),
    ("babyagi", "adapters.babyagi_classic:instrument_module"),
    ("autogen.agentchat.conversable_agent", "adapters.autogen_classic:instrument_agents"),
    ("autogen.agentchat.groupchat", "adapters.autogen_classic:instrument_groups"),
    ("autogen.oai.client", "adapters.autogen_classic:instrument_models"),
    ("autogen_agentchat.agents", "adapters.autogen_agentchat:instrument_agents"),
    ("autogen_agentchat.teams", "adapters.autogen_agentchat:instrument_teams"),
    ("autogen_core.models", "adapters.autogen_core:instrument_models"),
    ("autogen_core.tools", "adapters.autogen_core:instrument_tools"),
    ("autogen_core.code_executor", "adapters.autogen_core:instrument_executors"),
)

_is_instrumented = False


def _run_hook(target: str, module: Any) -> None:
    name, function = target.split(":")
    getattr(importlib.import_module(f"..{name}", __name__), function)(module)


def is_instrumented() -> bool:
    return _is_instrumented


def instrument() -> None:
    """Records every supported SDK and framework, whether it is imported before this call or after. Safe to repeat."""
    global _is_instrumented
    if is_disabled():
        return
    if not _is_instrumented:
        _is_instrumented = True
        propagate()
        for module, target in _HOOKS:
            when_imported(module, functools.partial(_run_hook, target))
    from .babyagi_classic import instrument_script

    caller = sys._getframe(1)
    safely(instrument_script, caller.f_code, caller.f_globals)
