"""The few cells that a report reads: those that failed, and those that gathered facts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pbdebug.model import Cell, Explanation, HostSet
from pbdebug.model.failures import details, first_failed, of_cell
from pbdebug.session.api import Scope, Session


class Failed(NamedTuple):
    step: int
    side: int
    status: str
    hosts: HostSet
    message: str
    explanation: Explanation | None
    details: list[str]
    arguments: dict[str, Any]


def failures(session: Session) -> Iterator[Failed]:
    """Hosts that have failed alike share one, with the words of the first."""
    for step in range(len(session.summary.steps)):
        for side, status, hosts in session.failure_groups(step):
            cell = session.cell(step, hosts.first, side) or Cell(status)
            item, result = first_failed(cell)
            sent = session.sent(Scope(step, hosts.first, item))
            yield Failed(
                step, side, status, hosts, of_cell(cell), cell.explanation, details(result), sent
            )


def first_steps(session: Session, modules: tuple[str, ...] = ()) -> dict[int, int]:
    """For each host, the first step that it did not skip; with `modules`, the first of those."""
    found: dict[int, int] = {}
    seen = 0
    for number, step in enumerate(session.summary.steps):
        if not modules or step.module in modules:
            for group in session.summary.groups(number):
                if any(status not in (None, "predicted", "skipped") for status in group.statuses):
                    found.update(dict.fromkeys(HostSet(group.hosts & ~seen), number))
                    seen |= group.hosts
    return found


def gathered_facts(session: Session) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each host's first facts under each side, named without the `ansible_` prefix."""
    for host, step in first_steps(session, ("gather_facts", "setup")).items():
        for cell in session.cells(step, host):
            if cell and isinstance(cell.result, Mapping):
                yield host, unprefixed(cell.result.get("ansible_facts"))


def unprefixed(facts: Any) -> dict[str, Any]:
    if not isinstance(facts, Mapping):
        return {}
    return {name.removeprefix("ansible_"): value for name, value in facts.items()}
