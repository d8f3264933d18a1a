"""Merges hits into findings: one cause is one finding, however many hosts and tasks it touches."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import NamedTuple

from pbdebug.compare.rules.base import Hit
from pbdebug.model import Certainty, Finding, HostSet, Severity

_SURENESS = {Certainty.UNKNOWN: 0, Certainty.LIKELY: 1, Certainty.SHOWN: 2}
_EXPLANATION = ("title", "evidence", "cause", "fix", "certainty")


class Place(NamedTuple):
    step: int
    host: int
    item: int = 0


class Ledger:
    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        #: The ids of those that are new or have grown, for whoever stores them.
        self.changed: set[int] = set()
        self._ids: dict[Hashable, int] = {}
        self._weights: dict[int, tuple[bool, int]] = {}

    def root(self, number: int) -> int:
        parent = self.findings[number].parent
        return number if parent is None else parent

    def enter(
        self, hit: Hit, place: Place, predicted: bool = False, follows: int | None = None
    ) -> int:
        finding = hit.finding
        parent = None if follows is None else self.root(follows)
        severity = finding.severity
        if parent is not None and self.findings[parent].severity is Severity.NOTE:
            severity = Severity.NOTE
        keys = [(finding.rule, severity, parent, key) for key in hit.keys]
        number = next((self._ids[key] for key in keys if key in self._ids), len(self.findings))
        self._ids.update(dict.fromkeys(keys, number))
        weight = (hit.tested, _SURENESS[finding.certainty])
        if number == len(self.findings):
            predicted = predicted or finding.predicted
            self.findings.append(
                dataclasses.replace(
                    finding,
                    id=number,
                    parent=parent,
                    severity=severity,
                    predicted=predicted,
                    **place._asdict(),
                )
            )
        elif weight > self._weights[number]:
            # One host's experiment speaks for all, and need not be the first to report.
            better = {name: getattr(finding, name) for name in _EXPLANATION}
            self.findings[number] = dataclasses.replace(self.findings[number], **better)
            self.changed.add(number)
        self._weights[number] = max(weight, self._weights.get(number, weight))
        self._touch(number, place)
        return number

    def _touch(self, number: int, place: Place) -> None:
        finding = self.findings[number]
        known_step = finding.steps[-1:] == (place.step,) or place.step in finding.steps
        if not known_step or place.host not in finding.hosts:
            steps = finding.steps if known_step else (*finding.steps, place.step)
            hosts = HostSet(finding.hosts | 1 << place.host)
            self.findings[number] = dataclasses.replace(finding, steps=steps, hosts=hosts)
            self.changed.add(number)
