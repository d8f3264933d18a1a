"""Declares run-time patches, applies them, and remembers which hook points were not there."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple, TypeVar

Around = TypeVar("Around", bound=Callable[..., Any])
_ABSENT = object()


class Hook(NamedTuple):
    target: str  # "module:Class.attribute"
    feature: str
    around: Callable[..., Any]
    optional: bool  # only some supported versions have it


HOOKS: list[Hook] = []
applied: dict[str, list[str]] = {}
missing: dict[str, list[str]] = {}


def hook(target: str, feature: str, optional: bool = False) -> Callable[[Around], Around]:
    """Have the decorated function called, with the original first, in place of `target`."""

    def declare(around: Around) -> Around:
        HOOKS.append(Hook(target, feature, around, optional))
        return around

    return declare


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    raw: Any = inspect.getattr_static(owner, name) if isinstance(owner, type) else None
    descriptor = isinstance(raw, (staticmethod, classmethod))
    original = raw.__func__ if descriptor else getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True  # Ansible looks past frames with this local to blame a deprecation
        return around(original, *args, **kwargs)

    setattr(owner, name, type(raw)(wrapper) if descriptor else wrapper)


def apply(mitogen: bool) -> None:
    """Apply either Mitogen's hooks or all the others."""
    for target, feature, around, optional in HOOKS:
        module, _, path = target.partition(":")
        if ("mitogen" in module) != mitogen:
            continue
        *parents, name = path.split(".")
        try:
            wrap(functools.reduce(getattr, parents, importlib.import_module(module)), name, around)
        except (ImportError, AttributeError):
            if not optional:
                missing.setdefault(feature, []).append(target)
        else:
            applied.setdefault(feature, []).append(target)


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
