"""This process as a producer of events: its id, its clock, and the numbering of each session's events."""

import itertools
import os
import time
from typing import Any, NamedTuple

_MAX_STREAMS = 20_000


class Stream:
    """The events that one producer sends to one session."""

    __slots__ = ("context_trace_id", "numbers", "producer_id", "session_id")

    def __init__(self, session_id: str, context_trace_id: str | None, producer_id: str) -> None:
        self.session_id = session_id
        self.context_trace_id = context_trace_id
        self.producer_id = producer_id
        self.numbers = itertools.count()


# The stream, seq, wall and monotonic nanoseconds, event type, fields and size. A plain tuple is the cheapest to make.
Record = tuple[Stream, int, int, int, str, dict[str, Any], int]


class Cause(NamedTuple):
    kind: str
    step_id: str
    session_id: str | None


class Producer:
    def __init__(self) -> None:
        self._id = os.urandom(8).hex()
        self._step_prefix = os.urandom(6).hex()
        self._steps = itertools.count(1)
        self._streams: dict[str, Stream] = {}
        self._offset = time.time_ns() - time.monotonic_ns()

    def step_id(self) -> str:
        return f"{self._step_prefix}-{next(self._steps)}"

    def stream(self, session_id: str, context_trace_id: str | None) -> Stream:
        if session_id not in self._streams and len(self._streams) >= _MAX_STREAMS:
            # A forgotten session may come back, and its seq can only start again under another producer id.
            self._id = os.urandom(8).hex()
            self._streams = {}
        return self._streams.setdefault(session_id, Stream(session_id, context_trace_id, self._id))

    def stamp(self, stream: Stream, event_type: str, fields: dict[str, Any], size: int) -> Record:
        now = time.monotonic_ns()
        offset = time.time_ns() - now
        # The monotonic clock stands still while a laptop sleeps. Catch up, but never step back.
        if offset > self._offset + 1_000_000_000:
            self._offset = offset
        return (stream, next(stream.numbers), now + self._offset, now, event_type, fields, size)
