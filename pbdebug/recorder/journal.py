"""Keeps the summary in memory and the recording on disk in step."""

from __future__ import annotations

import dataclasses
import enum
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from pbdebug import model
from pbdebug.compare.rules import RULES
from pbdebug.model import Behaviour, Depth, Group, HostSet, LogEntry, Run, Step
from pbdebug.model.reading import read
from pbdebug.model.steps import COMPARED
from pbdebug.probe import rows
from pbdebug.probe.rows import StepData
from pbdebug.probe.terms import Clear
from pbdebug.store import Recording
from pbdebug.store.erasing import Eraser
from pbdebug.store.summary import Summary


def _own_words() -> set[str]:
    """The names of the model's fields, and the members of its closed sets."""
    words = {*RULES, *RULES.values(), COMPARED, "predicted", "running", "ok", "changed", "skipped"}
    words |= {
        f"{end}{how}" for end in ("failed", "unreachable") for how in ("", ":ignored", ":rescued")
    }
    words |= {
        "intervention",
        "warning",
        "notice",
        "handlers",
        "include",
        "import",
        "finished",
        "missing",
        "block",
        "rescue",
        "always",
        "command",
    }
    for each in (getattr(model, name) for name in model.__all__):
        if dataclasses.is_dataclass(each):
            words |= {field.name for field in dataclasses.fields(each)}
        elif isinstance(each, enum.EnumType):
            words |= set(map(str, each.__members__.values()))
    for row in (rows.Hazard, rows.Trial, rows.Experiment, rows.Absence):
        for kind in typing.get_type_hints(row).values():
            words.update(typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else ())
    return words


class Journal:
    def __init__(self, summary: Summary, recording: Recording) -> None:
        self.summary, self.recording = summary, recording
        #: The ids of the findings that are not stored as they stand.
        self.changed_findings: set[int] = set()
        self._expected: dict[str, Step] = {}
        self._numbers: dict[str, int] = {}
        #: Side to the step that it was last let go on, and those hosts.
        self._released: dict[int, tuple[int, int]] = {}
        self._dirty: set[int] = set()
        self._notices: set[str] = set()
        self._stored_run: Run | None = None
        self.eraser = Eraser(_own_words())
        #: Whether a secret has been learned since the recording was last gone through.
        self.owes_erasing = False
        #: As the probe knows them. The summary's lose what turns out to be secret.
        self.host_names: list[str] = []

    def host(self, name: str) -> int:
        number = self.summary.host_number(name)
        if number is None:
            number = self.summary.add_host(name)
            self.host_names.append(name)
            self.recording.put_host(number, name)
        return number

    def learn(self, tokens: Mapping[Clear, str]) -> None:
        self.owes_erasing |= self.eraser.learn(tokens)

    def erase(self, again: bool = False) -> None:
        """Take the late secrets out of memory and the file. `again` is for what came in meanwhile."""
        if self.owes_erasing or (again and self.eraser):
            summary, erased = self.summary, self.eraser.value
            self.flush()
            summary.run = erased(summary.run)
            summary.rename_hosts(erased(summary.hosts))
            summary.steps[:], summary.findings[:] = erased(summary.steps), erased(summary.findings)
            summary.events[:] = erased(summary.events)
            summary.reword_gaps(self.eraser.text)
            self.recording.erase(self.eraser)
            self.recording.commit()
            self.owes_erasing = False

    def expect(self, step: StepData, hosts: Iterable[str]) -> None:
        """It gets its number only when its turn comes: twin sides can wait at different steps."""
        if step["key"] not in self._numbers:
            self._expected[step["key"]] = read(Step, step)
        for host in hosts:
            self.host(host)

    def step(self, key: str) -> Step:
        return self._expected.get(key) or self.summary.steps[self._numbers[key]]

    def number(self, key: str) -> int:
        if key not in self._numbers:
            self._numbers[key] = self.summary.add_step(self.eraser.value(self._expected.pop(key)))
            self._dirty.add(self._numbers[key])
        return self._numbers[key]

    def amend_step(self, number: int, **changes: Any) -> Step:
        self.summary.steps[number] = dataclasses.replace(self.summary.steps[number], **changes)
        self._dirty.add(number)
        return self.summary.steps[number]

    def amend_run(self, **changes: Any) -> None:
        self.summary.run = dataclasses.replace(self.summary.run, **changes)

    def place(self, step: int, host: int, behaviour: Behaviour) -> None:
        self.summary.place(step, host, behaviour)
        self._dirty.add(step)

    def place_all(self, step: int, bits: int, behaviour: Behaviour) -> None:
        self.summary.place_all(step, bits, behaviour)
        self._dirty.add(step)

    def unplace(self, step: int, host: int) -> None:
        self.summary.unplace(step, host)
        for side, (released, bits) in self._released.items():
            self._released[side] = (released, bits & ~(1 << host) if released == step else bits)
        self._dirty.add(step)

    def event(
        self, kind: str, text: str, side: int | None = None, step: int | None = None
    ) -> LogEntry:
        events = self.summary.events
        events.append(
            LogEntry(
                kind,
                len(self.summary.steps) - 1 if step is None else step,
                side,
                self.eraser.text(text),
            )
        )
        self.recording.put_event(len(events) - 1, events[-1])
        return events[-1]

    def notice(self, text: str, side: int | None = None) -> None:
        if text not in self._notices:
            self._notices.add(text)
            self.event("notice", text, side)

    def output(self, side: int, text: str) -> None:
        self.recording.put_output(side, self.eraser.text(text))

    def release(self, side: int, step: int, hosts: Iterable[str]) -> None:
        """Commit that these hosts may start, so that a kill cannot hide a task that took effect."""
        self.forget_released(side)
        self._released[side] = (step, sum(1 << self.host(name) for name in set(hosts)))
        self._dirty.add(step)
        self.flush()

    def forget_released(self, side: int | None = None) -> None:
        """Each host that did start has said so by now."""
        for each in [each for each in self._released if side in (None, each)]:
            self._dirty.add(self._released.pop(each)[0])

    def _stored_groups(self, step: int) -> list[Group]:
        groups = self.summary.groups(step)
        for side, (released, bits) in self._released.items():
            if released != step:
                continue
            silent = HostSet(bits & ~sum(group.hosts for group in groups))
            groups, before = [], [*groups, Group(*Behaviour(), silent)]
            for group in before:
                waiting = group.hosts & bits if group.statuses[side] is None else 0
                first, second = group.statuses
                running = (first, "running") if side else ("running", second)
                groups += [
                    group._replace(hosts=HostSet(group.hosts & ~waiting)),
                    group._replace(statuses=running, depth=Depth.UNSEEN, hosts=HostSet(waiting)),
                ]
        return [group for group in groups if group.hosts]

    def flush(self) -> None:
        """Write what is kept in memory, and commit."""
        summary = self.summary
        for number in self._dirty:
            groups = self._stored_groups(number)
            self.recording.put_step(number, summary.steps[number], groups, summary.seconds[number])
        for number in self.changed_findings:
            self.recording.put_finding(summary.findings[number])
        if summary.run is not self._stored_run:
            self.recording.put_run(summary.run)
        self.recording.commit()
        self._stored_run = summary.run
        self._dirty.clear()
        self.changed_findings.clear()
