"""A running play: routes what its processes say to the recorder and the scheduler, and obeys the latter.

Every method is called with the session's lock held, and none waits.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import assert_never

from pbdebug.model import Finding, RunState, Severity, Step
from pbdebug.model.reading import read
from pbdebug.probe.protocol import Ask, AtGate, Event, Reply
from pbdebug.probe.rows import Checked, Look, Match, Reading
from pbdebug.probe.terms import Clear, Way
from pbdebug.recorder import Recorder
from pbdebug.runners.control import Peer
from pbdebug.runners.link import Arrival, Arrived
from pbdebug.runners.messages import Exited
from pbdebug.runners.options import Options
from pbdebug.session import scheduler
from pbdebug.session.api import (
    ConditionFailed,
    DebuggerKeyword,
    Interrupted,
    Logged,
    Looked,
    Missed,
    Notice,
    Pause,
    Resume,
    RetryWorked,
    Scope,
    State,
    Status,
    Stepped,
    Unmatched,
    WatchChanged,
    Wrote,
)
from pbdebug.session.breakpoints import Breakpoint, Breakpoints
from pbdebug.session.lockstep import Gate
from pbdebug.session.outline import Activities, Outline
from pbdebug.session.prompts import Questions
from pbdebug.session.resume.resuming import Resuming, Resumption
from pbdebug.session.scheduler import Evaluate, PauseAt, Release, Scheduler


def read_checked(value: list[list[list[object]]]) -> Checked:
    return Checked(list(map(Match._make, value[0])), list(map(Reading._make, value[1])))


class Play:
    def __init__(
        self,
        recorder: Recorder,
        breakpoints: Breakpoints,
        options: Options,
        resumption: Resumption | None = None,
    ) -> None:
        self.recorder, self._journal, self._summary = recorder, recorder.journal, recorder.summary
        self._breakpoints, self._interactive = breakpoints, options.interactive
        count = self._summary.run.compare.processes
        how = Resume.STEP if options.pause_first else Resume.CONTINUE
        if not options.interactive or (resumption and resumption.hurry):
            how = Resume.FREE
        self.scheduler = Scheduler(count, how, breakpoints, lambda: len(self._problems()))
        self.questions, self.outline, self.activities = Questions(count), Outline(), Activities()
        self.notices: list[Notice] = []
        self.resuming = (
            Resuming(resumption, self._journal, self.questions, self.notices.append, self.stop)
            if resumption
            else None
        )
        #: Each process's main connection, while it is open.
        self.peers: dict[int, Peer] = {}
        self.waiting: dict[Gate, Peer] = {}
        self.exits: dict[int, Exited] = {}
        #: The step key and host of each retry that is tried in another way.
        self.retries: dict[tuple[str, str], Way] = {}
        #: Whether the user, or a failure of ours, ended the play early.
        self.stopped = False
        #: Called once the playbooks are known.
        self.on_run: Callable[[], None] = lambda: None
        self.on_first_task: Callable[[], None] = lambda: None
        self._state = State.STARTING
        self._pause: Pause | None = None
        self._evaluations: dict[tuple[Peer | None, int], Evaluate] = {}
        self._events_seen = 0

    def status(self, terminal_wanted: bool) -> Status:
        over = self._state is State.ENDED
        return Status(
            State.PAUSED if self._pause and not over else self._state,
            self._pause,
            self.questions.shown,
            () if over else self.outline.upcoming,
            () if over else self.outline.later,
            self.scheduler.evaluating is not None,
            terminal_wanted and not over,
            over or bool(self._summary.run.playbooks),
        )

    @property
    def _halted(self) -> bool:
        return self._state in (State.STOPPING, State.ENDED)

    def take(self, arrival: Arrival) -> None:
        process, peer, message = arrival
        if self.resuming and peer and self._is_of_the_plan(self.resuming, peer, message):
            return
        match message["t"]:
            case "woken" | "planning":
                pass
            case "gate":
                self._arrive(process, peer, message)
            case "ask":
                self._ask(process, peer, message)
            case "mismatch":
                assert peer and self.resuming
                if self._halted:
                    peer.send({"t": "stop"})
                else:
                    self.resuming.resolve(peer, message)
            case "reply":
                self._evaluated(peer, message)
            case "redact":
                self.recorder.redact(message)
            case "closed":
                self._closed(process, peer)
            case "exit":
                self.exits[process] = message
                if message["rc"] is None and process in self.peers:
                    self.peers[process].hang_up()
            case _:
                try:
                    self.recorder.take(process, message)
                finally:
                    self._follow(process, peer, message)

    def _is_of_the_plan(self, resuming: Resuming, peer: Peer, message: Arrived) -> bool:
        """Pass on what is said by the fork that plans a resume, none of which is recorded."""
        planning = resuming.planning
        if message["t"] == "planning" or (message["t"] == "gate" and peer is planning.peer):
            if not self._halted:
                planning.take(peer, message)
            elif message["t"] == "gate":
                peer.send({"t": "stop"})
            else:
                peer.send({"t": "answer", "answer": None})
            return True
        if peer is not planning.peer or message["t"] in ("redact", "notice", "broke"):
            return False
        if message["t"] in ("step", "start", "take", "flow", "status", "end"):
            planning.take(peer, message)
        return True

    def _follow(self, process: int, peer: Peer | None, event: Event) -> None:
        match event["t"]:
            case "hello" if peer:
                self.peers[process] = peer
                if self._halted:
                    peer.send({"t": "stop"})
            case "run" if process == 0:
                self.on_run()
                if self.resuming:
                    self.resuming.check()
            case "arguments" if process == 0 and self._interactive:
                known = [*self.outline.upcoming, *self.outline.known]
                unmatched = [b for b in self._breakpoints if not any(map(b.matches, known))]
                self.notices += [Unmatched(each, final=False) for each in unmatched]
            case "known" | "plan" | "plays" | "play":
                self.outline.take(event)
                if self.scheduler.gate:
                    self.outline.reach(self.scheduler.gate.step)
            case "step" if not self._summary.run.gated:
                self._state = State.RUNNING
            case "start":
                side = self.recorder.processes[process].side
                self.activities.start(process, event["key"], event["host"], side)
            case "live":
                self.notices.append(Wrote(event["host"], tuple(event["lines"])))
            case "look":
                self.notices.append(Looked(read(Look, event["look"])))
            case "debugger":
                self.tell(DebuggerKeyword(event["value"]))
            case "phase":
                self.activities.change(process, event)
            case "take" if self.resuming and event["key"]:
                self.resuming.recorded(event)
            case "item":
                self.activities.end_item(process, event["key"], event["host"])
            case "status":
                self._reported(process, event["key"], event["host"], event["status"])
            case "end":
                self.tell(scheduler.Finished(process))

    def _reported(self, process: int, key: str, host: str, status: str) -> None:
        self.activities.end(process, key, host)
        last = process == self._summary.run.compare.processes - 1
        way = self.retries.pop((key, host), None) if last else None
        if way and status in ("ok", "changed"):
            worked = RetryWorked(self._journal.number(key), way)
            if worked not in self.notices:
                self.notices.append(worked)
        self.tell(scheduler.Reported(process, host))

    def _ask(self, process: int, peer: Peer | None, ask: Ask) -> None:
        def send(text: str | None) -> None:
            if peer:
                peer.send({"t": "answer", "answer": None if text is None else Clear(text)})

        put = partial(self.questions.ask, process, ask["text"], ask["private"])
        if self.resuming:
            self.resuming.ask_once(ask["text"], put, send)
        else:
            put(send)
        if self._halted:
            self.questions.cancel()

    def _arrive(self, process: int, peer: Peer | None, at: AtGate) -> None:
        assert peer
        if self._halted:
            peer.send({"t": "stop"})
            return
        self._state, step = State.RUNNING, self._journal.step(at["key"])
        gate = Gate(process, at["kind"], step, at["hosts"], at["together"], at["item"])
        if gate.kind == "failed":
            number, side = self._journal.number(step.key), self.recorder.processes[process].side
            ended = (
                self._summary.behaviour(number, self._journal.host(name)) for name in gate.hosts
            )
            gate.failures = frozenset(
                "unreachable" if each.statuses[side] == "unreachable" else "failed"
                for each in ended
            )
        if gate.kind != "item":
            self.outline.reach(step)
            self._journal.forget_released(self.recorder.processes[process].side)
        self.waiting[gate] = peer
        if self.resuming and gate.kind == "before" and self.resuming.arrive(gate):
            self.tell(scheduler.Resumed(Resume.STEP))
            self.tell(Interrupted())
        wanted = self._breakpoints.once
        if (
            wanted
            and gate.kind == "before"
            and not wanted.matches(step)
            and self.why_never(wanted, step)
        ):
            self.notices.append(Missed(wanted.spec))
            self.tell(Interrupted())
        self.tell(scheduler.Arrived(gate))

    def why_never(self, wanted: Breakpoint, now: Step | None = None) -> str:
        """`now` is the task that the play has come to."""
        outline, steps = self.outline, self._summary.steps
        named = [each for each in (*steps, *outline.known) if wanted.matches(each)]
        ahead = [*outline.upcoming, *([now] if now else steps[-1:])]
        if any(map(wanted.matches, outline.upcoming)):
            return ""
        absences = self._journal.recording.flows.absences()
        left_out = {(each.where, each.subject): each.by for each in absences if each.kind == "tags"}
        named = named or list(filter(wanted.matches, outline.later))
        if not named:
            return "it matches no task loaded so far"
        if not (kept := [each for each in named if (each.where, each.name) not in left_out]):
            return f"{left_out[named[0].where, named[0].name]} leaves it out"
        seen = {each.where for each in steps}
        may_include = any(each.module.startswith("include") for each in (*ahead, *outline.later))
        is_apart = any(not gate.together for gate in self.waiting)
        for each in kept:
            fingerprint, guards = (
                each.fingerprint,
                each.fingerprint.guards if each.fingerprint else (),
            )
            if (
                each.handler
                or each.where in (later.where for later in outline.later)
                or (fingerprint and fingerprint.serial)
                or any(section == "rescue" for _, section in guards)
                or (may_include and any(frame.kind == "include" for frame in each.stack))
                or (is_apart and each.where in seen)
            ):
                return ""
        return "the play is past it"

    def _evaluated(self, peer: Peer | None, reply: Reply) -> None:
        if asked := self._evaluations.pop((peer, reply["id"]), None):
            if reply["error"] is not None:
                self._journal.notice(
                    f"Could not evaluate here, so the play paused: {reply['error']}"
                )
            answer = read_checked(reply["value"]) if reply["error"] is None else None
            self.tell(scheduler.Evaluated(asked, answer))

    def _closed(self, process: int, peer: Peer | None) -> None:
        if peer is self.peers.get(process):
            self.peers.pop(process, None)
        for gate in [gate for gate, waits in self.waiting.items() if waits is peer]:
            self.tell(scheduler.Left(gate))
            self.waiting.pop(gate, None)

    def tell(self, happened: scheduler.Happened) -> None:
        if self._halted:
            return
        decisions = self.scheduler.handle(happened, self._close_passed_steps)
        if self.scheduler.gate is None:
            self._pause = None
        for decision in decisions:
            match decision:
                case Release():
                    self._release(decision)
                case Evaluate(gate, breakpoints, watches):
                    conditions = [each.condition for each in breakpoints]
                    post = partial(self.waiting[gate].post, "check", hosts=gate.hosts)
                    number = post(conditions=conditions, watches=watches)
                    self._evaluations[self.waiting[gate], number] = decision
                case PauseAt():
                    self._pause_at(decision)
                case WatchChanged() | ConditionFailed() | Logged():
                    self.notices.append(decision)
                case _:
                    assert_never(decision)

    def _close_passed_steps(self) -> None:
        tasks, lockstep = self.recorder.tasks, self.scheduler.lockstep
        for number in sorted(tasks.unpaired):
            if lockstep.behind_both(self._summary.steps[number]):
                tasks.close_unpaired(number)

    def _release(self, order: Release) -> None:
        gate = order.gate
        number = self._journal.number(gate.step.key)
        if order.running:
            self._journal.release(self.recorder.processes[gate.process].side, number, order.running)
        plans = self.resuming.plans(gate) if self.resuming else {}
        if number == 0:
            self.on_first_task()
        self.waiting.pop(gate).send(
            {"t": "go", "by_item": order.by_item, "verdicts": order.verdicts, "plans": plans}
        )

    def _problems(self) -> list[Finding]:
        return sorted(self._summary.roots(Severity.PROBLEM), key=lambda finding: finding.id)

    def _new_problem(self) -> Scope | None:
        if (index := self.scheduler.new_problem) is None:
            return None
        finding = self._problems()[index]
        return Scope(finding.step, finding.host, finding.item)

    def _pause_at(self, order: PauseAt) -> None:
        gate, host = order.gate, self._journal.host
        step = self._journal.number(gate.step.key)
        gates = self.scheduler.at_task if gate.kind == "failed" else [gate]
        hosts = tuple(dict.fromkeys(host(name) for each in gates for name in each.hosts))
        focus = self._new_problem() or (Scope(step, host(order.host)) if order.host else None)
        self.outline.reach(gate.step)
        self.erase()
        self._journal.flush()
        self._pause = Pause(gate.kind, step, order.reason, hosts, gate.together, gate.item, focus)

    def erase(self) -> None:
        if self._journal.owes_erasing:
            erased, outline = self._journal.eraser.value, self.outline
            outline.upcoming, outline.known = erased(outline.upcoming), erased(outline.known)
            outline.later = erased(outline.later)
            self._journal.erase()

    def settle(self) -> None:
        """Draw the conclusions from all that has been taken in."""
        processes, events = self.recorder.processes, self._summary.events
        for number, exited in self.exits.items():
            if number not in self.peers and not processes[number].complete:
                self._ended_early(number, exited)
        if self._pause:
            self.erase()
        if processes.broken and not self.stopped:
            self.stop()
        self.notices += [event for event in events[self._events_seen :] if event.kind == "notice"]
        self._events_seen = len(events)
        gone = len(self.exits) == self._summary.run.compare.processes or self._interactive
        if gone and all(each.complete for each in processes) and self._state is not State.ENDED:
            self._end()

    def _ended_early(self, number: int, exited: Exited) -> None:
        processes, rc = self.recorder.processes, exited["rc"]
        processes.ended_early(number, rc, exited["problem"], self.stopped)
        self.questions.cancel()
        # A twin run that lost a side before its first task, or to a signal, is not a comparison.
        lost = rc and (rc < 0 or not processes[number].engines)
        if lost and not all(each.complete for each in processes):
            self._halt()
        self.tell(scheduler.Finished(number))

    def _end(self) -> None:
        cut, last = self._state is State.STOPPING, len(self._summary.steps) - 1
        if not cut and last >= 0:
            self.notices += [self._unreached(b) for b in self._breakpoints if not b.reached]
        self._state, self._pause = State.ENDED, None
        try:
            state = RunState.STOPPED if self.stopped else RunState.FINISHED
            self.recorder.end(time.time(), state, cut)
        finally:
            if last >= 0:
                self._pause = Pause("end", last, Stepped(), focus=self._new_problem())

    def _unreached(self, breakpoint: Breakpoint) -> Unmatched:
        named = {each.where for each in self.outline.known if breakpoint.matches(each)}
        absences = self._journal.recording.flows.absences() if named else []
        by = next((each.by for each in absences if each.kind == "tags" and each.where in named), "")
        return Unmatched(breakpoint, final=True, left_out_by=by or ("the run" if named else ""))

    def _halt(self) -> None:
        self._state, self._pause = State.STOPPING, None
        for peer in {*self.peers.values(), *self.waiting.values()}:
            peer.send({"t": "stop"})
        self.questions.cancel()
        if self.resuming:
            self.resuming.planning.answer(None)

    def stop(self) -> None:
        if self._state is not State.ENDED:
            self.stopped = True
            self._halt()
