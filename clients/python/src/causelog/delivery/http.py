"""Sends batches to the API."""

import gzip
import json
import urllib.error
import urllib.request
from typing import Any, Protocol
from urllib.parse import urlsplit

from ..settings import Settings

TIMEOUT_SECONDS = 30


class Transport(Protocol):
    def send(self, lines: list[bytes]) -> dict[int, str]:
        """Returns, by index, why lines were refused for good. Raises if the batch is worth sending again."""


class HttpError(Exception):
    def __init__(self, url: str, status: int, detail: str, retry_after: str) -> None:
        super().__init__(f"{url} answered {status}: {detail!r}")
        self.status = status
        self.retry_after = int(retry_after) if retry_after.isdecimal() else 0


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and hand the key to another host."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def request_json(url: str, api_key: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Any:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError(f"the address must begin with http:// or https://, unlike {url!r}")
    proxies: dict[str, str] | None = {} if parts.hostname in ("localhost", "127.0.0.1", "::1") else None
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler(proxies))
    request = urllib.request.Request(url, body, headers or {})
    if api_key:
        request.add_header("Authorization", f"Bearer {api_key}")
    try:
        with opener.open(request, timeout=TIMEOUT_SECONDS) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        with error:
            detail = error.read(500).decode(errors="replace")
        raise HttpError(url, error.code, detail, error.headers.get("Retry-After", "")) from None


class HttpTransport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def send(self, lines: list[bytes]) -> dict[int, str]:
        body = gzip.compress(b"".join(lines), 1)
        headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip"}
        try:
            answer = request_json(f"{self._settings.url}/api/v1/events", self._settings.api_key, body, headers)
        except HttpError as error:
            if error.status != 413:
                raise
            if len(lines) == 1:
                return {0: str(error)}
            # A proxy on the way may allow less than the server does.
            half = len(lines) // 2
            return self.send(lines[:half]) | {half + index: why for index, why in self.send(lines[half:]).items()}
        return {refusal["index"]: refusal["reason"] for refusal in answer["rejected"]}
