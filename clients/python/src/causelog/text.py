"""Turns the agent's values into text at once, since it may change them before they are sent."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

MESSAGE_FIELDS = frozenset(("role", "content", "name", "tool_calls", "tool_call_id"))
_UNCHANGING = frozenset((str, int, float, bool, type(None)))


def _describe(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if hasattr(type(value), "model_dump"):
        return value.model_dump(exclude_none=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    return str(value)


to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def to_text(value: object) -> str:
    """Text as it is, anything else as JSON, and what JSON cannot hold as its repr."""
    if isinstance(value, str):
        return str.__str__(value)
    if type(value) is int and value.bit_length() < 64:
        return str(value)
    try:
        return to_json(value)
    except Exception:
        return _describe(value)


def _message(given: Any) -> dict[str, str]:
    fields = {"content": given} if isinstance(given, str) else _plain(given)
    if not isinstance(fields, dict):
        fields = {"content": given}
    fields = {key: value for key, value in fields.items() if value is not None}
    message = {"role": "user"} | {key: to_text(value) for key, value in fields.items() if key in MESSAGE_FIELDS}
    if not MESSAGE_FIELDS.issuperset(fields):
        # The event has no place for the other keys, and the prompt must stay exact.
        message["content"] = to_text(fields)
    return message


def _messages(given: Any) -> tuple[list[dict[str, str]], int]:
    messages = []
    size = 0
    for item in given if isinstance(given, (list, tuple)) else [given]:
        if type(item) is dict and len(item) == 2 and type(item.get("content")) is type(item.get("role")) is str:
            messages.append(item.copy())
            size += 250 + len(item["content"])
        else:
            messages.append(_message(item))
            size += 250 + sum(map(len, messages[-1].values()))
    return messages, size


def freeze(fields: dict[str, Any]) -> int:
    """Replaces whatever could still change by a copy, and returns roughly the bytes that the fields hold."""
    size = 600
    for key, value in fields.items():
        kind = type(value)
        if kind is str:
            size += len(value)
        elif value is None or kind is int or kind is float:
            continue
        elif key == "messages":
            fields[key], more = _messages(value)
            size += more
        elif key == "attributes" and isinstance(value, Mapping):
            fields[key] = copy = {to_text(name): to_text(item) for name, item in value.items() if item is not None}
            size += 100 * len(copy) + sum(map(len, copy.values()))
        elif key == "causes" and kind is tuple:
            size += 250 * len(value)
        elif kind is dict and _UNCHANGING.issuperset(map(type, value.values())):
            # Most arguments are like this, and their JSON can wait for the sender's thread.
            fields[key] = value.copy()
            for item in value.values():
                size += 100 + len(item) if type(item) is str else 100
        else:
            fields[key] = value = to_text(value)
            size += len(value)
    return size
