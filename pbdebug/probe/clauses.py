"""Takes a condition apart, and stops where Jinja would. A live play and a recording both use it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from . import jinja
from .rows import Clause


class Reader(Protocol):
    def outcome(self, text: str) -> str:
        """As in `Clause`."""

    def values(self, text: str) -> Iterator[str]: ...

    def shown(self, text: str) -> str: ...


def of(reader: Reader, base: Clause, text: str, reached: bool) -> list[Clause]:
    """The condition, and then its parts."""
    operator, parts = jinja.split(text)
    outcome = reader.outcome(text) if reached else "unreached"
    read = list(reader.values(text)) if reached and not operator else []
    found = [base._replace(text=reader.shown(text), outcome=outcome, values=read)]
    for part in parts if operator and reached else ():
        inner = of(reader, base._replace(depth=base.depth + 1), part, reached)
        reached = reached and inner[0].outcome == ("true" if operator == "and" else "false")
        found += inner
    return found
