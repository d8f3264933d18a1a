"""A session on a running play. One thread takes in all that the processes say, in order."""

from __future__ import annotations

import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import Any

import pbdebug
from pbdebug.model import ENGINES, Run, Side, Step, UsageError
from pbdebug.model.exits import FAILED, STOPPED
from pbdebug.runners.control import Message, Peer
from pbdebug.runners.launch import Launch
from pbdebug.runners.options import Options
from pbdebug.runners.ssh_config import Resolver
from pbdebug.session.asking import Questions
from pbdebug.session.board import Board
from pbdebug.session.conductor import Conductor
from pbdebug.session.debugger import Debugger
from pbdebug.session.intake import Intake
from pbdebug.session.reception import Reception
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.views import Activity, Pause, Prompt, Reply, Variable
from pbdebug.store import Recording, shelf

_COMMIT_EVERY = 0.5  # seconds
_GRACE = 8.0
_OBSERVATIONS = ("start", "phase", "job", "item", "result", "status")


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
        self.reception = Reception(self, len(launch.processes))
        self.processes, self.peers = self.reception.processes, self.reception.peers
        #: Every task loaded so far, for breakpoints to be checked against.
        self.known: list[Step] = []
        #: Set when pbdebug itself cannot go on.
        self.failed = False
        self.intake = Intake(self.board, recording, Resolver(launch.cwd, launch.env))
        self.intake.sides[0] = int(options.engine == "mitogen")
        self.conductor = Conductor(self, len(self.processes))
        self.debugger = Debugger(self)
        self.launch = launch
        self.questions = Questions(self.prompts, len(self.processes))
        #: The folder that breakpoints are remembered for.
        self.project: str | None = None
        #: Whether the user, or a failure of ours, ended the play early.
        self.stopped = False
        self._closed = False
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
        self.launch.inbox.put((0, None, {"t": "call", "call": call}))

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
        inbox = self.launch.inbox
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
            self.fail(f"Cannot write the recording {self.path}: {error}. The play was stopped.")
        except Exception as error:
            if os.environ.get("PBDEBUG_TRACEBACK"):
                import traceback

                traceback.print_exc()
            self.fail(f"pbdebug failed ({type(error).__name__}: {error}). The play was stopped.")

    def fail(self, text: str) -> None:
        with self.lock:
            if not self.failed:
                self.failed = True
                self.reception.update_run(error=text)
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
            elif handler := getattr(self.reception, "on_" + kind, None):
                handler(process, peer, message)

    def _advance(self) -> None:
        with self.lock:
            if self.state == "ended":
                return
            for number, process in enumerate(self.processes):
                if process.exit and not process.connected and not process.complete:
                    self.reception.ended_early(number, process)
            if all(
                each.complete and (each.exit or self.options.interactive) for each in self.processes
            ):
                self._end()
            else:
                self.conductor.advance()

    def drop_upcoming(self, reached: Step) -> None:
        self.upcoming = [step for step in self.upcoming if step.order > reached.order]

    def _end(self) -> None:
        cut = self.stopped or self.state == "stopping"
        if not self.failed:
            self.intake.abandon()
            for step in sorted(self.intake.unpaired):
                self.intake.settle(step, stopped=cut)
        for each in self.breakpoints:
            if not each.reached and not cut and self.board.steps:
                self.messages.append(f"Breakpoint {each.number}: {each} matched no task.")
        self.reception.update_run(
            ended=time.time(), state="stopped" if self.stopped else "finished"
        )
        self.conductor.gate, self.upcoming, self.later_plays = None, [], []
        if self.board.steps:
            self.select(len(self.board.steps) - 1)
            self.conductor.show_new_problem()
            self.pause = Pause("end", len(self.board.steps) - 1)
        try:
            self.intake.flush()
        finally:
            self.state = "ended"

    def halt(self) -> None:
        self.state, self.pause, self.conductor.gate = "stopping", None, None
        for peer in (*self.peers.values(), *(gate.peer for gate in self.conductor.item_gates)):
            peer.send({"t": "stop"})
        self.questions.cancel()
        self.wake()

    def stop(self, interrupt: bool = False) -> None:
        with self.lock:
            if self.state != "ended":
                self.stopped = True
                self.halt()
                if interrupt:
                    self.launch.interrupt()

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
        self.launch.hang_up()
        self.wait(lambda: all(each.exit for each in self.processes), 30)
        self._closed = True
        self.wake()
        self._thread.join(10)
        self.launch.close()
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
        if self.stopped:
            return STOPPED
        codes = [each.facts.get("rc") for each in self.processes]
        return super().exit_status() or next(
            (code for code in codes if code and code != STOPPED), 0
        )

    def answer(self, prompt: Prompt, text: str | None) -> None:
        with self.lock:
            self.questions.answer(prompt, text)
        self.wake()

    def execute(self, line: str) -> Reply:
        before = self.breakpoints.saved()
        reply = super().execute(line)
        if self.project and self.breakpoints.saved() != before:
            shelf.save_breakpoints(self.project, self.breakpoints.saved())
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
