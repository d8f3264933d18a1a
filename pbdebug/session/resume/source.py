"""The recording that a run is answered from: whether it may be, and what will happen."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pbdebug.model import HostSet, Run, Step, UsageError
from pbdebug.model.runs import Source
from pbdebug.model.text import count, without_tokens
from pbdebug.probe.protocol import ReplayPlan
from pbdebug.session.breakpoints import Breakpoints
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.resume.matching import Matcher
from pbdebug.session.resume.past import Entry, Landing, entries_of, land, still_ahead
from pbdebug.store.tape import MAIN
from pbdebug.store.verdict import why_not_resumable

_MOST_LINES, _MOST_NAMES = 12, 5


class Tape:
    def __init__(self, path: Path, start: str = "", offline: bool = False) -> None:
        """Raises UsageError for a recording that cannot serve."""
        self._opened: list[RecordedSession] = []
        self._later: Path | None = None
        self._numbers: dict[str, int] = {}
        self._landings: dict[int, Landing | None] = {}
        try:
            self._entries = self._load(path, start, offline)
        except BaseException:
            self.close()
            raise
        self.run = self._opened[0].summary.run
        self.source = Source(str(path.absolute()), self.run.started, start, offline)
        self._matcher = Matcher(self._entries)

    def note_latest(self, path: Path | None) -> None:
        if path is None:
            return
        with contextlib.suppress(UsageError), RecordedSession.open(path) as latest:
            if latest.summary.run.started > self.run.started and not latest.summary.run.check:
                self._later = path

    def close(self) -> None:
        for each in self._opened:
            each.close()

    def _entries_of(self, session: RecordedSession) -> list[Entry]:
        names = list(map(without_tokens, session.summary.hosts))
        if len(set(names)) < len(names):
            raise UsageError(
                f"{session.path} cannot tell its hosts apart, as their names hold secrets."
            )
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        tape = session.recording.tape
        return list(entries_of(session.summary, numbers, tape.callers, tape.recorded_items))

    def _load(
        self, path: Path, start: str, offline: bool, started: float | None = None
    ) -> list[Entry]:
        self._opened.append(session := RecordedSession.open(path, thoroughly=True))
        run = session.summary.run
        if started not in (None, run.started):
            raise UsageError(f"{path} is no longer the recording that it was.")
        if (why := why_not_resumable(run)) and not (offline and run.taped):
            raise UsageError(f"{path} cannot be {'replayed' if offline else 'resumed'}: {why}.")
        own, left = self._entries_of(session), []
        if run.source and run.source.behind and not offline:
            try:
                earlier = Matcher(
                    self._load(Path(run.source.path), run.source.start, False, run.source.started)
                )
            except UsageError as error:
                raise UsageError(
                    f"{path} ended before it had replayed all of an earlier recording, and needs that too. {error}"
                ) from None
            earlier.follow(own)
            left = earlier.left()
        if not offline:
            first = _start(own + left, start, path)
            for host in self._numbers.values():
                self._landings[host] = land(own, host, first) or still_ahead(left, host)
            for index, entry in enumerate(left, len(own)):
                entry.again |= entry.hosts if first is not None and index >= first else 0
        return own + left

    @property
    def nondeterminism(self) -> list[object]:
        every = (each.recording.tape.recorded_items(MAIN, MAIN) for each in self._opened)
        return [draw for take in max(every, key=len) for draw in take.nondeterminism]

    def plans(self, step: Step, hosts: Sequence[str]) -> dict[str, ReplayPlan]:
        numbers = [self._numbers.get(without_tokens(name)) for name in hosts]
        return {
            name: plan
            for name, plan in zip(hosts, self._matcher.plans(step, numbers), strict=True)
            if plan
        }

    def is_behind(self, session: RecordedSession) -> bool:
        """Whether this holds work that the run which it has answered did not come to."""
        matcher = Matcher(self._entries)
        matcher.follow(self._entries_of(session))
        return any(e.hosts & ~e.again & (e.called | e.cut) for e in matcher.left())

    def refusal(self, now: Run) -> str | None:
        """Once Ansible has said what it was given."""
        then = self.run
        if self.source.offline:
            return None
        if not _same_files(then, then.playbooks, now, now.playbooks):
            return f"it is of {' '.join(then.playbooks)} in {then.directory}, which is another playbook"
        if then.inventory and now.inventory:
            if not _same_files(then, then.inventory.sources, now, now.inventory.sources):
                return f"it used another inventory, {', '.join(then.inventory.sources) or 'none'}"
            names = [
                set(map(without_tokens, each.inventory.hosts))
                for each in (then, now)
                if each.inventory
            ]
            if names[0] and names[0].isdisjoint(names[1]):
                return "it used another inventory: this one has none of its hosts"
        return None

    def plan(self) -> list[str]:
        """What will be replayed, and where each host goes live."""
        if self.source.offline:
            return [f"Replaying {self.source.path}. No host will be contacted."]
        alike: dict[str, list[str]] = defaultdict(list)
        counts = dict.fromkeys(self._numbers.values(), 0)
        last: dict[int, Step] = {}
        for entry in self._entries:
            for host in HostSet(entry.kept):
                counts[host] += entry.called >> host & 1
                last[host] = entry.step
        finished = self.run.state == "finished" and not any(side.rc for side in self.run.sides)
        for name, host in self._numbers.items():
            where = _landing(self._landings.get(host), last.get(host), finished)
            alike[f"{count(counts[host], 'task')} replayed; {where}"].append(name)
        lines = [
            f"  {', '.join(names[:_MOST_NAMES])}"
            + (f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else "")
            + f": {text}"
            for text, names in alike.items()
        ]
        more = (
            [f"  and {len(lines) - _MOST_LINES:,} more groups of hosts"]
            if len(lines) > _MOST_LINES
            else []
        )
        if self._later:
            more.append(
                f"This playbook has run again since, as {self._later}. What that run did is not known here, and may be repeated."
            )
        return [
            f"Resuming {self.source.path}. Any host not named here starts from the top.",
            *lines[:_MOST_LINES],
            *more,
        ]


def _start(entries: list[Entry], spec: str, path: Path) -> int | None:
    if not spec:
        return None
    wanted = Breakpoints().add(spec)
    first = next((n for n, entry in enumerate(entries) if wanted.matches(entry.step)), None)
    if first is None or wanted.condition:
        raise UsageError(
            f"{spec} is not a task that {path} has reached. Name one as for `break`, with no condition."
        )
    return first


def _same_files(then: Run, before: Sequence[str], now: Run, after: Sequence[str]) -> bool:
    """The same files; or, where the project has moved, the same names within it."""
    real = [
        [os.path.realpath(os.path.join(run.directory, name)) for name in names]
        for run, names in ((then, before), (now, after))
    ]
    within = [
        [os.path.relpath(name, os.path.realpath(run.directory)) for name in names]
        for run, names in zip((then, now), real, strict=True)
    ]
    return real[0] == real[1] or (within[0] == within[1] and not os.path.isdir(then.directory))


def _task(step: Step) -> str:
    return f"'{step.name}' ({step.where})"


def _landing(landing: Landing | None, last: Step | None, finished: bool) -> str:
    if landing is None:
        if last is None:
            return "live from the top."
        return (
            "it had finished."
            if finished
            else f"no failure. It goes live only if a task follows {_task(last)}."
        )
    text = (
        f"live from {_task(landing.step)}, "
        + {
            "failed": "where it failed.",
            "cut": "which was cut off, and may or may not have taken effect.",
            "asked": "as planned. What had finished from there on runs again: the host is not rewound.",
            "undone": f"the start of its block, which runs again: {landing.undoer and _task(landing.undoer)} ran in its rescue or always, and may have undone that work.",
        }[landing.why]
    )
    return text + (
        " Handlers that ran after the failure will run again if they are notified."
        if landing.forced
        else ""
    )
