"""A session on two recordings, with the live run of each as one side."""

from __future__ import annotations

import dataclasses
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pbdebug.compare.alignment import Pairing, align
from pbdebug.compare.comparison import Cells, Comparison, Judged
from pbdebug.compare.dependents import Dependents
from pbdebug.compare.ledger import Place
from pbdebug.compare.noise import Noise, Window, without_clocks
from pbdebug.compare.rules import calls
from pbdebug.compare.rules.base import Hit
from pbdebug.model import (
    Behaviour,
    Cell,
    Depth,
    HostSet,
    LogEntry,
    Mode,
    RunState,
    Side,
    Step,
    failed,
    outcome,
)
from pbdebug.model.causes import Cause
from pbdebug.model.steps import COMPARED, depth_of
from pbdebug.model.text import without_tokens
from pbdebug.probe.terms import WRITTEN, Json
from pbdebug.session.api import Scope, Session, Variable
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.why import unasked
from pbdebug.store import sameness
from pbdebug.store.checking import checked_meanwhile
from pbdebug.store.summary import Summary

if TYPE_CHECKING:
    from pbdebug.causes.regressions import Explained

_PLACES = re.compile(r"\S*/\S+|\d+")


def _live_side(session: RecordedSession) -> int:
    """Of a twin run, vanilla: it met the hosts as they were."""
    return next((number for number, side in enumerate(session.summary.run.sides) if side.live), 0)


def _labels(sides: Sequence[Side], paths: Sequence[Path]) -> list[str]:
    """Name the columns by what differs between them."""
    if sides[0].engine != sides[1].engine:
        return [side.engine for side in sides]
    versions = {
        "core": [side.ansible_core for side in sides],
        "mitogen": [side.mitogen for side in sides],
    }
    differing = {name: both for name, both in versions.items() if both[0] != both[1]}
    if differing:
        return [
            " ".join(f"{name} {both[side]}" for name, both in differing.items()) for side in (0, 1)
        ]
    names = [path.name.removesuffix(".pbd").removesuffix(".auto") for path in paths]
    return names if names[0] != names[1] else ["first", "second"]


def _unlike(one: sameness.Packed, other: sameness.Packed) -> Iterator[tuple[Json, Json]]:
    """The pairs of results that differ in more than their clock readings."""
    for both in zip(one.results, other.results, strict=True):
        if both[0] != both[1]:
            first, second = map(sameness.text, both)
            if without_clocks(first) != without_clocks(second):
                yield json.loads(first), json.loads(second)


class Allowance(NamedTuple):
    """What a trial knows not to be a difference."""

    labels: tuple[str, str]
    #: The first run's step, the host, and the path of each value that varies from run to run.
    unsteady: frozenset[tuple[int, str, str]] = frozenset()
    #: The name of the tasks that a patch has added to the second run.
    added: str = ""


