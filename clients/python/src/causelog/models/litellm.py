"""LiteLLM, which BabyAGI's functions call models through."""

from typing import Any

from ..patching import patch
from ..watching import Watch, name_arguments
from .attempts import watch_client
from .formats import read_completion, read_request
from .sdk import protect_key

# The rest of its keywords are settings, credentials among them.
_REQUEST_KEYS = (
    "model messages input temperature top_p n stop seed max_tokens max_completion_tokens tools tool_choice functions"
    " response_format reasoning_effort"
).split()


def _begin(*args: Any, **kwargs: Any) -> Watch | None:
    given = name_arguments(["model", "messages"], args, kwargs)
    protect_key(given.get("api_key"))
    # A stream is left to the SDK wrapper, and the async functions call the plain ones with a flag.
    if given.get("stream") or given.get("acompletion") or given.get("aembedding"):
        return None
    request = read_request({key: given[key] for key in _REQUEST_KEYS if key in given})
    return watch_client(request, lambda response: read_completion(response.model_dump()))


def instrument(litellm: Any) -> None:
    patch(litellm, "completion acompletion embedding aembedding", _begin)
