"""The few cells that a report reads: those that failed, and those that gathered facts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pbdebug.model import Cell, Explanation, HostSet, outcome
from pbdebug.model.failures import of_cell
from pbdebug.session.api import Session

#: In a larger group of failed hosts, the first speaks for the rest.
READ_EACH_UP_TO = 10
FAILED = ("failed", "unreachable")


class Failed(NamedTuple):
    step: int
    side: int
    status: str
    hosts: HostSet
    message: str
    explanation: Explanation | None
    #: Whether the message was read from the first host only.
    sampled: bool


def failures(session: Session) -> Iterator[Failed]:
    for step in range(len(session.summary.steps)):
        failed: dict[tuple[int, str], int] = {}
        for group in session.summary.groups(step):
            for side, status in enumerate(group.statuses):
                if status and outcome(status) in FAILED:
                    failed[side, status] = failed.get((side, status), 0) | group.hosts
        for (side, status), bits in sorted(failed.items()):
            hosts = HostSet(bits)
            sampled = len(hosts) > READ_EACH_UP_TO
            alike: dict[str, Failed] = {}
            for host in [hosts.first] if sampled else hosts:
                cell = session.cell(step, host, side) or Cell(status)
                text = of_cell(cell)
                new = Failed(step, side, status, HostSet(0), text, cell.explanation, sampled)
                known = alike.setdefault(text, new)
                alike[text] = known._replace(
                    hosts=hosts if sampled else HostSet(known.hosts | 1 << host)
                )
            yield from alike.values()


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
