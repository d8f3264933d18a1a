"""Which finished tasks a resume runs again, which it may, and which it must ask about first."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from pbdebug.model import Step
from pbdebug.probe.rows import Mismatch
from pbdebug.session.resume import effects, handovers
from pbdebug.session.resume.past import reaches_a_host
from pbdebug.session.resume.visits import Visit, resting_on

#: A task's site and a host. The host is "" for a task that one host runs for all.
Place = tuple[str, str]
#: These replace a file, and with it what later tasks had made of it.
_OVERWRITING = ("assemble", "copy", "file", "get_url", "template", "unarchive")


class Repeat(NamedTuple):
    """A finished task that runs again, or may."""

    step: Step
    host: str
    why: str


@dataclass(eq=False)
class Question:
    step: Step
    mismatch: Mismatch
    visits: list[Visit] = field(default_factory=list)


def place_of(step: Step, host: str) -> Place:
    return step.site, "" if step.fingerprint and step.fingerprint.once else host


def _named(visits: set[Visit]) -> str:
    return f"'{min(visits, key=lambda each: each.step.order).step.name}'"


class Plan:
    def __init__(self, visits: list[Visit]) -> None:
        self.repeats: list[Repeat] = []
        #: What is done at a task that turns out to differ from the recording: run or keep.
        self.choices: dict[Place, str] = {}
        #: A task that runs again if any of these has.
        self.overwritten: dict[Place, set[Place]] = defaultdict(set)
        self._questions: dict[tuple[str, str, bool], Question] = {}
        #: For a visit whose result is not known yet: the tasks that must run before it is.
        self._roots: dict[Visit, set[Visit]] = {}
        self._notices: dict[str, dict[str, Visit]] = defaultdict(dict)
        self._written: dict[tuple[str, str], set[Visit]] = defaultdict(set)
        readers = {visit for visit in visits if visit.reads_live_hosts}
        self._by_live_hosts = readers | resting_on(visits, readers).keys()
        self._by_live_hosts |= handovers.chosen_by_live_hosts(visits)
        self._seen = {place_of(visit.step, visit.host) for visit in visits}
        for visit in visits:
            self._consider(visit)

    @property
    def questions(self) -> list[Question]:
        return list(self._questions.values())

    def _consider(self, visit: Visit) -> None:
        roots = set[Visit]().union(*(self._roots.get(each, ()) for each in visit.sources))
        if visit.is_live and not visit.mismatches:
            self._list_if_finished(visit)
            runs = visit.acts or visit.draws or visit.status.startswith("failed")
        else:
            runs = self._finished(visit, roots)
        if runs or roots:
            self._roots[visit] = roots | {visit} if runs else roots
        if runs or roots or visit.is_live:
            self._notices[visit.host].update(dict.fromkeys(visit.step.notifies or (), visit))
        had_run = visit.entry and visit.was(visit.entry.called & ~visit.entry.partial)
        if (runs or roots) and (had_run or visit.mismatches) and visit.step.module in _OVERWRITING:
            for each in (path for path in visit.paths if path.how == "write"):
                self._written[each.host or visit.host, each.path].add(visit)

    def _list_if_finished(self, visit: Visit) -> None:
        entry = visit.entry
        if entry is None or visit.was(entry.failed | entry.cut | entry.skipped):
            return
        if visit.was(entry.asked_again):
            self._list(visit, "it only reads, and the failure depends on its result")
        elif entry.failed_jobs and visit.was(entry.partial):
            self._list(visit, "the job that it started has failed")
        elif visit.was(entry.rescued & entry.partial):
            self._list(visit, "it had failed, and its rescue has led to the failure")
        elif visit.was(entry.called & ~entry.afresh) and not visit.step.handler:
            self._list(
                visit, "its block runs again" if entry.blocks else "it ran after the failure"
            )

    def _list(self, visit: Visit, why: str) -> None:
        self.repeats.append(Repeat(visit.step, visit.host, why))

    def _finished(self, visit: Visit, roots: set[Visit]) -> bool:
        """For one that the recording answers, or should. Return whether it may run."""
        step, place = visit.step, place_of(visit.step, visit.host)
        hosts = list(self._notices) if visit.is_once else [visit.host]
        notices = (pair for host in hosts for pair in self._notices[host].items())
        if (
            notifiers := {by for name, by in notices if step.answers(name)}
            if step.handler
            else None
        ):
            if visit.entry and visit.was(visit.entry.called):
                self._list(visit, f"if {_named(notifiers)} notifies it")
            if visit.entry is None:
                return True
        paths = (each for each in visit.paths if each.how == "write" and visit.calls)
        if writers := set[Visit]().union(
            *(self._written[p.host or visit.host, p.path] for p in paths)
        ):
            self.overwritten[place] |= {place_of(each.step, each.host) for each in writers}
            self._list(visit, f"if {_named(writers)} does, which writes the same file")
        if visit.mismatches or (roots and reaches_a_host(step)):
            self._departs(visit, roots)
            return bool(visit.mismatches or writers or notifiers)
        if roots:  # it may include other tasks, or run a lookup on other terms
            self.choices[place] = "run"
        return bool(writers or notifiers)

    def _departs(self, visit: Visit, roots: set[Visit]) -> None:
        place, mismatches = place_of(visit.step, visit.host), visit.mismatches
        kinds = {each.kind for each in mismatches}
        if kinds == {"new"} and visit in self._by_live_hosts:
            self.choices[place] = "run"
            self._list(visit, "it has more to do now that the failed hosts are back")
        elif mismatches and not (roots and visit.entry and kinds <= {"changed", "new"}):
            can_keep = all(each.can_keep for each in mismatches)
            self._ask(visit, mismatches[0]._replace(can_keep=can_keep))
        elif risk := self._risk(visit, roots):
            lines = mismatches[0].lines if mismatches else []
            self._ask(visit, Mismatch("changed", risk, lines, can_keep=True))
        else:
            self.choices[place] = "run"
            self._list(visit, f"if it is to do something else once {_named(roots)} has run")

    def _risk(self, visit: Visit, roots: set[Visit]) -> str:
        """Why listing it is not enough, or ""."""
        entry = visit.entry
        if entry is None or visit.effect != "some":
            return ""
        if visit.mismatches:
            return f"it has changed, or reads what {_named(roots)} has yet to give"
        if any("date_time" in each.subject for each in visit.reads) and any(
            effects.gathers_facts(each.step) for each in roots
        ):
            return f"it reads the time, and {_named(roots)} gathers that again"
        deciding = set[Visit]().union(*(self._roots.get(each, ()) for each in visit.deciders))
        asked = {
            each
            for each in deciding
            if each.entry
            and each.was(each.entry.asked_again)
            and not effects.gathers_facts(each.step)
        }
        if asked and visit.step.notifies and visit.was(entry.owed):
            return f"{_named(asked)} runs again, after which this task may be skipped and notify no handler"
        return ""

    def _ask(self, visit: Visit, mismatch: Mismatch) -> None:
        key = (visit.step.site, mismatch.reason, mismatch.can_keep)
        question = self._questions.setdefault(key, Question(visit.step, mismatch))
        question.visits.append(visit)

    def choice(self, step: Step, host: str) -> str | None:
        """Also for a task that the plan could not see, in an include that rests on a live task."""
        place = place_of(step, host)
        if place in self.choices or place in self._seen:
            return self.choices.get(place)
        return next(filter(None, (self.choices.get((f.site, host)) for f in step.stack)), None)
