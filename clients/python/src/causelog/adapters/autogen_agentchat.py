"""AutoGen 0.4 and later: the agents and teams of `autogen_agentchat`."""

import importlib
import weakref
from typing import Any

from ..patching import patch, patch_subclasses
from ..scopes import Step, known_scope
from ..watching import Watch
from .conversation import Conversation, end_tool, start_reply, start_selection, start_tool

# By team id. A runtime that the user started runs a team's handlers outside the context of its `run`.
_running: "weakref.WeakValueDictionary[str, Step]" = weakref.WeakValueDictionary()


def _is(value: object, class_name: str) -> bool:
    return any(cls.__name__ == class_name for cls in type(value).__mro__)


def _text(message: Any) -> Any:
    return message if isinstance(message, str) else getattr(message, "content", message)


def _run(runner: Any, *_: Any, task: Any = None, **__: Any) -> Watch | None:
    scope = known_scope()
    if scope is not None and scope.kind == "task" and scope.notes.get("runner") is runner:
        return None
    messages = list(task) if isinstance(task, (list, tuple)) else [] if task is None else [task]
    name = getattr(runner, "name", type(runner).__name__)
    members = getattr(runner, "_participants", None)
    attributes = {"participants": [member.name for member in members or [runner]], "kind": type(runner).__name__}
    conversation = Conversation(_text(messages[0]) if messages else None, name, attributes, members is not None)
    step = conversation.task
    step.notes = {**step.notes, "runner": runner}
    if members is not None:
        _running[runner._team_id] = step
    for message in messages:
        step.event("message", agent=getattr(message, "source", "user"), recipient=name, output=_text(message))

    def ended(result: Any) -> None:
        if _is(result, "TaskResult"):
            output = _text(result.messages[-1]) if result.messages else None
            conversation.end(output=output, stop_reason=result.stop_reason)

    return Watch(step, ended, conversation.fail, ended)


def _reply(agent: Any, messages: Any, *_: Any, **__: Any) -> Watch | None:
    step = start_reply(agent.name, _text(messages[-1]) if messages else None)
    if step is None:
        return None
    conversation: Conversation | None = step.notes.get("conversation")
    audience = conversation.task.agent if conversation and conversation.task.agent != agent.name else "user"

    def note(event: Any) -> None:
        # A tool that runs another agent relays that agent's events.
        if getattr(event, "source", None) != agent.name:
            return
        if _is(event, "ThoughtEvent"):
            step.event("thought", output=event.content)
        elif _is(event, "MemoryQueryEvent"):
            step.event("log", name="memory query", output=event.content)

    def seen(item: Any) -> None:
        if not _is(item, "Response"):
            return note(item)
        message = item.chat_message
        if _is(message, "HandoffMessage") and conversation:
            conversation.hand_off(step, message.target, message.content)
        elif _is(message, "HandoffMessage"):
            step.event("handoff", recipient=message.target, output=message.content)
        else:
            step.event("message", recipient=audience, output=_text(message))
        # Callers stop reading at the response, and leave the generator open.
        step.end(output=_text(message))

    def returned(response: Any) -> None:
        if response is not None:
            for event in response.inner_messages or []:
                note(event)
            seen(response)

    return Watch(step, returned, on_item=seen)


def _tool_call(*args: Any, **kwargs: Any) -> Watch | None:
    """Here the call is seen even if its arguments are malformed, its tool unknown or on an MCP server."""
    call = next(value for value in (*args, *kwargs.values()) if _is(value, "FunctionCall"))
    step = start_tool(call.name, call.arguments, call.id)
    if step is None:
        return None

    def ended(result: Any) -> None:
        result = result[1] if isinstance(result, tuple) else result
        end_tool(step, result.content, "tool_error" if getattr(result, "is_error", False) else None)

    return Watch(step, ended)


def instrument_agents(agents: Any) -> None:
    patch(agents.BaseChatAgent, "run run_stream", _run)
    patch_subclasses(agents.BaseChatAgent, "on_messages on_messages_stream", _reply)
    patch(agents.AssistantAgent, "_execute_tool_call", _tool_call)


def _select(manager: Any, *_: Any, **__: Any) -> Watch | None:
    step = start_selection(getattr(manager, "_name", None))
    if step is None:
        return None
    return Watch(step, lambda names: step.set(output=names if isinstance(names, str) else ", ".join(names)))


def _handle(member: Any, *_: Any, **__: Any) -> Watch | None:
    step = _running.get(member.id.key)
    return None if step is None or step.has_ended else Watch(step.noting())


def instrument_teams(teams: Any) -> None:
    def internal(name: str) -> Any:
        return importlib.import_module(f"{teams.__name__}._group_chat.{name}")

    patch(teams.BaseGroupChat, "run_stream", _run)
    patch_subclasses(internal("_base_group_chat_manager").BaseGroupChatManager, "select_speaker", _select)
    patch(internal("_sequential_routed_agent").SequentialRoutedAgent, "on_message_impl", _handle)
