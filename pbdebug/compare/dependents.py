"""In a replay, follows what rests on a result that the recording does not hold."""

from __future__ import annotations

from collections import defaultdict

from pbdebug.compare.lineage import facts_of
from pbdebug.model import Cell, Step, failed

_EVERY_HOST = -1


class Dependents:
    def __init__(self) -> None:
        #: By host: a variable's or handler's name, to the task whose result is unknown.
        self._variables: dict[int, dict[str, str]] = defaultdict(dict)
        self._handlers: dict[int, dict[str, str]] = defaultdict(dict)
        #: By host: the task through which even its path is unknown.
        self._lost: dict[int, str] = {}

    def cause(self, step: Step, host: int) -> str | None:
        """The unknown task that this one depends on."""
        handler = (step.name, *step.listens) if step.handler else ()
        for whose in (host, _EVERY_HOST):
            found = [self._variables[whose].get(name) for name in step.uses]
            found += [self._handlers[whose].get(name) for name in handler]
            if cause := next(filter(None, [self._lost.get(whose), *found]), None):
                return cause
        return None

    def note(
        self, step: Step, host: int, cells: tuple[Cell | None, Cell | None], cause: str | None
    ) -> None:
        """`cause` is None for a task whose result is known."""
        whose = _EVERY_HOST if step.fingerprint and step.fingerprint.once else host
        facts = [name for cell in cells if cell for name in facts_of(cell)]
        if step.module != "set_fact":
            facts += ["ansible_facts"] * bool(facts)
        for name in filter(None, [step.register, *facts]):
            if cause:
                self._variables[whose][name] = cause
            else:
                self._variables[whose].pop(name, None)
        if cause:
            self._handlers[whose].update(dict.fromkeys(step.notifies or (), cause))
            statuses = [cell.status if cell else None for cell in cells]
            steers = "include" in step.module or step.module == "meta"
            if statuses[0] != statuses[1] and (steers or any(map(failed, statuses))):
                self._lost.setdefault(whose, cause)
