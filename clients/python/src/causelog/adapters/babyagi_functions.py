"""BabyAGI's function framework, the `babyagi` package."""

import functools
import importlib.util
import re
import sys
import weakref
from collections import deque
from typing import Any

from ..delivery.redaction import SECRET, add_secret
from ..models.attempts import answer_listeners
from ..patching import patch
from ..scopes import Session, Step, here
from ..text import to_text
from ..watching import Watch, is_watched, name_arguments, safely, watched

_BOOKKEEPING = ("executed_functions", "parent_log_id", "wrapper_log_id", "triggered_by_log_id")

_announced: "weakref.WeakKeyDictionary[Session, set[tuple[str, int]]]" = weakref.WeakKeyDictionary()
_answers: deque[tuple[str, str]] = deque(maxlen=32)
# The model call that wrote each function's present code.
_authors: dict[str, tuple[str, str]] = {}
_is_starting = True


def _squeeze(code: str) -> str:
    """Code without what JSON and indentation change about it."""
    lines = re.split(r"\\+n|\n", code)
    return "\n".join(filter(None, (re.sub(r"\\+[rt]|[\\\s]", "", line) for line in lines)))


def _author(name: str, code: str) -> str | None:
    squeezed = _squeeze(code)
    if name not in _authors or _authors[name][0] != squeezed:
        whole = re.compile(re.escape(squeezed) + "(?![^\n\"'`])")
        authors = (step for step, text in reversed(_answers.copy()) if squeezed and whole.search(_squeeze(text)))
        _authors[name] = (squeezed, next(authors, ""))
    return _authors[name][1] or None


def _announce(function: dict[str, Any], change: str | None = None) -> None:
    """Records a change, or else the first use of a version in this session: its code may date from an earlier run."""
    scope = here()
    seen = _announced.setdefault(scope.session, set())
    version = (function["name"], function["version"])
    if change is None and version in seen:
        return
    seen.add(version)
    author = _author(function["name"], function["code"] or "")
    scope.event(
        "function.registered",
        name=function["name"],
        input=function["code"],
        function_version=function["version"],
        dependencies=function["dependencies"],
        triggers=function["triggers"] or [],
        imports=function["imports"],
        description=(function["metadata"] or {}).get("description"),
        change=change or "loaded",
        generated=author and True,
        generated_by=author,
        startup=_is_starting or None,
    )


def _read_secrets(database: Any) -> dict[str, str]:
    """Reads past our own watcher, and has every value redacted from here on."""
    secrets: dict[str, str] = type(database).get_all_secret_keys.__wrapped__(database)
    for value in secrets.values():
        add_secret(value)
    return secrets


def _hide_new_key(name: str, given: dict[str, Any]) -> None:
    """The start of a call that stores a key leaves before the key is stored."""
    if name == "execute_function_wrapper" and given.get("function_name") == "add_key_wrapper":
        if len(given.get("*", ())) == 2:
            given.update(zip(("key_name", "key_value"), given.pop("*"), strict=True))
        elif len(given.get("*", ())) == 1:
            given["key_name"] = given.pop("*")[0]
    elif name != "add_key_wrapper":
        return
    if "key_value" in given:
        add_secret(given["key_value"])
        given["key_value"] = SECRET


def _start_call(database: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], **fields: Any) -> Step:
    function = database.get_function(name) or {}
    _read_secrets(database)
    if function:
        _announce(function)
    given = name_arguments([parameter["name"] for parameter in function.get("input_parameters") or []], args, kwargs)
    _hide_new_key(name, given)
    fields |= {"name": name, "input": given, "function_version": function.get("version")}
    # What the import runs is not the agent's doing, and as tool calls it would distort their failure rate.
    step = Step("step" if _is_starting else "tool", {**fields, "startup": _is_starting or None}).start()
    step.notes = {**step.notes, "function": function}
    return step


