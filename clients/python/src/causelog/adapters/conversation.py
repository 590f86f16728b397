"""What both generations of AutoGen share: a chat is a task, and each reply in it is a step that follows the last."""

from typing import Any

from ..errors import outcome_of
from ..scopes import Scope, Session, Step, current, here, inherited_scope
from ..text import to_text
from ..watching import Watch


class Conversation:
    def __init__(self, objective: object, agent: str, attributes: dict[str, Any], is_group: bool) -> None:
        """Outside any session, the chat is one of its own."""
        name = to_text(objective) if objective else f"Chat with {agent}"
        self._session: Session | None = None
        if (current.get() or inherited_scope()) is None:
            self._session = Session({"name": name, "attributes": {"framework": "autogen", **attributes}}).start()
        self.task = Step("task", {"name": name, "agent": agent, "attributes": attributes}, self._session).start()
        self.task.notes = {**self.task.notes, "conversation": self, "speaker": None}
        self._is_group = is_group
        self._last: Step | None = None
        self._round = 0
        self._handed_to: str | None = None

    def end(self, **fields: Any) -> None:
        self.task.end(**fields)
        if self._session:
            self._session.end(**fields)

    def fail(self, error: BaseException) -> None:
        self.end(**outcome_of(error))

    def hand_off(self, reply: Step, recipient: str, text: object = None) -> None:
        self._handed_to = recipient
        reply.event("handoff", recipient=recipient, output=text)

    def start_reply(self, agent: str, prompt: object) -> Step:
        last = self._last
        is_handoff = last is not None and last.agent != agent and (self._is_group or self._handed_to == agent)
        if last is not None and is_handoff and self._handed_to != agent:
            self.hand_off(last, agent)
        self._handed_to = None
        self._round += 1
        cause = {"handoff_from" if is_handoff else "triggered_by": last}
        self._last = _reply(agent, prompt, self.task, round=self._round, **cause)
        return self._last


def _reply(agent: str, prompt: object, parent: Scope, **fields: Any) -> Step:
    step = Step("step", {"name": f"{agent} replies", "agent": agent, "input": prompt, **fields}, parent).start()
    step.notes = {**step.notes, "speaker": agent}
    return step


def start_reply(agent: str, prompt: object) -> Step | None:
    """None if this reply is already being recorded, as when a subclass calls its base."""
    scope = here()
    conversation: Conversation | None = scope.notes.get("conversation")
    if scope.notes.get("speaker") == agent and scope.kind == "step":
        return None
    if conversation is not None and scope.step_id == conversation.task.step_id:
        return conversation.start_reply(agent, prompt)
    return _reply(agent, prompt, scope)


def start_selection(manager: str | None) -> Step | None:
    scope = here()
    if "is_selecting" in scope.notes:
        return None
    step = Step("step", {"name": "select speaker", "agent": manager}).start()
    step.notes = {**step.notes, "is_selecting": True}
    return step


def start_tool(name: str, arguments: object, call_id: object = None) -> Step | None:
    """None if an outer layer is already recording this call."""
    scope = here()
    if scope.kind == "tool" and scope.notes.get("tool") == name:
        return None
    step = Step("tool", {"name": name, "input": arguments, "tool_call_id": call_id}).start()
    step.notes = {**step.notes, "tool": name}
    return step


def note_exception(*_: Any, **__: Any) -> Watch | None:
    """Watches a tool's own function, inside the layer that swallows what it raises."""
    step = current.get()
    return Watch(None, on_error=lambda error: step.set(**outcome_of(error))) if isinstance(step, Step) else None


def end_tool(step: Step, output: object, error_type: str | None) -> None:
    """AutoGen turns a tool's failure into text for the model. The exception, if one was noted, says more."""
    if error_type:
        step.suggest({"status": "error", "error_type": error_type, "error_message": output})
    step.end(output=output)


def end_code(step: Step, exit_code: int, output: str) -> None:
    step.set(exit_code=exit_code)
    end_tool(step, output, {0: None, 124: "timeout"}.get(exit_code, "nonzero_exit"))
