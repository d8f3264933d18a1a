"""`api.Debugger` for a live play. It reads the play under the lock, and asks Ansible without it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any, Literal

from pbdebug.model import Engine, HostSet, LogEntry, Mode, Step, UsageError
from pbdebug.probe.protocol import RequestName
from pbdebug.probe.terms import Json
from pbdebug.runners.control import Peer
from pbdebug.session.api import (
    Breakpoint,
    Breakpoints,
    Clause,
    Definition,
    FailureAction,
    Interrupted,
    Origin,
    Outcome,
    PauseOn,
    Reloaded,
    Resume,
    Scope,
    State,
    Watch,
)
from pbdebug.session.event_loop import EventLoop
from pbdebug.session.lockstep import Gate
from pbdebug.session.play import Play, read_checked
from pbdebug.session.scheduler import Resumed
from pbdebug.store.verdict import why_not_resumable

_SAID = {"fresh": "retry --fresh", "fork": "retry --fork", "vanilla": "retry --engine vanilla"}


class LiveDebugger:
    def __init__(self, event_loop: EventLoop, play: Play, foreign: bool) -> None:
        self._event_loop, self._play, self._foreign = event_loop, play, foreign
        self._summary, self._journal = play.recorder.summary, play.recorder.journal

    def _at_task(self) -> dict[Gate, Peer]:
        """What waits at the paused task, with the gate of the pause first."""
        with self._event_loop.lock:
            state = self._event_loop.status.state
            if state is State.PAUSED:
                return {gate: self._play.waiting[gate] for gate in self._play.scheduler.at_task}
        if state in (State.ENDED, State.STOPPING):
            raise UsageError("The play has ended.")
        raise UsageError(
            "That needs a pause, and a task is running. Ctrl-C pauses after it, `look` shows what it waits for, and `give-up` ends it on one host."
        )

    def _peer(self) -> Peer:
        """The process that can answer for the paused task, a running one, or the end of the play."""
        with self._event_loop.lock:
            state, has_begun = self._event_loop.status.state, bool(self._summary.steps)
            if state is not State.PAUSED and has_begun and self._play.peers:
                return self._play.peers[min(self._play.peers)]
            return next(iter(self._at_task().values()))

    def _look(self, request: RequestName, at: Scope, /, **arguments: Any) -> Any:
        peer = self._peer()
        key, host = self._summary.steps[at.step].key, self._journal.host_names[at.host]
        return peer.request(request, key=key, host=host, **arguments)

    def ask_paused(self, request: RequestName, at: Scope) -> Any:
        """None unless the play is paused at this step."""
        pause = self._event_loop.status.pause
        if pause is None or pause.step != at.step:
            return None
        try:
            return self._peer().request(request, host=self._journal.host_names[at.host])
        except UsageError:
            return None

    def _record(self, text: str, gate: Gate, engine: Engine | None = None) -> LogEntry:
        with self._event_loop.lock:
            step = self._journal.number(gate.step.key)
            return self._journal.event("intervention", text, engine.side if engine else None, step)

    def _name(self, host: int | None) -> str | None:
        return None if host is None else self._journal.host_names[host]

    def resume(self, how: Resume, host: int | None = None) -> None:
        with self._event_loop.changing() as play:
            if how is not Resume.FREE:
                self._at_task()
            play.tell(Resumed(how, self._name(host)))

    def interrupt(self) -> bool:
        with self._event_loop.changing() as play:
            running = self._event_loop.status.state in (State.STARTING, State.RUNNING)
            if running:
                play.tell(Interrupted())
        return running

    def _to_the_worker(self, request: RequestName, host: int) -> int:
        """Returns the step that the host is running."""
        with self._event_loop.lock:
            running = [
                (step, peer)
                for step in self._summary.steps_with("running")
                for number, peer in self._play.peers.items()
                if self._summary.behaviour(step, host).statuses[
                    self._play.recorder.processes[number].side
                ]
                == "running"
            ]
        if not running:
            raise UsageError(f"No task is running on {self._summary.hosts[host]}.")
        running[0][1].request(request, host=self._name(host))
        return running[0][0]

    def look(self, host: int) -> None:
        self._to_the_worker("look", host)

    def give_up(self, host: int) -> LogEntry:
        step = self._to_the_worker("give_up", host)
        text = f"give-up {self._summary.steps[step].name!r} on {self._name(host)}"
        with self._event_loop.lock:
            return self._journal.event("intervention", text, None, step)

    def why_never(self, wanted: Breakpoint) -> str:
        with self._event_loop.lock:
            return self._play.why_never(wanted)

    def pause_on(self, kinds: frozenset[PauseOn]) -> None:
        with self._event_loop.lock:
            self._play.scheduler.pause_on = kinds

    def known_tasks(self) -> list[Step]:
        return [*self._summary.steps, *self._play.outline.upcoming, *self._play.outline.known]

    def find_host(self, name: str) -> int | None:
        try:
            shown = self._peer().request("find_host", name=name)
        except UsageError:
            return None
        with self._event_loop.lock:
            return self._journal.host(shown)

    def mask(self, line: str) -> str:
        for peer in list(self._play.peers.values()):
            if not (peer.closed or self._event_loop.status.evaluating):
                return str(peer.request("mask", text=line))
        return re.sub(r"(?s)^(\s*(?:set|arg)\s[^=]*=).*", r"\1…", line)

    def evaluate(self, at: Scope, expression: str, lookups: bool) -> Json:
        return self._look("evaluate", at, expression=expression, lookups=lookups)

    def reveal(self, at: Scope, expression: str) -> Json:
        return self._look("evaluate", at, expression=expression, reveal=True)

    def why(self, at: Scope, name: str) -> list[Origin]:
        found = self._look("why", at, name=name)
        self._event_loop.catch_up()  # the files that it names are on their way into the recording
        return [
            Origin(each, list(map(Definition._make, rows)), depth) for each, rows, depth in found
        ]

    def watches(self) -> Mapping[str, Watch]:
        with self._event_loop.lock:
            return dict(self._play.scheduler.watches)

    def _read(self, peer: Peer, watches: list[tuple[str, str]]) -> Any:
        return read_checked(
            peer.request("check", hosts=[], conditions=[], watches=watches)
        ).readings

    def watch(self, host: int, expression: str) -> Watch:
        peer = next(iter(self._at_task().values()))
        name = self._journal.host_names[host]
        watch = Watch(name, *self._read(peer, [(expression, name)]))
        with self._event_loop.changing() as play:
            play.scheduler.watches[expression] = watch
        return watch

    def unwatch(self, expression: str) -> None:
        with self._event_loop.changing() as play:
            play.scheduler.watches.pop(expression, None)

    def assign(
        self,
        what: Literal["set", "arg"],
        name: str,
        yaml: str,
        host: int | None,
        engine: Engine | None = None,
    ) -> LogEntry:
        waiting = self._at_task()
        paused, peers = next(iter(waiting)), list(waiting.values())
        if engine and self._summary.run.compare is not Mode.TWIN:
            raise UsageError(f"--{engine} names a side of a twin run. Here one engine is live.")
        if what == "set":
            # At a loop item the worker has its own copy; the loop variable exists only there.
            peers = peers if paused.kind == "item" else []
            if not (peers and name == paused.step.loop_var):
                peers += self._play.peers.values()
        peers = [p for p in peers if not p.closed and (engine is None or engine.side == p.side)]
        if not peers:
            raise UsageError(f"{engine} is not at this task.")
        request: RequestName = "set_variable" if what == "set" else "set_argument"
        shown = [
            peer.request(request, host=self._name(host), name=name, text=yaml) for peer in peers
        ]
        watches = [(text, watch.host) for text, watch in self.watches().items()]
        if watches and what == "set" and paused.kind != "item":
            readings = self._read(waiting[paused], watches)
            with self._event_loop.changing() as play:
                play.notices += play.scheduler.note_readings(watches, readings)
        scope = f"for {self._name(host) or 'all hosts'}" + (f" under {engine}" if engine else "")
        value = json.dumps(shown[0], ensure_ascii=False)
        return self._record(f"{what} {name}={value} {scope}", paused, engine)

    def explain(self, at: Scope) -> list[tuple[str | None, list[Clause]]]:
        return [(label, list(map(Clause._make, rows))) for label, rows in self._look("explain", at)]

    def render(self, at: Scope, file: str) -> str:
        return str(self._look("render", at, file=file))

    def preview(self, at: Scope, lookups: bool) -> Outcome:
        self._at_task()
        return Outcome._make(self._look("preview", at, lookups=lookups))

    def adhoc(self, at: Scope, module: str, arguments: str) -> Outcome:
        paused = next(iter(self._at_task()))
        outcome = Outcome._make(self._look("adhoc", at, module=module, arguments=arguments))
        said = self.mask(f"adhoc {module} {arguments}".strip())
        self._record(f"{said} on {self._name(at.host)}: {outcome.status}", paused)
        return outcome

    def rerun(self, at: Scope) -> Outcome:
        waiting, step, host = self._at_task(), self._summary.steps[at.step], self._name(at.host)
        paused = next(iter(waiting))
        if step.key == paused.step.key:
            raise UsageError(
                "`rerun` is for an earlier task: `back` selects one. `retry` runs this one."
            )
        outcomes = [peer.request("rerun", key=step.key, host=host) for peer in waiting.values()]
        self._record(f"rerun {step.name!r} on {host}: {outcomes[0][0]}", paused)
        return Outcome._make(outcomes[0])

    def task_file(self, step: int) -> tuple[str, int]:
        peer = next(iter(self._at_task().values()))
        path, line = peer.request("task_file", key=self._summary.steps[step].key)
        return path, line

    def path_of(self, shown: str) -> str:
        return os.path.join(self._summary.run.directory, shown)

    def reload(self) -> Reloaded:
        waiting = self._at_task()
        paused = next(iter(waiting))
        peers = waiting.values() if paused.kind == "item" else list(self._play.peers.values())
        done = {peer: Reloaded._make(peer.request("reload")) for peer in peers}[waiting[paused]]
        if done.step:
            self._event_loop.catch_up()
            with self._event_loop.changing():
                step = self._journal.amend_step(self._journal.number(paused.step.key), **done.step)
                for gate in waiting:
                    gate.step = step if gate.step.key == step.key else gate.step
        if done.read:
            self._record(f"reload: {', '.join(done.read)}", paused)
        return done

    def check_rewind(self, spec: str) -> None:
        if self._foreign:
            raise UsageError(
                "Another program has started this run, so pbdebug cannot start it again."
            )
        if why := why_not_resumable(self._summary.run):
            raise UsageError(f"This run cannot be rewound: {why}.")
        if self._event_loop.status.state is not State.ENDED:
            self._at_task()
        wanted, summary = Breakpoints().add(spec), self._summary
        ran = (step for number, step in enumerate(summary.steps) if summary.groups(number))
        if wanted.condition or not any(map(wanted.matches, ran)):
            raise UsageError(
                f"{spec} is not a task that has run. Name one as for `break`, with no condition."
            )

    def resolve_failure(self, verdict: FailureAction, host: int | None) -> tuple[HostSet, LogEntry]:
        waiting, only = self._at_task(), self._name(host)
        paused, said = next(iter(waiting)), _SAID.get(verdict, verdict)
        if paused.kind != "failed" and verdict != "skip":
            raise UsageError(
                f"There is no failure to {said.split()[0]}: this task has not run yet."
            )
        hosts = list(dict.fromkeys(name for gate in waiting for name in gate.hosts))
        if only and only not in hosts and (paused.together or paused.kind != "before"):
            raise UsageError(f"{only} is not at this task. These are: {', '.join(hosts[:10])}.")
        sides = {self._play.recorder.processes[gate.process].side for gate in waiting}
        if verdict in _SAID and Engine.MITOGEN.side not in sides:
            raise UsageError(f"`{said}` is for a task that failed under Mitogen.")
        chosen = [only] if only else hosts
        if paused.kind != "failed":
            for peer in waiting.values():
                peer.request("skip", host=only)
        whom = "all hosts" if paused.kind == "before" and not only else ", ".join(chosen)
        event = self._record(f"{said} {paused.item or paused.step.name!r} on {whom}", paused)
        with self._event_loop.changing() as play:
            if paused not in self._at_task():
                raise UsageError("The play has moved on.")
            verdicts = dict.fromkeys(chosen, verdict) if paused.kind == "failed" else {}
            for gate in waiting if verdict != "ignore" else ():
                for name in verdicts.keys() & gate.hosts:
                    # Or a twin side's new result would be compared with the other's old failure.
                    side = play.recorder.processes[gate.process].side
                    play.recorder.tasks.begin(side, {"key": gate.step.key, "host": name})
                    if verdict in ("fresh", "fork", "vanilla"):
                        play.retries[gate.step.key, name] = verdict
            play.tell(Resumed(Resume.NEXT, verdicts=verdicts))
            bits = sum(1 << self._journal.host(name) for name in chosen)
        return HostSet(bits), event
