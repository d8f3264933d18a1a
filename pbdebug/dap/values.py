"""Values as the editor's tree of variables, a page at a time."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, NamedTuple

from pbdebug.dap.wire import Body
from pbdebug.model import UsageError
from pbdebug.session.api import Scope

#: A longer list that is asked for whole comes as ranges of this many.
_PAGE = 500
_WIDEST = 500


class Shown(NamedTuple):
    """A row whose text is not its value's."""

    text: str
    value: Any = None


Rows = list[tuple[str, Any]]


class Container(NamedTuple):
    rows: Callable[[], Rows]
    indexed: bool = False
    #: For a scope whose rows can be changed: what they are, and whose.
    settable: tuple[Literal["set", "arg"], Scope] | None = None


def _children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, str) and ("\n" in value.strip() or len(value) > _WIDEST):
        lines = value.splitlines()
        return enumerate(
            Shown(x[n : n + _WIDEST]) for x in lines for n in range(0, len(x) or 1, _WIDEST)
        )
    return enumerate(value) if isinstance(value, list) else None


def _text(value: Any) -> str:
    if isinstance(value, dict | list) and len(value) > 20:
        return f"{len(value):,} {'keys' if isinstance(value, dict) else 'items'}"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _WIDEST else text[:_WIDEST] + "…"


class Values:
    """Its references hold until the play moves."""

    def __init__(self) -> None:
        self._containers: dict[int, Container] = {}
        self._numbers = itertools.count(1)

    def forget(self) -> None:
        self._containers.clear()

    def add(self, container: Container) -> int:
        self._containers[number := next(self._numbers)] = container
        return number

    def get(self, reference: int) -> Container:
        if reference not in self._containers:
            raise UsageError("That value is of an earlier stop.")
        return self._containers[reference]

    def describe(self, given: Any) -> Body:
        text, value = given if isinstance(given, Shown) else (_text(given), given)
        rows = [(str(name), each) for name, each in _children(value) or ()]
        if not rows:
            return {"value": text, "variablesReference": 0}
        indexed = not isinstance(value, dict)
        size = {"indexedVariables" if indexed else "namedVariables": len(rows)}
        return {
            "value": text,
            "variablesReference": self.add(Container(rows.copy, indexed)),
            **size,
        }

    def page(self, reference: int, kind: str | None, start: int, count: int) -> list[Body]:
        container = self.get(reference)
        if kind is not None and (kind == "indexed") != container.indexed:
            return []
        rows = container.rows()[start : start + count if count else None]
        if count or len(rows) <= _PAGE:
            return [{"name": name, **self.describe(value)} for name, value in rows]
        ranges = (rows[n : n + _PAGE] for n in range(0, len(rows), _PAGE))
        return [
            {
                "name": f"{each[0][0]} … {each[-1][0]}",
                "value": "",
                "variablesReference": self.add(
                    container._replace(rows=partial(list, each), indexed=False)
                ),
            }
            for each in ranges
        ]
