"""Decides which waiting process goes next. No I/O.

In twin mode vanilla goes first on every task, and the two never work on one host at once.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from pbdebug.model import Step


@dataclass(eq=False)
class Gate:
    """A process, or one of its workers, waiting for permission."""

    process: int
    kind: Literal["before", "failed", "item"]
    step: Step
    hosts: list[str]
    #: Whether the strategy moves all hosts together, so that nothing runs while it waits.
    together: bool
    item: str = ""
    #: At a failure: failed, unreachable, or both.
    failures: frozenset[str] = frozenset({"failed"})


@dataclass
class _Lane:
    gate: Gate | None = None
    done: bool = False
    #: From a lockstep release, or the start, until the next gate.
    working: bool = True
    #: Hosts released one by one that have not reported back.
    busy: set[str] = field(default_factory=set)
    #: How far each host has been let go, as a step's order.
    reached: dict[str, tuple[int, ...]] = field(default_factory=dict)
    released: dict[str, set[str]] = field(default_factory=dict)


class Lockstep:
    def __init__(self, processes: int) -> None:
        self._lanes = [_Lane() for _ in range(processes)]

    def arrive(self, gate: Gate) -> None:
        lane = self._lanes[gate.process]
        lane.gate, lane.working = gate, False
        if gate.together:
            lane.busy.clear()

    def reported(self, process: int, host: str) -> None:
        self._lanes[process].busy.discard(host)

    def finish(self, process: int) -> None:
        lane = self._lanes[process]
        lane.gate, lane.done, lane.working = None, True, False
        lane.busy.clear()

    def release(self, gate: Gate, running: list[str]) -> None:
        lane = self._lanes[gate.process]
        lane.gate, lane.working = None, gate.together
        lane.busy.update(running)
        lane.reached.update(dict.fromkeys(gate.hosts, gate.step.order))
        lane.released.setdefault(gate.step.key, set()).update(gate.hosts)

    @property
    def gates(self) -> list[Gate]:
        return [lane.gate for lane in self._lanes if lane.gate]

    @property
    def idle(self) -> bool:
        return not any(lane.working or lane.busy for lane in self._lanes)

    def behind_both(self, step: Step) -> bool:
        """Whether neither process can come to this step any more."""
        return all(
            lane.done
            or (
                lane.gate is not None
                and (
                    lane.gate.step.order > step.order
                    if lane.gate.together
                    else lane.gate.step.order[0] > step.order[0]
                )
            )
            for lane in self._lanes
        )

    def next(self) -> Gate | None:
        if len(self._lanes) == 1:
            return self._lanes[0].gate
        first, second = self._lanes
        if first.working or second.working:
            return None
        waiting = second.gate
        if waiting and waiting.kind == "before" and self._first_has_had_its_turn(waiting):
            if not first.busy.intersection(waiting.hosts):
                return waiting
            if first.gate is None or set(first.gate.hosts) & first.busy:
                return None
        for gate in self.gates:
            if gate.kind == "failed":
                return gate
        if first.gate and waiting is None and not second.done:
            return None  # under a free strategy, see what the second side owes before going further
        if first.gate and not second.busy.intersection(first.gate.hosts):
            return first.gate
        return None

    def _first_has_had_its_turn(self, gate: Gate) -> bool:
        first, step = self._lanes[0], gate.step
        ahead = first.gate
        if first.done:
            return True
        if gate.together:
            same = ahead is not None and ahead.kind == "before" and ahead.step.key == step.key
            passed = ahead is not None and ahead.step.order > step.order
            return not same and (step.key in first.released or passed)
        host = gate.hosts[0]
        later_play = ahead is not None and ahead.step.order[0] > step.order[0]
        return (
            host in first.released.get(step.key, ())
            or first.reached.get(host, ()) > step.order
            or later_play
        )
