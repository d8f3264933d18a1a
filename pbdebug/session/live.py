"""A session on a running play. One thread takes in all that the processes say, in order."""

from __future__ import annotations

import collections
import dataclasses
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

import pbdebug
from pbdebug.model import ENGINES, Run, Side, Step, UsageError
from pbdebug.runners.control import PROTOCOL, Message, Peer
from pbdebug.runners.launch import Launch
from pbdebug.runners.lockstep import Gate
from pbdebug.runners.options import Options
from pbdebug.runners.ssh_config import Resolver
from pbdebug.session import diagnosis
from pbdebug.session.asking import Questions
from pbdebug.session.board import Board
from pbdebug.session.conductor import Conductor
from pbdebug.session.debugger import Debugger
from pbdebug.session.intake import Intake
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.views import Activity, Pause, Prompt, Reply, Variable
from pbdebug.store import Recording, shelf

FAILED, STOPPED = 70, 130
_COMMIT_EVERY = 0.5  # seconds
_GRACE = 8.0
_OBSERVATIONS = ("start", "phase", "job", "item", "result", "status")


@dataclasses.dataclass
class _Process:
    """What is known of one ansible-playbook, whichever side its plays run as."""

    facts: dict[str, Any] = dataclasses.field(default_factory=dict)
    engines: set[str] = dataclasses.field(default_factory=set)
    tail: collections.deque[str] = dataclasses.field(
        default_factory=lambda: collections.deque(maxlen=2000)
    )
    connected: bool = False
    #: Whether it reached the end of its playbooks.
    complete: bool = False
    exit: Message | None = None


