"""The order of a trial's runs, and what follows from each. Whoever makes it supplies the runs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from pbdebug.compare.rules.base import EVERYTHING, Hit
from pbdebug.model import Engine, Finding, Severity, outcome
from pbdebug.model.text import count
from pbdebug.model.trials import Remedy, TrialOutcome, TrialRun
from pbdebug.session.diff import Allowance, DiffSession
from pbdebug.trial import leftovers, remedies
from pbdebug.trial.leftovers import Leftovers, Subject
from pbdebug.trial.remedies import Attempt, Change, Project

_LABELS = ("vanilla", "mitogen")


class Done(NamedTuple):
    recording: Path
    left: Leftovers


class Runner(Protocol):
    survey: leftovers.Survey

    def run(self, engine: Engine, overlay: dict[str, str]) -> Done:
        """On hosts that have been reset."""


@dataclass(eq=False)
class Divergence:
    finding: Finding
    #: In the first run under vanilla.
    step: int
    hosts: list[str]
    waiting: list[Attempt]
    tried: list[str] = field(default_factory=list)
    cure: Attempt | None = None


def _words(attempt: Sequence[Change]) -> str:
    return " and ".join(change.what for change in attempt)


def _halves(attempt: Attempt) -> list[Attempt]:
    """For several changes that cure: the likelier half is tried, and then the other."""
    middle = len(attempt) // 2
    return [attempt[:middle], attempt[middle:]] if middle else []


class Search:
    def __init__(
        self,
        runner: Runner,
        project: Project,
        most_runs: int,
        silence: Sequence[str],
        tell: Callable[[str], None],
    ) -> None:
        self._runner, self._project, self._most, self._silence, self._tell = (
            runner,
            project,
            most_runs,
            silence,
            tell,
        )
        self._runs: list[TrialRun] = []
        self._unsteady: frozenset[tuple[int, str, str]] = frozenset()
        self._unsteady_left: set[Subject] = set()
        self._divergences: list[Divergence] = []
        #: The first comparison, to which later findings are added. None until both engines have run.
        self.report: DiffSession | None = None
        #: Why there is no verdict.
        self._doubt = ""
        #: The changes of the latest run under Mitogen, whether it agreed with vanilla, and its speed-up.
        self._last: tuple[set[Change], bool, float | None] = (set(), False, None)

    def _run(self, engine: Engine, changes: Sequence[Change] = (), again: bool = False) -> Done:
        what = f"{'Mitogen' if engine is Engine.MITOGEN else 'Vanilla'}{' again' if again else ''}"
        what += f", with {_words(changes)}" if changes else ""
        self._tell(f"Run {len(self._runs) + 1}: {what}")
        done = self._runner.run(engine, self._project.overlay(changes))
        self._runs.append(TrialRun(what, str(done.recording)))
        return done

    def _compare(self, done: Done, labels: tuple[str, str] = _LABELS) -> DiffSession:
        allowance = Allowance(labels, self._unsteady, remedies.RESET)
        diff = DiffSession(
            self._vanilla.recording, done.recording, self._silence, allowance=allowance
        )
        earlier = min(
            diff.summary.roots(Severity.PROBLEM), key=lambda each: each.step, default=None
        )
        for subject in leftovers.differing(self._vanilla.left, done.left):
            if subject not in self._unsteady_left:
                step = self._runner.survey.step_of(subject)
                found = leftovers.describe(subject, self._vanilla.left, done.left)
                # It is looked at again once the tasks themselves agree.
                diff.enter(found, step, subject.host, earlier.id if earlier else None)
        return diff

    def _note(self, changes: Sequence[Change], diff: DiffSession) -> None:
        totals = diff.summary.totals()
        self._last = (
            set(changes),
            not diff.summary.roots(Severity.PROBLEM),
            totals and totals[0] / totals[1],
        )

    def go(self) -> None:
        """It may be interrupted, and `outcome` then has what is proved."""
        self._doubt = "The trial was cut short"
        self._vanilla = self._run(Engine.VANILLA)
        mitogen = self._run(Engine.MITOGEN)
        self.report = self._compare(mitogen)
        if self.report.summary.roots(Severity.PROBLEM):
            if unreset := self._learn_what_varies():
                self._doubt = unreset
                return
            self.report.close()
            self.report = self._compare(mitogen)
        self._note((), self.report)
        self._adopt(self.report, -1)
        while len(self._runs) < self._most and self._try_the_next():
            pass
        self._doubt = ""

    def _learn_what_varies(self) -> str:
        """From a second run under vanilla. Return why the hosts cannot have been reset, or ""."""
        again = self._run(Engine.VANILLA, again=True)
        diff = self._compare(again, ("vanilla", "vanilla again"))
        for row, step in enumerate(diff.summary.steps):
            for group in diff.summary.groups(row):
                first, second = (outcome(each) or "not run" for each in group.statuses)
                if first != second:
                    assert self.report
                    self.report.close()
                    self.report, host = diff, diff.summary.hosts[group.hosts.first]
                    return f"The reset does not put the hosts back: under vanilla, '{step.name}' was {first} on {host} the first time, and {second} the second"
        with diff:
            self._unsteady = diff.differing_values()
        self._unsteady_left = set(leftovers.differing(self._vanilla.left, again.left))
        return ""

    def _adopt(self, diff: DiffSession, after: int) -> None:
        """Take up the divergences that are new, and that lie after that step."""
        assert self.report
        for finding in sorted(diff.summary.roots(Severity.PROBLEM), key=lambda each: each.step):
            step, hosts = diff.first_step(finding.step), diff.summary.names(finding.hosts)
            if step > after and all(each.step != step for each in self._divergences):
                host = self.report.first.summary.host_number(diff.summary.hosts[finding.host]) or 0
                waiting = remedies.attempts(self._project, finding, self.report.first, step, host)
                self._divergences.append(Divergence(finding, step, hosts, waiting))
                self._tell(
                    f"  It diverges at '{diff.summary.steps[finding.step].name}': {finding.title}"
                )
                fresh = dataclasses.replace(finding, steps=(), hosts=type(finding.hosts)(0))
                for name in hosts if diff is not self.report else ():
                    self.report.enter(Hit(fresh, (("hidden", step),), EVERYTHING), step, name)
        self._divergences.sort(key=lambda each: each.step)

    def _changes(self, trying: dict[Divergence, Attempt]) -> list[Change]:
        """A play that runs under vanilla needs no other remedy."""
        assert self.report
        chosen = {each: trying.get(each) or each.cure or () for each in self._divergences}
        plays = {change.whole_play for attempt in chosen.values() for change in attempt}
        steps = self.report.first.summary.steps
        return list(
            dict.fromkeys(
                change
                for each, attempt in chosen.items()
                for change in attempt
                if change.whole_play or steps[each.step].stack[0].where not in plays - {""}
            )
        )

    def _try_the_next(self) -> bool:
        """One run, with the next attempt of each divergence. False if there is nothing left to try."""
        open_ = [each for each in self._divergences if each.waiting]
        # The widest remedy waits until the earlier divergences are settled, as theirs may do.
        trying = {e: e.waiting[0] for e in open_ if e is open_[0] or not e.waiting[0][0].whole_play}
        changes = self._changes(trying)
        if not trying and set(changes) == self._last[0]:
            return False
        with self._compare(self._run(Engine.MITOGEN, changes)) as diff:
            self._note(changes, diff)
            found = (each for each in diff.summary.findings if each.severity is Severity.PROBLEM)
            still = {
                diff.first_step(row)
                for each in found
                if not diff.summary.is_silenced(each)
                for row in each.steps
            }
            for divergence in self._divergences:
                self._judge(
                    divergence, trying.get(divergence), divergence.step not in still, changes
                )
            spoiled = [each.step for each, attempt in trying.items() if each.cure != attempt]
            if not spoiled:
                self._adopt(diff, -1)
        return True

    def _judge(
        self, divergence: Divergence, attempt: Attempt | None, is_gone: bool, changes: list[Change]
    ) -> None:
        if attempt:
            divergence.tried.append(_words(divergence.waiting.pop(0)))
        if not is_gone:
            if attempt is None and divergence.cure and not divergence.waiting:
                divergence.cure = (
                    divergence.cure if any(e.waiting for e in self._divergences) else None
                )
        elif attempt and set(attempt) <= set(changes):
            divergence.cure, divergence.waiting = attempt, _halves(attempt)
            self._tell(f"  Cured by {_words(attempt)}")
        elif divergence.cure is None:  # by what was tried for another
            play = (
                self.report.first.summary.steps[divergence.step].stack[0].where
                if self.report
                else ""
            )
            if wide := tuple(each for each in changes if each.whole_play == play):
                divergence.cure, divergence.waiting = wide, []

    def patch(self) -> str:
        return self._project.patch(self._changes({})) if self.report else ""

    def outcome(self, patch_file: str | None) -> TrialOutcome:
        assert self.report
        steps, changes = self.report.first.summary.steps, self._changes({})
        tried, agreed, speed_up = self._last
        is_proved = agreed and tried == set(changes)
        found = tuple(
            Remedy(
                steps[e.step].name,
                steps[e.step].where,
                _words(e.cure) if e.cure else None,
                tuple(e.tried),
            )
            for e in self._divergences
        )
        unseen = tuple(h for h in self._runner.survey.hosts if h not in self._vanilla.left.surveyed)
        outcome = TrialOutcome(
            "unknown", "", tuple(self._runs), found, patch_file if changes else None, None, unseen
        )
        cured = sum(each.cure is not None for each in found)
        if self._doubt:
            so_far = (
                f" So far {cured} of {count(len(found), 'divergence')} had a cure." if found else ""
            )
            return dataclasses.replace(outcome, conclusion=f"No verdict. {self._doubt}.{so_far}")
        if not is_proved:
            limit = (
                f" in {self._most} runs; --most-runs allows more"
                if len(self._runs) >= self._most
                else ""
            )
            said = f"It is not safe to switch Mitogen on: {cured} of {count(len(found), 'divergence')} could be cured, and no patch made the whole playbook agree{limit}."
            return dataclasses.replace(outcome, verdict="unsafe", conclusion=said)
        if not self.report.first.summary.run.has_succeeded:
            said = "No verdict. The playbook fails under vanilla too, so what comes after that failure was not tried. Up to there the engines agree"
            return dataclasses.replace(
                outcome, conclusion=said + (" with the patch." if changes else ".")
            )
        how = (
            f"with the patch in {patch_file}"
            if patch_file
            else "with the remedies above, which --patch FILE writes"
        )
        said = f"It is safe to switch Mitogen on for this playbook{f', {how}' if changes else ''}."
        said += _speed(speed_up, bool(changes))
        return dataclasses.replace(
            outcome,
            verdict="patch" if changes else "safe",
            conclusion=said,
            speed_up=speed_up and round(speed_up, 3),
        )


def _speed(ratio: float | None, is_patched: bool) -> str:
    if ratio is None:
        return ""
    subject = "Patched, its tasks" if is_patched else "Its tasks"
    if ratio >= 1:
        return f" {subject} ran {ratio:.2f} times as fast as under vanilla."
    return f" {subject} took {1 / ratio:.2f} times as long as under vanilla."
