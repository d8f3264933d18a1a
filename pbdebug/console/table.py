"""The table that commands declare themselves in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from pbdebug.console.state import Console
from pbdebug.session.api import Origin


class Reply(NamedTuple):
    text: str = ""
    #: From `why`, for a front end that can jump to the source. `text` says the same.
    origins: tuple[Origin, ...] = ()
    #: From `reveal`: show it once, and never log it.
    secret: str | None = None
    #: Something that only the front end can do.
    action: Literal["quit", "help", "rewind"] | None = None
    #: For rewind, the task.
    spec: str = ""


Handler = Callable[[Console, str], Reply | str | None]
_H = TypeVar("_H", bound=Handler)


class Command(NamedTuple):
    name: str
    #: What follows the name. In brackets if it may be left out.
    usage: str
    help: str
    group: str  # Move, Break, Inspect, Mend or General
    key: str | None
    handler: Handler

    @property
    def needs_argument(self) -> bool:
        return bool(self.usage) and not self.usage.startswith("[")


COMMANDS: dict[str, Command] = {}


def command(group: str, signature: str, help: str, key: str | None = None) -> Callable[[_H], _H]:
    name, _, usage = signature.partition(" ")

    def register(handler: _H) -> _H:
        COMMANDS[name] = Command(name, usage, help, group, key, handler)
        return handler

    return register
