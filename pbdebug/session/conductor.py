"""Decides at each gate whether the play pauses or goes on."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pbdebug.model import Step, UsageError
from pbdebug.runners.lockstep import Gate, Lockstep
from pbdebug.session.views import Cursor, Pause, show

if TYPE_CHECKING:
    from pbdebug.session.live import LiveSession


class Conductor:
    """Its methods run on the session's own thread, or with the session's lock held."""

    def __init__(self, session: LiveSession, processes: int) -> None:
        self._session = session
        self.lockstep = Lockstep(processes)
        #: The gate at which the play is paused.
        self.gate: Gate | None = None
        self.item_gates: list[Gate] = []
        #: step, next, finish, continue, divergence, interrupt, or free (never pause again).
        self.mode = "step" if session.options.interactive else "free"
        #: For next and finish: the include or role to run to the end of.
        self.inside: str | None = None
        #: The step and host whose loop is being stepped through.
        self.looping: tuple[str, str] | None = None
        self.problems_before = 0
        #: Process to its verdicts on the failures at this pause, by host.
        self.verdicts: dict[int, dict[str, str]] = {}
        #: Watched expression to the host that it is evaluated for.
        self.watched: dict[str, str] = {}
        self._opened: set[str] = set()
        self._passed: set[Gate] = set()
        self._complained: set[str] = set()

    def advance(self) -> None:
        session = self._session
        while self.gate is None and session.state != "stopping":
            self._settle()
            gate = self._next_gate()
            if gate is None:
                return
            session.intake.step(gate.step)
            if gate not in self._passed:
                stepping = self.mode in ("step", "next", "finish") and gate.kind == "before"
                if stepping and gate.step.key not in self._opened and not self.lockstep.idle:
                    return  # under a free strategy, the task in hand first ends on every host
                reason = self._reason(gate)
                if reason is not None:
                    self._pause(gate, *reason)
                    return
            self._release(gate)

    def _next_gate(self) -> Gate | None:
        if self.item_gates:
            return self.item_gates[0]
        # In twin mode, the second side acts on a verdict before the first side's next failure shows.
        judged = [
            gate for gate in self.lockstep.gates if gate.kind == "failed" and gate in self._passed
        ]
        if judged and self.lockstep.idle:
            return judged[0]
        gate = self.lockstep.next()
        return None if judged and gate not in judged else gate

    def resume(self) -> None:
        """Leave the pause. Gates that it showed are not asked about again."""
        assert self.gate
        self._passed = {self.gate, *self.failures} if self.gate.kind == "failed" else {self.gate}
        self.gate = None
        self._session.pause, self._session.state = None, "running"

    @property
    def failures(self) -> list[Gate]:
        failed = self.gate is not None and self.gate.kind == "failed"
        return [gate for gate in self.lockstep.gates if failed and gate.kind == "failed"]

    def _settle(self) -> None:
        intake = self._session.intake
        for number in sorted(intake.unpaired):
            if self.lockstep.behind_both(self._session.board.steps[number]):
                intake.settle(number)

    def _release(self, gate: Gate) -> None:
        self._passed.discard(gate)
        stepped = [host for host in gate.hosts if self.looping == (gate.step.key, host)]
        by_item = (
            gate.hosts if self.mode != "free" and self._item_breakpoints(gate.step) else stepped
        )
        if gate.kind == "item":
            self.item_gates.remove(gate)
            gate.peer.send({"t": "go", "by_item": by_item})
            return
        verdicts = self.verdicts.pop(gate.process, {}) if gate.kind == "failed" else {}
        again = [host for host, verdict in verdicts.items() if verdict in ("retry", "skip")]
        leading = gate.step.key not in self._opened or not gate.together
        self._opened.add(gate.step.key)
        self.lockstep.release(gate, gate.hosts if gate.kind == "before" else again)
        gate.peer.send({"t": "go", "by_item": by_item if leading else [], "verdicts": verdicts})

    def _pause(self, gate: Gate, reason: str, host: str | None = None) -> None:
        session = self._session
        number = session.intake.numbers[gate.step.key]
        hosts = [
            each
            for failure in self.lockstep.gates
            if failure.kind == "failed"
            for each in failure.hosts
        ]
        hosts = hosts if gate.kind == "failed" else gate.hosts
        selected = session.board.hosts[session.cursor.host]
        keep = selected in hosts or (gate.kind == "before" and not gate.together)
        self.gate = gate
        self.looping = (gate.step.key, gate.hosts[0]) if gate.kind == "item" else None
        session.cursor = Cursor(
            number, session.intake.host(host or (selected if keep else hosts[0]))
        )
        self.show_new_problem()
        session.pause = Pause(gate.kind, number, reason, gate.item)
        session.drop_upcoming(gate.step)
        session.intake.flush()
        session.state = "paused"

    def show_new_problem(self) -> None:
        if self.mode == "divergence" and self._new_problem():
            problems = sorted(self._session.board.roots("problem"), key=lambda finding: finding.id)
            self._session.show(problems[self.problems_before])

    def _new_problem(self) -> bool:
        return len(self._session.board.roots("problem")) > self.problems_before

    def _reason(self, gate: Gate) -> tuple[str, str | None] | None:
        """Why to pause here, and the host to select; None to go on."""
        if self.mode == "free":
            return None
        if gate.kind == "failed":
            names = ", ".join(gate.hosts[:3]) + (
                f" and {len(gate.hosts) - 3} more" if len(gate.hosts) > 3 else ""
            )
            return f"failed on {names}", None
        first = gate.step.key not in self._opened
        if gate.kind == "before" and gate.together and not first:
            return None  # the second side of a twin run
        if found := self._breakpoint(gate, first):
            return found
        if gate.kind == "item":
            stepping = self.looping == (gate.step.key, gate.hosts[0]) and self.mode in (
                "step",
                "next",
            )
            return ("", gate.hosts[0]) if stepping or self.mode == "interrupt" else None
        if changed := self.refresh_watches(gate):
            return f"watch {changed} changed", None
        if self.mode == "divergence" and self._new_problem():
            return "new problem", None
        outside = all(frame.site != self.inside for frame in gate.step.stack)
        due = self.mode == "step" or (self.mode in ("next", "finish") and outside)
        return ("", None) if (first and due) or self.mode == "interrupt" else None

    def _item_breakpoints(self, step: Step) -> list[int]:
        """Those whose condition reads the loop variable, and so is tried on each item."""
        word = re.compile(rf"(?<![\w.]){re.escape(step.loop_var)}\b") if step.loop_var else None
        active = [each for each in self._session.breakpoints.on(step) if each.enabled]
        return [each.number for each in active if word and word.search(each.condition or "")]

    def _breakpoint(self, gate: Gate, first: bool) -> tuple[str, str | None] | None:
        by_item = self._item_breakpoints(gate.step)
        for each in self._session.breakpoints.on(gate.step):
            each.reached = True
            if not each.enabled or (each.number in by_item) != (gate.kind == "item"):
                continue
            host = None
            if each.condition and (first or gate.process == 0 or gate.kind == "item"):
                host, problem = self._ask(
                    gate, "holds", hosts=gate.hosts, condition=each.condition
                ) or (None, None)
                text = f"Breakpoint {each.number}: {problem}; taken as false."
                if problem and text not in self._complained:
                    self._complained.add(text)
                    self._session.messages.append(text)
            if host or (first and not each.condition):
                each.hits += 1
                return f"breakpoint {each.number}", host
        return None

    def _ask(self, gate: Gate, name: str, **arguments: object) -> list[str | None] | None:
        try:
            return list(gate.peer.request(name, **arguments))
        except UsageError:  # the process has ended; its exit is on its way
            return None

    def refresh_watches(self, gate: Gate) -> str | None:
        """Return an expression whose value has changed."""
        changed = None
        for expression, host in list(self.watched.items()):
            value = watch_value(gate, host, expression)
            before, self._session.watches[expression] = self._session.watches.get(expression), value
            if value != before:
                self._session.messages.append(f"watch {expression} on {host}: {before} -> {value}")
                changed = expression
        return changed


def watch_value(gate: Gate, host: str, expression: str) -> str:
    try:
        return show(
            gate.peer.request("evaluate", host=host, expression=expression, lookups=False),
            compact=True,
        )
    except UsageError as error:
        return (
            "(undefined)"
            if "undefined" in str(error) or "no attribute" in str(error)
            else f"({error})"
        )
