"""Sessions and steps, and which of them the running code is in."""

import json
import os
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from types import TracebackType
from typing import Any, TypeVar

from . import runtime
from .errors import outcome_of
from .producer import Cause, Stream
from .settings import log
from .text import to_text

CONTEXT_VARIABLE = "CAUSELOG_CONTEXT"
CAUSE_KINDS = ("depends_on", "triggered_by", "handoff_from", "retry_of")

_MAX_LEAKED_SCOPES = 1000

_Scope = TypeVar("_Scope", bound="Scope")
_S = TypeVar("_S", bound="Span")
_Step = TypeVar("_Step", bound="Step")

current: ContextVar["Scope | None"] = ContextVar("causelog", default=None)


class Scope:
    """A place that events can happen in: a session, and perhaps a step in it."""

    session: "Session"
    step_id: str | None = None
    agent: str | None = None
    kind: str | None = None
    # What adapters need to know further down. Shared with descendants, so it is replaced and never changed.
    notes: Mapping[str, Any] = {}
    _outer: "Scope | None" = None
    _twin_of: "Scope | None" = None
    _was_entered = False

    def noting(self, **notes: Any) -> "Scope":
        """The same place, with more notes."""
        twin = Scope()
        twin.session, twin.step_id, twin.agent, twin.kind = self.session, self.step_id, self.agent, self.kind
        twin.notes = {**self.notes, **notes}
        return twin

    def event(self, event_type: str, /, **fields: Any) -> None:
        """Records something that happened here and takes no time, such as a `thought` or a `message`."""
        place = {"parent_step_id": self.step_id, "agent": self.agent}
        self.session.emit(to_text(event_type), place | _with_causes(fields))

    def context(self) -> dict[str, str | None]:
        """This place as JSON values, for `resume` in another process."""
        return {
            "session_id": self.session.id,
            "step_id": self.step_id,
            "context_trace_id": self.session.context_trace_id,
            "agent": self.agent,
        }

    def __enter__(self: _Scope) -> _Scope:
        entry: Scope = self
        outer = current.get()
        if self._was_entered or outer is self:
            # Entered again, perhaps by another thread. A twin keeps each block's way back apart.
            entry = self.noting()
            entry._twin_of = self
        entry._was_entered, entry._outer = True, outer
        current.set(entry)
        return self

    def _leave(self) -> bool:
        """Restores the scope from before `with`. False for any block but the first."""
        # An abandoned generator leaves its block late, or in another context, and must then restore nothing.
        scope = current.get()
        for _ in range(_MAX_LEAKED_SCOPES):
            if scope is None:
                break
            if scope is self or scope._twin_of is self:
                current.set(scope._outer)
                return scope is self
            scope = scope._outer
        return True

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._leave()


class Span(Scope):
    """A scope with a start and an end."""

    kind: str
    ends_with_process = False
    has_ended = False
    # A last chance to end with what is known, such as the part of a stream that has arrived.
    before_exit: Callable[[], object] | None = None
    _owner: runtime.Process | None = None

    def __init__(self, fields: dict[str, Any]) -> None:
        self._opening = fields
        self._closing: dict[str, Any] = {}

    def _open(self) -> None:
        raise NotImplementedError

    def start(self: _S) -> _S:
        """Records the start, without making this the current scope as `with` does."""
        if self._owner is None:
            self._owner = runtime.process
            self._open()
            if len(self._owner.unfinished) < runtime.MAX_UNFINISHED:
                self._owner.unfinished[self] = None
        return self

    def set(self, **fields: Any) -> None:
        """Keeps fields for the end event, such as `output` or `input_tokens`. Unknown names become attributes."""
        self._closing.update(fields)

    def suggest(self, fields: Mapping[str, Any]) -> None:
        """Like `set`, but yields to what has been set."""
        self._closing = {**fields, **self._closing}

    def end(self, **fields: Any) -> None:
        """Records the end, once. A forked child leaves that to the process that recorded the start."""
        if not self.has_ended and (self._owner or self.start()._owner) is runtime.process:
            self._close(fields)

    def _close(self, fields: dict[str, Any]) -> None:
        self.has_ended, self.before_exit = True, None
        runtime.process.unfinished.pop(self, None)
        closing, self._closing = self._closing, {}
        self.session.emit(f"{self.kind}.ended", {"step_id": self.step_id, "agent": self.agent, **closing, **fields})

    def fail(self, error: BaseException) -> None:
        self.end(**outcome_of(error))

    def __enter__(self: _S) -> _S:
        return Scope.__enter__(self.start())

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._leave():
            self.end(**outcome_of(error))

    async def __aenter__(self: _S) -> _S:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)


