"""Decides at each gate whether the play pauses or goes on. It is a function of its inputs: no I/O."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import assert_never

from pbdebug.probe.rows import Checked, Match, Reading
from pbdebug.session.api import (
    ConditionFailed,
    DebuggerKeyword,
    FailureAction,
    HitBreakpoint,
    HostsFailed,
    Interrupted,
    Logged,
    NewProblem,
    PauseOn,
    Reason,
    Resume,
    Stepped,
    Watch,
    WatchChanged,
)
from pbdebug.session.breakpoints import Breakpoint, Breakpoints
from pbdebug.session.lockstep import Gate, Lockstep

_STEPPING = (Resume.STEP, Resume.NEXT, Resume.FINISH)


@dataclass(frozen=True)
class Arrived:
    gate: Gate


@dataclass(frozen=True)
class Left:
    """What waited at the gate has died."""

    gate: Gate


@dataclass(frozen=True)
class Reported:
    process: int
    host: str


@dataclass(frozen=True)
class Finished:
    process: int


@dataclass(frozen=True)
class Resumed:
    how: Resume
    #: The host whose loop `step` goes into.
    host: str | None = None
    #: At a failure, by host. Any other failed host stays held; with none, every failure stands.
    verdicts: Mapping[str, FailureAction] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluated:
    asked: Evaluate
    #: None if the process could not answer.
    answer: Checked | None


Happened = (
    Arrived | Left | Reported | Finished | Resumed | Evaluated | Interrupted | DebuggerKeyword
)


@dataclass(frozen=True)
class Release:
    gate: Gate
    #: The hosts that now run the task.
    running: list[str]
    by_item: list[str]
    verdicts: dict[str, str]


@dataclass(frozen=True, eq=False)
class Evaluate:
    gate: Gate
    breakpoints: list[Breakpoint]
    #: Expression and host.
    watches: list[tuple[str, str]]


@dataclass(frozen=True)
class PauseAt:
    gate: Gate
    reason: Reason
    #: The host that met a condition.
    host: str | None = None


Decision = Release | Evaluate | PauseAt | WatchChanged | ConditionFailed | Logged


class Scheduler:
    def __init__(
        self, processes: int, how: Resume, breakpoints: Breakpoints, problems: Callable[[], int]
    ) -> None:
        """`problems` counts those found so far."""
        self.lockstep = Lockstep(processes)
        #: The gate at which the play is paused.
        self.gate: Gate | None = None
        self.evaluating: Evaluate | None = None
        self.watches: dict[str, Watch] = {}
        self.pause_on: frozenset[PauseOn] = frozenset({"failed", "unreachable"})
        self._how, self._breakpoints, self._problems = how, breakpoints, problems
        self._interrupted = False
        self._keyword: DebuggerKeyword | None = None
        self._item_gates: list[Gate] = []
        #: For next and finish: the include or role to run to the end of.
        self._inside: str | None = None
        #: The step and host whose loop is being stepped through.
        self._looping: tuple[str, str] | None = None
        self._problems_before = 0
        self._verdicts: dict[Gate, dict[str, str]] = {}
        #: Steps on which some host has been let go.
        self._opened: set[str] = set()
        #: Gates that need no more thought.
        self._passed: set[Gate] = set()
        self._complained: set[ConditionFailed] = set()

    @property
    def at_task(self) -> list[Gate]:
        """The paused gate, then those of other processes that wait for the same decision."""
        paused = self.gate
        if paused is None or paused.kind == "item":
            return [paused] if paused else []
        others = [gate for gate in self.lockstep.gates if gate is not paused]
        if paused.kind == "failed":
            return [paused, *(gate for gate in others if gate.kind == "failed")]
        return [paused, *(gate for gate in others if gate.step.key == paused.step.key)]

    @property
    def new_problem(self) -> int | None:
        """While running to the next problem: how many came before it, once there is one."""
        wanted = self._how is Resume.DIVERGENCE or "problem" in self.pause_on
        found = wanted and self._problems() > self._problems_before
        return self._problems_before if found else None

    def handle(
        self, happened: Happened, moved: Callable[[], None] = lambda: None
    ) -> list[Decision]:
        """`moved` is called once `lockstep` is up to date, and before problems are counted."""
        decisions: list[Decision] = []
        match happened:
            case Arrived(gate) if gate.kind == "item":
                self._item_gates.append(gate)
            case Arrived(gate):
                self.lockstep.arrive(gate)
            case Left(gate):
                self._forget(gate)
            case Reported(process, host):
                self.lockstep.reported(process, host)
            case Finished(process):
                for gate in (*self.lockstep.gates, *self._item_gates):
                    if gate.process == process:
                        self._forget(gate)
                self.lockstep.finish(process)
            case Resumed():
                self._resume(happened)
            case Interrupted():
                self._interrupted, self.evaluating = True, None  # however long that would take
            case DebuggerKeyword():
                self._keyword = happened
            case Evaluated(asked, answer):
                if asked is self.evaluating:
                    self.evaluating = None
                    decisions += self._judge(asked, answer)
            case _:
                assert_never(happened)
        moved()
        return [*decisions, *self._advance()]

    def _forget(self, gate: Gate) -> None:
        if gate in self._item_gates:
            self._item_gates.remove(gate)
        elif gate in self.lockstep.gates:
            self.lockstep.release(gate, [])
        if self.gate is gate:
            self.gate = None
        if self.evaluating and self.evaluating.gate is gate:
            self.evaluating = None

    def _resume(self, order: Resumed) -> None:
        gate, how = self.gate, order.how
        self._how, self._inside, self._interrupted = how, None, False
        self._problems_before = self._problems()
        if how not in (Resume.STEP, Resume.NEXT):
            self._looping = None
        if how is Resume.FREE:
            self.evaluating = None
        if gate is None:
            return
        if how is Resume.NEXT:
            self._inside = gate.step.site
        elif how is Resume.FINISH and gate.kind == "item":
            self._how = Resume.NEXT
        elif how is Resume.FINISH:
            self._inside = gate.step.stack[-1].site
        elif how is Resume.STEP and gate.kind == "before" and gate.step.loop_var:
            there = order.host in gate.hosts or not gate.together
            self._looping = (gate.step.key, order.host if order.host and there else gate.hosts[0])
        shown = self.at_task if gate.kind == "failed" else [gate]
        for each in shown if order.verdicts else ():
            self._verdicts[each] = {host: order.verdicts.get(host, "hold") for host in each.hosts}
        self._passed.update(shown)
        self.gate = None

    def _advance(self) -> Iterator[Decision]:
        while self.gate is None and self.evaluating is None and (gate := self._next_gate()):
            if (
                gate in self._passed
                or self._how is Resume.FREE
                or (gate.kind == "failed" and not gate.failures & self.pause_on)
            ):
                yield self._release(gate)
            elif gate.kind == "failed":
                yield self._pause(gate, HostsFailed(tuple(gate.hosts)))
            elif self._must_drain(gate):
                return
            elif gate.kind == "before" and gate.together and not self._is_first(gate):
                yield self._release(gate)  # the second side of a twin run
            else:
                asked = self._questions(gate)
                if (asked.breakpoints or asked.watches) and not self._interrupted:
                    self.evaluating = asked
                    yield asked
                else:
                    yield from self._judge(Evaluate(gate, [], []), Checked([], []))

    def _is_first(self, gate: Gate) -> bool:
        return gate.step.key not in self._opened

    def _must_drain(self, gate: Gate) -> bool:
        """Under a free strategy, stepping lets the task in hand end on every host first."""
        stepping = self._how in _STEPPING and gate.kind == "before" and not self._interrupted
        return stepping and self._is_first(gate) and not self.lockstep.idle

    def _next_gate(self) -> Gate | None:
        if self._item_gates:
            return self._item_gates[0]
        # In twin mode, the second side acts on a verdict before the first side's next failure shows.
        judged = [g for g in self.lockstep.gates if g.kind == "failed" and g in self._passed]
        if judged and self.lockstep.idle:
            return judged[0]
        gate = self.lockstep.next()
        return None if judged and gate not in judged else gate

    def _armed(self, gate: Gate) -> list[Breakpoint]:
        matching = self._breakpoints.on(gate.step)
        for each in matching:
            each.reached = True
        at_item = gate.kind == "item"
        return [b for b in matching if b.enabled and b.reads_item(gate.step) == at_item]

    def _questions(self, gate: Gate) -> Evaluate:
        asks = self._is_first(gate) or gate.process == 0 or gate.kind == "item"
        conditional = [each for each in self._armed(gate) if each.condition and asks]
        watches = [(text, watch.host) for text, watch in self.watches.items()]
        logged = [text for each in self._armed(gate) if asks for text in each.logged]
        read = [(text, host) for host in gate.hosts for text in logged]
        return Evaluate(gate, conditional, [*(() if gate.kind == "item" else watches), *read])

    def _judge(self, asked: Evaluate, answer: Checked | None) -> Iterator[Decision]:
        gate, first = asked.gate, self._is_first(asked.gate)
        if answer is None:  # a condition that got no answer is not known to be false
            yield self._pause(gate, Interrupted())
            return
        matches = {b.number: m for b, m in zip(asked.breakpoints, answer.matches, strict=True)}
        changes = self.note_readings(asked.watches, answer.readings)
        yield from changes
        for each in self._armed(gate):
            host, problem = matches.get(each.number, Match(None, None))
            if (
                problem
                and (failure := ConditionFailed(each.number, problem)) not in self._complained
            ):
                self._complained.add(failure)
                yield failure
            if host or ((first or gate.kind == "item") and not each.condition):
                each.hits += 1
                if each.log is not None and each.is_due:
                    yield from _logged(each, [host] if host else gate.hosts, asked, answer)
                if each.log is not None or not each.is_due:
                    continue
                yield self._pause(
                    gate, Stepped() if each.once else HitBreakpoint(each.number), host
                )
                return
        reason = changes[-1] if changes else self._other_reason(gate)
        if reason:
            yield self._pause(gate, reason, gate.hosts[0] if gate.kind == "item" else None)
        else:
            yield self._release(gate)

    def note_readings(
        self, watches: list[tuple[str, str]], readings: list[Reading]
    ) -> list[WatchChanged]:
        changes = []
        for (text, host), reading in zip(watches, readings, strict=True):
            if (
                (watch := self.watches.get(text))
                and watch.host == host
                and watch.reading != reading
            ):
                changes.append(WatchChanged(text, host, self.watches[text].reading, reading))
                self.watches[text] = Watch(host, reading)
        return changes

    def _other_reason(self, gate: Gate) -> Reason | None:
        if self._interrupted:
            return Interrupted()
        if self._keyword and gate.kind == "before":
            return self._keyword
        if gate.kind == "item":
            return Stepped() if self._looping == (gate.step.key, gate.hosts[0]) else None
        if self.new_problem is not None:
            return NewProblem()
        outside = all(frame.site != self._inside for frame in gate.step.stack)
        due = self._how is Resume.STEP or (self._how in _STEPPING and outside)
        return Stepped() if due and self._is_first(gate) else None

    def _pause(self, gate: Gate, reason: Reason, host: str | None = None) -> PauseAt:
        self.gate, self._keyword = gate, None
        self._breakpoints.drop_once()
        self._looping = (gate.step.key, gate.hosts[0]) if gate.kind == "item" else None
        return PauseAt(gate, reason, host)

    def _release(self, gate: Gate) -> Release:
        self._passed.discard(gate)
        step = gate.step
        each_item = self._how is not Resume.FREE and any(
            each.enabled and each.reads_item(step) for each in self._breakpoints.on(step)
        )
        by_item = [host for host in gate.hosts if each_item or self._looping == (step.key, host)]
        if gate.kind == "item":
            self._item_gates.remove(gate)
            return Release(gate, [], by_item, {})
        verdicts = self._verdicts.pop(gate, {})
        again = [host for host, verdict in verdicts.items() if verdict not in ("hold", "ignore")]
        running = gate.hosts if gate.kind == "before" else again
        leading = self._is_first(gate) or not gate.together
        self._opened.add(step.key)
        self.lockstep.release(gate, running)
        return Release(gate, running, by_item if leading else [], verdicts)


def _logged(
    breakpoint: Breakpoint, hosts: list[str], asked: Evaluate, answer: Checked
) -> Iterator[Logged]:
    read = dict(zip(asked.watches, answer.readings, strict=True))
    unread = Reading("error", "not evaluated")
    for host in hosts:
        yield Logged(
            breakpoint, host, tuple(read.get((text, host), unread) for text in breakpoint.logged)
        )
