"""Plain values that a session hands to a front end."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Cursor(NamedTuple):
    step: int = 0
    host: int = 0
    item: int = 0


class Pause(NamedTuple):
    #: before (a task), item (of a loop), failed (held back, so it can be mended) or end.
    kind: str
    step: int
    #: One line for a header: "breakpoint 2", "failed on web1", "new problem", or "".
    reason: str = ""
    #: For an item: "item 2 of 5: nginx".
    item: str = ""


class Activity(NamedTuple):
    """What a running host is waiting for."""

    #: starting, connecting, become, transferring, executing or polling, with "retry 2 of 5" or
    #: "item 3" after a comma.
    phase: str
    #: On the time.monotonic() clock.
    since: float
    side: int


@dataclass(eq=False)
class Prompt:
    """A question from Ansible. Give the answer to `Session.answer`."""

    text: str
    private: bool
    waiting: list[Any] = field(default_factory=list, repr=False)


class Variable(NamedTuple):
    name: str
    raw: Any
    #: Equal to `raw` where there is nothing to render, or where it cannot be: see `note`.
    rendered: Any
    #: Why it is not rendered: "runs lookup('pipe')", "'x' is undefined", or "".
    note: str = ""
    #: Whether the task before set or changed it.
    changed: bool = False


class Definition(NamedTuple):
    layer: str
    value: Any
    where: str  # file:line, or ""
    #: For `Session.source`, with the line to jump to. Empty and 0 where there is no file.
    source: str
    line: int
    wins: bool


class Origin(NamedTuple):
    """Every definition of one variable, the strongest first."""

    name: str
    definitions: list[Definition]
    #: 0 for the variable asked about; 1 for those its template uses, and so on.
    depth: int


@dataclass(frozen=True)
class Reply:
    text: str = ""
    #: From `why`, for a front end that can jump to the source. `text` says the same.
    origins: tuple[Origin, ...] = ()
    #: From `reveal`: show it once, and never log it.
    secret: str | None = None
    #: From `quit` and `help`: something that only the front end can do.
    action: str | None = None


#: Opens a file at a line and returns when the user is done.
Editor = Callable[[str, int], None]


def show(value: Any, compact: bool = False) -> str:
    """A value as the console prints it."""
    line = json.dumps(value, ensure_ascii=False)
    return line if compact or len(line) <= 100 else json.dumps(value, ensure_ascii=False, indent=2)
