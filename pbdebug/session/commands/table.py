"""The table that commands declare themselves in, and what their handlers share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from pbdebug.model import Step, UsageError
from pbdebug.session.views import Reply

if TYPE_CHECKING:
    from pbdebug.session.base import Session
    from pbdebug.session.debugger import Debugger


Handler = Callable[["Session", str], "Reply | str | None"]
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


def debugger_of(session: Session) -> Debugger:
    if session.debugger is None:
        raise UsageError("That needs a running play, and this is a recording.")
    return session.debugger


def selected_step(session: Session) -> Step:
    if not session.board.steps:
        raise UsageError("No task has been reached.")
    return session.board.steps[session.cursor.step]
