"""Records what an AI agent does, and why, in Causelog."""

from .adapters import instrument
from .api import add_secret, configure, context, event, llm, session, step, task, tool
from .models.sdk import wrap_anthropic, wrap_openai
from .propagation import bind
from .runtime import flush
from .scopes import Scope, Session, Step, here, resume

__all__ = [
    "Scope",
    "Session",
    "Step",
    "add_secret",
    "bind",
    "configure",
    "context",
    "event",
    "flush",
    "here",
    "instrument",
    "llm",
    "resume",
    "session",
    "step",
    "task",
    "tool",
    "wrap_anthropic",
    "wrap_openai",
]
