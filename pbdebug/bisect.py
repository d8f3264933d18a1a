"""Searches a range of releases for the first that behaves unlike the range's first."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pbdebug.model import Severity, UsageError, outcome
from pbdebug.store.summary import Summary

#: After this many runs in a row die of the same thing, the release is not what is wrong.
_SAME_ERRORS = 3


class Observation(NamedTuple):
    """One thing that a run showed, in terms that hold from one release to the next."""

    #: A problem's rule, or how a task ended.
    what: str
    field: str
    task: str
    path: str
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Behaviour:
    #: Each with its title, whose words are not part of its identity.
    problems: Mapping[Observation, str]
    outcomes: frozenset[Observation]
    #: Whether the outcomes are what is being searched, as they are when nothing is compared.
    by_outcomes: bool
    unavailable: Mapping[str, str]
    error: str | None
    python: str | None

    def differs(self, other: Behaviour) -> bool:
        return self.problems.keys() != other.problems.keys() or (
            self.by_outcomes and self.outcomes != other.outcomes
        )


class CannotRun(Exception):
    """Why a release is skipped."""

    def __init__(self, reason: str, tried: bool = True) -> None:
        super().__init__(reason)
        #: False where its stack could not even be built.
        self.tried = tried


def behaviour(summary: Summary, hosts_reset: bool) -> Behaviour:
    """Unless the hosts are reset, ok and changed are one: later runs find the work done."""
    problems = {}
    for finding in summary.roots(Severity.PROBLEM):
        step = summary.steps[finding.step]
        hosts = tuple(sorted(summary.names(finding.hosts)))
        problems[Observation(finding.rule, finding.field, step.name, step.where, hosts)] = (
            finding.title
        )
    ended: dict[tuple[str, str, str], set[str]] = {}
    for number, step in enumerate(summary.steps):
        for group in summary.groups(number):
            for status in set(map(outcome, group.statuses)) - {"predicted"}:
                if status:
                    what = (
                        "succeeded" if status in ("ok", "changed") and not hosts_reset else status
                    )
                    ended.setdefault((what, step.name, step.where), set()).update(
                        summary.names(group.hosts)
                    )
    outcomes = frozenset(
        Observation(what, "", task, path, tuple(sorted(hosts)))
        for (what, task, path), hosts in ended.items()
    )
    run = summary.run
    if run.compare != "off" and run.unavailable and not summary.coverage().compared:
        raise CannotRun("; ".join(run.unavailable.values()))
    python = next((side.python for side in run.sides if side.live), None)
    return Behaviour(problems, outcomes, run.compare == "off", run.unavailable, run.error, python)


def most_runs(releases: int) -> int:
    """Both ends, the halvings between them, and the first again."""
    return 2 + (releases - 2).bit_length() + 1


@dataclass
class Search:
    releases: Sequence[str]
    #: Runs the playbook on one release. Raises CannotRun.
    trial: Callable[[str], Behaviour]
    progress: Callable[[str], None]
    #: Whether a release that rejects the playbook outright counts as changed, not as unable to run.
    rejection_counts: bool = False

    seen: dict[str, Behaviour] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    #: The oldest and the newest release that could run.
    first: str = ""
    last: str = ""
    #: The newest release that is like the first, and the oldest that is not.
    before: str = ""
    changed: str | None = None
    #: The first release's behaviour when it was run again, if that was not as before.
    drift: Behaviour | None = None
    _errors: list[str] = field(default_factory=list)

    def run(self) -> None:
        left = list(self.releases)
        self.first = self.before = self._take_runnable(left, 0)
        self.last = self._take_runnable(left, -1)
        if not self._differs(self.last):
            return
        self.changed = self.last
        while left:
            middle = len(left) // 2
            if not self._try(left[middle]):
                del left[middle]
            elif self._differs(left[middle]):
                self.changed, left = left[middle], left[:middle]
            else:
                self.before, left = left[middle], left[middle + 1 :]
        self._confirm()

    def untested_before_change(self) -> list[str]:
        """Skipped releases in which the change may really have come."""
        end = self.releases.index(self.changed or self.before)
        return list(self.releases[self.releases.index(self.before) + 1 : end])

    def _take_runnable(self, left: list[str], end: int) -> str:
        while left:
            if self._try(release := left.pop(end)):
                return release
        release, reason = next(reversed(self.skipped.items()))
        raise UsageError(f"Fewer than two releases in the range can run. {release}: {reason}")

    def _try(self, release: str) -> bool:
        try:
            self.seen[release] = self._checked(release)
        except CannotRun as reason:
            self.skipped[release] = str(reason)
            self.progress(f"{release}: skipped. {reason}")
            if reason.tried:
                self._errors.append(re.sub(r"\d+", "", str(reason)))
                if not self.seen and self._errors.count(self._errors[-1]) >= _SAME_ERRORS:
                    raise UsageError(
                        f"The playbook does not run on any release tried: {reason}"
                    ) from None
            return False
        if not self.first:
            self.progress(f"{release}: the baseline")
        else:
            self.progress(
                f"{release}: {'differs from' if self._differs(release) else 'same as'} {self.first}"
            )
        return True

    def _checked(self, release: str) -> Behaviour:
        found = self.trial(release)
        if not found.outcomes and not (self.first and self.rejection_counts and found.error):
            raise CannotRun(found.error or "No task ran.")
        if self.first and not found.by_outcomes:
            # A problem that could not be looked for must not pass for one that was fixed.
            known = self.seen[self.first].unavailable
            if missing := [why for what, why in found.unavailable.items() if what not in known]:
                raise CannotRun("; ".join(missing))
        return found

    def _differs(self, release: str) -> bool:
        return self.seen[release].differs(self.seen[self.first])

    def _confirm(self) -> None:
        try:
            again = self.trial(self.first)
        except CannotRun as reason:
            raise UsageError(
                f"{self.first} ran at first, but not again at the end: {reason}"
            ) from None
        if again.differs(self.seen[self.first]):
            self.drift = again
        self.progress(f"{self.first} again: {'not ' if self.drift else ''}as before")
