"""What each host did in a recorded run, and where it must go live. It only reads the recording."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pbdebug.model import Depth, HostSet, Step
from pbdebug.model.steps import Identity
from pbdebug.probe.protocol import RecordedItem, TaskFingerprint
from pbdebug.store.summary import Summary

_ENDS_THE_HOST = ("failed", "unreachable")


@dataclass(eq=False)
class Entry:
    """One recorded step. Each set of hosts is bits, so that it is small for any number."""

    step: Step
    fingerprint: TaskFingerprint
    recorded_items: Callable[[int], list[RecordedItem]]
    hosts: int = 0
    #: On which it called an action that reaches a host; and of those, the ones that were not replayed.
    called: int = 0
    acted: int = 0
    changed: int = 0
    failed: int = 0
    cut: int = 0
    #: On which it failed for good. Its finished loop items are still replayed.
    partial: int = 0
    #: On which it runs again; and of those, the ones on which its handlers are still owed.
    again: int = 0
    owed: int = 0

    @functools.cached_property
    def identity(self) -> Identity:
        return self.step.identity

    @property
    def kept(self) -> int:
        return self.hosts & ~(self.partial | self.again | self.cut)

    def only(self, hosts: int) -> Entry:
        return dataclasses.replace(self, hosts=self.hosts & hosts)


class Landing(NamedTuple):
    """Where a host goes live, and why."""

    why: Literal["failed", "cut", "undone", "asked"]
    step: Step
    #: For undone: the rescue or always task that ran after the failure.
    undoer: Step | None = None
    #: Whether handlers ran after the failure.
    forced: bool = False


def entries_of(
    summary: Summary,
    numbers: list[int],
    callers: Callable[[int], int],
    recorded_items: Callable[[int, int], list[RecordedItem]],
) -> Iterator[Entry]:
    """`numbers` gives each of the recording's hosts its bit."""
    own = {number: host for host, number in enumerate(numbers)}
    same = numbers == list(range(len(numbers)))

    def bits(hosts: int) -> int:
        return int(hosts) if same else sum(1 << numbers[host] for host in HostSet(hosts))

    for index, step in enumerate(summary.steps):
        fingerprint = step.fingerprint or TaskFingerprint("", "", False, [])

        def read(host: int, index: int = index) -> list[RecordedItem]:
            return recorded_items(index, own[host])

        entry = Entry(step, fingerprint, read, called=bits(callers(index)))
        for group in summary.groups(index):
            hosts = bits(group.hosts) if group.status else 0
            entry.hosts |= hosts
            entry.changed |= hosts if group.status == "changed" else 0
            entry.failed |= hosts if group.status in _ENDS_THE_HOST else 0
            entry.cut |= hosts if group.status == "running" else 0
            entry.acted |= hosts & (entry.called if group.depth is not Depth.REPLAYED else 0)
        yield entry


def land(entries: list[Entry], host: int, start: int | None) -> Landing | None:
    """Mark what the host runs again. `start` is the entry that --from names. None if it finished all that it began."""
    bit = 1 << host
    own = [(index, entry) for index, entry in enumerate(entries) if entry.hosts & bit]
    # `meta: clear_host_errors` can bring a failed host back for a later play.
    last_play = own[-1][1].step.order[:1] if own else ()
    ends = (
        n
        for n, (_, e) in enumerate(own)
        if (e.failed | e.cut) & bit and e.step.order[:1] == last_play
    )
    end, landing = next(ends, len(own)), None
    first = end
    if end < len(own):
        ending = own[end][1]
        landing = Landing("cut" if ending.cut & bit else "failed", ending.step)
        if ending.failed & bit:
            first, landing = _before_the_undoing([entry for _, entry in own], end, bit)
    asked = next(
        (n for n, (index, _) in enumerate(own) if start is not None and index >= start), None
    )
    if asked is not None and asked <= first:
        first, landing = asked, Landing("asked", own[asked][1].step)
    handled = False
    for n in range(len(own) - 1, first - 1, -1):
        entry = own[n][1]
        if n == first and landing and landing.why in ("failed", "cut"):
            entry.partial |= bit & entry.failed
            continue
        entry.again |= bit
        # Run again, it will find its change made, and would not notify.
        entry.owed |= bit & (entry.changed if entry.step.notifies and not handled else 0)
        handled |= entry.step.handler and n < end
    return landing


def still_ahead(left: list[Entry], host: int) -> Landing | None:
    """Where an earlier resume would have gone live, had it got so far."""
    for entry in (each for each in left if each.hosts >> host & 1):
        if entry.again >> host & 1:
            return Landing("asked", entry.step)
        if (entry.cut | entry.partial) >> host & 1:
            return Landing("cut" if entry.cut >> host & 1 else "failed", entry.step)
    return None


def _before_the_undoing(own: list[Entry], end: int, bit: int) -> tuple[int, Landing]:
    """A rescue or an always that ran after the failure may have undone its block's work."""
    ending, acted = (
        own[end],
        [entry for entry in own[end + 1 :] if (entry.called | entry.cut) & bit],
    )
    forced = any(entry.step.handler for entry in acted)
    for block, section in ending.fingerprint.guards:
        later = (
            e for e in acted if any(b == block and s != "block" for b, s in e.fingerprint.guards)
        )
        rescuing = (
            e for e in own[: end + 1] if (block, "rescue") in map(tuple, e.fingerprint.guards)
        )
        if undoer := next(rescuing if section == "rescue" else later, None):
            first = next(
                n for n, e in enumerate(own) if any(b == block for b, _ in e.fingerprint.guards)
            )
            if first < end:
                return first, Landing("undone", own[first].step, undoer.step, forced)
    return end, Landing("failed", ending.step, None, forced)
