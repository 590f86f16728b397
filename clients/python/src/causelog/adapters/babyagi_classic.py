"""Classic BabyAGI: a script with three agent functions and a queue of tasks.

Its ids are list ranks that the model rewrites, and it keeps no parents. So the adapter keeps a queue of its own, and
compares the two by name whenever the script may have changed its one.
"""

import inspect
import sys
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from ..delivery.redaction import is_secret_name
from ..errors import outcome_of
from ..models.attempts import Call
from ..models.sdk import protect_key
from ..scopes import Scope, Session, Step, current, inherited_scope, start_process_session
from ..settings import log
from ..watching import Begin, Watch, argument_reader, is_watched, safely, watched
from .queue_matching import match_names

_AGENTS = ("execution_agent", "task_creation_agent", "prioritization_agent")


@dataclass
class _Task:
    step: Step
    name: str
    # The script's own record of the task, to which it adds an id later.
    source: dict[str, Any]
    renamed_from: str | None = None


class _Loop:
    def __init__(self, script: dict[str, Any]) -> None:
        self._script = script
        self._root: Scope | None = None
        self._tasks: list[_Task] = []
        self._last: Step | None = None
        self._watch("execution_agent", self._execute)
        self._watch("task_creation_agent", self._create)
        self._watch("prioritization_agent", self._prioritize)

    def _watch(self, name: str, begin: Begin, owner: dict[str, Any] | None = None) -> None:
        """`begin` is given the call's arguments by name."""
        owner = self._script if owner is None else owner
        function = owner.get(name)
        if callable(function) and not is_watched(function):
            read = argument_reader(function)
            owner[name] = watched(function, lambda *args, **kwargs: begin(read(args, kwargs)))

    def _start(self, objective: object) -> Scope:
        """Waits for the first task, since only then is the script sure to have defined everything."""
        if self._root is None:
            configuration: dict[str, object] = {"framework": "babyagi"}
            for name, value in list(self._script.items()):
                if name.isupper() and is_secret_name(name):
                    protect_key(value)
                elif name.isupper() and name != "OBJECTIVE" and isinstance(value, (str, int, float)):
                    configuration[name.lower()] = value
            fields = {"name": objective, "agent": self._script.get("INSTANCE_NAME"), "attributes": configuration}
            self._root = current.get() or inherited_scope()
            if self._root:
                self._root.event("log", **fields)
            else:
                self._root = start_process_session(fields)
            self._watch(
                "context_agent", lambda given: Watch(Step("tool", {"name": "context_agent", "input": given}).start())
            )
            self._watch("openai_call", self._call_model)
            store = self._script.get("results_storage")
            if store is not None and hasattr(store, "add") and hasattr(store, "__dict__"):
                vars(store)["add"] = store.add
                self._watch("add", self._store, vars(store))
        return self._root

    def _queue(self) -> list[dict[str, Any]]:
        storage = self._script.get("tasks_storage")
        if storage is None:
            return list(self._script.get("task_list", ()))
        tasks = getattr(storage, "tasks", None)
        return [{"task_name": name} for name in storage.get_task_names()] if tasks is None else list(tasks)

    def _add(self, source: dict[str, Any], **fields: Any) -> _Task:
        name = str(source["task_name"])
        fields = {"name": name, "source_id": source.get("task_id"), **fields}
        return _Task(Step("task", fields, self._last or self._root).queue(), name, source)

    def _reconcile(self, actual: list[dict[str, Any]], prioritizer: Step | None = None) -> None:
        """Brings our queue in line with the script's, recording what was reworded, invented, dropped and moved."""
        before, self._tasks = self._tasks, []
        names = [str(source["task_name"]) for source in actual]
        matches = match_names([task.name for task in before], names)
        scope = prioritizer or self._last or self._start(None)
        for index, (name, source) in enumerate(zip(names, actual, strict=True)):
            if index not in matches:
                self._tasks.append(self._add(source, triggered_by=prioritizer, inferred=self._last and True))
                continue
            task, confidence = before[matches[index].old_index], matches[index].confidence
            if name != task.name:
                scope.event(
                    "state.changed",
                    step_id=task.step.step_id,
                    name="task name",
                    input=task.name,
                    output=name,
                    renamed_from=task.name,
                    inferred=confidence < 1 or None,
                    match_confidence=confidence,
                )
                task.renamed_from = task.name
            task.name, task.source = name, source
            self._tasks.append(task)
        kept = {match.old_index for match in matches.values()}
        for index, task in enumerate(before):
            if index not in kept:
                task.step.drop(dropped_by=scope.step_id)
        old, new = ([task.step.step_id for task in tasks] for tasks in (before, self._tasks))
        if prioritizer or (old and old != new):
            scope.event("queue.reordered", queue_before=old, queue_after=new)

    def _execute(self, given: dict[str, Any]) -> Watch:
        objective, name = list(given.values())[:2]
        self._start(objective)
        # The script has just popped this task, so ours may hold the only record of it.
        popped = next((task.source for task in self._tasks if task.name == str(name)), {"task_name": name})
        self._reconcile([popped, *self._queue()])
        task = self._tasks.pop(0)
        task.step.select(name=task.name, source_id=task.source.get("task_id"), renamed_from=task.renamed_from)
        self._last = task.step.start()
        return Watch(self._last)

    def _helper(self, name: str, given: dict[str, Any]) -> Step:
        root = self._start(self._script.get("OBJECTIVE"))
        return Step("step", {"name": name, "input": given or None}, self._last or root).start()

    def _create(self, given: dict[str, Any]) -> Watch:
        step = self._helper("task_creation_agent", given)

        def created(tasks: Any) -> None:
            step.set(output=[task["task_name"] for task in tasks])
            self._tasks += [self._add(task) for task in tasks]

        return Watch(step, created)

    def _prioritize(self, given: dict[str, Any]) -> Watch:
        step = self._helper("prioritization_agent", given)
        self._reconcile(self._queue())

        def ranked(tasks: Any) -> None:
            # Some versions return the new list, which is ignored if empty. Others replace the queue themselves.
            self._reconcile(list(tasks) if tasks else self._queue(), step)
            step.set(output=[task.name for task in self._tasks])
            if isinstance(self._root, Session) and self._root.ends_with_process:
                self._root.set(stop_reason=None if self._tasks else "queue empty")

        return Watch(step, ranked)

    def _call_model(self, given: dict[str, Any]) -> Watch:
        """Links the script's own retries, and records llama.cpp and human answers, which no SDK wrapper sees."""
        call = Call()
        scope = call.scope()
        parameter = inspect.signature(self._script["openai_call"]).parameters.get("model")
        model = given.get("model") or (parameter.default if parameter else self._script.get("LLM_MODEL"))
        request = {"name": model, "model_requested": model, "input": next(iter(given.values()), None)}

        def end(fields: dict[str, Any]) -> None:
            if not call.attempts:
                call.record_unseen(scope, request, fields)

        return Watch(scope, lambda answer: end({"output": answer}), lambda error: end(outcome_of(error)))

    def _store(self, given: dict[str, Any]) -> Watch:
        scope = (self._last or self._start(None)).noting()
        return Watch(
            scope, lambda _: scope.event("state.changed", name=given.get("result_id"), output=given.get("result"))
        )


def _attach(script: dict[str, Any]) -> bool:
    if not all(callable(script.get(name)) for name in _AGENTS):
        return False
    if not is_watched(script["execution_agent"]):
        _Loop(script)
    return True


def instrument_module(module: Any) -> None:
    _attach(vars(module))


def instrument_script(code: CodeType, script: dict[str, Any]) -> None:
    """Attaches to a script that is running or about to, as soon as it has defined its three agents."""
    if _attach(script) or not set(_AGENTS) <= set(code.co_names):
        return
    if sys.getprofile() is not None:
        log.warning("causelog: under a profiler, call instrument() after BabyAGI's functions are defined")
        return

    # A script has no moment between its definitions and its loop that we could hook. This lasts until that moment.
    def on_call(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_globals is script and safely(_attach, script) is not False:
            sys.setprofile(None)

    sys.setprofile(on_call)
