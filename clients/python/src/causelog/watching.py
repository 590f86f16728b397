"""Wraps functions of every kind so that their calls are watched, with no fault of ours reaching the caller."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar

from .runtime import report_fault
from .scopes import Scope, Span, current

F = TypeVar("F", bound=Callable[..., Any])


class Watch:
    """How one call is recorded. The call runs in `scope`; by default a span ends with its result or its exception."""

    def __init__(
        self,
        scope: Scope | None,
        on_result: Callable[[Any], object] | None = None,
        on_error: Callable[[BaseException], object] | None = None,
        on_item: Callable[[Any], object] | None = None,
        replace: Callable[[Any], Any] | None = None,
    ) -> None:
        self.scope = scope
        self._on_result = on_result
        self._on_error = on_error
        self._on_item = on_item
        self._replace = replace

    def returned(self, result: Any) -> Any:
        if self._on_result:
            safely(self._on_result, result)
        if isinstance(self.scope, Span):
            if not self._on_result and result is not None:
                self.scope.suggest({"output": result})
            self.scope.end()
        return (self._replace and safely(self._replace, result)) or result

    def raised(self, error: BaseException) -> None:
        if self._on_error:
            safely(self._on_error, error)
        if isinstance(self.scope, Span):
            self.scope.fail(error)

    def yielded(self, item: Any) -> None:
        if self._on_item:
            safely(self._on_item, item)


# Takes the arguments of the call, and returns None to leave it unwatched.
Begin = Callable[..., Watch | None]


def safely(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except Exception:
        report_fault()
        return None


class _Inside:
    """Holds a call's scope while its code runs. A generator enters again at each resumption, where it left off."""

    def __init__(self, watch: Watch | None) -> None:
        self.watch = watch or Watch(None)
        self._scope = self.watch.scope

    def __enter__(self) -> None:
        self._outer = current.get()
        if self.watch.scope is not None:
            current.set(self._scope)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.watch.scope is not None:
            self._scope = current.get()
            current.set(self._outer)
        if error is not None and not isinstance(error, (StopIteration, StopAsyncIteration)):
            self.watch.raised(error)


def _watch_generator(function: Any, begin: Begin) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        inside = _Inside(safely(begin, *args, **kwargs))
        resume, value = generator.send, None
        while True:
            try:
                with inside:
                    item = resume(value)
            except StopIteration as stop:
                inside.watch.returned(stop.value)
                return stop.value
            inside.watch.yielded(item)
            try:
                resume, value = generator.send, (yield item)
            except BaseException as error:
                resume, value = generator.throw, error

    return wrapper


def _watch_async_generator(function: Any, begin: Begin) -> Any:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        inside = _Inside(safely(begin, *args, **kwargs))
        resume, value = generator.asend, None
        while True:
            try:
                with inside:
                    item = await resume(value)
            except StopAsyncIteration:
                inside.watch.returned(None)
                return
            inside.watch.yielded(item)
            try:
                resume, value = generator.asend, (yield item)
            except GeneratorExit:
                with inside:
                    # A loop that shuts down closes both generators at once.
                    if not generator.ag_running:
                        await generator.aclose()
                    raise
            except BaseException as error:
                resume, value = generator.athrow, error

    return wrapper


def _watch_coroutine(function: Any, begin: Begin) -> Any:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        inside = _Inside(safely(begin, *args, **kwargs))
        with inside:
            result = await function(*args, **kwargs)
        return inside.watch.returned(result)

    return wrapper


def _watch_plain(function: Any, begin: Begin) -> Any:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        watch = safely(begin, *args, **kwargs)
        if watch is None:
            return function(*args, **kwargs)
        token = current.set(watch.scope or current.get())
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            watch.raised(error)
            raise
        finally:
            current.reset(token)
        return watch.returned(result)

    return wrapper


def watched(function: F, begin: Begin) -> F:
    if inspect.isasyncgenfunction(function):
        wrap = _watch_async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _watch_generator
    elif inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        wrap = _watch_coroutine
    else:
        wrap = _watch_plain
    wrapper: Any = functools.wraps(function)(wrap(function, begin))
    wrapper.__causelog__ = True
    return wrapper  # type: ignore[no-any-return]


def is_watched(function: object) -> bool:
    return getattr(function, "__causelog__", False) is True


def argument_reader(function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Names a call's arguments, so that one called `password` is redacted. Leaves out `self` and `cls`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    skip = 1 if names[:1] in (["self"], ["cls"]) else 0
    return lambda args, kwargs: name_arguments(names[skip:], args[skip:], kwargs)


def name_arguments(names: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named = dict(zip(names, args, strict=False))
    if len(args) > len(names):
        named["*"] = args[len(names) :]
    return named | kwargs if kwargs else named
