"""Batches that could not be sent yet, as private files that any later process may send."""

import contextlib
import hashlib
import os
import tempfile
import time
from pathlib import Path

from ..settings import Settings

_BLOCK = 4096
_ABANDONED_SECONDS = 3600


def folder_for(settings: Settings) -> Path:
    """A folder per server and key, so that no process sends events to a project that they were not meant for."""
    destination = f"{settings.url}\n{settings.api_key}".encode(errors="replace")
    return Path(settings.spill_dir, hashlib.sha256(destination).hexdigest()[:16])


class Spill:
    """Takes no locks between processes: two may send one file, and the server stores its events once."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder = folder
        self._limit = limit
        self._used = 0
        self._writes_until_count = 0

    def _count(self) -> None:
        sizes = []
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix == ".part" and status.st_mtime < time.time() - _ABANDONED_SECONDS:
                    path.unlink()
                else:
                    sizes.append(max(status.st_size, _BLOCK))
        self._used = sum(sizes)
        # Other processes share the folder, but counting a long backlog at every write would cost n².
        self._writes_until_count = len(sizes) // 64

    def _check_private(self) -> None:
        status = self.folder.stat()
        if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
            raise PermissionError(f"{self.folder} belongs to another user, or others can write to it")

    def write(self, data: bytes, beyond_limit: int = 0) -> None:
        """Raises OSError if there is no room."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._check_private()
        self._writes_until_count -= 1
        if self._writes_until_count < 0:
            self._count()
        size = max(len(data), _BLOCK)
        if self._used + size > self._limit + beyond_limit:
            raise OSError(f"{self.folder} has reached its limit of {self._limit} bytes")
        descriptor, name = tempfile.mkstemp(prefix=f"{time.time_ns()}-", suffix=".part", dir=self.folder)
        part = Path(name)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
            part.rename(part.with_suffix(".jsonl"))
        finally:
            part.unlink(missing_ok=True)
        self._used += size

    def waiting(self) -> list[Path]:
        """Oldest first."""
        try:
            self._check_private()
            return sorted(self.folder.glob("*.jsonl"))
        except OSError:
            return []

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self._writes_until_count = 0
