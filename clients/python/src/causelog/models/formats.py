"""Reads the request and response bodies of the OpenAI and Anthropic APIs into event fields."""

import contextlib
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..errors import classify
from ..text import to_text

Json = dict[str, Any]

_PROMPT_KEYS = ("model", "engine", "messages", "prompt", "input", "instructions", "system")


def read_request(body: Mapping[str, Any]) -> Json:
    model = body.get("model") or body.get("engine")
    fields = {"name": model, "model_requested": model}
    prompt = next((body[key] for key in ("messages", "prompt", "input") if body.get(key) is not None), None)
    system = body.get("system") or body.get("instructions")
    messages = [{"role": "system", "content": system}] if system else []
    if isinstance(prompt, list) and all(isinstance(item, Mapping) for item in prompt):
        messages += [item if "role" in item else _item_as_message(item) for item in prompt]
    elif system and prompt is not None:
        messages.append({"role": "user", "content": prompt})
    else:
        fields["input"] = prompt
    parameters = {f"param.{key}": value for key, value in body.items() if key not in _PROMPT_KEYS}
    return {**fields, "messages": messages or None, "attributes": parameters}


def _item_as_message(item: Json) -> Json:
    """The Responses API lists tool calls, their results and reasoning beside the messages."""
    kind = str(item.get("type"))
    if kind.endswith("_output"):
        return {"role": "tool", "content": item.get("output", item), "tool_call_id": item.get("call_id")}
    return {"role": "assistant", **({"tool_calls": [item]} if kind.endswith("_call") else {"content": item})}


def read_failure(error: Any, status_code: int | None = None) -> Json:
    """The outcome for an API's error object."""
    if not isinstance(error, dict):
        error = {"message": error}
    code = error.get("code")
    name = (code if isinstance(code, str) else None) or error.get("type") or f"http_{status_code or 'error'}"
    message = to_text(error.get("message") or f"HTTP {status_code}")
    return {
        "status": "error",
        "error_type": classify(str(name), message, status_code),
        "error_message": message,
        "http_status": status_code,
    }


def _openai_usage(body: Json, input_name: str, output_name: str) -> Json:
    usage = body.get("usage") or {}
    inputs = usage.get(f"{input_name}_details") or {}
    return {
        "model_served": body.get("model"),
        "response_id": body.get("id"),
        "input_tokens": usage.get(input_name),
        "output_tokens": usage.get(output_name),
        "cache_read_tokens": inputs.get("cached_tokens"),
        "cache_write_tokens": inputs.get("cache_write_tokens"),
        "reasoning_tokens": (usage.get(f"{output_name}_details") or {}).get("reasoning_tokens"),
    }


def _choice_output(choice: Json) -> Any:
    if "message" not in choice:
        return choice.get("text")
    message = {key: value for key, value in (choice["message"] or {}).items() if value and key != "role"}
    return message.get("content", "") if message.keys() <= {"content"} else {"role": "assistant", **message}


def read_completion(body: Json) -> Json:
    """An answer that is only text is that text. Any other is the provider's own JSON."""
    choices = body.get("choices") or []
    outputs = [_choice_output(choice) for choice in choices]
    return {
        **_openai_usage(body, "prompt_tokens", "completion_tokens"),
        "output": outputs[0] if len(outputs) == 1 else outputs or None,
        "finish_reason": choices[0].get("finish_reason") if choices else None,
    }


def _read_response(body: Json) -> Json:
    items = body.get("output") or []
    parts = [part for item in items for part in (item["content"] if item.get("type") == "message" else [item])]
    return {
        **_openai_usage(body, "input_tokens", "output_tokens"),
        "output": _text_of(parts, "output_text", items),
        "finish_reason": (body.get("incomplete_details") or {}).get("reason") or body.get("status"),
    }


def _text_of(parts: list[Json], text_type: str, otherwise: list[Json]) -> Any:
    if parts and all(part.get("type") == text_type and not part.get("citations") for part in parts):
        return "".join(part.get("text") or "" for part in parts)
    return otherwise or None


def _read_message(body: Json) -> Json:
    usage = body.get("usage") or {}
    fresh, read, written = (usage.get(f"{part}input_tokens") for part in ("", "cache_read_", "cache_creation_"))
    blocks = body.get("content") or []
    return {
        "model_served": body.get("model"),
        "response_id": body.get("id"),
        # Anthropic leaves cached tokens out of its input count, and Causelog does not.
        "input_tokens": None if fresh is None else fresh + (read or 0) + (written or 0),
        "output_tokens": usage.get("output_tokens"),
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "reasoning_tokens": (usage.get("output_tokens_details") or {}).get("thinking_tokens"),
        "output": _text_of(blocks, "text", blocks),
        "finish_reason": body.get("stop_reason"),
    }


