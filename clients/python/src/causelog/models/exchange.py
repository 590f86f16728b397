"""Follows one HTTP exchange with a model, reading along with whoever reads the response."""

import inspect
import json
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from ..errors import outcome_of
from ..watching import Watch, safely, watched
from .attempts import Attempt
from .formats import CompletionAssembly, Format, Json, read_completion, read_failure

_ABANDONED = {"status": "cancelled", "stop_reason": "abandoned"}
_CUT_SHORT = {"status": "error", "error_type": "incomplete_stream", "error_message": "The stream ended mid-answer."}
_MALFORMED = {"status": "error", "error_type": "malformed_output", "error_message": "The answer is not a JSON object."}


class Exchange:
    def __init__(self, attempt: Attempt, format: Format) -> None:
        self._attempt: Attempt | None = attempt
        self._format = format
        self._assembly = format.assembly()
        self._status = 0
        self._is_stream = False
        self._saw_done = False
        self._is_reading = False
        self._buffer = bytearray()
        self._data: list[bytes] = []

    def failed(self, error: BaseException) -> None:
        safely(self._finish, _ABANDONED if isinstance(error, GeneratorExit) else outcome_of(error))

    def received(self, response: Any) -> None:
        self._status = response.status_code
        self._is_stream = "event-stream" in response.headers.get("content-type", "")
        if response.is_closed:
            self._feed(response.content)
            self._ended()
        else:
            self._read_along(response)

    def _feed(self, chunk: bytes) -> None:
        self._buffer += chunk
        if not self._is_stream or b"\n" not in chunk:
            return
        *lines, rest = bytes(self._buffer).split(b"\n")
        self._buffer = bytearray(rest)
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif not line.strip() and self._data:
                data, self._data = b"\n".join(self._data), []
                if data == b"[DONE]":
                    self._saw_done = True
                elif data:
                    self._assembly.add(json.loads(data))

    def _ended(self) -> None:
        if self._is_stream:
            safely(self._feed, b"\n\n")
        safely(self._finish, _CUT_SHORT if self._is_stream else {})

    def _closed(self) -> None:
        # httpx also closes a response from within a read, before the last bytes or the exception come out.
        if not self._is_reading:
            safely(self._finish, _ABANDONED)

    def _body(self) -> Json | None:
        if self._is_stream:
            return self._assembly.body()
        try:
            body = json.loads(self._buffer)
        except ValueError:
            return None
        return body if isinstance(body, dict) else None

    def _finish(self, unless_complete: Json) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt is None:
            return
        body, text = self._body(), self._buffer.decode(errors="replace")
        self._buffer = bytearray()
        if self._status >= 300:
            attempt.finish(read_failure((body or {}).get("error") or text, self._status))
        elif body is None:
            attempt.finish({"output": text or None, **(unless_complete or _MALFORMED)})
        else:
            fields = safely(self._format.read, body) or {"output": body}
            if body.get("error"):
                fields |= read_failure(body["error"])
            elif self._is_stream and not (self._assembly.is_complete or self._saw_done):
                fields |= unless_complete
            attempt.finish(fields)

    def _read_along(self, response: Any) -> None:
        # Held weakly, so that a response which is dropped unread is still collected, and noticed.
        reference, cls = weakref.ref(response), type(response)

        def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            try:
                self._is_reading = True
                for chunk in cls.iter_bytes(reference(), *args, **kwargs):
                    self._is_reading = False
                    safely(self._feed, chunk)
                    yield chunk
                    self._is_reading = True
            except BaseException as error:
                self.failed(error)
                raise
            self._ended()

        async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            try:
                self._is_reading = True
                async for chunk in cls.aiter_bytes(reference(), *args, **kwargs):
                    self._is_reading = False
                    safely(self._feed, chunk)
                    yield chunk
                    self._is_reading = True
            except BaseException as error:
                self.failed(error)
                raise
            self._ended()

        def close() -> None:
            self._closed()
            if (alive := reference()) is not None:
                cls.close(alive)

        async def aclose() -> None:
            self._closed()
            if (alive := reference()) is not None:
                await cls.aclose(alive)

        vars(response).update(iter_bytes=iter_bytes, aiter_bytes=aiter_bytes, close=close, aclose=aclose)
        weakref.finalize(response, self._closed).atexit = False
        if self._attempt:
            self._attempt.step.before_exit = self._closed


def follow_chunks(chunks: Any, finish: Callable[[Json], None]) -> Any:
    """The same generator of parsed completion chunks, read along with."""
    assembly = CompletionAssembly()

    def end(outcome: Json) -> None:
        finish(read_completion(assembly.body()) | ({} if assembly.is_complete else outcome))

    def relay() -> Iterator[Any]:
        yield from chunks

    async def relay_async() -> AsyncIterator[Any]:
        async for chunk in chunks:
            yield chunk

    watch = Watch(None, lambda _: end(_CUT_SHORT), lambda error: end(outcome_of(error)), assembly.add)
    return watched(relay_async if inspect.isasyncgen(chunks) else relay, lambda: watch)()
