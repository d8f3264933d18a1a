"""The part of a run that stays in memory: small for any number of hosts."""

from __future__ import annotations

import dataclasses
import fnmatch
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pbdebug.model import (
    Behaviour,
    Depth,
    Finding,
    Group,
    HostSet,
    LogEntry,
    Run,
    Severity,
    Step,
    failed,
)
from pbdebug.model.steps import COMPARED

SEALED_PARTS = "Everything but names, statuses and failure messages"
IS_SEALED = "it is sealed"


class Coverage(NamedTuple):
    """Counts of steps. A step with a gap on any host is not counted as compared."""

    compared: int
    nothing_to_compare: int
    gaps: list[tuple[int, HostSet, str]]  # step, hosts, reason
    #: The steps that used a connection, by the least depth to which any of their hosts was compared.
    depths: Counter[Depth]
    #: Those that were answered from a recording, on any host.
    replayed: int

    def short_of(self, depth: Depth) -> int:
        """How many steps used a connection and were not compared to that depth."""
        return self.depths[Depth.UNSEEN] + (
            self.depths[Depth.SETTINGS] if depth is Depth.RESULTS else 0
        )


class Summary:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.hosts: list[str] = []
        self.steps: list[Step] = []
        #: For each step, each side's wall time without pauses; 0 where that side did not run.
        self.seconds: list[list[float]] = []
        #: Indexed by `Finding.id`.
        self.findings: list[Finding] = []
        self.events: list[LogEntry] = []
        self._tallies: list[dict[Behaviour, int]] = []
        self._numbers: dict[str, int] = {}
        self._silenced: dict[tuple[int, tuple[str, ...]], bool] = {}

    def host_number(self, name: str) -> int | None:
        return self._numbers.get(name)

    def add_host(self, name: str) -> int:
        if name not in self._numbers:
            self.hosts.append(name)
            self._numbers[name] = len(self.hosts) - 1
        return self._numbers[name]

    def rename_hosts(self, names: Sequence[str]) -> None:
        """They answer to their old names too."""
        self.hosts[:] = names
        self._numbers.update({name: number for number, name in enumerate(names)})

    def count_as_sealed(self) -> None:
        """What cannot be read counts as not compared, whatever the run made of it."""
        unavailable = {**self.run.unavailable, SEALED_PARTS: f"it is sealed, and {self.run.sealed}"}
        self.run = dataclasses.replace(self.run, unavailable=unavailable)
        for step, tally in enumerate(self._tallies) if self.run.compare != "off" else ():
            sealed: dict[Behaviour, int] = defaultdict(int)
            for each, hosts in tally.items():
                sealed[each._replace(coverage=IS_SEALED, depth=Depth.UNSEEN)] |= hosts
            self._tallies[step] = dict(sealed)

    def reword_gaps(self, reword: Callable[[str], str]) -> None:
        for step, tally in enumerate(self._tallies):
            reworded: dict[Behaviour, int] = defaultdict(int)
            for each, hosts in tally.items():
                reworded[each._replace(coverage=reword(each.coverage))] |= hosts
            self._tallies[step] = dict(reworded)

    def add_step(
        self, step: Step, groups: Iterable[Group] = (), seconds: Sequence[float] = (0, 0)
    ) -> int:
        self._tallies.append({group.behaviour: group.hosts for group in groups})
        self.seconds.append(list(seconds))
        self.steps.append(step)
        return len(self.steps) - 1

    def place(self, step: int, host: int, behaviour: Behaviour) -> None:
        self.place_all(step, 1 << host, behaviour)

    def place_all(self, step: int, bits: int, behaviour: Behaviour) -> None:
        # A new dict each time, so that a front end's thread can read without a lock.
        tally = {
            other: hosts & ~bits for other, hosts in self._tallies[step].items() if hosts & ~bits
        }
        tally[behaviour] = tally.get(behaviour, 0) | bits
        self._tallies[step] = tally

    def unplace(self, step: int, host: int) -> None:
        bit = 1 << host
        self._tallies[step] = {k: v & ~bit for k, v in self._tallies[step].items() if v & ~bit}

    def check(self) -> None:
        """Raise ValueError if the parts do not belong together."""
        steps, hosts, findings = len(self.steps), len(self.hosts), len(self.findings)
        for number, finding in enumerate(self.findings):
            if finding.id != number or finding.step >= steps or finding.hosts >> hosts:
                raise ValueError("a finding refers to what is not there")
        for tally in self._tallies:
            for behaviour, bits in tally.items():
                if bits >> hosts or any(number >= findings for number in behaviour.findings):
                    raise ValueError("a step refers to what is not there")

    def behaviour(self, step: int, host: int) -> Behaviour:
        found = (each for each, hosts in self._tallies[step].items() if hosts >> host & 1)
        return next(found, Behaviour())

    def groups(self, step: int) -> list[Group]:
        """The step's hosts, folded by behaviour: problems, then failures, then the rarest."""
        groups = [Group(*each, HostSet(hosts)) for each, hosts in self._tallies[step].items()]
        if len(groups) > 1:
            groups.sort(
                key=lambda group: (-self._weight(group), len(group.hosts), group.hosts.first)
            )
        return groups

    def _weight(self, group: Group) -> int:
        if self.severity(group.findings) == "problem":
            return 2
        return any(map(failed, group.statuses))

    def alike(self) -> list[HostSet]:
        """All hosts, folded by their behaviour over the whole run; the rarest first."""
        classes = [(1 << len(self.hosts)) - 1]
        for hosts in {hosts for tally in list(self._tallies) for hosts in tally.values()}:
            classes = [
                part for whole in classes for part in (whole & hosts, whole & ~hosts) if part
            ]
        return sorted(map(HostSet, filter(None, classes)), key=lambda each: (len(each), each.first))

    def names(self, hosts: HostSet) -> list[str]:
        return [self.hosts[number] for number in hosts]

    def root(self, finding: Finding) -> Finding:
        return finding if finding.parent is None else self.findings[finding.parent]

    def is_silenced(self, finding: Finding) -> bool:
        """A pattern is RULE, field:FIELD or RULE:FIELD; `*` and `?` are wildcards."""
        key = (finding.id, self.run.silence)
        if key not in self._silenced:
            root = self.root(finding)
            self._silenced[key] = _silences(self.run.silence, finding) or _silences(
                self.run.silence, root
            )
        return self._silenced[key]

    def severity(self, findings: Iterable[int]) -> Severity | None:
        """The worst among these findings that is not silenced."""
        found = {
            self.findings[n].severity for n in findings if not self.is_silenced(self.findings[n])
        }
        return next((each for each in Severity if each in found), None)

    def roots(self, severity: Severity | None = None) -> list[Finding]:
        """The causes that are not silenced: problems before notes, each in order of appearance."""
        roots = [f for f in list(self.findings) if f.parent is None and not self.is_silenced(f)]
        chosen = [finding for finding in roots if severity in (None, finding.severity)]
        return sorted(
            chosen, key=lambda finding: (finding.severity != "problem", finding.step, finding.id)
        )

    def consequences(self, root: Finding) -> list[Finding]:
        """Those of a silenced cause are silenced with it."""
        following = [finding for finding in list(self.findings) if finding.parent == root.id]
        return [finding for finding in following if not self.is_silenced(finding)]

    def silenced(self) -> list[Finding]:
        return [f for f in list(self.findings) if f.parent is None and self.is_silenced(f)]

    def coverage(self) -> Coverage:
        compared = nothing = replayed = 0
        gaps, depths = [], Counter[Depth]()
        for step, tally in enumerate(list(self._tallies)):
            reasons: dict[str, int] = defaultdict(int)
            for behaviour, hosts in tally.items():
                reasons[behaviour.coverage] |= hosts
            reached = {behaviour.depth for behaviour in tally} - {Depth.CONTROLLER, Depth.REPLAYED}
            depths.update([depth for depth in Depth if depth in reached][:1])
            missed = [
                (step, HostSet(h), why) for why, h in reasons.items() if why not in ("", COMPARED)
            ]
            gaps += missed
            compared += not missed and COMPARED in reasons
            again = any(behaviour.depth is Depth.REPLAYED for behaviour in tally)
            replayed += again
            nothing += not (missed or again) and COMPARED not in reasons and bool(tally)
        return Coverage(compared, nothing, gaps, depths, replayed)

    def steps_with(self, *statuses: str) -> list[int]:
        """The steps that have exactly one of these statuses, on any host and side."""
        return [
            step
            for step, tally in enumerate(list(self._tallies))
            if any(status in statuses for each in tally for status in each.statuses)
        ]

    def totals(self) -> tuple[float, float] | None:
        """Each side's time over the steps that both really ran; None if there are none."""
        both = [pair for pair in list(self.seconds) if all(pair)]
        return (sum(pair[0] for pair in both), sum(pair[1] for pair in both)) if both else None


def _silences(patterns: Sequence[str], finding: Finding) -> bool:
    def matches(text: str, pattern: str) -> bool:
        return fnmatch.fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))

    def covered(field: str) -> bool:
        for pattern in patterns:
            rule, _, wanted = pattern.partition(":")
            if rule == "field" or matches(finding.rule, rule):
                endings = ("", ".*", "[*") if wanted else ("*",)
                if any(matches(field, wanted + ending) for ending in endings):
                    return True
        return False

    # One silenced value must not hide the others that differ in the same result.
    return all(map(covered, [path for path, _, _ in finding.differences] or [finding.field]))
