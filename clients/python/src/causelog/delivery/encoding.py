"""Turns a record into one redacted line of JSON that the server will accept."""

import functools
import time
from typing import Any

from ..producer import Record
from ..settings import MIB
from ..text import to_json, to_text
from .redaction import Redactor

_EVENT_BYTES = 16 * MIB - 4096
_TEXT = frozenset(
    ("agent", "name", "input", "output", "error_type", "error_message", "provider", "model_requested", "model_served")
)
_TOKENS = frozenset(("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens"))
_STATUSES = ("ok", "error", "cancelled", "dropped")


@functools.lru_cache(maxsize=4)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def _fits(key: str, value: Any) -> bool:
    if key == "step_id" or key == "parent_step_id":
        return type(value) is str
    if key in _TOKENS:
        return type(value) is int and 0 <= value <= 10**11
    if key == "cost_usd":
        return type(value) in (int, float) and 0 <= value <= 10**6
    return key == "status" and value in _STATUSES


def _line(event: dict[str, Any]) -> bytes:
    text = to_json(event) + "\n"
    try:
        return text.encode()
    except UnicodeEncodeError:
        # Half a surrogate pair becomes U+FFFD, as it does on the server.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _shrink(event: dict[str, Any]) -> bytes:
    """Leaves out the largest fields and says so: the server would refuse the event, and its step would never end."""
    sizes = {key: len(_line({key: value})) for key, value in event.items()}
    omitted = {}
    while sum(sizes.values()) > _EVENT_BYTES:
        key = max(sizes, key=sizes.__getitem__)
        del event[key]
        omitted[f"omitted.{key}"] = f"{sizes.pop(key)} bytes, over the limit of 16 MiB for an event"
    return _line({**event, "attributes": event.get("attributes", {}) | omitted})


def encode(record: Record, redactor: Redactor) -> bytes:
    stream, seq, wall_ns, monotonic_ns, event_type, fields, _ = record
    seconds, nanos = divmod(wall_ns, 1_000_000_000)
    event: dict[str, Any] = {
        "event_id": f"{stream.producer_id}-{seq}",
        "session_id": stream.session_id,
        "event_type": event_type,
        "timestamp": f"{_second(seconds)}.{nanos // 1000:06d}Z",
        "context_trace_id": stream.context_trace_id,
        "producer_id": stream.producer_id,
        "seq": seq,
        "monotonic_ns": str(monotonic_ns),
    }
    redact = redactor.text
    attributes: dict[str, str] = {}
    for key, value in fields.items():
        if value is None:
            continue
        if key in _TEXT:
            event[key] = redact(to_text(value))
        elif _fits(key, value):
            event[key] = value
        elif key == "messages" and type(value) is list:
            event[key] = [{k: v if k == "tool_call_id" else redact(v) for k, v in item.items()} for item in value]
        elif key == "causes" and type(value) is tuple:
            event[key] = [
                {"kind": kind, "step_id": step_id, "session_id": None if session == stream.session_id else session}
                for kind, step_id, session in value
            ]
        elif key == "attributes" and type(value) is dict:
            attributes.update(value)
        else:
            # An unknown keyword, or a value for which the server would refuse the event.
            attributes[key] = to_text(value)
    if attributes:
        event["attributes"] = dict(redactor.attribute(key, value) for key, value in attributes.items())
    line = _line(event)
    return line if len(line) <= _EVENT_BYTES else _shrink(event)
