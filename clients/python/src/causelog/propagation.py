"""Carries the current scope into threads, pools and child processes. asyncio carries it by itself."""

import functools
import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import runtime, settings
from .delivery import redaction
from .patching import when_imported
from .scopes import CONTEXT_VARIABLE, Scope, current, known_scope, resume
from .watching import F, Watch, safely, watched

_POPEN_ENV_POSITION = 10
_INHERITED = os.environ.get(CONTEXT_VARIABLE)
_POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")


def bind(function: F) -> F:
    """Ties a function to the current step, for a callback or a job that a long-lived worker will run."""
    scope = current.get()
    return watched(function, lambda *args, **kwargs: Watch(scope.noting()) if scope else None)


class _Job:
    """A function and the scope that it was handed over in. It survives pickling, and so reaches other processes."""

    def __init__(self, function: Callable[..., Any], scope: Scope | None, is_remote: bool = False) -> None:
        self._function = function
        self._scope = scope
        self._is_remote = is_remote

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Set even if None: a pool's worker must not keep the scope in which it happened to be started.
        token = current.set(self._scope)
        try:
            return self._function(*args, **kwargs)
        finally:
            current.reset(token)
            # Pools kill their workers without notice.
            if self._is_remote and runtime.process.sender:
                runtime.process.sender.settle()

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._function, _Luggage(self._scope))


class _Luggage:
    """All that a fresh interpreter needs in order to record as this one does. Unpickling it applies it."""

    def __init__(self, scope: Scope | None) -> None:
        self._scope = scope or runtime.process.session

    def __reduce__(self) -> tuple[Any, ...]:
        from . import adapters

        context = self._scope and self._scope.context()
        return _unpack, (context, settings.overrides, redaction.registered.copy(), adapters.is_instrumented())


def _unpack(context: Any, overrides: dict[str, Any], secrets: set[str], is_instrumented: bool) -> None:
    from . import adapters

    settings.overrides.update(overrides)
    for secret in secrets:
        redaction.add_secret(secret)
    if is_instrumented:
        adapters.instrument()
    current.set(resume(context) if context else None)


def _arrive(function: Callable[..., Any], _luggage: None) -> _Job:
    return _Job(function, current.get(), is_remote=True)


def _carry_into(owner: Any, name: str, keyword: str | None = None) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def submit(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if args:
            args = (_Job(args[0], current.get()), *args[1:])
        elif keyword in kwargs:
            kwargs[keyword] = _Job(kwargs[keyword], current.get())
        return original(self, *args, **kwargs)

    setattr(owner, name, submit)


def _patch_pools(module: Any) -> None:
    for name in _POOL_METHODS:
        _carry_into(module.Pool, name, "func")


def _patch_threads() -> None:
    start = threading.Thread.start

    @functools.wraps(start)
    def start_in_scope(thread: Any) -> None:
        scope, run = current.get(), thread.run

        def run_in_scope() -> None:
            # Undone at once, or the thread would refer to itself.
            vars(thread).pop("run", None)
            current.set(scope)
            run()

        if scope is not None and thread.ident is None:
            thread.run = run_in_scope
        start(thread)

    threading.Thread.start = start_in_scope  # type: ignore[method-assign, assignment]


def _patch_processes(module: Any) -> None:
    start = module.BaseProcess.start

    @functools.wraps(start)
    def start_in_scope(process: Any) -> None:
        # A fork inherits the scope. The other start methods pickle the process, and this with it.
        process._causelog = _Luggage(current.get())
        start(process)

    module.BaseProcess.start = start_in_scope


def _context_text() -> str | None:
    scope = known_scope()
    return json.dumps(scope.context(), default=str) if scope else None


def _with_context(env: Any) -> Any:
    context = _context_text()
    given = os.environ if env is None else env
    if context is None or given.get(CONTEXT_VARIABLE, _INHERITED) != _INHERITED:
        return env
    return {**given, CONTEXT_VARIABLE: context}


def _patch_subprocesses() -> None:
    popen, system = subprocess.Popen.__init__, os.system

    @functools.wraps(popen)
    def popen_in_scope(self: Any, /, *args: Any, **kwargs: Any) -> None:
        if len(args) <= _POPEN_ENV_POSITION and (env := safely(_with_context, kwargs.get("env"))):
            kwargs["env"] = env
        popen(self, *args, **kwargs)

    @functools.wraps(system)
    def system_in_scope(command: Any) -> int:
        if isinstance(command, str) and (context := safely(_context_text)):
            command = f"export {CONTEXT_VARIABLE}={shlex.quote(context)}; {command}"
        return system(command)

    subprocess.Popen.__init__ = popen_in_scope  # type: ignore[method-assign, assignment]
    if sys.platform != "win32":
        os.system = system_in_scope


@functools.cache
def propagate() -> None:
    _patch_threads()
    _patch_subprocesses()
    when_imported("concurrent.futures.thread", lambda module: _carry_into(module.ThreadPoolExecutor, "submit"))
    when_imported("concurrent.futures.process", lambda module: _carry_into(module.ProcessPoolExecutor, "submit"))
    when_imported("multiprocessing.pool", _patch_pools)
    when_imported("multiprocessing.process", _patch_processes)
