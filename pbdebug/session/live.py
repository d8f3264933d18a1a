"""A session on a running play."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pbdebug
from pbdebug.compare.noise import Noise
from pbdebug.keys import keyring
from pbdebug.model import Depth, Engine, Run, RunState, Side, UsageError
from pbdebug.model.exits import FAILED, NOT_REPLAYED, STOPPED
from pbdebug.recorder import Recorder
from pbdebug.runners.launch import Launch
from pbdebug.runners.link import Link
from pbdebug.runners.options import Options
from pbdebug.session.api import (
    Activity,
    Arguments,
    Change,
    Clause,
    Hooks,
    Notice,
    Prompt,
    Scope,
    State,
    Status,
    Variable,
)
from pbdebug.session.debugger import LiveDebugger
from pbdebug.session.event_loop import EventLoop
from pbdebug.session.play import Play
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.resume.resuming import Resumption
from pbdebug.store import Recording, run_notes, state_dir

_GRACE = 8.0  # seconds


def _ended(status: Status) -> bool:
    return status.state is State.ENDED


class LiveSession(RecordedSession):
    debugger: LiveDebugger

    def __init__(self, launch: Link, recording: Recording, resumption: Resumption | None) -> None:
        options = launch.options
        run = Run(
            options.compare,
            (Side("vanilla", Engine.VANILLA), Side("mitogen", Engine.MITOGEN)),
            time.time(),
            directory=launch.cwd,
            silence=tuple(options.silence),
            pbdebug=pbdebug.__version__,
            gated=options.interactive or not options.foreign,
            taped=options.tape != "off",
            source=resumption.tape.source if resumption else None,
            options=tuple(options.own),
            tokens=keyring().public[-12:],
            hash_seed=launch.hash_seed,
        )
        self._recorder = Recorder(run, recording, options.engine)
        super().__init__(self._recorder.summary, recording)
        self._launch, self._closed = launch, False
        self._note = self._leave_note(resumption) if launch.keeping_key else None
        self._play = Play(self._recorder, self.breakpoints, options, resumption)
        if options.own and options.tape != "offline":
            self._play.on_first_task = self._note_latest
        for text, enabled in resumption.breakpoints if resumption else ():
            self.breakpoints.add(text).enabled = enabled
        if options.remember:
            self._play.on_run = self._recall_breakpoints
        self._event_loop = EventLoop(launch, self._play)
        self._lock = self._event_loop.lock
        self.debugger = LiveDebugger(self._event_loop, self._play, options.foreign)

    @classmethod
    def start(cls, options: Options) -> LiveSession:
        """Returns at once, while Ansible loads."""
        return cls.attach(Launch.begin(options))

    @classmethod
    def attach(
        cls,
        launch: Link,
        resumption: Resumption | None = None,
        prepare: Callable[[LiveSession], None] = lambda session: None,
    ) -> LiveSession:
        """Take over a launch. Its probes run nothing until `prepare` has returned."""
        try:
            path = launch.options.record or state_dir.new_recording_path()
            session = cls(launch, Recording.create(path, launch.options.seal_to), resumption)
        except BaseException:
            launch.abort()
            raise
        try:
            for spec in launch.options.breakpoints:
                session.breakpoints.add(spec)
            prepare(session)
        except UsageError:
            session._discard()
            launch.abort()
            raise
        session._event_loop.start()
        return session

    def _leave_note(self, resumption: Resumption | None) -> run_notes.Note:
        run_notes.erase_expired()
        run, path = self.summary.run, str(self.recording.path.absolute())
        note = run_notes.Note(run.started)
        note.lock()
        note.write(path=path, running=path, source=run.source and run.source[:2])
        self.recording.keep_secrets(self._launch.keeping_key)
        if resumption and resumption.claim:
            resumption.claim.begin(self.recording.path)
        return note

    def _note_latest(self) -> None:
        playbook = os.path.join(self._launch.cwd, self.summary.run.playbooks[0])
        state_dir.note_recording(playbook, self.recording.path)

    def _recall_breakpoints(self) -> None:
        playbook = os.path.join(self._launch.cwd, self.summary.run.playbooks[0])
        project, breakpoints = os.path.dirname(os.path.realpath(playbook)), self.breakpoints
        for text, enabled in state_dir.load_breakpoints(project):
            breakpoints.add(text).enabled = enabled
        breakpoints.on_change = lambda: state_dir.save_breakpoints(project, breakpoints.saved())

    def status(self) -> Status:
        return self._event_loop.status

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        self._event_loop.listeners.append(listener)
        return partial(self._event_loop.listeners.remove, listener)

    def notices(self) -> Sequence[Notice]:
        return self._play.notices

    def wait(self, until: Callable[[Status], object], timeout: float | None = None) -> bool:
        return self._event_loop.wait(until, timeout)

    @property
    def failed(self) -> bool:
        """Whether pbdebug itself could not go on. The run's error says why."""
        return self._recorder.processes.broken

    @property
    def refusal(self) -> str | None:
        """Why the recording to resume turned out to be of another run."""
        return self._play.resuming.refusal if self._play.resuming else None

    def hooks(self) -> Hooks:
        return Hooks(self._recorder.processes.applied, self._recorder.processes.missing)

    def last_output(self) -> str:
        with self._lock:
            return "\n".join(self._recorder.processes[0].tail).strip()

    def unfinished_jobs(self) -> list[tuple[str, str]]:
        """Host and job file of each async job that was started and not seen to finish."""
        return list(self._recorder.tasks.jobs.values())

    def activity(self, at: Scope) -> Activity | None:
        return self._play.activities.of(
            self.summary.steps[at.step].key, self._recorder.journal.host_names[at.host]
        )

    def _noise(self) -> Noise:
        return self._recorder.tasks.comparison.noise

    def variables(self, at: Scope) -> list[Variable]:
        rows = self.debugger.ask_paused("variables", at)
        return super().variables(at) if rows is None else list(map(Variable._make, rows))

    def arguments(self, at: Scope) -> list[Arguments]:
        found = self.debugger.ask_paused("arguments", at) if self.status().held else None
        if found is None:
            return super().arguments(at)
        return [Arguments(label, list(map(Variable._make, rows))) for label, rows in found]

    @property
    def _can_ask_ansible(self) -> bool:
        return self.status().state is not State.ENDED or any(
            not peer.closed for peer in list(self._play.peers.values())
        )

    def evaluate(self, at: Scope, expression: str, lookups: bool = False) -> Any:
        if not self._can_ask_ansible:
            return super().evaluate(at, expression)
        return self.debugger.evaluate(at, expression, lookups=lookups)

    def explain(self, at: Scope) -> list[tuple[str | None, list[Clause]]]:
        return self.debugger.explain(at) if self._can_ask_ansible else super().explain(at)

    def render(self, at: Scope, file: str) -> str:
        return self.debugger.render(at, file) if self._can_ask_ansible else super().render(at, file)

    def answer(self, prompt: Prompt, text: str | None) -> None:
        with self._event_loop.changing() as play:
            play.questions.answer(prompt, text)

    def lend_terminal(self) -> None:
        if self._launch.terminal:
            self._launch.terminal.lend()
            with self._event_loop.changing():
                pass

    def pass_typing(self) -> None:
        """Give a line that has been typed to a program that reads the terminal without asking."""
        if self._launch.terminal:
            self._launch.terminal.pass_typing()

    def stop(self, interrupt: bool = False) -> None:
        with self._event_loop.changing() as play:
            if interrupt and not _ended(self.status()):
                self._launch.interrupt()
            play.stop()

    def finish(self) -> None:
        """Stop, and wait. A task still running after a few seconds is interrupted, as by Ctrl-C."""
        self.stop()
        if not self.wait(_ended, _GRACE):
            self.stop(interrupt=True)
            self.wait(_ended, 10)

    def close(self, to_be_resumed: bool = False) -> None:
        """`to_be_resumed` keeps its secrets even if it has succeeded."""
        if self._closed:
            return
        self.finish()
        self._closed = True
        self._launch.hang_up()
        self.wait(lambda _: len(self._play.exits) == self.summary.run.compare.processes, 30)
        if (resuming := self._play.resuming) and (source := self.summary.run.source):
            with self._event_loop.changing():
                behind = source.offline or resuming.tape.is_behind(self)
                self._recorder.journal.amend_run(source=source._replace(behind=behind))
            resuming.tape.close()
            if resuming.claim:
                resuming.claim.end(resuming.has_touched_a_host)
        self._event_loop.close()
        self._launch.close()
        if self.summary.steps:
            super().close()
        elif self._launch.options.own and self.summary.run.state is RunState.FINISHED:
            super().close()
            run_notes.erase_secrets(self.recording.path, self.summary.run.started)
            state_dir.keep_without_a_task(self.recording.path)
        else:
            self._discard()
        if self._note:
            self._close_note(self._note, to_be_resumed)

    def _close_note(self, note: run_notes.Note, to_be_resumed: bool) -> None:
        run = self.summary.run
        is_done = run.has_succeeded and not (to_be_resumed or (run.source and run.source.behind))
        if run.check:
            run_notes.erase_secrets(self.recording.path, run.started)
        elif is_done:
            run_notes.erase_resumed(self.recording.path, run.started)
        note.write(running=None)
        note.close(remove=is_done or run.check or not self.summary.steps)

    def _discard(self) -> None:
        """Nothing ran, so there is nothing to keep, and the name stays free."""
        super().close()
        self.recording.path.unlink(missing_ok=True)

    def exit_status(self, require: Depth | None = None) -> int:
        if self.failed:
            return FAILED
        if self._play.resuming and self._play.resuming.gave_up:
            return NOT_REPLAYED
        return STOPPED if self._play.stopped else super().exit_status(require)

    def _play_status(self) -> int:
        codes = (each.facts.get("rc") for each in self._recorder.processes)
        return next((code for code in codes if code and code != STOPPED), 0)
