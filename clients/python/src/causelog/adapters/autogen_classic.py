"""AutoGen 0.2, imported as `autogen`.

Its runtime logger misses timeouts and failed tools, and belongs to the user, so the adapter wraps methods instead.
"""

from typing import Any

from ..models.attempts import Call, watch_client
from ..models.formats import read_completion, read_request
from ..patching import patch, patch_subclasses
from ..scopes import Step, here, known_scope
from ..watching import Watch, is_watched, watched
from .conversation import Conversation, end_code, end_tool, note_exception, start_reply, start_selection, start_tool


def _is_selecting() -> bool:
    """To choose a speaker, a group stages a chat between two throwaway agents. Only its model calls matter."""
    scope = known_scope()
    return scope is not None and "is_selecting" in scope.notes


def _is_manager(agent: Any) -> bool:
    return hasattr(agent, "_groupchat")


def _content(message: Any) -> Any:
    if not isinstance(message, dict):
        return message
    if message.get("tool_calls") or message.get("function_call"):
        return {key: value for key, value in message.items() if value is not None}
    return message.get("content")


def _chat(sender: Any, recipient: Any, *_: Any, message: Any = None, **options: Any) -> Watch | None:
    if _is_selecting():
        return None
    agents = recipient._groupchat.agents if _is_manager(recipient) else [sender, recipient]
    attributes = {"participants": [agent.name for agent in agents], "max_turns": options.get("max_turns")}
    objective = options.get("problem") if callable(message) else _content(message)
    conversation = Conversation(objective, sender.name, attributes, _is_manager(recipient))
    return Watch(conversation.task, lambda result: conversation.end(output=result.summary), conversation.fail)


def _reply(agent: Any, messages: Any = None, sender: Any = None, **_: Any) -> Watch | None:
    # A manager's reply is the whole group chat.
    if _is_selecting() or _is_manager(agent):
        return None
    last = (messages or agent.chat_messages.get(sender) or [{}])[-1]
    step = start_reply(agent.name, _content(last))
    if step is None:
        return None
    step.notes = {**step.notes, "tool_calls": last.get("tool_calls") or []}
    if executor := getattr(agent, "_code_executor", None):
        patch(type(executor), "execute_code_blocks", _code)
    return Watch(step, lambda reply: step.set(output=_content(reply)))


def _message(recipient: Any, message: Any, sender: Any, *_: Any, **__: Any) -> None:
    # A manager repeats each message to every member.
    if _is_selecting() or (_is_manager(sender) and recipient in sender._groupchat.agents):
        return
    role = message.get("role") if isinstance(message, dict) else None
    here().event("message", agent=sender.name, recipient=recipient.name, output=_content(message), role=role)


def _tool(agent: Any, func_call: Any, *_: Any, **__: Any) -> Watch | None:
    name = func_call.get("name", "")
    call_id = next((c.get("id") for c in here().notes.get("tool_calls", []) if c.get("function") is func_call), None)
    step = start_tool(name, func_call.get("arguments"), call_id)
    if step is None:
        return None
    function = agent._function_map.get(name)
    if function is not None and not is_watched(function):
        agent._function_map[name] = watched(function, note_exception)
    return Watch(step, lambda result: end_tool(step, result[1].get("content"), None if result[0] else "tool_error"))


def _code(_runner: Any, code_blocks: Any, *_: Any, **__: Any) -> Watch | None:
    step = start_tool("execute_code", code_blocks)
    if step is None:
        return None
    return Watch(step, lambda r: end_code(step, *(r[:2] if isinstance(r, tuple) else (r.exit_code, r.output))))


def _human(agent: Any, prompt: str) -> Watch | None:
    if "is_asking" in here().notes:
        return None
    step = Step("step", {"name": "human input", "input": prompt, "agent": agent.name, "role": "human"}).start()
    step.notes = {**step.notes, "is_asking": True}
    return Watch(step)


def instrument_agents(module: Any) -> None:
    agent = module.ConversableAgent
    patch(agent, "initiate_chat a_initiate_chat", _chat)
    patch(agent, "_process_received_message", _message)
    patch(agent, "execute_code_blocks", _code)
    patch_subclasses(agent, "generate_reply a_generate_reply", _reply)
    patch_subclasses(agent, "execute_function a_execute_function", _tool)
    patch_subclasses(agent, "get_human_input a_get_human_input", _human)


def _select(_group: Any, last_speaker: Any, selector: Any) -> Watch | None:
    step = start_selection(selector.name)
    return None if step is None else Watch(step, lambda speaker: step.set(output=speaker.name))


def instrument_groups(module: Any) -> None:
    patch_subclasses(module.GroupChat, "select_speaker a_select_speaker", _select)


def _read_answer(client: Any, response: Any) -> dict[str, Any]:
    if hasattr(response, "model_dump"):
        return read_completion(response.model_dump(exclude={"message_retrieval_function"}))
    # A custom client returns whatever it likes, and knows how to read it.
    usage, texts = client.get_usage(response) or {}, client.message_retrieval(response)
    return {
        "output": texts[0] if len(texts) == 1 else texts,
        "model_served": getattr(response, "model", None),
        "input_tokens": usage.get("prompt_tokens"),
        "output_tokens": usage.get("completion_tokens"),
    }


def _client_create(client: Any, params: dict[str, Any]) -> Watch:
    """One attempt with one entry of the config list."""
    live: list[Any] = here().notes.get("live_answers", [])
    # These two hand the request to an SDK, whose wrapper records exactly what is sent.
    is_wrapped = type(client).__name__ in ("OpenAIClient", "AnthropicClient")
    watch = None if is_wrapped else watch_client(read_request(params), lambda answer: _read_answer(client, answer))
    inner = watch or Watch(None)
    return Watch(inner.scope, lambda answer: live.append(inner.returned(answer)), inner.raised)


def _create(wrapper: Any, **config: Any) -> Watch:
    for client in wrapper._clients:
        patch(type(client), "create", _client_create)
    call, live = Call(), list[Any]()
    scope = call.scope().noting(live_answers=live)

    def answered(response: Any) -> None:
        if not any(response is answer for answer in live):
            request = {"model": {**config, **wrapper._config_list[response.config_id]}.get("model")}
            request |= {key: config[key] for key in ("messages", "prompt") if key in config}
            answer = _read_answer(wrapper._clients[response.config_id], response)
            call.record_unseen(scope, {**read_request(request), "cache_hit": True}, answer)

    return Watch(scope, answered)


def instrument_models(module: Any) -> None:
    patch(module.OpenAIWrapper, "create", _create)
