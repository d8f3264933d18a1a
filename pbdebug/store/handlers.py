"""Which handlers were notified, by which task, and whether they have run."""

from __future__ import annotations

from typing import NamedTuple

from pbdebug.model import HostSet
from pbdebug.store.summary import Summary


class Notified(NamedTuple):
    name: str
    #: The step that notified it.
    by: int
    hosts: HostSet
    #: The handler's step; None while it is pending.
    ran: int | None


def _hosts(summary: Summary, step: int, *statuses: str) -> int:
    groups = summary.groups(step)
    return sum(g.hosts for g in groups if g.status and (not statuses or g.status in statuses))


def notifications(summary: Summary) -> list[Notified]:
    done: list[Notified] = []
    pending: list[Notified] = []
    for number, step in enumerate(list(summary.steps)):
        if step.handler:
            ran = _hosts(summary, number)
            for index, each in enumerate(pending):
                if each.hosts & ran and step.answers(each.name):
                    done.append(each._replace(hosts=HostSet(each.hosts & ran), ran=number))
                    pending[index] = each._replace(hosts=HostSet(each.hosts & ~ran))
            pending = [each for each in pending if each.hosts]
        if step.notifies and (changed := _hosts(summary, number, "changed")):
            pending += [Notified(name, number, HostSet(changed), None) for name in step.notifies]
    return [*pending, *done]


def lost(summary: Summary) -> list[Notified]:
    """Those still pending on a host that has failed."""
    steps = summary.steps_with("failed", "unreachable")
    failed = 0
    for step in steps:
        failed |= _hosts(summary, step, "failed", "unreachable")
    pending = (each for each in notifications(summary) if each.ran is None) if failed else ()
    return [
        each._replace(hosts=HostSet(each.hosts & failed)) for each in pending if each.hosts & failed
    ]
