"""AutoGen 0.4 and later: the model clients, tools and code executors of `autogen_core`."""

from collections.abc import Iterator
from typing import Any

from ..models.attempts import Call, watch_client
from ..patching import patch_subclasses
from ..watching import Watch
from .conversation import end_code, note_exception, start_tool

_ROLES = {"SystemMessage": "system", "UserMessage": "user", "AssistantMessage": "assistant"}
# These hand the request to an SDK, whose wrapper records exactly what is sent and which model answered.
_WRAPPED = {"BaseOpenAIChatCompletionClient", "BaseAnthropicChatCompletionClient"}


def _messages(messages: Any) -> Iterator[dict[str, Any]]:
    for message in messages:
        role = _ROLES.get(message.type)
        if role is None:
            yield from ({"role": "tool", "content": r.content, "tool_call_id": r.call_id} for r in message.content)
        else:
            key = "tool_calls" if role == "assistant" and isinstance(message.content, list) else "content"
            yield {"role": role, "name": getattr(message, "source", None), key: message.content}


def _model_name(client: Any) -> Any:
    while hasattr(client, "client") and hasattr(client, "store"):
        client = client.client
    return getattr(client, "_create_args", {}).get("model") or getattr(client, "_model_name", None)


def _read_result(result: Any) -> dict[str, Any]:
    return {
        "output": result.content,
        "finish_reason": result.finish_reason,
        # AutoGen reports a usage that it was not told as zero.
        "input_tokens": result.usage.prompt_tokens or None,
        "output_tokens": result.usage.completion_tokens or None,
    }


def _create(client: Any, messages: Any, *_: Any, **__: Any) -> Watch | None:
    classes = {cls.__name__ for cls in type(client).__mro__}
    if classes & _WRAPPED:
        return None
    model = _model_name(client)
    request = {"name": model or type(client).__name__, "model_requested": model, "messages": list(_messages(messages))}
    watch = _watch_cache(request) if "ChatCompletionCache" in classes else watch_client(request, _read_result)
    if watch is None:
        return None

    def seen(result: Any) -> None:
        # A stream yields text, then the result.
        if hasattr(result, "usage"):
            watch.returned(result)

    return Watch(watch.scope, seen, watch.raised, seen)


def _watch_cache(request: dict[str, Any]) -> Watch:
    call = Call()
    scope = call.scope()

    def answered(result: Any) -> None:
        if result.cached and not call.attempts:
            call.record_unseen(scope, {**request, "cache_hit": True}, _read_result(result))

    return Watch(scope, answered)


def instrument_models(models: Any) -> None:
    patch_subclasses(models.ChatCompletionClient, "create create_stream", _create)


def _run_tool(tool: Any, args: Any, _token: Any = None, call_id: Any = None, **_: Any) -> Watch | None:
    step = start_tool(tool.name, args, call_id)
    return note_exception() if step is None else Watch(step, on_item=lambda item: step.set(output=item))


def instrument_tools(tools: Any) -> None:
    patch_subclasses(tools.BaseTool, "run_json run_json_stream", _run_tool)


def _run_code(_executor: Any, code_blocks: Any, *_: Any, **__: Any) -> Watch | None:
    step = start_tool("execute_code", code_blocks)
    return None if step is None else Watch(step, lambda result: end_code(step, result.exit_code, result.output))


def instrument_executors(module: Any) -> None:
    patch_subclasses(module.CodeExecutor, "execute_code_blocks", _run_code)
