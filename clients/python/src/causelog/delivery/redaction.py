"""Applies the server's pattern list, and the values that the user has registered."""

import functools
import json
import re
from importlib.resources import files
from typing import Any
from urllib.parse import quote, quote_plus

SHORTEST_SECRET = 4
SECRET = "[REDACTED:secret]"

_HARMLESS = re.compile(r"|true|false|null|\[REDACTED:\w+\]", re.ASCII)
_CACHE_CHARACTERS = 4_000_000

registered: set[str] = set()
_spellings: set[str] = set()


def add_secret(value: str) -> bool:
    """Redacts this value from every event that has not yet left. False if it is too short to be told from words."""
    if not isinstance(value, str) or len(value.strip()) < SHORTEST_SECRET:
        return False
    value = value.strip()
    if value not in registered:
        registered.add(value)
        # Values mostly reach an event inside JSON, JSON inside JSON, a repr or a URL.
        raw = value.encode(errors="replace")
        found = {value, repr(value)[1:-1], quote(raw), quote(raw, safe=""), quote_plus(raw)}
        for ensure_ascii in (False, True):
            once = json.dumps(value, ensure_ascii=ensure_ascii)[1:-1]
            found |= {once, json.dumps(once, ensure_ascii=False)[1:-1]}
        _spellings.update(found)
    return True


@functools.cache
def _pattern_list() -> Any:
    return json.loads(files(__package__).joinpath("patterns.json").read_bytes())


@functools.cache
def _compile(source: str, ignore_case: bool) -> re.Pattern[str]:
    for name, part in _pattern_list()["parts"].items():
        source = source.replace(f"<{name}>", part)
    return re.compile(source, re.ASCII | (re.IGNORECASE if ignore_case else 0))


@functools.cache
def _patterns_by_hint() -> dict[str, list[int]]:
    table: dict[str, list[int]] = {}
    for index, pattern in enumerate(_pattern_list()["patterns"]):
        for hint in pattern["hints"]:
            table.setdefault(hint, []).append(index)
    return table


@functools.lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    return _compile(_pattern_list()["secret_attribute"], True).search(name) is not None


def _apply_patterns(text: str) -> str:
    table = _patterns_by_hint()
    for index in sorted({index for hint in filter(text.lower().__contains__, table) for index in table[hint]}):
        pattern = _pattern_list()["patterns"][index]
        mark = r"\g<2>" if pattern.get("add_quotes") else ""
        regex = _compile(pattern["pattern"], pattern.get("ignore_case", False))
        text = regex.sub(rf"\g<1>{mark}[REDACTED:{pattern['kind']}]{mark}", text)
    return text


class Redactor:
    """Remembers its results, because agents resend their whole history with every call."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self._cache: dict[str, str] = {}
        self._cached = 0

    def text(self, text: str) -> str:
        if len(self._secrets) != len(_spellings):
            self._secrets = sorted(_spellings.copy(), key=len, reverse=True)
            self._cache = {}
        result = self._cache.get(text)
        if result is None:
            result = text
            if found := list(filter(text.__contains__, self._secrets)):
                result = re.sub("|".join(map(re.escape, found)), SECRET, text)
            result = _apply_patterns(result)
            self._cached += 100 + len(text)
            if self._cached > _CACHE_CHARACTERS:
                self._cache, self._cached = {}, 0
            else:
                self._cache[text] = result
        return result

    def attribute(self, key: str, value: str) -> tuple[str, str]:
        value = self.text(value)
        return self.text(key), SECRET if is_secret_name(key) and not _HARMLESS.fullmatch(value) else value
