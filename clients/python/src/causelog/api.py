"""The functions that an agent calls."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from . import runtime, settings
from .delivery import redaction
from .errors import outcome_of
from .propagation import propagate
from .scopes import Scope, Session, Step, current, here
from .text import to_text
from .watching import F, Watch, argument_reader, watched


class Recording(Step):
    """A step for `with`. As a decorator it is the pattern for one step per call."""

    def __call__(self, function: F) -> F:
        kind, parent = self.kind, self.parent
        fields = {**self._opening, "name": self._opening.get("name") or getattr(function, "__name__", kind)}
        read = argument_reader(function)
        names = (fields["name"], getattr(function, "__name__", kind))
        yields = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)

        def begin(*args: Any, **kwargs: Any) -> Watch:
            outer = current.get()
            if isinstance(outer, Step) and kind == outer.kind == "tool" and outer.notes.get("tool") in names:
                # A framework's adapter is already recording this very call.
                return Watch(outer.noting(tool=None), on_error=lambda error: outer.set(**outcome_of(error)))
            step = Step(kind, {"input": read(args, kwargs), **fields}, parent).start()
            return Watch(step, on_item=_collector(step) if yields else None)

        return watched(function, begin)


def _collector(step: Step) -> Callable[[Any], None]:
    """Makes a generator's output the list of what it yields, as far as that fits an event."""
    items: list[str] = []
    size = 0

    def collect(item: Any) -> None:
        nonlocal size
        if not items:
            step.suggest({"output": items})
        if size < 4 * settings.MIB:
            items.append(to_text(item))
            size += len(items[-1]) + 50
        else:
            step.set(output_truncated=True)

    return collect


class SessionRecording(Session):
    """A session for `with`. As a decorator it is the pattern for one session per call."""

    def __init__(self, fields: dict[str, Any], id: str | None, context_trace_id: str | None) -> None:
        super().__init__(fields, id, context_trace_id)
        self._ids = (id, context_trace_id)

    def __call__(self, function: F) -> F:
        fields, read = self._opening, argument_reader(function)
        return watched(
            function,
            lambda *args, **kwargs: Watch(Session({"input": read(args, kwargs), **fields}, *self._ids).start()),
        )


def _parent(fields: dict[str, Any]) -> Scope | None:
    """A step or session, or the id of a step in the current session."""
    parent = fields.pop("parent", None)
    if parent is None or isinstance(parent, Scope):
        return parent
    scope = here().noting()
    scope.step_id = str(parent)
    return scope


class StepMaker:
    """`task`, `tool` and `step`. Keywords are fields, `parent`, causes such as `depends_on`, or else attributes."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @overload
    def __call__(self, function: F, /, **fields: Any) -> F: ...
    @overload
    def __call__(self, name: str | None = None, /, **fields: Any) -> Recording: ...
    def __call__(self, name: Any = None, /, **fields: Any) -> Any:
        parent = _parent(fields)
        if callable(name):
            return Recording(self._kind, fields, parent)(name)
        fields.setdefault("name", name)
        return Recording(self._kind, fields, parent)


task = StepMaker("task")
tool = StepMaker("tool")
step = StepMaker("step")


def session(
    objective: str, /, *, session_id: str | None = None, context_trace_id: str | None = None, **fields: Any
) -> SessionRecording:
    """One run toward one objective. Started within a step of another session, it is linked to that step."""
    return SessionRecording({"name": objective, **fields}, session_id, context_trace_id)


def llm(model: str, messages: Sequence[Any] | None = None, **fields: Any) -> Recording:
    """A model call that no wrapper sees. Give it the answer and the usage with `set`."""
    parent = _parent(fields)
    return Recording("llm", {"name": model, "model_requested": model, "messages": messages, **fields}, parent)


def event(event_type: str, /, **fields: Any) -> None:
    """Records something that takes no time, such as a `thought` or a `message`, in the current step."""
    here().event(event_type, **fields)


def context() -> dict[str, str | None]:
    """The current place as JSON values, to send along with a job and `resume` where it runs."""
    return here().context()


def add_secret(value: str | None) -> None:
    """Redacts this value from everything that is recorded from now on."""
    if value and not redaction.add_secret(value):
        settings.log.warning("causelog: a secret must be text of %d characters or more", redaction.SHORTEST_SECRET)


def configure(
    *,
    url: str | None = None,
    api_key: str | None = None,
    kafka: bool | str | None = None,
    kafka_config: Mapping[str, Any] | None = None,
    spill_dir: str | os.PathLike[str] | None = None,
    max_queue_bytes: int | None = None,
    max_spill_bytes: int | None = None,
    exit_timeout: float | None = None,
    disabled: bool | None = None,
) -> None:
    """Changes the settings that are given, which win over the environment."""
    given = {name: value for name, value in locals().items() if value is not None}
    for name in ("max_queue_bytes", "max_spill_bytes", "exit_timeout"):
        if not isinstance(given.get(name, 0), (int, float)) or given.get(name, 0) < 0:
            raise ValueError(f"{name} must be a number that is not negative, unlike {given[name]!r}")
    settings.overrides.update(given)
    runtime.retire_sender()
    propagate()