class Session(Span):
    """One run toward one objective."""

    kind = "session"
    causes: tuple[Cause, ...] = ()
    _stream: Stream
    _stream_owner: runtime.Process | None = None

    def __init__(self, fields: dict[str, Any], id: object = None, context_trace_id: object = None) -> None:
        super().__init__(fields)
        self.session = self
        self.id = str(id or uuid.uuid4())
        self.context_trace_id = str(context_trace_id) if context_trace_id else None
        self.agent = fields.get("agent")

    def _open(self) -> None:
        outer = current.get() or inherited_scope()
        if outer is not None:
            self.context_trace_id = self.context_trace_id or outer.session.context_trace_id
            self.agent = self.agent or outer.agent
            if outer.step_id:
                self.causes = (Cause("triggered_by", outer.step_id, outer.session.id),)
        self.context_trace_id = self.context_trace_id or uuid.uuid4().hex
        self.emit("session.started", {**self._opening, "agent": self.agent, "causes": self.causes})
        self._opening = {}

    def emit(self, event_type: str, fields: dict[str, Any]) -> None:
        process = runtime.process
        if self._stream_owner is not process:
            self._stream = process.producer.stream(self.id, self.context_trace_id)
            self._stream_owner = process
        process.record(self._stream, event_type, fields)


class _SessionInUse:
    """What a step answers for its session until it has started, and so has one of its own."""

    def __get__(self, step: object, owner: type) -> Session:
        return here().session


class Step(Span):
    """A task, model call, tool call or any other span."""

    session: Any = _SessionInUse()
    step_id: str
    parent: Scope | None = None
    _is_placed = False

    def __init__(self, kind: str, fields: dict[str, Any], parent: Scope | None = None) -> None:
        self.kind = kind
        self.step_id = runtime.process.producer.step_id()
        self.parent = parent
        self._opening = fields
        self._closing = {}

    def _announce(self, event_type: str) -> None:
        fields, self._opening = self._opening, {}
        if not self._is_placed:
            self._is_placed = True
            parent = self.parent = self.parent or current.get() or here()
            self.session = parent.session
            self.notes = parent.notes
            self.agent = fields.get("agent") or parent.agent
            fields["parent_step_id"] = parent.step_id
            if not fields.keys().isdisjoint(CAUSE_KINDS):
                _with_causes(fields)
            if parent.step_id is None and self.session.causes:
                fields["causes"] = self.session.causes + fields.get("causes", ())
        fields["step_id"] = self.step_id
        fields["agent"] = self.agent
        self.session.emit(event_type, fields)

    def _open(self) -> None:
        self._announce(f"{self.kind}.started")

    def queue(self: _Step) -> _Step:
        """Records that this task waits its turn. The step that queues it is its parent, wherever it later runs."""
        self._announce("task.created")
        return self

    def select(self, **fields: Any) -> None:
        """Records that this task was chosen to run next."""
        self._opening |= fields
        self._announce("task.selected")

    def drop(self, **fields: Any) -> None:
        """Records that this task will never run."""
        if not self._is_placed:
            self.queue()
        if not self.has_ended:
            self._close({"status": "dropped", **fields})


def _with_causes(fields: dict[str, Any]) -> dict[str, Any]:
    """Turns keywords such as `depends_on=[step]` into the event's causes."""
    causes = []
    for kind in CAUSE_KINDS:
        given = fields.pop(kind, None)
        for cause in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
            step_id = cause.step_id if isinstance(cause, Scope) else cause
            session = getattr(cause, "session", None)
            if step_id is not None:
                causes.append(Cause(kind, str(step_id), session.id if isinstance(session, Session) else None))
    if causes:
        fields["causes"] = tuple(causes)
    return fields


def resume(context: Mapping[str, Any] | str | None) -> Scope:
    """The place that `context()` described, to use in `with`. What cannot be read is logged, and stands for here."""
    return (_read_context(context) or here()).noting()


def _read_context(context: Any) -> Scope | None:
    if not context:
        return None
    try:
        values = json.loads(context) if isinstance(context, str) else context
        scope = Scope()
        scope.session = Session({}, values["session_id"], values.get("context_trace_id"))
        scope.step_id, scope.agent = values.get("step_id"), values.get("agent")
        return scope
    except (ValueError, KeyError, TypeError):
        log.warning("causelog: a context such as %s must be a JSON object with a session_id", CONTEXT_VARIABLE)
        return None


_inherited = _read_context(os.environ.get(CONTEXT_VARIABLE))


def inherited_scope() -> Scope | None:
    """The place in which the parent process started this one."""
    return _inherited


def known_scope() -> Scope | None:
    """Like `here`, but starts no session."""
    return current.get() or runtime.process.session or _inherited


def start_process_session(fields: dict[str, Any]) -> Session:
    """Starts the session that takes whatever is recorded outside any other, and that ends with the process."""
    session = runtime.process.session = Session(fields)
    session.ends_with_process = True
    return session.start()


def here() -> Scope:
    """The current step or session."""
    scope = known_scope()
    if scope is None:
        with runtime.process.lock:
            scope = known_scope() or start_process_session({"name": os.path.basename(sys.argv[0]) or "python"})
    return scope
