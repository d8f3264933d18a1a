"""Runs the rules over cells in the order in which they ran, and hangs consequences under causes."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import Any

from pbdebug.compare.ledger import Ledger, Place
from pbdebug.compare.lineage import Lineage, first_cause
from pbdebug.compare.noise import Noise
from pbdebug.compare.rules import async_jobs, become, connection, flow, interpreter, payload, result
from pbdebug.compare.rules.base import EVERYTHING, FAILURE, Hit, Pair
from pbdebug.compare.values import differences
from pbdebug.model import Cell, Finding, Item, Step, Trace, outcome

Cells = tuple[Cell | None, Cell | None]
_NO_ITEM = Item(None, None, None, None)
#: Notes whose later effects are as expected as they are.
_CARRY_ON = ("applied-first", "not-the-engine")


class Comparison:
    def __init__(
        self, findings: list[Finding], labels: tuple[str, str], mode: str, same_core: bool = True
    ) -> None:
        self.ledger = Ledger(findings)
        self.noise = Noise(same_run=mode != "diff")
        self._labels, self._mode, self._same_core = labels, mode, same_core
        self._starts: tuple[dict[str, async_jobs.Start], ...] = ({}, {})
        self._lineage = Lineage(self.noise)
        self._last_one_sided: dict[int, tuple[int, Any]] = {}
        #: Host to what the connection rules last read, and what they made of it.
        self._last_connection: dict[int, tuple[object, list[Hit]]] = {}

    def compare(
        self, number: int, step: Step, host: int, cells: Cells
    ) -> tuple[tuple[int, ...], str]:
        """Return the findings that touch this step on this host, and its coverage."""
        found: list[int] = []
        explaining: dict[str, int] = {}
        both_ran = all(cell and cell.status for cell in cells)
        coverage = "compared" if both_ran else ""
        lists = [cell.items if cell else () for cell in cells]
        for index, items in enumerate(itertools.zip_longest(*lists, fillvalue=_NO_ITEM)):
            place = Place(number, host, index)
            explaining = {}
            for hit, predicted in self._trace_hits(step, host, items):
                found.append(self.ledger.enter(hit, place, predicted))
                explaining.setdefault(hit.explains, found[-1])
            coverage = self._coverage(coverage, [item.trace for item in items])
            if both_ran and all(item.label is not None and item.status for item in items):
                sides = [(item.status, item.result, item.trace) for item in items]
                found += self._results(step, place, sides, explaining)
        if cells[0] and cells[1] and both_ran:
            found += self._whole_task(
                step, Place(number, host), cells[0], cells[1], explaining, found
            )
        return tuple(dict.fromkeys(found)), "" if self._mode == "off" else coverage

    @staticmethod
    def _coverage(so_far: str, traces: list[Trace | None]) -> str:
        reasons = [reason for trace in traces if trace for reason in trace.unknown.values()]
        if so_far not in ("", "compared"):
            return so_far
        return reasons[0] if reasons else "compared" if all(traces) else so_far

    def _trace_hits(
        self, step: Step, host: int, items: tuple[Item, ...]
    ) -> Iterator[tuple[Hit, bool]]:
        first, second = traces = [
            item.trace if item.trace and "all" not in item.trace.unknown else None for item in items
        ]
        if not (first or second):
            return
        hits: list[tuple[Hit, bool]] = []
        pair = None
        if first and second and first.delegate == second.delegate:
            if self._mode == "diff":
                first, second = _without_tokens(first), _without_tokens(second)
            pair = Pair(step, self._labels, (first, second))
            predicted = first.predicted or second.predicted
            found = (
                *self._connection_hits(host, pair),
                *become.check(pair),
                *interpreter.check(pair),
            )
            hits += [(hit, predicted) for hit in found]
        for side, trace in enumerate(traces):
            if trace:
                hits += [(hit, trace.predicted) for hit in payload.check(step, side, trace)]
                self._starts[side].update(
                    {job.id: async_jobs.Start(job, trace, step) for job in trace.started}
                )
        if any(trace and trace.looked for trace in traces):
            lost = [
                async_jobs.mismatch(trace, self._starts[side]) if trace else None
                for side, trace in enumerate(traces)
            ]
            hits += [(hit, False) for hit in [async_jobs.describe(self._labels, lost)] if hit]
        if pair and not any(hit.explains in (EVERYTHING, FAILURE) for hit, _ in hits):
            hits += [
                (hit, predicted)
                for rules in (connection, become)
                for hit in rules.unexplained_failure(pair)
            ]
        yield from hits

    def _connection_hits(self, host: int, pair: Pair) -> list[Hit]:
        """Comparing ssh's eighty options is slow, and a host seldom changes them between tasks."""
        inputs = connection.inputs(pair)
        if host not in self._last_connection or self._last_connection[host][0] != inputs:
            self._last_connection[host] = (inputs, list(connection.check(pair)))
        return self._last_connection[host][1]

    def _whole_task(
        self,
        step: Step,
        place: Place,
        first: Cell,
        second: Cell,
        explaining: dict[str, int],
        so_far: list[int],
    ) -> list[int]:
        findings = self.ledger.findings
        statuses = [outcome(first.status), outcome(second.status)]
        labels = [
            [item.label for item in cell.items if item.label is not None]
            for cell in (first, second)
        ]
        found: list[int] = []
        from_items = [n for n in so_far if findings[n].kind == "result"]
        if not any(labels):
            sides = [
                (outcome(cell.status), cell.result, cell.items[0].trace if cell.items else None)
                for cell in (first, second)
            ]
            found = self._results(step, place, sides, explaining)
        elif labels[0] != labels[1] or (statuses[0] != statuses[1] and not from_items):
            trace = next((item.trace for item in (*first.items, *second.items) if item.trace), None)
            sides = [
                (status, {"items": each}, trace)
                for status, each in zip(statuses, labels, strict=True)
            ]
            found = self._results(step, place, sides, {})
        lasting = [
            n
            for n in (*from_items, *found)
            if findings[n].severity == "problem" or findings[self.ledger.root(n)].rule in _CARRY_ON
        ]
        cause = min(lasting, key=lambda n: findings[n].severity != "problem", default=None)
        self._lineage.remember(step, place.host, (first, second), cause)
        return found

    def _results(
        self, step: Step, place: Place, sides: list[Any], explaining: dict[str, int]
    ) -> list[int]:
        statuses, values, traces = zip(*sides, strict=True)
        self.noise.learn(place.host, step.module, *values)
        if statuses[0] == statuses[1] and values[0] == values[1]:
            return []
        found = list(differences(self.noise, place.host, *values))
        if self._mode == "twin":  # what a module found before it acted is the first side's doing
            found = [each for each in found if not re.match(r"diff\b", each[0])]
        results = result.Results(
            step,
            self._labels,
            statuses,
            values,
            traces,
            found,
            self._mode == "twin",
            self._same_core,
        )
        failed = any(status in result.FAILED for status in statuses)
        numbers = []
        for hit in result.check(results):
            follows = None
            if hit.finding.severity == "problem" or hit.finding.rule in (
                "failure-differs",
                "not-the-engine",
            ):
                follows = first_cause(
                    explaining.get(FAILURE) if failed else None,
                    explaining.get(EVERYTHING),
                    self._lineage.through_variables(step, place.host),
                )
            numbers.append(self.ledger.enter(hit, place, follows=follows))
        return numbers

    def one_sided(
        self, number: int, step: Step, host: int, side: int, cell: Cell
    ) -> tuple[int, ...]:
        """For a cell whose counterpart will never come."""
        found = list(self.compare(number, step, host, (None, cell) if side else (cell, None))[0])
        if outcome(cell.status) == "skipped":
            return tuple(found)
        follows = self._lineage.of_one_sided(step, host)
        # A stretch of tasks that one side lacks has one cause.
        before = self._last_one_sided.get(host)
        key = before[1] if before and before[0] == number - 1 else (step.site, side)
        self._last_one_sided[host] = (number, key)
        hit = flow.one_sided(
            step,
            self._labels,
            side,
            outcome(cell.status) or "",
            key if follows is None else (side, step.handler),
        )
        found.append(self.ledger.enter(hit, Place(number, host), follows=follows))
        self._lineage.remember(step, host, (cell, cell), found[-1])
        return tuple(found)

    def new_warning(self, step: int, host: int, text: str) -> int:
        return self.ledger.enter(result.new_warning(self._labels, text), Place(step, host))


def _without_tokens(trace: Trace) -> Trace:
    """Each run masks under its own key, so across runs a secret can only be there or not."""

    def level(part: Any) -> Any:
        if part is None or not (part.password or "<secret:" in " ".join(part.argv)):
            return part
        argv = tuple(re.sub("<secret:[0-9a-f]{6}>", "<secret>", word) for word in part.argv)
        more = (
            {"user": part.user and re.sub("<secret:[0-9a-f]{6}>", "<secret>", part.user)}
            if hasattr(part, "user")
            else {"resolved": None if argv != part.argv else part.resolved}
        )
        return dataclasses.replace(part, password=part.password and "<secret>", argv=argv, **more)

    parts = {"connection": level(trace.connection), "become": level(trace.become)}
    unchanged = parts["connection"] is trace.connection and parts["become"] is trace.become
    return trace if unchanged else dataclasses.replace(trace, **parts)
