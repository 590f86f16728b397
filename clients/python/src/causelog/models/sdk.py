"""Wraps the OpenAI and Anthropic SDKs where they hand a request to httpx.

There, the prompt is exactly what is sent, each retry is visible, and every helper (`parse`, `stream`,
`with_raw_response`) passes by, while the objects that the SDK returns stay its own.
"""

import json
from contextvars import ContextVar
from typing import Any, TypeVar

from ..delivery.redaction import add_secret
from ..patching import patch
from ..watching import Watch, is_watched, safely, watched
from .attempts import Attempt, Call
from .exchange import Exchange, follow_chunks
from .formats import FORMATS, read_completion, read_request

_Client = TypeVar("_Client")

_SHORTEST_KEY = 16
_LEGACY_SETTINGS = ("api_key", "api_base", "api_type", "api_version", "organization", "headers")

# An SDK retries in the thread or task that made the first attempt.
_last_call: ContextVar[Call | None] = ContextVar("causelog.call", default=None)


def protect_key(key: object) -> None:
    """Shorter keys are placeholders for local models, such as `ollama`, and ordinary words elsewhere."""
    if isinstance(key, str) and len(key) >= _SHORTEST_KEY:
        add_secret(key)


def _begin(request: Any, **_: Any) -> Watch | None:
    format = FORMATS.get(request.url.path.rsplit("/", 1)[-1])
    # The header tells the SDKs' requests from others on a shared HTTP client.
    if format is None or request.method != "POST" or "x-stainless-lang" not in request.headers:
        return None
    body = json.loads(request.content)
    if "model" not in body and "/threads/" in request.url.path:
        return None
    is_retry = request.headers.get("x-stainless-retry-count", "0") != "0"
    fields = {**read_request(body), "provider": format.provider}
    attempt = Attempt(fields, _last_call.get() if is_retry else None)
    _last_call.set(attempt.call)
    exchange = Exchange(attempt, format)
    return Watch(None, exchange.received, exchange.failed)


def _wrap(client: Any) -> None:
    http = client._client
    if not is_watched(vars(http).get("send")):
        protect_key(getattr(client, "api_key", None))
        http.send = watched(http.send, _begin)


def wrap_openai(client: _Client) -> _Client:
    """Records the calls of this OpenAI client, sync or async, and of its `with_options` copies. Returns the client."""
    safely(_wrap, client)
    return client


def wrap_anthropic(client: _Client) -> _Client:
    """Like `wrap_openai`, for an Anthropic client."""
    return wrap_openai(client)


def instrument_clients(base_client: Any) -> None:
    """Wraps each client at its first request, so that those made before `instrument` are included."""
    patch(base_client.BaseClient, "_build_request", lambda client, *args, **kwargs: _wrap(client))


def instrument_legacy(openai: Any) -> None:
    """openai before 1.0, which classic BabyAGI pins, has module-level resources and no httpx."""
    if hasattr(openai, "OpenAI"):
        return

    def begin(_resource: type, *_: Any, **parameters: Any) -> Watch | None:
        protect_key(parameters.get("api_key") or openai.api_key)
        body = {key: value for key, value in parameters.items() if key not in _LEGACY_SETTINGS}
        attempt = Attempt({**read_request(body), "provider": "openai"})
        if parameters.get("stream"):
            return Watch(None, on_error=attempt.fail, replace=lambda chunks: follow_chunks(chunks, attempt.finish))
        return Watch(None, lambda result: attempt.finish(read_completion(result)), attempt.fail)

    for name in ("ChatCompletion", "Completion", "Embedding"):
        patch(getattr(openai, name, None), "create acreate", begin)
