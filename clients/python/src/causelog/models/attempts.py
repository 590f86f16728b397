"""Keeps a model call to one step per attempt, however many layers see it."""

from collections.abc import Callable
from typing import Any

from ..errors import outcome_of
from ..scopes import Scope, Step, here
from ..watching import Watch

# Called with each model step and its answer.
answer_listeners: list[Callable[[Step, Any], object]] = []


class Call:
    """One request for an answer, which may take several attempts: an SDK's retries, or a framework's fallbacks."""

    def __init__(self) -> None:
        self.attempts = 0
        self.last: Step | None = None
        self.has_failed = False

    def scope(self) -> Scope:
        """The current place, marked so that the attempts made in it belong to this call."""
        return here().noting(call=self)

    def record_unseen(self, scope: Scope, request: dict[str, Any], answer: dict[str, Any]) -> None:
        """Records an answer that no attempt brought, such as one from a cache."""
        Step("llm", request, scope).start().end(**answer)


class Attempt:
    """Inside an `llm` step that someone else began, the first attempt is that step and later ones are its siblings."""

    def __init__(self, request: dict[str, Any], call: Call | None = None) -> None:
        scope = here()
        outer = scope if isinstance(scope, Step) and scope.kind == "llm" else None
        self.call: Call = scope.notes.get("call") or call or Call()
        self._is_borrowed = outer is not None and not outer.has_ended and "is_lent" not in outer.notes
        if outer is not None and self._is_borrowed:
            self.step = outer
            outer.notes = {**outer.notes, "is_lent": True}
            outer.suggest({"provider": request.get("provider"), **request.get("attributes", {})})
            if "has_prompt" not in outer.notes:
                outer.suggest({"messages": request.get("messages"), "input": request.get("input")})
            if self.call.last is outer:
                return
        else:
            retry_of = self.call.last if self.call.has_failed else None
            request = {**request, "attempt": self.call.attempts + 1, "retry_of": retry_of}
            self.step = Step("llm", request, outer.parent if outer else scope).start()
        self.call.attempts += 1
        self.call.last, self.call.has_failed = self.step, False

    def finish(self, fields: dict[str, Any]) -> None:
        fields = {key: value for key, value in fields.items() if value is not None}
        self.call.has_failed = fields.get("status") == "error"
        for listener in answer_listeners:
            listener(self.step, fields.get("output"))
        if not self._is_borrowed or self.call.has_failed:
            self.step.end(**fields)
        elif self.step.has_ended:
            # A stream outlived the block that opened it. A step takes its outcome from its last end.
            self.step.session.emit("llm.ended", {"step_id": self.step.step_id, **fields})
        else:
            self.step.suggest(fields)

    def fail(self, error: BaseException) -> None:
        self.finish(outcome_of(error))


def watch_client(request: dict[str, Any], read: Callable[[Any], dict[str, Any]]) -> Watch | None:
    """Watches a framework's own model client, which may or may not call a wrapped SDK underneath."""
    if here().kind == "llm":
        return None
    attempt = Attempt(request)
    step = attempt.step
    step.notes = {**step.notes, "call": attempt.call, "has_prompt": True}

    def on_result(result: Any) -> None:
        # What the SDK wrapper saw on the wire is the better account.
        if "is_lent" not in step.notes:
            attempt.finish(read(result))

    def on_error(error: BaseException) -> None:
        if not step.has_ended:
            attempt.fail(error)

    return Watch(step, on_result, on_error)