class _Pieces(list[str]):
    """Text that arrives in parts. Appending to a string instead would cost n²."""


class _Slots(dict[Any, Json]):
    """A list whose items arrive in parts, each under its index."""


def _settle(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, _Slots):
        return [_settle(item) for item in value.values()]
    return {key: _settle(item) for key, item in value.items()} if isinstance(value, dict) else value


def _merge(target: Json, delta: Json) -> None:
    for key, value in delta.items():
        if value is None or key == "index":
            continue
        if isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        elif key == "tool_calls":
            slots = target.setdefault(key, _Slots())
            for call in value:
                _merge(slots.setdefault(call.get("index", len(slots)), {}), call)
        elif isinstance(value, str) and key not in ("id", "type", "role", "name", "finish_reason"):
            target.setdefault(key, _Pieces()).append(value)
        elif value or key not in target:
            target[key] = value


class Assembly:
    """Builds, from a stream's events, the body that the call would have returned unstreamed."""

    def __init__(self) -> None:
        self._body: Json = {}
        self._parts = _Slots()
        self.is_complete = False

    def body(self) -> Json:
        raise NotImplementedError

    def add(self, event: Json) -> None:
        raise NotImplementedError


class CompletionAssembly(Assembly):
    def add(self, event: Json) -> None:
        self._body |= {key: event[key] for key in ("id", "model", "usage", "error") if event.get(key)}
        for choice in event.get("choices") or []:
            delta = {key: choice.get(key) for key in ("text", "finish_reason")} | {"message": choice.get("delta")}
            _merge(self._parts.setdefault(choice.get("index", 0), {}), delta)
        self.is_complete = bool(self._parts) and all(part.get("finish_reason") for part in self._parts.values())

    def body(self) -> Json:
        return {**self._body, "choices": _settle(self._parts)}


class _ResponseAssembly(Assembly):
    def add(self, event: Json) -> None:
        kind = event.get("type")
        if "response" in event:
            self._body = event["response"]
            self.is_complete = kind in ("response.completed", "response.incomplete", "response.failed")
        elif kind == "error":
            self._body["error"] = event.get("error") or event
        elif kind == "response.output_item.done":
            self._parts[event.get("output_index")] = event["item"]
        elif kind == "response.output_text.delta":
            _merge(self._parts.setdefault(event.get("output_index"), {"type": "output_text"}), {"text": event["delta"]})

    def body(self) -> Json:
        return {**self._body, "output": self._body.get("output") or _settle(self._parts)}


class _MessageAssembly(Assembly):
    def add(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "message_start":
            self._body = event["message"]
            # Its output count is a placeholder, which a stream that is cut short would leave standing.
            self._body["usage"] = {**(self._body.get("usage") or {}), "output_tokens": None}
        elif kind == "content_block_start":
            _merge(self._parts.setdefault(event["index"], {}), event["content_block"])
        elif kind == "content_block_delta":
            block, delta = self._parts[event["index"]], event["delta"]
            if "citation" in delta:
                block["citations"] = [*block.get("citations", []), delta["citation"]]
            else:
                _merge(block, {key: value for key, value in delta.items() if key != "type"})
        elif kind == "message_delta":
            self._body |= event["delta"]
            self._body["usage"] |= {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
            self.is_complete = True
        elif kind == "error":
            self._body["error"] = event["error"]

    def body(self) -> Json:
        blocks = _settle(self._parts)
        for block in blocks:
            if block.get("partial_json"):
                with contextlib.suppress(ValueError):
                    block["input"] = json.loads(block["partial_json"])
                    del block["partial_json"]
        return {**self._body, "content": blocks}


class Format(NamedTuple):
    provider: str
    read: Callable[[Json], Json]
    assembly: type[Assembly]


# By the last part of a request's path.
FORMATS = {
    "completions": Format("openai", read_completion, CompletionAssembly),
    "embeddings": Format("openai", read_completion, CompletionAssembly),
    "responses": Format("openai", _read_response, _ResponseAssembly),
    "messages": Format("anthropic", _read_message, _MessageAssembly),
}