class DiffSession(Session):
    def __init__(
        self,
        first: Path,
        second: Path,
        silence: Sequence[str] = (),
        contents: bool = False,
        allowance: Allowance | None = None,
    ) -> None:
        """`contents` lets a finding show what a task writes into a file."""
        self._recordings = [RecordedSession.open(path) for path in (first, second)]
        with checked_meanwhile(first, second):
            self._compare_runs((first, second), silence, contents, allowance)

    def _compare_runs(
        self,
        paths: tuple[Path, Path],
        silence: Sequence[str],
        contents: bool,
        allowance: Allowance | None,
    ) -> None:
        self._live = [_live_side(each) for each in self._recordings]
        runs = [each.summary.run for each in self._recordings]
        sides = [run.sides[live] for run, live in zip(runs, self._live, strict=True)]
        labels = list(allowance.labels) if allowance else _labels(sides, paths)
        source, self._contents = runs[1].source, contents
        self._sealed = any(run.sealed for run in runs)
        self._replay = bool(
            not self._sealed and source and source.offline and source.started == runs[0].started
        )
        self._dependents = Dependents(lambda name: self.summary.host_number(without_tokens(name)))
        if self._replay and sides[0].ansible_core == sides[1].ansible_core:
            labels = ["recorded", "replayed"]
        self._labels = (labels[0], labels[1])
        sides = [
            dataclasses.replace(side, label=label, live=True, predicted=False)
            for side, label in zip(sides, labels, strict=True)
        ]
        # A replay of a run that was stopped goes further, and says so task by task.
        state = next(
            (r.state for r in runs[self._replay :] if r.state is not RunState.FINISHED),
            RunState.FINISHED,
        )
        errors = "\n".join(
            f"{label}: {run.error}" for label, run in zip(labels, runs, strict=True) if run.error
        )
        run = dataclasses.replace(
            runs[1],
            compare=Mode.DIFF,
            sides=(sides[0], sides[1]),
            silence=tuple(silence),
            state=state,
            error=errors or None,
            source=source if self._replay else None,
            sealed=runs[0].sealed or runs[1].sealed,
        )
        super().__init__(Summary(run), None)
        self._pairs: list[Pairing] = align(*(each.summary.steps for each in self._recordings))
        if allowance:
            later = self._recordings[1].summary.steps
            self._pairs = [
                p
                for p in self._pairs
                if p[0] is not None or later[p[1] or 0].name != allowance.added
            ]
        self._comparison = Comparison(
            self.summary.findings,
            self._labels,
            Mode.DIFF,
            sides[0].ansible_core == sides[1].ansible_core,
            lambda text: self.summary.events.append(LogEntry("notice", -1, None, text)),
            lambda name: self.summary.host_number(without_tokens(name)),
        )
        self._comparison.noise.windows = (Window.of(runs[0]), Window.of(runs[1]))
        self._comparison.noise.same_tokens = runs[0].tokens == runs[1].tokens != ""
        if self._replay:  # what an action says past its result is not replayed
            self._comparison.noise.ignored = ("warnings", "deprecations")
        #: For each side, its own number for each host of the diff.
        self._hosts = [self._adopt_hosts(each.summary.hosts) for each in self._recordings]
        self._rows = [{own: row for row, own in each.items()} for each in self._hosts]
        for step, host, path in allowance.unsteady if allowance else ():
            self._comparison.unsteady.add(
                (self.row_of(step), self.summary.host_number(host) or 0, path)
            )
        for pairing in self._pairs:
            with (
                self._recordings[0].recording.many_reads(),
                self._recordings[1].recording.many_reads(),
            ):
                self._compare_step(pairing)
        if self._sealed:
            self.summary.count_as_sealed()
        else:
            self._compare_events()
        self._explained = None if self._sealed or allowance else self._explain()

    def _explain(self) -> Explained | None:
        from pbdebug.session import diff_causes

        find = partial(
            diff_causes.explain, self.summary, self.first, self._recordings[1], self._pairs
        )
        return unasked(find)

    @property
    def first(self) -> RecordedSession:
        return self._recordings[0]

    @cached_property
    def _first_rows(self) -> dict[int | None, int]:
        return {pairing[0]: row for row, pairing in enumerate(self._pairs)}

    def row_of(self, step: int) -> int:
        """For a step of the first run."""
        return self._first_rows[step]

    def first_step(self, row: int) -> int:
        """The first run's step in that row, or the latest before it."""
        return next((p[0] for p in reversed(self._pairs[: row + 1]) if p[0] is not None), 0)

    def differing_values(self) -> frozenset[tuple[int, str, str]]:
        """As in `Allowance`."""
        spots = self._comparison.differing
        return frozenset(
            (self.first_step(row), self.summary.hosts[n], path) for row, n, path in spots
        )

    def enter(self, hit: Hit, step: int, host: str, follows: int | None = None) -> None:
        """Add what has been found outside the recordings, at a step of the first run."""
        place = Place(self.row_of(step), self.summary.host_number(host) or 0)
        number, before = (
            self._comparison.ledger.enter(hit, place, follows=follows),
            self.summary.behaviour(*place[:2]),
        )
        self.summary.place(*place[:2], before._replace(findings=(*before.findings, number)))

    def _adopt_hosts(self, names: Sequence[str]) -> dict[int, int]:
        """The runs may have been masked under different keys, so hosts with a secret name are paired by their order."""
        found, seen = {}, Counter[str]()
        for own, name in enumerate(names):
            seen[name := without_tokens(name)] += 1
            found[self.summary.add_host(name + (f" #{seen[name]}" if seen[name] > 1 else ""))] = own
        return found

    def _noise(self) -> Noise:
        return self._comparison.noise

    def _compare_step(self, pairing: Pairing) -> None:
        summary, hosts = self.summary, set[int]()
        seconds = [0.0, 0.0]
        for side, number in enumerate(pairing):
            if number is not None:
                own = self._recordings[side].summary
                step = dataclasses.replace(
                    own.steps[number], source=f"{side}:{own.steps[number].source}"
                )
                seconds[side] = own.seconds[number][self._live[side]] or max(own.seconds[number])
                bits = HostSet(sum(group.hosts for group in own.groups(number)))
                hosts.update(map(self._rows[side].__getitem__, bits))
        row = summary.add_step(step, seconds=seconds)
        alike = set() if self._replay else self._pass_over_the_alike(row, pairing)
        for host in sorted(hosts - alike):
            cells = self.cells(row, host)
            if self._replay and self._place_unknown(row, host, cells):
                continue
            if self._sealed:  # of the one that can be read, too, only the status can be compared
                first, second = (cell and Cell(cell.status, cell.seconds) for cell in cells)
                cells = (first, second)
            ran = [(side, cell) for side, cell in enumerate(cells) if cell]
            if len(ran) == 2:
                judged = self._comparison.compare(row, step, host, cells, self._written(row, host))
            elif not ran:
                continue
            elif self._recordings[1 - ran[0][0]].summary.run.state != "finished":
                judged = Judged((), f"{summary.run.sides[1 - ran[0][0]].label} ended before it")
            else:
                judged = self._comparison.one_sided(row, step, host, *ran[0])
            statuses = (
                cells[0].status if cells[0] else None,
                cells[1].status if cells[1] else None,
            )
            depth = depth_of(cells, judged.coverage)
            if self._replay and (at := self._own(row, host, 1)):
                depth = self._recordings[1].summary.behaviour(*at).depth
            summary.place(row, host, Behaviour(statuses, *judged, depth))

    def _writes(self, step: Step) -> bool:
        """Whether both recordings tell what the task has put in a file."""
        taped = all(each.summary.run.taped for each in self._recordings)
        return taped and step.module in WRITTEN and not (self._replay or self._sealed)

    def _written(self, row: int, host: int) -> list[Hit]:
        """Where the two runs put different content in a file. Both have run the task."""
        step = self.summary.steps[row]
        if not self._writes(step):
            return []
        first, second = (
            each.recording.tape.sent(*own) if (own := self._own(row, host, side)) else []
            for side, each in enumerate(self._recordings)
        )
        if first == second:
            return []
        same = partial(self._comparison.noise.same_text, host)
        return list(calls.written(step, self._labels, (first, second), same, self._contents))

    def _place_unknown(self, row: int, host: int, cells: Cells) -> bool:
        """In a replay: place a task whose call the recording lacks, or which depends on one."""
        step, own = self.summary.steps[row], self._own(row, host, 1)
        recorded_items = self._recordings[1].recording.tape.recorded_items(*own) if own else []
        mismatches = [take.mismatch for take in recorded_items if take.mismatch]
        earlier, found = self._dependents.cause(step, host, cells), []
        self._dependents.note(step, host, cells, earlier or (step.name if mismatches else None))
        if not (earlier or mismatches) or not any(cells):
            return False
        for mismatch in () if earlier else mismatches:
            if mismatch.kind in ("changed", "new"):
                found.append(
                    self._comparison.ledger.enter(calls.departed(step, mismatch), Place(row, host))
                )
        why = (
            f"it depends on '{earlier}', whose result is unknown"
            if earlier
            else mismatches[0].reason
        )
        first, second = (cell.status if cell else None for cell in cells)
        self.summary.place(
            row, host, Behaviour((first, second), tuple(dict.fromkeys(found)), why, Depth.UNSEEN)
        )
        return True

    def _pass_over_the_alike(self, row: int, pairing: Pairing) -> set[int]:
        """Place the hosts on which the two runs did the same, and return them."""
        if pairing[0] is None or pairing[1] is None:
            return set()
        step, alike = self.summary.steps[row], defaultdict[tuple[str, bool], list[int]](list)
        first = self._recordings[0].recording.packed(pairing[0], self._live[0], self._writes(step))
        second = self._recordings[1].recording.packed(pairing[1], self._live[1], self._writes(step))
        for own, one in first.items():
            host = self._rows[0][own]
            other = second.get(self._hosts[1].get(host, -1))
            if other and one.shape and one.shape == other.shape:
                results = _unlike(one, other) if one.results != other.results else ()
                if self._comparison.agree(step, host, results):
                    alike[one.status, one.connected].append(host)
        for (status, connected), hosts in alike.items():
            ran = outcome(status) in ("ok", "changed", "failed")
            depth = Depth.CONTROLLER if not connected else Depth.RESULTS if ran else Depth.SETTINGS
            behaviour = Behaviour((status, status), (), COMPARED, depth)
            self.summary.place_all(row, sum(1 << host for host in hosts), behaviour)
        return {host for hosts in alike.values() for host in hosts}

    def _compare_events(self) -> None:
        rows = [{pairing[side]: row for row, pairing in enumerate(self._pairs)} for side in (0, 1)]
        seen = set()
        for side, recording in enumerate(self._recordings):
            for event in recording.summary.events:
                if (
                    event.side not in (None, self._live[side])
                    and recording.summary.run.compare == "twin"
                ):
                    continue
                row = rows[side].get(event.step, 0)
                self.summary.events.append(LogEntry(event.kind, row, side, event.text))
                wording = _PLACES.sub("", without_tokens(" ".join(event.text.split())))
                if event.kind == "warning" and wording not in seen and side == 1 and self._pairs:
                    host = next((group.hosts.first for group in self.summary.groups(row)), 0)
                    self._comparison.new_warning(row, host, event.text)
                seen.add(wording)

    def _own(self, step: int, host: int, side: int) -> tuple[int, int] | None:
        number = self._pairs[step][side]
        own_host = self._hosts[side].get(host)
        return None if number is None or own_host is None else (number, own_host)

    def cell(self, step: int, host: int, side: int) -> Cell | None:
        recording, own = self._recordings[side], self._own(step, host, side)
        found = recording.cell(*own, self._live[side]) if own else None
        if own and not (found and found.status) and recording.summary.run.compare != "twin":
            found = recording.cell(*own, 1 - self._live[side])  # this play used the other engine
        return found if found and found.status not in (None, "running") else None

    def causes(self, host: str | None = None) -> list[Cause]:
        """Those of the second run, each led back to an edit where there is one."""
        if self._explained:
            return [c for c in self._explained.causes if host is None or host in c.hosts]
        return [dataclasses.replace(each, step=None) for each in self._recordings[1].causes(host)]

    def idle_changes(self) -> list[str]:
        return (
            [*dict.fromkeys(each.label for each in self._explained.idle)] if self._explained else []
        )

    def cause_at(self, at: Scope) -> Cause | None:
        own = self._own(at.step, at.host, 1)
        status = self.summary.behaviour(at.step, at.host).statuses[1]
        if not (own and failed(status)):
            return None
        name, host = self.summary.steps[at.step].name, self.summary.hosts[at.host]
        edited = (each for each in self.causes(host) if each.task == name)
        return next(edited, None) or self._recordings[1].cause_at(Scope(*own))

    def source(self, name: str) -> str | None:
        side, _, own = name.partition(":")
        return self._recordings[side != "0"].source(own or name)

    def source_name(self, path: str) -> str:
        return f"1:{self._recordings[1].source_name(path)}"

    def sent(self, at: Scope) -> dict[str, Json]:
        statuses = self.summary.behaviour(at.step, at.host).statuses
        side = int(failed(statuses[1]) or not failed(statuses[0]))
        own = self._own(at.step, at.host, side)
        return self._recordings[side].sent(Scope(*own, at.item)) if own else {}

    def output_length(self, side: int) -> int:
        return self._recordings[side].output_length(self._live[side])

    def output(self, side: int, start: int, count: int) -> list[str]:
        return self._recordings[side].output(self._live[side], start, count)

    def variables(self, at: Scope) -> list[Variable]:
        for side in (1, 0):
            if own := self._own(at.step, at.host, side):
                return self._recordings[side].variables(Scope(*own))
        return []

    def close(self) -> None:
        for each in self._recordings:
            each.close()