def _execute(executor: Any, /, *args: Any, **kwargs: Any) -> Watch:
    name, args = (args[0], args[1:]) if args else (kwargs.pop("function_name"), ())
    scope = here()
    cause = scope if kwargs.get("triggered_by_log_id") is not None else None
    given = {key: value for key, value in kwargs.items() if key not in _BOOKKEEPING}
    step = _start_call(executor.python_func.db, name, args, given, triggered_by=cause)
    if cause:
        scope.event("trigger.fired", name=name, step_id=step.step_id, triggered_by=cause)
    return Watch(step)


def _before_triggers(_executor: Any, name: str, output: Any, *_: Any) -> None:
    """The function has returned, and its duration must not include what it sets off."""
    scope = here()
    if isinstance(scope, Step) and scope.notes.get("function", {}).get("name") == name:
        scope.end(output=output)


def _inject_secrets(executor: Any, _scope: object) -> Watch:
    """Every function is handed every secret. It counts as accessing those that its code or declaration names."""
    scope = here()
    function = scope.notes.get("function", {})
    declared = (function.get("metadata") or {}).get("key_dependencies") or []
    for name in _read_secrets(executor.python_func.db):
        if name in declared or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", function.get("code") or ""):
            scope.event("secret.accessed", name=name, access="injected", inferred=True)
    return Watch(scope.noting(is_injecting=True))


def _install(_executor: Any, package: str, module: str) -> Watch | None:
    if module in sys.modules or importlib.util.find_spec(module.partition(".")[0]):
        return None
    return Watch(Step("step", {"name": "pip install", "input": package, "startup": _is_starting or None}).start())


def instrument_executor(execution: Any) -> None:
    answer_listeners.append(lambda step, answer: _answers.append((step.step_id, to_text(answer))))
    patch(execution.FunctionExecutor, "execute", _execute)
    patch(execution.FunctionExecutor, "_execute_triggered_functions", _before_triggers)
    patch(execution.FunctionExecutor, "_inject_secret_keys", _inject_secrets)
    patch(execution.FunctionExecutor, "_install_external_dependency", _install)


def _change(change: str, database: Any, /, name: str, *_: Any, **__: Any) -> Watch:
    def changed(_: object) -> None:
        if function := database.get_function(name):
            _announce(function, change)

    return Watch(None, changed)


def _accessed(access: str, secrets: dict[str, Any]) -> None:
    for name, value in secrets.items():
        add_secret(value)
        if "is_injecting" not in here().notes:
            here().event("secret.accessed", name=name, access=access)


def instrument_database(router: Any) -> None:
    database = router.DBRouter
    patch(database, "add_function", functools.partial(_change, "added"))
    patch(database, "update_function", functools.partial(_change, "updated"))
    patch(database, "activate_function_version", functools.partial(_change, "activated"))
    patch(database, "add_secret_key", lambda _, key_name, key_value: _accessed("write", {key_name: key_value}))
    patch(
        database, "get_secret_key", lambda _, key_name: Watch(None, lambda value: _accessed("read", {key_name: value}))
    )
    patch(database, "get_all_secret_keys", lambda _: Watch(None, functools.partial(_accessed, "read")))


def instrument_package(babyagi: Any) -> None:
    """`register_function` hands back the bare function, whose calls pass the framework by."""
    global _is_starting
    _is_starting = False
    register = vars(babyagi).get("register_function")
    if register is None:
        return

    def expose(function: Any) -> Any:
        name, database = function.__name__, babyagi.get_func_instance().db
        if not is_watched(function):
            function = watched(function, lambda *args, **kwargs: Watch(_start_call(database, name, args, kwargs)))
        if name in vars(babyagi):
            setattr(babyagi, name, function)
        return function

    @functools.wraps(register)
    def register_function(*args: Any, **kwargs: Any) -> Any:
        decorate = register(*args, **kwargs)
        return lambda function: safely(expose, bare := decorate(function)) or bare

    babyagi.register_function = register_function
