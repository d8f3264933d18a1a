"""Declares run-time patches and applies them. Each target gets one wrapper.

A hook is called in place of what it patches. If it raises an error of its own, Ansible gets what
the original gave, or gives now, as if there had been no hook.

Python limits the depth of calls, and a long chain of variables can come close to that limit. So
while Ansible's function runs, the limit is raised by exactly the frames that are ours.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Callable, Literal, TypeVar

from ..context import PROBE_FOLDER
from ..dispatch import Culprit, guarded

Function = TypeVar("Function", bound=Callable[..., Any])
#: guarded: `around` is called with the original first. bare: it is given the original once, and
#: returns the wrapper. instance: guarded, on one object. stand-in: a feature asks for it.
Kind = Literal["guarded", "bare", "instance", "stand-in"]
#: Frames that our own code may use past Ansible's limit.
ROOM = 200
#: The limit is shared by all threads, so only this one changes it. A fork keeps the number.
MAIN_THREAD = threading.main_thread().ident
_ABSENT = object()


@dataclass
class Hook:
    target: str  # "module:Class.attribute"
    #: What cannot work without it.
    need: str
    why: str
    around: Callable[..., Any]
    kind: Kind = "guarded"
    #: Only some supported versions have it.
    optional: bool = False
    #: Without it the play cannot be paused, so a fault in it stops the play.
    vital: bool = False
    wanted: Callable[[], bool] = lambda: True

    @property
    def is_mitogens(self) -> bool:
        return "mitogen" in self.target.partition(":")[0]

    @property
    def name(self) -> str:
        return self.target.partition(":")[2]

    @property
    def culprit(self) -> Culprit:
        return Culprit(f"its hook on {self.name}", self.vital, self.need == "masking")

    def attach(self, owner: Any) -> None:
        """Hook one object that Ansible has made. A loop may come here again with the same one."""
        name = self.name.rpartition(".")[2]
        own = vars(owner).get(name)
        if (earlier := getattr(own, "_pbdebug_hook", self)) is not self:
            raise TypeError(f"{self.target} has a wrapper already: {earlier.target}")

        # Looked up at the call: over a transport that it lacks, Mitogen changes an action's class.
        def method(*args: Any, **kwargs: Any) -> Any:
            _skip_stackwalk = True
            return getattr(type(owner), name)(owner, *args, **kwargs)

        if not hasattr(own, "_pbdebug_hook"):
            setattr(owner, name, _guard(self, own or method, (owner,), 0 if own else 1))


HOOKS: dict[str, Hook] = {}


def declare(hook: Hook) -> Hook:
    if hook.target in HOOKS:
        raise TypeError(f"{hook.target} has a wrapper already. Add an event to that one.")
    HOOKS[hook.target] = hook
    return hook


def hook(target: str, need: str, why: str, **more: Any) -> Callable[[Function], Function]:
    """Have the decorated function called, with the original first, in place of `target`."""

    def decorate(around: Function) -> Function:
        declare(Hook(target, need, why, around, **more))
        return around

    return decorate


def instance_hook(target: str, need: str, why: str) -> Callable[[Callable[..., Any]], Hook]:
    """The decorated function is called with the original and the object first."""
    return lambda around: declare(Hook(target, need, why, around, "instance"))


def stand_in(target: str, why: str) -> Callable[[Function], Function]:
    """List a function that puts something else in the place of `target` when a feature asks."""
    return hook(target, "", why, kind="stand-in")


def _own_frames(until: Any) -> int:
    """The caller's frame, and those of ours below it that no other hook has given back."""
    count, frame = 1, sys._getframe(2)
    while frame and frame.f_code is not until and frame.f_code.co_filename.startswith(PROBE_FOLDER):
        count, frame = count + 1, frame.f_back  # type: ignore[assignment]
    return count


def _guard(
    hook: Hook, function: Callable[..., Any], first: tuple[Any, ...] = (), frames: int = 0
) -> Callable[..., Any]:
    """`frames` is how many of ours `function` itself takes."""
    culprit = hook.culprit

    def unpatched(*args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True
        if threading.get_ident() != MAIN_THREAD:
            return function(*args, **kwargs)
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit - ROOM + frames + _own_frames(unpatched.__code__))
        try:
            return function(*args, **kwargs)
        finally:
            sys.setrecursionlimit(limit)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True

        def around(original: Callable[..., Any]) -> Any:
            _skip_stackwalk = True
            return hook.around(original, *first, *args, **kwargs)

        if threading.get_ident() != MAIN_THREAD:
            return guarded(culprit, around, unpatched, args, kwargs)
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + ROOM)
        try:
            return guarded(culprit, around, unpatched, args, kwargs)
        finally:
            sys.setrecursionlimit(limit)

    if not frames:
        functools.update_wrapper(wrapper, function)
    vars(wrapper)["_pbdebug_hook"] = hook
    return wrapper


def install(hook: Hook) -> bool:
    """False if this version has no such target."""
    module, _, path = hook.target.partition(":")
    *parents, name = path.split(".")
    try:
        owner = functools.reduce(getattr, parents, importlib.import_module(module))
        raw: Any = inspect.getattr_static(owner, name) if isinstance(owner, type) else None
        descriptor = isinstance(raw, (staticmethod, classmethod))
        function = raw.__func__ if descriptor else getattr(owner, name)
    except (ImportError, AttributeError):
        return False
    earlier = getattr(function, "_pbdebug_hook", None)
    if earlier and earlier.around is hook.around:
        return True  # inherited or imported from where it is patched already
    if earlier:
        raise TypeError(f"{hook.target} has a wrapper already: {earlier.target}")
    if hook.kind == "bare":
        wrapper: Any = functools.update_wrapper(hook.around(function), function)
        vars(wrapper)["_pbdebug_hook"] = hook
    else:
        wrapper = _guard(hook, function)
    setattr(owner, name, type(raw)(wrapper) if descriptor else wrapper)
    return True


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


def named(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A function's arguments by name, however the caller passed them."""
    code = inspect.unwrap(function).__code__
    return dict(zip(code.co_varnames[: code.co_argcount], args), **kwargs)
