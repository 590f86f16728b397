"""Names a failure in the words that the server groups by."""

import asyncio
import re
from typing import Any

_STOPPED = (asyncio.CancelledError, GeneratorExit, KeyboardInterrupt)
_OVERFLOW = re.compile(r"context[ _](length|window|limit)|prompt is too long", re.IGNORECASE)


def classify(name: str, message: str, status_code: object = None) -> str:
    squeezed = name.lower().replace("_", "")
    if status_code == 429 or "ratelimit" in squeezed:
        return "rate_limit"
    if status_code in (408, 504) or "timeout" in squeezed:
        return "timeout"
    return "context_overflow" if _OVERFLOW.search(f"{name} {message[:2000]}") else name


def outcome_of(error: BaseException | None) -> dict[str, Any]:
    """The fields that end a step which was left by this exception."""
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return {}
    name = type(error).__name__
    if isinstance(error, _STOPPED):
        return {"status": "cancelled", "stop_reason": name}
    try:
        message, status_code = str(error), getattr(error, "status_code", None)
    except Exception:
        message, status_code = "", None
    return {"status": "error", "error_type": classify(name, message, status_code), "error_message": message or name}
