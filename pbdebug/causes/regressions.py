"""The causes of a diff: which edit has led to which failure or difference."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pbdebug.causes.answers import LIKELY, SHOWN, brief, name
from pbdebug.causes.edits import Edit
from pbdebug.causes.two_runs import GUESS, Pair, Route, TwoRuns
from pbdebug.model import Step, failed
from pbdebug.model.causes import Cause, Link

_MOST_LINKS = 8


class Symptom(NamedTuple):
    #: Its finding's number, and its step in the diff.
    finding: int
    row: int
    task: Step
    pair: Pair
    hosts: list[str]
    title: str


class Explained(NamedTuple):
    causes: list[Cause]
    #: By the number of a finding: the cause that it follows from.
    findings: dict[int, Cause]
    #: The edits that have led to nothing.
    idle: list[Edit]


def _lead(edit: Edit) -> str:
    if edit.kind == "lines":
        return f"At {edit.link.where}, {edit.link.text}"
    return f"On the command line, {edit.link.text}" if edit.kind == "option" else edit.link.text


def _fix(edit: Edit) -> str | None:
    place = edit.link.place
    return (
        f"If that was not intended, undo the change at {place}." if edit.kind == "lines" else None
    )


def _with_edit(cause: Cause, routes: list[Route], is_sure: bool) -> Cause:
    """The first route is the one that is blamed."""
    edit = routes[0].edit
    own = [each for each in cause.chain[1:] if each.place != edit.link.place]
    others = [
        each.edit.link._replace(text=f"It also depends on this change: {each.edit.link.text}")
        for each in routes[1:3]
        if each.cost < GUESS
    ]
    way = [*dict.fromkeys(own or routes[0].links)][: _MOST_LINKS - 2 - len(others)]
    return dataclasses.replace(
        cause,
        summary=f"{_lead(edit)} {cause.summary}",
        certainty=SHOWN if is_sure else LIKELY,
        origin=edit.link if edit.link.place else None,
        chain=(*cause.chain[:1], *way, edit.link, *others),
        fix=cause.fix
        if cause.fix and cause.origin and cause.origin.place == edit.link.place
        else _fix(edit) or cause.fix,
    )


def _best_first(routes: list[Route]) -> list[Route]:
    found: dict[Edit, Route] = {}
    for each in sorted(routes, key=lambda route: route.cost):
        found.setdefault(each.edit, each)
    return list(found.values())


def _is_sure(routes: list[Route]) -> bool:
    return routes[0].cost < GUESS and all(each.cost >= GUESS for each in routes[1:])


def _of_a_failure(runs: TwoRuns, cause: Cause) -> tuple[Cause, list[Route]]:
    routes = runs.named_in(cause.chain, cause.origin)
    if cause.step is not None and cause.hosts:
        pair, first = runs.pair_of(1, cause.step), runs.graphs[0]
        number = first.summary.host_number(cause.hosts[0])
        if pair[0] is not None and number is not None and failed(first.status(pair[0], number)):
            return cause, []
        routes += runs.routes(pair, cause.hosts[0])
    elif runs.graphs[0].run.error:
        return cause, []
    routes = _best_first(routes or runs.general())
    return (_with_edit(cause, routes, _is_sure(routes)) if routes else cause), routes


def _of_a_symptom(runs: TwoRuns, symptom: Symptom) -> Iterator[tuple[Edit, Cause]]:
    named = [h for h in symptom.hosts if any(f"/{h}" in each.path for each in runs.edits)]
    hosts = dict.fromkeys((*symptom.hosts[:3], *named[:10]))
    routes = _best_first([each for host in hosts for each in runs.routes(symptom.pair, host)])
    said = f"That led to a difference at {name(symptom.task)}: {brief(symptom.title[:1].lower() + symptom.title[1:])}."
    here = Link(symptom.title + ".", symptom.task.where)
    cause = Cause(
        "differs",
        symptom.task.name,
        symptom.row,
        tuple(symptom.hosts),
        said,
        LIKELY,
        None,
        (here,),
        None,
    )
    proved = [each for each in routes if each.cost < GUESS]
    for route in proved or routes[:1] or runs.general()[:1]:
        yield route.edit, _with_edit(cause, [route], len(proved) == 1)


def _weight(symptom: Symptom, runs: TwoRuns) -> tuple[bool, bool, bool]:
    """A failure comes first. A task that only prints, or that is new, says least."""
    second, step = runs.graphs[1], symptom.pair[1]
    number = second.summary.host_number(symptom.hosts[0])
    has_failed = step is not None and number is not None and failed(second.status(step, number))
    return (
        not has_failed,
        symptom.task.module == "debug" and not symptom.task.handler,
        symptom.pair[0] is None,
    )


def explain(runs: TwoRuns, failures: Sequence[Cause], symptoms: Sequence[Symptom]) -> Explained:
    """`failures` are the second run's own causes."""
    causes: list[Cause] = []
    by_edit: dict[Edit, Cause] = {}
    by_step: dict[int | None, Cause] = {}
    on_the_way: set[Edit] = set()
    for failure in failures:
        cause, routes = _of_a_failure(runs, failure)
        causes.append(cause := dataclasses.replace(cause, step=None))
        on_the_way.update(each.edit for each in routes if each.cost < GUESS)
        if routes:
            by_step[failure.step] = by_edit.setdefault(routes[0].edit, cause)
    findings = {}
    for symptom in sorted(symptoms, key=lambda each: _weight(each, runs)):
        if symptom.pair[1] is not None and symptom.pair[1] in by_step:
            findings[symptom.finding] = by_step[symptom.pair[1]]
            continue
        for edit, cause in _of_a_symptom(runs, symptom):
            if edit not in by_edit and edit not in on_the_way:
                causes.append(by_edit.setdefault(edit, cause))
            findings.setdefault(symptom.finding, by_edit.get(edit, cause))
    idle = [each for each in runs.edits if each not in by_edit and each not in on_the_way]
    return Explained(causes, findings, idle)
