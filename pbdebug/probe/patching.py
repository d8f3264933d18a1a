"""Declares run-time patches, applies them, and keeps their faults away from the play.

A hook is called in place of what it patches. If it raises an error of its own, Ansible gets what
the original gave, or gives now, as if there had been no hook.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Callable, TypeVar

Around = TypeVar("Around", bound=Callable[..., Any])
Error = TypeVar("Error", bound=BaseException)
_ABSENT = object()


@dataclass
class Hook:
    target: str  # "module:Class.attribute"
    feature: str
    around: Callable[..., Any]
    #: Only some supported versions have it.
    optional: bool = False
    #: Without it the play cannot be paused, so a fault in it stops the play.
    vital: bool = False


#: Each is told of a hook's fault before the original is run in its place.
on_fault: list[Callable[[Hook, Exception], None]] = []
HOOKS: list[Hook] = []
applied: dict[str, list[str]] = {}
missing: dict[str, list[str]] = {}


def hook(
    target: str, feature: str, optional: bool = False, vital: bool = False
) -> Callable[[Around], Around]:
    """Have the decorated function called, with the original first, in place of `target`."""

    def declare(around: Around) -> Around:
        HOOKS.append(Hook(target, feature, around, optional, vital))
        return around

    return declare


def intended(error: Error) -> Error:
    """Mark an error that a hook means Ansible to get."""
    vars(error)["_pbdebug_intended"] = True
    return error


class _Original:
    """The patched function, which remembers how its latest call came out."""

    __slots__ = ("__wrapped__", "answer", "error")

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function
        self.answer: Any = _ABSENT
        self.error: BaseException | None = None

    def __call__(__self, *args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True  # Ansible looks past frames with this local to blame a deprecation
        try:
            __self.answer, __self.error = __self.__wrapped__(*args, **kwargs), None
        except BaseException as error:
            __self.error = error
            raise
        return __self.answer


def _install(owner: Any, name: str, hook: Hook) -> None:
    raw: Any = inspect.getattr_static(owner, name) if isinstance(owner, type) else None
    descriptor = isinstance(raw, (staticmethod, classmethod))
    function = raw.__func__ if descriptor else getattr(owner, name)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True
        original = _Original(function)
        try:
            return hook.around(original, *args, **kwargs)
        except Exception as error:
            if error is original.error or "_pbdebug_intended" in vars(error):
                raise
            for tell in on_fault:
                tell(hook, error)
        if original.error is not None:
            raise original.error
        return function(*args, **kwargs) if original.answer is _ABSENT else original.answer

    setattr(owner, name, type(raw)(wrapper) if descriptor else wrapper)


def wrap(owner: Any, name: str, around: Callable[..., Any], feature: str = "connection") -> None:
    """Hook one object that Ansible has just made."""
    _install(owner, name, Hook(f":{name}", feature, around))


def apply(mitogen: bool) -> None:
    """Apply either Mitogen's hooks or all the others."""
    for each in HOOKS:
        module, _, path = each.target.partition(":")
        if ("mitogen" in module) != mitogen:
            continue
        *parents, name = path.split(".")
        try:
            _install(
                functools.reduce(getattr, parents, importlib.import_module(module)), name, each
            )
        except (ImportError, AttributeError):
            if not each.optional:
                missing.setdefault(each.feature, []).append(each.target)
        else:
            applied.setdefault(each.feature, []).append(each.target)


@contextlib.contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute for the length of a block."""
    before = vars(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


def arguments(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Name a method's positional arguments (without self), however the caller passed them."""
    code = inspect.unwrap(function).__code__
    return dict(zip(code.co_varnames[1 : code.co_argcount], args), **kwargs)
