"""In a replay, follows what rests on a result that the recording does not hold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pbdebug.compare.lineage import facts_of
from pbdebug.compare.reads import HostNumber, read_among
from pbdebug.model import Cell, Step, failed

_EVERY_HOST = -1
Cells = tuple[Cell | None, Cell | None]


class Dependents:
    """A cause is the name of the task whose result is unknown."""

    def __init__(self, host_number: HostNumber) -> None:
        self._host_number = host_number
        #: By a variable's name or a step's key, and then by host.
        self._variables: dict[str, dict[int, str]] = {}
        self._steps: dict[str, dict[int, str]] = {}
        #: By host, and then by what was notified.
        self._notices: dict[int, dict[str, str]] = defaultdict(dict)
        #: By host: the task through which even its path is unknown.
        self._lost: dict[int, str] = {}

    def cause(self, step: Step, host: int, cells: Cells) -> str | None:
        """The unknown task that this one depends on."""
        return next(filter(None, self._causes(step, host, cells)), None)

    def _causes(self, step: Step, host: int, cells: Cells) -> Iterator[str | None]:
        for whose in (host, _EVERY_HOST):
            yield self._lost.get(whose)
            yield from (why for notice, why in self._notices[whose].items() if step.answers(notice))
        # By name too: what an unknown result has not set has no definition.
        for name, whose in read_among(self._variables, cells, host, self._host_number):
            yield self._variables[name].get(whose) or self._variables[name].get(_EVERY_HOST)
        for flow in (cell.flow for cell in cells if cell and cell.flow):
            for winner in (each.places[0] for each in flow.definitions):
                writer = self._host_number(winner.host) if winner.host else host
                yield None if writer is None else self._steps.get(winner.step, {}).get(writer)

    def note(self, step: Step, host: int, cells: Cells, cause: str | None) -> None:
        """`cause` is None for a task whose result is known."""
        whose = _EVERY_HOST if step.fingerprint and step.fingerprint.once else host
        facts = [name for cell in cells if cell for name in facts_of(cell)]
        for name in filter(None, [step.register, *facts]):
            if cause:
                self._variables.setdefault(name, {})[whose] = cause
            else:
                self._variables.get(name, {}).pop(whose, None)
        if not cause:
            return
        self._steps.setdefault(step.key, {})[host] = cause
        for name in ("groups", "group_names") if step.module in ("add_host", "group_by") else ():
            self._variables.setdefault(name, {})[_EVERY_HOST] = cause
        self._notices[whose].update(dict.fromkeys(step.notifies or (), cause))
        statuses = [cell.status if cell else None for cell in cells]
        steers = "include" in step.module or step.module == "meta"
        if statuses[0] != statuses[1] and (steers or any(map(failed, statuses))):
            self._lost.setdefault(whose, cause)
