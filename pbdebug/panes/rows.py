"""What a pane is made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pbdebug.model import Trace

Traces = Sequence[Trace | None]
UNKNOWN = "unknown"
ORDER = {"problem": 0, "unknown": 1, "differs": 2, "equal": 3}


class Row(NamedTuple):
    label: str
    #: One for each side.
    values: tuple[str, str]
    #: problem, differs (but harmless), unknown, or equal (which a front end may fold away).
    mark: str
    #: For the payload tree.
    depth: int = 0
    #: The variable behind the row, for `why`.
    variable: str | None = None


class Pane(NamedTuple):
    title: str  # Connection, Payload types, Async paths or Target
    #: In reading order: problems first.
    rows: list[Row]
    #: Why there are no rows, or why some are unknown; else "".
    note: str
    #: Whether each side is predicted for this task.
    predicted: tuple[bool, bool]
