"""What each host did in a recorded run, and what a resume is to do about that."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pbdebug.model import Depth, HostSet, Step
from pbdebug.model.steps import Identity
from pbdebug.probe.rows import Flow, RecordedItem, TaskFingerprint
from pbdebug.probe.terms import ON_THE_CONTROLLER
from pbdebug.store import Recording
from pbdebug.store.summary import Summary

_ENDS_THE_HOST = ("failed", "unreachable")
_STEERING = ("meta", "include", "include_tasks", "include_role", "import_tasks", "import_role")


@dataclass(eq=False)
class Entry:
    """One recorded step. Each set of hosts is bits, so that it is small for any number."""

    step: Step
    fingerprint: TaskFingerprint
    recorded_items: Callable[[int], list[RecordedItem]]
    flow: Callable[[int], Flow | None] = lambda host: None
    hosts: int = 0
    #: On which it called an action that reaches a host; and of those, the ones that were not replayed.
    called: int = 0
    acted: int = 0
    changed: int = 0
    skipped: int = 0
    #: On which it failed or was unreachable, and that ended the host; or the play went on.
    failed: int = 0
    rescued: int = 0
    ignored: int = 0
    cut: int = 0
    #: On which it goes live. Its finished loop items are still replayed.
    partial: int = 0
    #: On which all of it runs again; and of those, the ones on which it draws new random values.
    again: int = 0
    afresh: int = 0
    #: On which that is because the failure rests on its answer.
    asked_again: int = 0
    #: On which, if it runs again, it must report the change that it has made.
    owed: int = 0
    #: The async jobs that it started and that failed. Those items count as not finished.
    failed_jobs: set[str] = field(default_factory=set)
    #: Whether runs with other tags have left it, so that its place among the others is not known.
    in_any_order: bool = False

    @functools.cached_property
    def identity(self) -> Identity:
        return self.step.identity

    @property
    def kept(self) -> int:
        return self.hosts & ~(self.partial | self.again | self.cut)

    @property
    def blocks(self) -> list[Block]:
        """Those above it that have a rescue or an always, the outermost first."""
        return [(block, self.step.order[:1]) for block, _ in self.fingerprint.guards]

    def section(self, block: Block) -> str:
        """block, rescue or always; "" if it is outside."""
        sections = zip(self.blocks, self.fingerprint.guards, strict=True)
        return next((section for each, (_, section) in sections if each == block), "")

    def only(self, hosts: int) -> Entry:
        return dataclasses.replace(self, hosts=self.hosts & hosts)


#: A block's id, and the number of the batch of hosts that ran it.
Block = tuple[str, tuple[int, ...]]


def reaches_a_host(step: Step) -> bool:
    return step.module not in (*ON_THE_CONTROLLER, *_STEERING)


def entries_of(summary: Summary, recording: Recording, numbers: list[int]) -> Iterator[Entry]:
    """`numbers` gives each of the recording's hosts its bit."""
    own = {number: host for host, number in enumerate(numbers)}
    same = numbers == list(range(len(numbers)))

    def bits(hosts: int) -> int:
        return int(hosts) if same else sum(1 << numbers[host] for host in HostSet(hosts))

    def items(index: int, host: int) -> list[RecordedItem]:
        return recording.tape.recorded_items(index, own[host])

    def flow(index: int, host: int) -> Flow | None:
        flows = (recording.flows.get((index, own[host], side)) for side in (0, 1))
        return next(filter(None, flows), None)

    flushing: list[tuple[str, str]] = []
    for index, step in enumerate(summary.steps):
        fingerprint = step.fingerprint or TaskFingerprint("", "", False, [])
        if not step.handler:  # a handler runs inside the blocks of the task that flushes it
            flushing = fingerprint.guards if step.module == "meta" else []
        entry = Entry(
            step,
            fingerprint._replace(guards=flushing + fingerprint.guards)
            if step.handler
            else fingerprint,
            functools.partial(items, index),
            functools.partial(flow, index),
            called=bits(recording.tape.callers(index)),
        )
        for group in summary.groups(index):
            status = group.status or ""
            hosts = bits(group.hosts) if status else 0
            entry.hosts |= hosts
            entry.changed |= hosts if status == "changed" else 0
            entry.skipped |= hosts if status == "skipped" else 0
            entry.failed |= hosts if status in _ENDS_THE_HOST else 0
            entry.rescued |= hosts if status.endswith(":rescued") else 0
            entry.ignored |= hosts if status.endswith(":ignored") else 0
            entry.cut |= hosts if status == "running" else 0
            entry.acted |= hosts & (entry.called if group.depth is not Depth.REPLAYED else 0)
            if status in ("ok", "changed") and reaches_a_host(step):
                # It ran, whatever the recording holds of it. A full disk may have lost that.
                is_doubtful = (
                    summary.run.error and step.loop_var and index == len(summary.steps) - 1
                )
                entry.cut |= hosts if is_doubtful else hosts & ~entry.called
        yield entry
