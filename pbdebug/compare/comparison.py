"""Runs the rules over cells in the order in which they ran, and hangs consequences under causes."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from pbdebug.compare.history import History
from pbdebug.compare.ledger import Ledger, Place
from pbdebug.compare.lineage import Lineage, first_cause
from pbdebug.compare.noise import Noise
from pbdebug.compare.reads import HostNumber
from pbdebug.compare.rules import (
    async_jobs,
    become,
    connection,
    flow,
    hazards,
    interpreter,
    payload,
    result,
    target,
)
from pbdebug.compare.rules.base import EVERYTHING, FAILURE, Hit, Pair
from pbdebug.compare.values import Difference, differences
from pbdebug.model import (
    Cell,
    Finding,
    Item,
    Mode,
    Severity,
    Step,
    Trace,
    failed,
    failures,
    outcome,
)
from pbdebug.model.steps import COMPARED
from pbdebug.model.text import without_tokens
from pbdebug.probe import log

Cells = tuple[Cell | None, Cell | None]
_NO_ITEM = Item(None, None, None, None)
#: Notes whose later effects are as expected as they are.
_CARRY_ON = ("applied-first", "not-the-engine")


Spot = tuple[int, int, str]


class Judged(NamedTuple):
    """One step on one host."""

    findings: tuple[int, ...]
    #: As in `Behaviour`.
    coverage: str


@dataclass
class _Task:
    """What has been found so far in the step and host at hand."""

    step: Step
    place: Place
    found: list[int] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    #: For the item at hand: what a finding can account for, to that finding.
    explaining: dict[str, int] = field(default_factory=dict)
    inputs: dict[str, int] = field(default_factory=dict)
    earlier: list[tuple[Trace | None, Trace | None]] = field(default_factory=list)
    cells: Cells = (None, None)


class Comparison:
    def __init__(
        self,
        findings: list[Finding],
        labels: tuple[str, str],
        mode: Mode,
        same_core: bool = True,
        complain: Callable[[str], None] = lambda text: None,
        host_number: HostNumber = lambda name: None,
    ) -> None:
        """`complain` is told of a rule that fails."""
        self.ledger = Ledger(findings)
        self.noise = Noise(same_run=mode is not Mode.DIFF)
        self._labels, self._mode, self._same_core = labels, mode, same_core
        self._complain = complain
        #: Step, host and path of each value that has differed; and of those that are to count as noise.
        self.differing: set[Spot] = set()
        self.unsteady: set[Spot] = set()
        self._starts: tuple[dict[str, async_jobs.Start], ...] = ({}, {})
        self._lineage = Lineage(self.noise, host_number)
        self._history: dict[int, History] = collections.defaultdict(History)
        self._last_one_sided: dict[int, tuple[int, Any]] = {}
        #: Host to what the connection rules last read, and what they made of it.
        self._last_connection: dict[int, tuple[object, list[Hit]]] = {}

    def compare(
        self, number: int, step: Step, host: int, cells: Cells, given: Iterable[Hit] = ()
    ) -> Judged:
        """`given` is what has been found in the task's input. Results that differ follow from it."""
        task = _Task(step, Place(number, host), cells=cells)
        given = [hit for hit in given if self._counts(task, hit.finding.field)]
        task.found += [self.ledger.enter(hit, task.place) for hit in given]
        task.inputs = {EVERYTHING: task.found[0]} if task.found else {}
        both_ran = all(cell and cell.status for cell in cells)
        paired = self._guarded(task, lambda: self._compare(task, cells, both_ran))
        coverage = task.gaps[0] if task.gaps else COMPARED if both_ran or any(paired) else ""
        return Judged(tuple(dict.fromkeys(task.found)), "" if self._mode is Mode.OFF else coverage)

    def forget_hosts(self) -> None:
        self._history.clear()
        self._last_connection.clear()

    def agree(self, step: Step, host: int, results: Iterable[tuple[Any, Any]]) -> bool:
        """For two cells that are alike but for these results: whether `compare` can be left out."""
        if step.notifies or step.resets or self._lineage.touches(step, host):
            return False
        return not any(self._differ(host, step.module, *both) for both in results)

    def _guarded(self, task: _Task, rule: Callable[[], Iterable[Any]]) -> list[Any]:
        """A rule that fails leaves a gap. It must stop neither the play nor the other rules."""
        try:
            return list(rule())
        except Exception as error:
            log.fault("applying a rule", error)
            task.gaps.append(f"one of pbdebug's rules failed ({type(error).__name__})")
            self._complain(
                f"A rule failed ({type(error).__name__}: {error}); the play is unaffected."
            )
            return []

    def _compare(self, task: _Task, cells: Cells, both_ran: bool) -> Iterator[bool]:
        """Yields, for each item, whether both sides have a trace of it."""
        lists = [cell.items if cell else () for cell in cells]
        looped = any(item.label is not None for items in lists for item in items)
        if not looped:  # the task is its one item
            lists = [
                (Item(None, outcome(c.status), c.result, c.items[0].trace if c.items else None),)
                if c
                else ()
                for c in cells
            ]
        for index, items in enumerate(itertools.zip_longest(*lists, fillvalue=_NO_ITEM)):
            task.place, task.explaining = task.place._replace(item=index), dict(task.inputs)
            self._item(task, items, both_ran and all(item.status for item in items))
            yield all(item.trace for item in items)
        task.place, task.explaining = task.place._replace(item=0), {}
        if cells[0] and cells[1] and both_ran:
            if looped:
                self._loop(task, cells[0], cells[1])
            self._remember(task, cells[0], cells[1])
        self._history[task.place.host].note_task(task.step, cells)

    def _differ(self, host: int, module: str, first: Any, second: Any) -> list[Difference]:
        self.noise.learn(host, module, first, second)
        found = list(differences(self.noise, host, first, second, module))
        if self._mode is Mode.TWIN:  # what a module found before it acted is the first side's doing
            return [each for each in found if not re.match(r"diff\b", each[0])]
        return found

    def _counts(self, task: _Task, path: str) -> bool:
        spot = (task.place.step, task.place.host, path)
        if self._mode is Mode.DIFF:
            self.differing.add(spot)
        return spot not in self.unsteady

    def _item(self, task: _Task, items: tuple[Item, ...], both_ran: bool) -> None:
        step, host = task.step, task.place.host
        task.gaps += [why for item in items if item.trace for why in item.trace.unknown.values()]
        found = self._differ(host, step.module, *(i.result for i in items)) if both_ran else []
        found = [each for each in found if self._counts(task, each[0])]
        first, second = (self._usable(item.trace) for item in items)
        pair = None
        if first and second:
            said = [failures.in_full(i.result) if failed(i.status) else "" for i in items]
            pair = Pair(
                step,
                self._labels,
                (first, second),
                (items[0].status, items[1].status),
                (said[0], said[1]),
                both_ran and (bool(found) or bool(said[0]) != bool(said[1])),
                tuple(task.earlier[:1] + task.earlier[-1:]),
                self._history[host],
            )
        if first or second:
            self._traces(task, (first, second), pair)
        task.earlier.append((first, second))
        if both_ran and (found or items[0].status != items[1].status):
            self._results(task, items, found, pair)

    def _usable(self, trace: Trace | None) -> Trace | None:
        if trace is None or "all" in trace.unknown:
            return None
        if self._mode is not Mode.DIFF:
            return trace
        names = ("connection", "become", "interpreter", "delegate")
        return dataclasses.replace(trace, **{n: _without_tokens(getattr(trace, n)) for n in names})

    def _enter(
        self, task: _Task, hit: Hit, predicted: bool = False, follows: int | None = None
    ) -> None:
        task.found.append(self.ledger.enter(hit, task.place, predicted, follows))
        task.explaining.setdefault(hit.explains, task.found[-1])
        task.gaps += filter(None, [hit.gap])

    def _apply(
        self, task: _Task, rule: Callable[[], Iterable[Hit | None]], predicted: bool
    ) -> None:
        for hit in filter(None, self._guarded(task, rule)):
            self._enter(task, hit, predicted)

    def _traces(self, task: _Task, traces: tuple[Trace | None, ...], pair: Pair | None) -> None:
        step, host = task.step, task.place.host
        predicted = any(trace and trace.predicted for trace in traces)
        if pair and (apart := connection.other_delegates(pair)):
            cause = self._lineage.through_variables(host, task.cells)
            self._enter(task, apart, follows=cause)
            pair = None
        if pair:
            self._apply(task, partial(self._connection_hits, host, pair), predicted)
            for check in (become.check, interpreter.check, target.crashed, hazards.check):
                self._apply(task, partial(check, pair), predicted)
        for side, trace in enumerate(traces):
            if trace:
                self._apply(task, partial(payload.check, step, side, trace), trace.predicted)
                self._starts[side].update(
                    {j.id: async_jobs.Start(j, trace, step) for j in trace.started}
                )
                self._history[host].note_trace(step, trace)
        if any(trace and trace.looked for trace in traces):
            self._apply(task, partial(self._lost_jobs, traces), False)
        if pair is None:
            return
        for check in (
            target.did_not_start,
            connection.unexplained_failure,
            become.unexplained_failure,
        ):
            if not task.explaining.keys() & {EVERYTHING, FAILURE}:
                self._apply(task, partial(check, pair), not all(t.connected for t in pair.traces))
        cause = first_cause(task.explaining.get(EVERYTHING), task.explaining.get(FAILURE))
        for hit in self._guarded(task, partial(target.check, pair, partial(self._differ, host))):
            failing = any(failed(t.status) for trace in pair.traces for t in trace.trials)
            explained = failing or any(pair.failures) or EVERYTHING in task.explaining
            tested = hit._replace(tested=any(trace.experiments for trace in pair.traces))
            self._enter(task, tested, follows=cause if explained else None)

    def _lost_jobs(self, traces: tuple[Trace | None, ...]) -> list[Hit | None]:
        lost = [
            async_jobs.mismatch(t, self._starts[side]) if t else None
            for side, t in enumerate(traces)
        ]
        return [async_jobs.describe(self._labels, lost)]

    def _connection_hits(self, host: int, pair: Pair) -> list[Hit]:
        """Comparing ssh's eighty options is slow, and a host seldom changes them between tasks."""
        inputs = connection.inputs(pair)
        if host not in self._last_connection or self._last_connection[host][0] != inputs:
            self._last_connection[host] = (inputs, list(connection.check(pair)))
        return self._last_connection[host][1]

    def _loop(self, task: _Task, first: Cell, second: Cell) -> None:
        """Whether the sides had the same items, and ended alike."""
        trace = next((item.trace for item in (*first.items, *second.items) if item.trace), None)
        whole = [
            Item(None, outcome(cell.status), {"items": [_identity(i) for i in cell.items]}, trace)
            for cell in (first, second)
        ]
        found = self._differ(task.place.host, "", whole[0].result, whole[1].result)
        found = [each for each in found if self._counts(task, each[0])]
        told = any(self.ledger.findings[number].kind == "result" for number in task.found)
        if found or (whole[0].status != whole[1].status and not told):
            self._results(task, tuple(whole), found, None)

    def _remember(self, task: _Task, first: Cell, second: Cell) -> None:
        findings = self.ledger.findings
        lasting = [
            number
            for number in task.found
            if findings[number].kind == "result"
            and (
                findings[number].severity is Severity.PROBLEM
                or findings[self.ledger.root(number)].rule in _CARRY_ON
            )
        ]
        cause = min(lasting, key=lambda n: findings[n].severity is Severity.NOTE, default=None)
        self._lineage.remember(task.step, task.place.host, (first, second), cause)

    def _results(
        self, task: _Task, items: tuple[Item, ...], found: list[Difference], pair: Pair | None
    ) -> None:
        first, second = items
        results = result.Results(
            task.step,
            self._labels,
            (first.status or "", second.status or ""),
            (first.result, second.result),
            (first.trace, second.trace),
            found,
            self._mode is Mode.TWIN,
            self._same_core,
            pair,
        )
        explaining = dict(task.explaining)
        for hit in self._guarded(task, partial(result.check, results)):
            follows, finding = None, hit.finding
            if finding.severity is Severity.PROBLEM or finding.rule in (
                "failure-differs",
                "not-the-engine",
            ):
                follows = first_cause(
                    explaining.get(FAILURE) if any(failed(i.status) for i in items) else None,
                    explaining.get(EVERYTHING),
                    self._through_variables(task, items, pair),
                )
            self._enter(task, hit, follows=follows)

    def _through_variables(
        self, task: _Task, items: tuple[Item, ...], pair: Pair | None
    ) -> int | None:
        """Reading a variable that differs explains a difference only if it changed the task."""
        cause = self._lineage.through_variables(task.place.host, task.cells)
        if cause is None or pair is None or self._mode is not Mode.TWIN:
            return cause
        broken = [item for item in items if failed(item.status)]
        own = [item.result for item in items if isinstance(item.result, dict)]
        judged = any(
            each.get("failed_when_result") or "changed_when_result" in each for each in own
        )
        if pair.traces[0].inputs == pair.traces[1].inputs and not judged:
            return None
        if self.ledger.findings[self.ledger.root(cause)].severity is Severity.NOTE and broken:
            if not all(failures.is_the_modules_own(item.result) for item in broken):
                return None
            task.gaps.append("its input differed between the sides, and one failed on it")
        return cause

    def one_sided(self, number: int, step: Step, host: int, side: int, cell: Cell) -> Judged:
        """For a cell whose counterpart will never come."""
        found = self.compare(number, step, host, (None, cell) if side else (cell, None)).findings
        task = _Task(step, Place(number, host), list(found))
        if outcome(cell.status) != "skipped":
            self._guarded(task, partial(self._one_sided, task, side, cell))
        return Judged(tuple(task.found), f"only {self._labels[side]} ran it")

    def _one_sided(self, task: _Task, side: int, cell: Cell) -> list[int]:
        step, (number, host, _) = task.step, task.place
        follows = self._lineage.of_one_sided(step, host, cell)
        # A stretch of tasks that one side lacks has one cause.
        before = self._last_one_sided.get(host)
        key = before[1] if before and before[0] == number - 1 else (step.site, side)
        self._last_one_sided[host] = (number, key)
        key = key if follows is None else (side, step.handler)
        status, history = outcome(cell.status) or "", self._history[host]
        self._enter(
            task, flow.one_sided(step, self._labels, side, status, key, history), follows=follows
        )
        self._lineage.remember(step, host, (cell, cell), task.found[-1])
        return task.found

    def new_warning(self, step: int, host: int, text: str) -> int:
        return self.ledger.enter(result.new_warning(self._labels, text), Place(step, host))


def _identity(item: Item) -> Any:
    """A label is cut short, and may hold noise."""
    return item.label if item.value is None else item.value


def _without_tokens(value: Any) -> Any:
    if isinstance(value, str):
        return without_tokens(value)
    if "<secret:" not in repr(value):
        return value
    if isinstance(value, dict):
        return {key: _without_tokens(each) for key, each in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: _without_tokens(getattr(value, f.name)) for f in dataclasses.fields(value)}
        return dataclasses.replace(value, **parts)
    return tuple(map(_without_tokens, value)) if type(value) is tuple else value
