"""Events in, a recording out. No thread, socket, subprocess or session."""

from __future__ import annotations

import dataclasses
from typing import assert_never

from pbdebug.model import Engine, Run, RunState
from pbdebug.probe.protocol import Event, Redact
from pbdebug.recorder.journal import Journal
from pbdebug.recorder.run import Processes
from pbdebug.recorder.tasks import Tasks
from pbdebug.store import Recording
from pbdebug.store.summary import Summary


class Recorder:
    def __init__(self, run: Run, recording: Recording, engine: Engine | None = None) -> None:
        """`engine` is the one that plays are made to use, if any."""
        self.summary = Summary(run)
        self.journal = Journal(self.summary, recording)
        self.processes = Processes(self.journal, engine)
        self.tasks = Tasks(self.journal)

    def take(self, process: int, event: Event) -> None:
        journal, side = self.journal, self.processes[process].side
        match event["t"]:
            case "value" | "start" | "job" | "item" | "kept" | "result" | "status" | "ssh":
                self.tasks.take(process, side, event)
            case "take" | "withdrawn" | "flow" | "hostvars":
                self.tasks.take(process, side, event)
            case "hello" | "hooks" | "mitogen" | "run" | "arguments" | "recap" | "end" | "broke":
                self.processes.take(process, event)
            case "step":
                self.processes.runs_as(process, Engine(event["engine"]))
                journal.expect(event["step"], event["hosts"])
            case "absences":
                for absence in event["absences"]:
                    journal.recording.flows.put_absence(absence)
            case "source":
                journal.recording.put_source(event["name"], event["text"])
            case "output":
                self.processes[process].tail.append(event["text"])
                journal.output(side, event["text"])
            case "live":
                for line in event["lines"]:
                    journal.output(side, f"{event['host']} | {line}")
            case "warning":
                journal.event("warning", event["text"], side)
            case "notice":
                journal.notice(event["text"], side)
            case "known":
                journal.recording.project.put("tasks", event["steps"])
            case "files":
                journal.recording.project.put("files", event["names"])
            case "roster":
                if process == 0:
                    journal.recording.project.put("rosters", [[event["key"], event["variables"]]])
            case "collections":
                journal.recording.project.put("collections", list(event["versions"].items()))
            case "look":
                journal.recording.project.put("looks", [event["look"]])
            case "plan" | "plays" | "play" | "phase" | "debugger":
                pass  # what lies ahead, and what is being waited for, matter only while it runs
            case _:
                assert_never(event)

    def redact(self, secrets: Redact) -> None:
        self.journal.learn(secrets["tokens"])

    def end(self, now: float, state: RunState, cut_short: bool = False) -> None:
        self.journal.forget_released()
        self.tasks.abandon()
        for step in sorted(self.tasks.unpaired):
            self.tasks.close_unpaired(step, stopped=cut_short or state is RunState.STOPPED)
        self.summary.run = dataclasses.replace(self.summary.run, ended=now, state=state)
        self.journal.erase(again=True)
        self.journal.flush()