class LiveSession(RecordedSession):
    debugger: Debugger

    def __init__(self, launch: Launch, recording: Recording) -> None:
        options = self.options = launch.options
        sides = (Side(ENGINES[0], ENGINES[0]), Side(ENGINES[1], ENGINES[1]))
        run = Run(
            options.compare,
            sides,
            time.time(),
            directory=launch.cwd,
            silence=tuple(options.silence),
            pbdebug=pbdebug.__version__,
        )
        super().__init__(Board(run), recording)
        self.state = "starting"
        self.processes = [_Process() for _ in range(2 if options.compare == "twin" else 1)]
        self.peers: dict[int, Peer] = {}
        #: Every task loaded so far, for breakpoints to be checked against.
        self.known: list[Step] = []
        self.hooks: dict[str, dict[str, list[str]]] = {}
        #: Set when pbdebug itself cannot go on.
        self.failed = False
        self.intake = Intake(self.board, recording, Resolver(launch.cwd, launch.env))
        self.intake.sides[0] = int(options.engine == "mitogen")
        self.conductor = Conductor(self, len(self.processes))
        self.debugger = Debugger(self)
        self._launch = launch
        self._questions = Questions(self.prompts, len(self.processes))
        self._plays: list[list[str]] = []
        self._project: str | None = None
        self._stopped = self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._pump, name="session", daemon=True)

    @classmethod
    def start(cls, options: Options) -> LiveSession:
        """Returns at once, while Ansible loads."""
        return cls.attach(Launch.begin(options))

    @classmethod
    def attach(cls, launch: Launch) -> LiveSession:
        """Take over a launch. Its probes run nothing until this session lets them."""
        try:
            session = cls(
                launch, Recording.create(launch.options.record or shelf.new_recording_path())
            )
        except BaseException:
            launch.abort()
            raise
        try:
            for spec in launch.options.breakpoints:
                session.breakpoints.add(spec)
        except UsageError:
            session._discard()
            launch.abort()
            raise
        session._thread.start()
        return session

    def wake(self, call: Callable[[], None] = lambda: None) -> None:
        self._launch.inbox.put((0, None, {"t": "call", "call": call}))

    def catch_up(self) -> None:
        """Wait until all that has arrived so far is taken in."""
        done = threading.Event()
        self.wake(done.set)
        done.wait(10)

    def wait(self, until: Callable[[], object], timeout: float | None = None) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(until, timeout))

    def _pump(self) -> None:
        committed = 0.0
        inbox = self._launch.inbox
        while not self._closed:
            batch = []
            try:
                batch.append(inbox.get(timeout=_COMMIT_EVERY))
                while len(batch) < 50:
                    batch.append(inbox.get_nowait())
            except queue.Empty:
                pass
            before = (self.state, self.pause, len(self.prompts))
            for process, peer, message in batch:
                self._guarded(self._take, process, peer, message)
            self._guarded(self._advance)
            if time.monotonic() - committed > _COMMIT_EVERY and not self.failed:
                self._guarded(self._commit)
                committed = time.monotonic()
            if batch:
                self.on_change()
                if (
                    before != (self.state, self.pause, len(self.prompts))
                    or batch[-1][2]["t"] == "call"
                    or self.state != "running"
                ):
                    with self._changed:
                        self._changed.notify_all()

    def _guarded(self, step: Callable[..., None], *arguments: Any) -> None:
        try:
            step(*arguments)
        except (sqlite3.Error, OSError) as error:
            self._fail(f"Cannot write the recording {self.path}: {error}. The play was stopped.")
        except Exception as error:
            if os.environ.get("PBDEBUG_TRACEBACK"):
                import traceback

                traceback.print_exc()
            self._fail(f"pbdebug failed ({type(error).__name__}: {error}). The play was stopped.")

    def _fail(self, text: str) -> None:
        with self.lock:
            if not self.failed:
                self.failed = True
                self._update_run(error=text)
            self.stop()

    def _commit(self) -> None:
        with self.lock:
            self.intake.flush()

    def _take(self, process: int, peer: Peer | None, message: Message) -> None:
        kind = message["t"]
        if kind == "item":
            self.intake.resolve(message)
        with self.lock:
            if kind == "status":
                self.conductor.lockstep.reported(process, message["host"])
            if kind in _OBSERVATIONS:
                if not self.failed:
                    getattr(self.intake, "on_" + kind)(process, message)
            elif handler := getattr(self, "_on_" + kind, None):
                handler(process, peer, message)

    def _advance(self) -> None:
        with self.lock:
            if self.state == "ended":
                return
            for number, process in enumerate(self.processes):
                if process.exit and not process.connected and not process.complete:
                    self._ended_early(number, process)
            if all(
                each.complete and (each.exit or self.options.interactive) for each in self.processes
            ):
                self._end()
            else:
                self.conductor.advance()

    def _update_run(self, **changes: Any) -> None:
        sides = []
        for number, engine in enumerate(ENGINES):
            process = self.processes[min(number, len(self.processes) - 1)]
            live = engine in (
                process.engines
                or {ENGINES[self.intake.sides[min(number, len(self.processes) - 1)]]}
            )
            predicted = self.options.compare == "shadow" and (not live or len(process.engines) == 2)
            hidden = ("mitogen", "lent") * (engine == "vanilla") + ("rc", "recap") * (not live)
            facts = {name: value for name, value in process.facts.items() if name not in hidden}
            sides.append(Side(engine, engine, live, predicted, **facts))
        self.board.run = dataclasses.replace(self.board.run, sides=(sides[0], sides[1]), **changes)

    def _on_call(self, process: int, peer: None, message: Message) -> None:
        message["call"]()

    def _on_hello(self, process: int, peer: Peer, message: Message) -> None:
        self.peers[process], self.processes[process].connected = peer, True
        self.processes[process].facts.update(
            {name: message[name] for name in ("ansible_core", "python", "system", "executable")}
        )
        self._update_run()
        if message["protocol"] != PROTOCOL:
            self._fail("The probe is from another version of pbdebug. Reinstall it.")
        if self.state == "stopping":
            peer.send({"t": "stop"})

    def _on_hooks(self, process: int, peer: Peer, message: Message) -> None:
        self.hooks = {name: message[name] for name in ("applied", "missing")}
        self._update_run(
            unavailable={**self.board.run.unavailable, **diagnosis.unavailable(message["missing"])}
        )
        if refusal := diagnosis.refusal(
            message["missing"], self.processes[process].facts["ansible_core"]
        ):
            self._fail(refusal)

    def _on_mitogen(self, process: int, peer: Peer, message: Message) -> None:
        self.processes[process].facts.update(mitogen=message["version"], lent=message["lent"])
        if message["problem"]:
            self._update_run(
                unavailable={**self.board.run.unavailable, "Mitogen": message["problem"]}
            )
        self._on_hooks(process, peer, message)

    def _on_run(self, process: int, peer: Peer, message: Message) -> None:
        if process:
            return
        self._update_run(
            playbooks=tuple(message["playbooks"]), settings=tuple(map(tuple, message["settings"]))
        )
        if self.options.remember:
            self._project = os.path.dirname(
                os.path.realpath(os.path.join(self._launch.cwd, message["playbooks"][0]))
            )
            for text, enabled in shelf.load_breakpoints(self._project):
                self.breakpoints.add(text).enabled = enabled

    def _on_arguments(self, process: int, peer: Peer, message: Message) -> None:
        self._update_run(arguments=tuple(message["words"]))
        known = self.debugger.known_tasks()
        for each in self.breakpoints if process == 0 and self.options.interactive else ():
            if not any(map(each.matches, known)):
                self.messages.append(
                    f"Breakpoint {each.number}: {each} matches no task loaded so far."
                )

    def _on_known(self, process: int, peer: Peer, message: Message) -> None:
        self.known += map(Step.from_json, message["steps"])

    def _on_plays(self, process: int, peer: Peer, message: Message) -> None:
        self._plays = message["plays"]

    def _on_play(self, process: int, peer: Peer, message: Message) -> None:
        places = [where for where, _ in self._plays]
        if message["where"] in places:
            self.later_plays = [
                name for _, name in self._plays[places.index(message["where"]) + 1 :]
            ]

    def _on_plan(self, process: int, peer: Peer, message: Message) -> None:
        planned = {
            step.order: step for step in (*self.upcoming, *map(Step.from_json, message["steps"]))
        }
        self.upcoming = sorted(planned.values(), key=lambda step: step.order)

    def drop_upcoming(self, reached: Step) -> None:
        self.upcoming = [step for step in self.upcoming if step.order > reached.order]

    def _on_source(self, process: int, peer: Peer, message: Message) -> None:
        self.recording.put_source(message["name"], message["text"])

    def _on_redact(self, process: int, peer: Peer, message: Message) -> None:
        self.recording.redact(message["text"], message["token"])
        words = tuple(
            word.replace(message["text"], message["token"]) for word in self.board.run.arguments
        )
        self._update_run(arguments=words)

    def _on_output(self, process: int, peer: None, message: Message) -> None:
        self.processes[process].tail.append(message["text"])
        if not self.failed:
            self.intake.output(process, message["text"])

    def _on_warning(self, process: int, peer: Peer, message: Message) -> None:
        self.intake.event("warning", message["text"], self.intake.sides[process])

    def _on_notice(self, process: int, peer: Peer, message: Message) -> None:
        if message["text"] not in self.messages:
            self.messages.append(message["text"])
            self.intake.event("notice", message["text"], self.intake.sides[process])

    def _on_recap(self, process: int, peer: Peer, message: Message) -> None:
        renamed = {"failures": "failed"}
        recap = {
            host: {renamed.get(k, k): n for k, n in counts.items()}
            for host, counts in message["recap"].items()
        }
        self.processes[process].facts["recap"] = recap

    def _on_ask(self, process: int, peer: Peer | None, message: Message) -> None:
        def send(answer: str | None) -> None:
            assert peer
            peer.send({"t": "answer", "answer": answer})

        self._questions.ask(
            process, message["text"], message["private"], message.get("reply", send)
        )
        if self.state == "stopping":
            self._questions.cancel()

    def _on_gate(self, process: int, peer: Peer, message: Message) -> None:
        if message["kind"] == "end":
            self.processes[process].complete = True
            self.processes[process].facts["rc"] = message["rc"]
            self.conductor.lockstep.finish(process)
            return
        if self.state == "stopping":
            peer.send({"t": "stop"})
            return
        if engine := message.get("engine"):
            self.intake.sides[process] = ENGINES.index(engine)
            if engine not in self.processes[process].engines:
                self.processes[process].engines.add(engine)
                self._update_run()
        step = Step.from_json(message["step"])
        for host in message["hosts"]:
            self.intake.host(host)
        gate = Gate(
            process,
            peer,
            message["kind"],
            step,
            message["hosts"],
            message["lockstep"],
            message.get("item", ""),
        )
        if gate.kind == "item":
            self.conductor.item_gates.append(gate)
        else:
            self.conductor.lockstep.arrive(gate)
            self.drop_upcoming(step)
        if self.state == "starting":
            self.state = "running"

    def _on_closed(self, process: int, peer: Peer, message: Message) -> None:
        if peer is self.peers.get(process):
            self.processes[process].connected = False
        conductor = self.conductor
        conductor.item_gates = [gate for gate in conductor.item_gates if gate.peer is not peer]
        if (
            conductor.gate and conductor.gate.peer is peer and self.state == "paused"
        ):  # killed while paused
            conductor.resume()

    def _on_exit(self, process: int, peer: None, message: Message) -> None:
        self.processes[process].exit = message
        if message["rc"] is None and process in self.peers:
            self.peers[process].hang_up()

    def _ended_early(self, number: int, process: _Process) -> None:
        assert process.exit
        rc = process.exit["rc"]
        process.complete = True
        process.facts["rc"] = 128 - rc if rc and rc < 0 else rc
        self.conductor.lockstep.finish(number)
        self._questions.cancel()
        if self._stopped or self.board.run.error:
            return
        error = diagnosis.from_output(list(process.tail), rc) if rc else None
        if rc is None or (error and "probe did not load" in error):
            self._fail(error or f"ansible-playbook was lost: {process.exit['problem']}.")
        elif error:
            self._update_run(error=error)
            # A twin run that lost a side before its first task, or to a signal, is not a comparison.
            if (not process.engines or rc < 0) and any(
                not each.complete for each in self.processes
            ):
                self._halt()

    def _end(self) -> None:
        cut = self._stopped or self.state == "stopping"
        if not self.failed:
            self.intake.abandon()
            for step in sorted(self.intake.unpaired):
                self.intake.settle(step, stopped=cut)
        for each in self.breakpoints:
            if not each.reached and not cut and self.board.steps:
                self.messages.append(f"Breakpoint {each.number}: {each} matched no task.")
        self._update_run(ended=time.time(), state="stopped" if self._stopped else "finished")
        self.conductor.gate, self.upcoming, self.later_plays = None, [], []
        if self.board.steps:
            self.select(len(self.board.steps) - 1)
            self.conductor.show_new_problem()
            self.pause = Pause("end", len(self.board.steps) - 1)
        try:
            self.intake.flush()
        finally:
            self.state = "ended"

    def _halt(self) -> None:
        self.state, self.pause, self.conductor.gate = "stopping", None, None
        for peer in (*self.peers.values(), *(gate.peer for gate in self.conductor.item_gates)):
            peer.send({"t": "stop"})
        self._questions.cancel()
        self.wake()

    def stop(self, interrupt: bool = False) -> None:
        with self.lock:
            if self.state != "ended":
                self._stopped = True
                self._halt()
                if interrupt:
                    self._launch.interrupt()

    def finish(self) -> None:
        """Stop, and wait. A task still running after a few seconds is interrupted, as by Ctrl-C."""
        self.stop()
        if not self.wait(lambda: self.state == "ended", _GRACE):
            self.stop(interrupt=True)
            self.wait(lambda: self.state == "ended", 10)

    def close(self) -> None:
        if self._closed:
            return
        self.finish()
        self._launch.hang_up()
        self.wait(lambda: all(each.exit for each in self.processes), 30)
        self._closed = True
        self.wake()
        self._thread.join(10)
        self._launch.close()
        if not self.failed:
            self._guarded(self._commit)
        if self.board.steps:
            super().close()
        else:
            self._discard()

    def _discard(self) -> None:
        """Nothing ran, so there is nothing to keep, and the name stays free."""
        self.recording.close()
        self.recording.path.unlink(missing_ok=True)

    def exit_status(self) -> int:
        if self.failed:
            return FAILED
        if self._stopped:
            return STOPPED
        codes = [each.facts.get("rc") for each in self.processes]
        return super().exit_status() or next(
            (code for code in codes if code and code != STOPPED), 0
        )

    def answer(self, prompt: Prompt, text: str | None) -> None:
        with self.lock:
            self._questions.answer(prompt, text)
        self.wake()

    def execute(self, line: str) -> Reply:
        before = self.breakpoints.saved()
        reply = super().execute(line)
        if self._project and self.breakpoints.saved() != before:
            shelf.save_breakpoints(self._project, self.breakpoints.saved())
        return reply

    def activity(self, step: int, host: int) -> Activity | None:
        running = self.intake.running.get((step, host, 0)) or self.intake.running.get(
            (step, host, 1)
        )
        return running.activity if running else None

    def unfinished_jobs(self) -> list[tuple[str, str]]:
        return list(self.intake.jobs.values())

    def _ask_paused(self, name: str, step: int, host: int) -> Any:
        """None unless the play is paused at this step."""
        pause = self.pause
        if pause is None or pause.step != step or (pause.kind == "end" and name == "arguments"):
            return None
        try:
            return self.debugger.peer().request(name, host=self.board.hosts[host])
        except UsageError:
            return None

    def variables(self, step: int, host: int) -> list[Variable]:
        rows = self._ask_paused("variables", step, host)
        return super().variables(step, host) if rows is None else [Variable(*row) for row in rows]

    def arguments(self, step: int, host: int) -> list[tuple[str | None, list[Variable]]]:
        found = self._ask_paused("arguments", step, host) or ()
        return [(label, [Variable(*row) for row in rows]) for label, rows in found]
