"""What stands for a value that is not at hand. It can be passed along, and any use of it raises."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from jinja2 import StrictUndefined


class Unknown(BaseException):
    """The recording cannot tell. It is no `Exception`, so that no filter takes it for bad input."""


class Broken(BaseException):
    """A variable's own template has raised this error."""


class Undefined(StrictUndefined):
    """As Ansible's, it lets `a.b.c | default(1)` through."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __getitem__(self, key: Any) -> Any:
        return self

    def __repr__(self) -> str:
        return str(self)


class StandIn:
    __slots__ = ("_error", "_later", "_shown")

    def __init__(
        self, error: BaseException, shown: Any = None, later: Callable[[], Any] | None = None
    ) -> None:
        """`shown` is what the recording has in place of a masked or cut value. `later` renders a template."""
        self._error, self._shown, self._later = error, shown, later

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise self._error

    # `isinstance` asks for it.
    __class__ = property(_refuse)


for (
    _name
) in """getattr getitem call str repr format bytes bool len iter contains hash int float index
neg pos abs round eq ne lt le gt ge add sub mul truediv floordiv mod pow
radd rsub rmul rtruediv rfloordiv rmod rpow""".split():
    setattr(StandIn, f"__{_name}__", StandIn._refuse)


def is_masked(value: Any) -> bool:
    """Then it is at least known to be defined."""
    return type(value) is StandIn and value._shown is not None


def forced(value: Any) -> Any:
    return value._later() if type(value) is StandIn and value._later else value
