"""Where events go. Arguments to `configure` win over the environment."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

log = logging.getLogger("causelog")

MIB = 1024 * 1024

overrides: dict[str, Any] = {}


@dataclass(frozen=True)
class Settings:
    url: str
    api_key: str = field(repr=False)
    kafka: bool | str
    spill_dir: str
    kafka_config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    max_queue_bytes: int = 16 * MIB
    max_spill_bytes: int = 256 * MIB
    exit_timeout: float = 5.0


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _is_on(value: str) -> bool:
    return value.lower() not in ("", "0", "false")


def is_disabled() -> bool:
    return bool(overrides.get("disabled", _is_on(_variable("CAUSELOG_DISABLED"))))


def read_settings() -> Settings:
    """Read at the first event, not at import, because agents load their .env files in between."""
    kafka = _variable("CAUSELOG_KAFKA")
    cache = _variable("XDG_CACHE_HOME") or _variable("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    values: dict[str, Any] = {
        "url": _variable("CAUSELOG_URL") or "http://127.0.0.1:4700",
        "api_key": _variable("CAUSELOG_API_KEY"),
        "kafka": kafka if ":" in kafka else _is_on(kafka),
        "spill_dir": _variable("CAUSELOG_SPILL_DIR") or os.path.join(cache, "causelog", "spill"),
        **overrides,
    }
    values.pop("disabled", None)
    return Settings(**{**values, "url": values["url"].rstrip("/"), "spill_dir": os.path.abspath(values["spill_dir"])})
