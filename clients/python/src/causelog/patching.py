"""Puts watchers on other libraries, whether they are imported before or after us."""

import importlib.abc
import importlib.machinery
import inspect
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from .watching import Begin, is_watched, safely, watched

Hook = Callable[[Any], object]


def patch(owner: Any, names: str, begin: Begin) -> None:
    """Watches those of a class's or module's functions, named with spaces between, that it has. Safe to repeat."""
    for name in names.split():
        member = inspect.getattr_static(owner, name, None)
        if isinstance(member, (staticmethod, classmethod)):
            if not is_watched(member.__func__):
                setattr(owner, name, type(member)(watched(member.__func__, begin)))
        elif callable(member) and not is_watched(member) and not getattr(member, "__isabstractmethod__", False):
            setattr(owner, name, watched(member, begin))


def patch_subclasses(base: Any, names: str, begin: Begin) -> None:
    """Patches a class and all of its subclasses, present and future."""

    def visit(cls: Any) -> None:
        patch(cls, names, begin)
        for subclass in cls.__subclasses__():
            visit(subclass)

    original = vars(base).get("__init_subclass__")

    def on_subclass(cls: type, /, **kwargs: Any) -> None:
        (original.__get__(None, cls) if original else super(base, cls).__init_subclass__)(**kwargs)
        safely(patch, cls, names, begin)

    base.__init_subclass__ = classmethod(on_subclass)
    visit(base)


class _Loader:
    """Stands in for a module's loader for one import."""

    def __init__(self, loader: Any, hooks: list[Hook]) -> None:
        self._loader = loader
        self._hooks = hooks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for hook in self._hooks:
            safely(hook, module)


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self.hooks: dict[str, list[Hook]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name in self.hooks:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    if spec.loader is not None:
                        spec.loader = _Loader(spec.loader, self.hooks[name])  # type: ignore[assignment]
                    return spec
        return None


_finder = _Finder()


def when_imported(name: str, hook: Hook) -> None:
    """Calls the hook with the module, now or right after its import. Never imports it."""
    if sys.modules.get(name) is not None:
        safely(hook, sys.modules[name])
        return
    _finder.hooks.setdefault(name, []).append(hook)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
