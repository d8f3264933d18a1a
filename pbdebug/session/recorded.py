"""A session on a recording. It changes nothing, and evaluates only what it is asked to."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pbdebug.model import Cell, HostSet, Step, UsageError
from pbdebug.model.causes import Cause
from pbdebug.model.reading import read
from pbdebug.probe.rows import Absence, Flow, Look, RecordedItem
from pbdebug.probe.terms import WITH_DIFF, WRITTEN
from pbdebug.session import failure_groups
from pbdebug.session.api import Arguments, Clause, Scope, Session, Turn, Variable
from pbdebug.session.snapshots import Snapshots
from pbdebug.session.why import Why
from pbdebug.store import Recording, state_dir
from pbdebug.store.opening import open_recording
from pbdebug.store.recording import readable
from pbdebug.store.summary import Summary

if TYPE_CHECKING:
    from pbdebug.session.hindsight import Hindsight


class RecordedSession(Session):
    def __init__(self, summary: Summary, recording: Recording) -> None:
        super().__init__(summary, recording.path)
        self.recording = recording
        self._lock = threading.RLock()
        self._hindsight: Hindsight | None = None
        self._known_addresses: dict[int, list[str]] = {}

    @staticmethod
    def open(path: Path, silence: Sequence[str] = (), thoroughly: bool = False) -> RecordedSession:
        """`thoroughly` checks every page of the file, which takes a moment for a large one."""
        recording = open_recording(path)
        try:
            summary = recording.summary(thoroughly)
        except BaseException:
            recording.close()
            raise
        summary.run = dataclasses.replace(summary.run, silence=(*summary.run.silence, *silence))
        return RecordedSession(summary, recording)

    def cell(self, step: int, host: int, side: int) -> Cell | None:
        with self._lock:
            return self.recording.cell(step, host, side)

    def flow(self, step: int, host: int) -> Flow | None:
        with self._lock, readable(self.recording.path):
            flows = self.recording.flows
            return flows.get((step, host, 0)) or flows.get((step, host, 1))

    def source(self, name: str) -> str | None:
        with self._lock:
            return self.recording.source(name)

    def output_length(self, side: int) -> int:
        with self._lock:
            return self.recording.output_length(side)

    def output(self, side: int, start: int, count: int) -> list[str]:
        with self._lock:
            return self.recording.output(side, start, count)

    def host_seconds(self) -> dict[int, float]:
        with self._lock:
            return self.recording.host_seconds()

    def _raw_variables(self, step: int, host: int) -> tuple[dict[str, Any], set[str]]:
        """The values as the step started, and the names that had changed since the step before."""
        with self._lock:
            changes = self.recording.variable_changes(0, host, step)
            changes = changes or self.recording.variable_changes(1, host, step)
        merged = {name: boxed for _, delta in changes for name, boxed in delta.items()}
        fresh = set(changes[-1][1]) if len(changes) > 1 and changes[-1][0] == step else set()
        return {
            name: boxed[0] for name, boxed in merged.items() if boxed and name[:1] != "("
        }, fresh

    def raw_variables(self, step: int, host: int) -> dict[str, Any]:
        return self._raw_variables(step, host)[0]

    def recorded_items(self, step: int, host: int) -> list[RecordedItem]:
        with self._lock, readable(self.recording.path):
            return (
                self.recording.tape.recorded_items(step, host)
                if self.summary.run.taped and not self.summary.run.sealed
                else []
            )

    def sent(self, at: Scope) -> dict[str, Any]:
        items = [each for each in self.recorded_items(at.step, at.host) if each.item == at.item]
        given = next((each.sent for each in reversed(items) if each.sent), {})
        hidden = () if WITH_DIFF in given else WRITTEN.get(self.summary.steps[at.step].module, ())
        return {
            name: "(shown with --diff)" if name in hidden else value
            for name, value in given.items()
            if not name.startswith("(")
        }

    def _failure_messages(self, step: int, side: int, hosts: HostSet) -> Mapping[int, str]:
        if self.recording.format < 3:
            return super()._failure_messages(step, side, hosts)
        with self._lock, readable(self.recording.path):
            said = self.recording.cells.messages(step, side)
        return {host: said.get(host, "") for host in hosts}

    def failure_hosts(self, step: int) -> list[HostSet]:
        groups = [each for each in self.failure_groups(step) if ":" not in each.status]
        seen, found = 0, []
        for group in groups:  # in a twin run, both sides may have failed
            found += [HostSet(group.hosts & ~seen)] if group.hosts & ~seen else []
            seen |= group.hosts
        return found

    def _addresses(self, host: int) -> list[str]:
        if host not in self._known_addresses and not self.summary.run.sealed:
            variables = self.raw_variables(len(self.summary.steps), host)
            self._known_addresses[host] = failure_groups.addresses(variables)
        return self._known_addresses.get(host, [])

    def slowest_host(self, step: int) -> tuple[int, float] | None:
        with self._lock, readable(self.recording.path):
            return self.recording.cells.slowest(step)

    def looks(self) -> list[Look]:
        with self._lock, readable(self.recording.path):
            return (
                []
                if self.summary.run.sealed
                else read(list[Look], self.recording.project.get("looks"))
            )

    def source_names(self) -> list[str]:
        with self._lock:
            return [] if self.summary.run.sealed else self.recording.source_names()

    def source_name(self, path: str) -> str:
        edits = (name for name in reversed(self.source_names()) if name.rpartition("#")[0] == path)
        return next(edits, path)

    def absences(self) -> list[Absence]:
        with self._lock, readable(self.recording.path):
            return [] if self.summary.run.sealed else self.recording.flows.absences()

    def loaded_tasks(self) -> list[Step]:
        with self._lock, readable(self.recording.path):
            return read(list[Step], self.recording.project.get("tasks"))

    def project_files(self) -> list[str]:
        with self._lock, readable(self.recording.path):
            return read(list[str], self.recording.project.get("files"))

    def snapshots(self) -> Snapshots:
        """Only for a recording that nothing else is using."""
        return Snapshots(self.summary, self.recording)

    def collections(self) -> dict[str, str]:
        with self._lock, readable(self.recording.path):
            return dict(read(list[tuple[str, str]], self.recording.project.get("collections")))

    def earlier_runs(self) -> Iterator[RecordedSession]:
        run = self.summary.run
        playbook = os.path.join(run.directory, run.playbooks[0]) if run.playbooks else ""
        for path in state_dir.recordings_of(playbook):
            with contextlib.suppress(UsageError), RecordedSession.open(path) as earlier:
                then = earlier.summary.run
                if then.started < run.started and not (then.check or then.sealed):
                    yield earlier

    @property
    def _why(self) -> Why:
        return Why(self)

    def causes(self, host: str | None = None) -> list[Cause]:
        return self._why.failures(host)

    def cause_at(self, at: Scope) -> Cause | None:
        return self._why.failure_at(at)

    def why_at(self, at: Scope, question: Literal["ran", "changed"]) -> Cause:
        return self._why.task_at(at, question)

    def why_value_at(self, at: Scope, expression: str) -> Cause:
        return self._why.value_at(
            at, expression, lambda *_: self.hindsight.started_with(at, expression)
        )

    def why(self, question: Literal["ran", "changed"], task: str, host: str | None) -> list[Cause]:
        return self._why.task(question, task, host)

    def why_value(self, expression: str, task: str, host: str | None) -> list[Cause]:
        def evaluate(step: int, number: int, text: str) -> tuple[str, Any]:
            return self.hindsight.started_with(Scope(step, number), text)

        return self._why.value(expression, task, host, evaluate)

    @property
    def hindsight(self) -> Hindsight:
        """Nothing of it is loaded or started before the first question."""
        from pbdebug.session.hindsight import Hindsight

        if sealed := self.summary.run.sealed:
            raise UsageError(f"That needs the sealed part of the recording, and {sealed}.")
        if not self.summary.steps:
            raise UsageError("No task has been reached.")
        with self._lock:
            self._hindsight = self._hindsight or Hindsight(self, self.recording, self._lock)
            return self._hindsight

    def evaluate(self, at: Scope, expression: str, lookups: bool = False) -> Any:
        return self.hindsight.evaluate(at, expression)

    def explain(self, at: Scope) -> list[tuple[str | None, list[Clause]]]:
        return self.hindsight.explain(at)

    def render(self, at: Scope, file: str) -> str:
        return self.hindsight.render(at, file)

    def arguments(self, at: Scope) -> list[Arguments]:
        return self.hindsight.arguments(at)

    def history(self, host: int, expression: str) -> list[Turn]:
        return self.hindsight.history(host, expression)

    def variables(self, at: Scope) -> list[Variable]:
        values, fresh = self._raw_variables(at.step, at.host)
        return [
            Variable(name, raw, raw, changed=name in fresh) for name, raw in sorted(values.items())
        ]

    def close(self) -> None:
        if self._hindsight:
            self._hindsight.close()
        with self._lock:
            self.recording.close()
