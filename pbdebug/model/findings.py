"""What a comparison has to tell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pbdebug.model.kinds import Certainty, Severity
from pbdebug.model.steps import HostSet


@dataclass(frozen=True, slots=True)
class Finding:
    """One cause, described as it first showed, with every step and host that it touches."""

    rule: str
    severity: Severity
    kind: str
    title: str
    field: str
    #: One for each side.
    values: tuple[Any, Any]
    evidence: tuple[str, ...]
    cause: str
    fix: str
    certainty: Certainty = Certainty.UNKNOWN
    predicted: bool = False
    #: The variable or keyword involved, and the file:line that sets it, where known.
    setting: str | None = None
    defined_at: str | None = None
    #: For a result: (path, first side, second side) for each value that differs.
    differences: tuple[tuple[str, Any, Any], ...] = ()
    id: int = -1
    #: The finding that this one follows from. None for a root.
    parent: int | None = None
    #: Where it first showed.
    step: int = -1
    host: int = -1
    item: int = 0
    steps: tuple[int, ...] = ()
    hosts: HostSet = HostSet(0)  # noqa: RUF009
