"""Makes one recording from runs of one playbook on different hosts. Each is read once, in turn."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pbdebug.model import Behaviour, Depth, Engine, Run, RunState, UsageError
from pbdebug.probe.protocol import Event
from pbdebug.probe.rows import StepData
from pbdebug.recorder import Recorder
from pbdebug.recorder.run import Processes
from pbdebug.store import Recording
from pbdebug.store.summary import Summary

_MOST_HOSTS, _MOST_STEPS = 100_000, 1_000_000
#: Events. Every commit rewrites most of an index, and what is not committed stays in memory.
_COMMIT_EVERY = 250_000


class Part(NamedTuple):
    name: str
    steps: Iterable[StepData]
    events: Iterable[Event]
    #: Those that it was given, where that is known from outside.
    hosts: Sequence[str] = ()
    #: Why it has left nothing, if so.
    lost: str = ""


def in_order(parts: Iterable[Iterable[StepData]]) -> list[StepData]:
    """A step that only a later part has goes behind the one that it followed there."""
    steps: dict[str, StepData] = {}
    following: dict[str | None, str | None] = {None: None}
    for part in parts:
        before = None
        for step in part:
            if (key := step["key"]) not in steps:
                # Behind what other parts have there, as far as that comes first in the playbook.
                while (ahead := following[before]) and steps[ahead]["order"] <= step["order"]:
                    before = ahead
                steps[key], following[key], following[before] = step, following[before], key
            before = key
            if len(steps) > _MOST_STEPS:
                raise UsageError(f"It has over {_MOST_STEPS:,} tasks.")
    ordered, at = [], following[None]
    while at is not None:
        ordered.append(steps[at])
        at = following[at]
    return ordered


class _Merge:
    def __init__(self, run: Run, recording: Recording, engine: Engine | None) -> None:
        self.recorder, self._engine = Recorder(run, recording, engine), engine
        self.journal, self.summary = self.recorder.journal, self.recorder.summary
        self.ended, self.errors, self.whole = run.started, list[str](), True
        self.recap: dict[str, Any] = {}
        self.rc = 0
        self.sides = run.sides
        self._owners: dict[str, str] = {}

    def add(self, part: Part) -> None:
        recorder, journal = self.recorder, self.journal
        recorder.processes = Processes(journal, self._engine)
        journal.amend_run(error=None)
        hosts, last = dict.fromkeys(part.hosts), -1
        for number, event in enumerate(part.events, 2):
            try:
                if event["t"] == "step":
                    self._claim(part, event["hosts"])
                    hosts.update(dict.fromkeys(event["hosts"]))
                    last = journal.number(event["step"]["key"])
                elif event["t"] == "result":
                    self.ended = max(self.ended, event["ended"])
                recorder.take(0, event)
            except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
                raise UsageError(
                    f"{part.name}:{number} is damaged: it does not fit the lines before it ({type(error).__name__})."
                ) from None
            if len(self.summary.hosts) > _MOST_HOSTS:
                raise UsageError(f"{part.name} has over {_MOST_HOSTS:,} hosts.")
            if number % _COMMIT_EVERY == 0:
                journal.flush()
        recorder.tasks.abandon()
        recorder.tasks.forget_hosts()
        self._close(part, list(hosts), last)

    def _claim(self, part: Part, hosts: list[str]) -> None:
        for host in hosts:
            if self._owners.setdefault(host, part.name) != part.name:
                raise UsageError(
                    f"{self._owners[host]} and {part.name} both ran on {host}, so they are not parts of one run. Import each by itself."
                )

    def _close(self, part: Part, hosts: list[str], last: int) -> None:
        process, run = self.recorder.processes[0], self.summary.run
        self.recap.update(process.facts.get("recap", {}))
        self.rc = self.rc or process.facts.get("rc") or 0
        self.sides = run.sides if process.engines or not self.sides[0].ansible_core else self.sides
        self.errors += filter(None, [run.error])
        if process.complete:
            return
        self.whole, why = False, f"{part.name} ended early, so what happened there is unknown"
        if part.lost:
            self.errors.append(
                f"{part.name} has left no results, so its hosts are unknown: {part.lost}"
            )
        bits = sum(1 << self.journal.host(name) for name in hosts)
        for step in range(last + 1, len(self.summary.steps)) if bits else ():
            self.journal.place_all(step, bits, Behaviour(coverage=why, depth=Depth.UNSEEN))


def merge(
    parts: Sequence[Part], run: Run, recording: Recording, engine: Engine | None = None
) -> Summary:
    recording.cache_more()
    merging = _Merge(run, recording, engine)
    for step in in_order(part.steps for part in parts):
        merging.journal.expect(step, ())
        merging.journal.number(step["key"])
    for part in parts:
        merging.add(part)
    rc = merging.rc if merging.whole or merging.rc else None
    sides = [
        dataclasses.replace(side, rc=rc, recap=merging.recap or None) if side.live else side
        for side in merging.sides
    ]
    merging.journal.amend_run(
        sides=tuple(sides), error="\n".join(dict.fromkeys(merging.errors)) or None
    )
    merging.recorder.end(merging.ended, RunState.FINISHED if merging.whole else RunState.RUNNING)
    return merging.summary
