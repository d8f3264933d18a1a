"""Remembers what each finding left behind, so that a later difference can be traced to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from pbdebug.compare.noise import Noise
from pbdebug.compare.reads import HostNumber, read_among
from pbdebug.compare.values import differences
from pbdebug.model import Cell, Step

_SET_FACTS = ("set_fact", "setup", "gather_facts", "include_vars")
_LEAVES_THE_PATH = ("failed", "unreachable", "failed:rescued")


def first_cause(*causes: int | None) -> int | None:
    return next((cause for cause in causes if cause is not None), None)


class Lineage:
    """A cause is a finding's id."""

    def __init__(self, noise: Noise, host_number: HostNumber) -> None:
        self._noise, self._host_number = noise, host_number
        #: Variable name, then host, to the finding through which it differs (None: it does not).
        self._tainted: dict[str, dict[int, int | None]] = {}
        #: Host to the finding at which one side failed, and so left the common path.
        self._parted: dict[int, int] = {}
        #: Host to the latest finding at which only one side reported a change.
        self._changed_alone: dict[int, int] = {}

    def remember(self, step: Step, host: int, cells: tuple[Cell, Cell], cause: int | None) -> None:
        """`cause` is why the two cells differ; None if they do not."""
        if step.register:
            self._tainted.setdefault(step.register, {})[host] = cause
        if cause is not None or self._tainted:
            self._remember_facts(host, facts_of(cells[0]), facts_of(cells[1]), cause)
        statuses = [cell.status or "" for cell in cells]
        if cause is None or statuses[0] == statuses[1]:
            return
        steers = "include" in step.action or step.module == "meta"
        if steers or any(status in _LEAVES_THE_PATH for status in statuses):
            self._parted[host] = cause
        if "changed" in statuses:
            self._changed_alone[host] = cause

    def _remember_facts(
        self, host: int, first: dict[str, Any], second: dict[str, Any], cause: int | None
    ) -> None:
        for name in first.keys() | second.keys():
            differs = cause is not None and any(
                differences(self._noise, host, first.get(name), second.get(name), path=name)
            )
            if differs or name in self._tainted:
                self._tainted.setdefault(name, {})[host] = cause if differs else None

    def touches(self, step: Step, host: int) -> bool:
        """Whether an agreeing result here could clear a variable that differed."""
        if not self._tainted:
            return False
        names = [step.register] if step.module not in _SET_FACTS else self._tainted
        return any(self._tainted.get(name or "", {}).get(host) is not None for name in names)

    def through_variables(self, host: int, cells: Iterable[Cell | None]) -> int | None:
        """Why something that the task has read differs."""
        for name, whose in read_among(self._tainted, cells, host, self._host_number):
            hosts = self._tainted[name]
            # run_once registers for every host.
            cause = hosts[whose] if whose in hosts else _any(hosts)
            if cause is not None:
                return cause
        return None

    def of_one_sided(self, step: Step, host: int, cell: Cell) -> int | None:
        """Why only one side came to the step."""
        return first_cause(
            self._changed_alone.get(host) if step.handler and host not in self._parted else None,
            self._parted.get(host),
            self.through_variables(host, [cell]),
            _any(self._changed_alone) if step.handler else None,
            # any_errors_fatal, or a batch that failed whole, ends the play for other hosts too.
            _any(self._parted),
        )


def _any(causes: Mapping[int, int | None]) -> int | None:
    return next(iter(causes.values()), None)


def facts_of(cell: Cell) -> dict[str, Any]:
    results = [cell.result, *(item.result for item in cell.items)]
    holders = [each.get("ansible_facts") for each in results if isinstance(each, dict)]
    return {
        name: value for facts in holders if isinstance(facts, dict) for name, value in facts.items()
    }
