"""What `launch` asks for, and what the adapter needs of whoever can start a play."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import msgspec

from pbdebug.session.api import Session

#: Is given a new session before any task can start.
Prepare = Callable[[Session], None]


class Launch(msgspec.Struct, rename="camel"):
    playbook: str = ""
    args: list[str] = msgspec.field(default_factory=list)
    cwd: str = ""
    env: dict[str, str] = msgspec.field(default_factory=dict)
    stop_on_entry: bool = False
    no_debug: bool = False
    recording: str = ""


class Launcher(Protocol):
    def accept(self, launch: Launch) -> None:
        """Raise UsageError for one that cannot start. Nothing runs yet."""

    def start(self, prepare: Prepare) -> None: ...

    def rewind(self, spec: str, prepare: Prepare) -> None:
        """Close the session, and start the one that replays it up to that task."""
