"""The questions that can be asked of a run. Each answer is a list of causes, with alike hosts together."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pbdebug.causes import (
    absent,
    changes,
    conditions,
    early_end,
    failure,
    notified,
    stuck,
    suspects,
    types,
    undefined,
)
from pbdebug.causes.answers import SHOWN, UNKNOWN, Answer, brief, listed, name, show
from pbdebug.causes.documents import split
from pbdebug.causes.graph import NO_FLOW, Graph
from pbdebug.causes.values import ABSENT, Value, upstream
from pbdebug.model import HostSet, Step, UsageError
from pbdebug.model.causes import Cause, Link
from pbdebug.model.failures import without_host
from pbdebug.probe import jinja
from pbdebug.probe.terms import TOKEN

Matches = Callable[[Step], bool]
#: For a step, a host and an expression: value, undefined, error or unknown, and the value or the reason.
Evaluate = Callable[[int, int, str], tuple[str, Any]]
#: So many different causes are worked out for one question, and so many links are shown of each.
_MOST_CAUSES, _MOST_LINKS = 20, 8
_CUT_SHORT = re.compile(
    r"You gave up|[Tt]imed out after|did not complete within|expected time frame"
)


def _chain(answer: Answer) -> tuple[Link, ...]:
    links = [link for link in dict.fromkeys(answer.links) if link.text]
    while len(links) > _MOST_LINKS:
        del links[next(n for n in range(2, len(links)) if links[n] != answer.origin)]
    return tuple(links)


def _cause(
    heading: str, task: Step | None, step: int | None, hosts: Sequence[str], answer: Answer
) -> Cause:
    summary = " ".join(answer.reason.split())
    return Cause(
        heading,
        task.name if task else None,
        step,
        tuple(hosts),
        summary,
        answer.certainty,
        answer.origin,
        _chain(answer),
        answer.fix,
    )


def _together(causes: Iterable[Cause]) -> list[Cause]:
    alike: dict[object, Cause] = {}
    for each in causes:
        key = (
            each.heading,
            each.task,
            each.where,
            each.origin and each.origin.place,
            str(each.value),
            re.sub(r"process \d+", "", without_host(each.summary, each.hosts[:1])),
        )
        known = alike.setdefault(key, dataclasses.replace(each, hosts=()))
        alike[key] = dataclasses.replace(known, hosts=known.hosts + each.hosts)
    return list(alike.values())


def of_failure(graph: Graph, step: int, hosts: Sequence[int]) -> Cause:
    """As it is on the first of the hosts."""
    heading, look = (
        graph.status(step, hosts[0]).partition(":")[0],
        stuck.look_at(graph, step, hosts[0]),
    )
    was_cut = heading == "running" or _CUT_SHORT.search(
        failure.message_of(graph, step, hosts[0])[1]
    )
    if look and was_cut:
        heading, answer = "stuck", stuck.explain(graph, step, look)
    else:
        answer = failure.explain(graph, step, hosts[0])
    return _cause(heading, graph.steps[step], step, [graph.hosts[each] for each in hosts], answer)


def _of_alike(graph: Graph, step: int, hosts: list[int]) -> Iterator[Cause]:
    """They have failed alike, but what they have read may be defined in different places."""
    groups: dict[str, list[int]] = {}
    for host in hosts:
        places = [
            each.places[0].where for each in (graph.history.flow(step, host) or NO_FLOW).definitions
        ]
        groups.setdefault(str(places), []).append(host)
    by_origin: dict[str, Cause] = {}
    for group in list(groups.values())[:_MOST_CAUSES]:
        cause = of_failure(graph, step, group)
        known = by_origin.setdefault(cause.origin.place if cause.origin else "", cause)
        if known is not cause:
            by_origin[cause.origin.place if cause.origin else ""] = dataclasses.replace(
                known, hosts=known.hosts + cause.hosts
            )
    for cause in by_origin.values():
        names = [graph.hosts[each] for each in hosts]
        yield dataclasses.replace(cause, hosts=tuple(names)) if len(by_origin) == 1 else cause


def _of_each_failure(graph: Graph, only: str | None) -> Iterator[Cause]:
    for step in graph.summary.steps_with("failed", "unreachable"):
        for alike in graph.history.failure_hosts(step):
            yield from _of_alike(graph, step, [n for n in alike if only in (None, graph.hosts[n])])
    for key, host in dict.fromkeys(each[:2] for each in graph.looks):
        step, number = graph.numbers[key], graph.summary.host_number(host)
        if number is not None and only in (None, host) and graph.status(step, number) == "running":
            yield of_failure(graph, step, [number])


def of_failures(graph: Graph, host: str | None = None) -> list[Cause]:
    """Those that have ended a host, and an error that has ended the run."""
    found = _together(itertools.islice(_of_each_failure(graph, host), _MOST_CAUSES))
    if graph.run.state == "finished" and (answer := early_end.explain(graph)):
        found.append(
            _cause("ended early" if graph.run.error else "nothing ran", None, None, (), answer)
        )
    return found


def _tasks(graph: Graph, spec: str, matches: Matches) -> list[Step]:
    unread = [
        Step("", "", each.subject, "", *split(each.where), split(each.where)[1], "", ())
        for each in graph.absences("include")
    ]
    # A name with a variable in it is known only once the task has run.
    found = {task.where: task for task in (*unread, *graph.steps, *graph.tasks) if matches(task)}
    if not found:
        raise UsageError(f"The recording has no task or handler {spec!r}. Name one as for `break`.")
    return list(found.values())[:_MOST_CAUSES]


def _hosts(graph: Graph, task: Step, only: str | None) -> list[str]:
    every = graph.run.inventory.hosts if graph.run.inventory else []
    if only is not None:
        if only not in (*graph.hosts, *every):
            raise UsageError(f"The recording has no host {only!r}.")
        return [only]
    play = task.stack[0].where if task.stack else None
    steps = [
        n
        for n, step in enumerate(graph.steps)
        if play is None or (step.stack[:1] and step.stack[0].where == play)
    ]
    bits = HostSet(0)
    for group in (each for step in steps for each in graph.summary.groups(step)):
        bits = HostSet(bits | group.hosts)
    return graph.summary.names(bits) or list(every[:1]) or [""]


def _for_hosts(graph: Graph, hosts: list[str], answer: Callable[[str], Cause]) -> Iterator[Cause]:
    """In a large run, one host speaks for those whose tasks all ended alike."""
    if len(hosts) <= _MOST_CAUSES:
        yield from map(answer, hosts)
        return
    for group in graph.summary.alike()[:_MOST_CAUSES]:
        if names := [each for each in graph.summary.names(group) if each in hosts]:
            yield dataclasses.replace(answer(names[0]), hosts=tuple(names))


def _own_steps(graph: Graph, task: Step, host: str) -> tuple[int, list[int]]:
    number = graph.summary.host_number(host)
    return number or 0, [] if number is None else [
        n for n in graph.runs_of(task) if graph.status(n, number)
    ]


def ran_on(graph: Graph, task: Step, host: str) -> Cause:
    number, steps = _own_steps(graph, task, host)
    done = [step for step in steps if graph.status(step, number) != "skipped"]
    if not done:
        answer = (
            notified.not_run(graph, task, host)
            if task.handler
            else absent.not_run(graph, task, host)
        )
        lead = f"{name(task)} {'was skipped' if steps else 'did not run'}{f' on {host}' if host else ''}."
        answer = (answer or Answer("")).via(Link(lead, task.where)).after(lead)
        return _cause(
            "skipped" if steps else "not run",
            task,
            next(reversed(steps), None),
            [host] if host else [],
            answer,
        )
    step = done[-1]
    said = " ".join(
        str(each.get("msg", "")) + str(each.get("stdout", ""))
        for each in graph.results(step, number)
    )
    if found := re.search(
        r"Did not run command since .*? (?:exists|does not exist)|skipped, since \S+ (?:exists|does not exist)",
        said,
    ):
        origin = Link(
            f"{found[0]}.",
            graph.keyword_at(task, "creates" if found[0].endswith("exists") else "removes"),
        )
        answer = Answer(
            f"The command of {name(task)} did not run. {origin.text}",
            (origin,),
            origin,
            "Name another file there, or remove it.",
            SHOWN,
        )
        return _cause("not run", task, step, [host], answer)
    tried = conditions.of(graph, step, number)
    links = [Link(f"Its condition {brief(each.text, 100)} is true.", each.where) for each in tried]
    odd = next(
        filter(None, (types.in_a_condition(v, each.text) for each in tried for v in each.values)),
        None,
    )
    odd = odd or suspects.surprising(value for each in tried for value in each.values)
    plain = Answer(
        "Its conditions were true." if tried else "It has no condition, and nothing left it out.",
        tuple(v.link for each in tried for v in each.values),
        certainty=SHOWN,
    )
    answer = notified.ran(graph, step, number) if task.handler else odd or plain
    lead = f"{name(task)} ran on {host}, and ended as {graph.status(step, number)}."
    return _cause("ran", task, step, [host], answer.via(Link(lead, task.where), *links).after(lead))


def of_running(graph: Graph, spec: str, matches: Matches, only: str | None) -> list[Cause]:
    """Those that say why it did not run come first."""
    found = _together(
        cause
        for task in _tasks(graph, spec, matches)
        for cause in _for_hosts(
            graph, _hosts(graph, task, only), functools.partial(ran_on, graph, task)
        )
    )
    return sorted(found, key=lambda each: each.heading == "ran")


def _changed_on(graph: Graph, task: Step, host: str) -> Cause:
    number, steps = _own_steps(graph, task, host)
    changed = [step for step in steps if graph.status(step, number) == "changed"]
    if not changed:
        if not steps or graph.status(steps[-1], number) == "skipped":
            return ran_on(graph, task, host)
        lead = f"{name(task)} reported no change on {host}: it ended as {graph.status(steps[-1], number)}."
        return _cause(
            "not changed",
            task,
            steps[-1],
            [host],
            Answer(lead, (Link(lead, task.where),), certainty=SHOWN),
        )
    lead = f"{name(task)} reported a change."
    return _cause(
        "changed",
        task,
        changed[0],
        [host],
        changes.explain(graph, changed[0], number).via(Link(lead, task.where)).after(lead),
    )


def of_changing(graph: Graph, spec: str, matches: Matches, only: str | None) -> list[Cause]:
    found = _together(
        cause
        for task in _tasks(graph, spec, matches)
        for cause in _for_hosts(
            graph, _hosts(graph, task, only), functools.partial(_changed_on, graph, task)
        )
    )
    return sorted(found, key=lambda each: each.heading != "changed")


def about_step(graph: Graph, question: str, step: int, host: int) -> Cause:
    task, own = graph.steps[step], graph.hosts[host]
    if (
        question == "ran" and graph.status(step, host) == "skipped"
    ):  # this time, whatever the others
        lead = f"{name(task)} was skipped on {own}."
        return _cause(
            "skipped",
            task,
            step,
            [own],
            absent.skipped(graph, step, host).via(Link(lead, task.where)).after(lead),
        )
    return ran_on(graph, task, own) if question == "ran" else _changed_on(graph, task, own)


def _of_an_expression(graph: Graph, expression: str, step: int, host: int) -> Answer:
    paths = sorted(jinja.free_paths(jinja.braced(expression)), key=str)
    where = graph.steps[step].where
    inputs = [
        Value(graph, step, host, str(p[1]), str(p[2]), p[3:], where)
        if p[0] == "hostvars"
        else Value(graph, step, host, "", str(p[0]), p[1:], where)
        for p in paths
        if p[0] != "hostvars" or len(p) > 2
    ]
    inputs = [each for each in inputs if each.whole is not ABSENT]
    if odd := suspects.broken_result(inputs) or suspects.surprising(inputs):
        return odd
    if len(inputs) == 1:
        answer = _as_defined(inputs[0])
        return dataclasses.replace(
            answer, reason=answer.reason.replace("It ", f"{inputs[0].name} ", 1)
        )
    said = f"It is made from {listed([each.label for each in inputs])}." if inputs else ""
    return Answer(said, tuple(each.link for each in upstream(inputs)), certainty=SHOWN)


def _of_a_path(
    graph: Graph, path: tuple[Any, ...], step: int, host: int, is_defined: bool
) -> Answer:
    whose, path = (str(path[1]), path[2:]) if path[0] == "hostvars" else ("", path)
    task = graph.steps[step]
    used = (each.where for each in graph.flow(step, host).reads if each.name == path[0])
    value = Value(graph, step, host, whose, str(path[0]), tuple(path[1:]), next(used, task.where))
    if value.whole is ABSENT:
        return Answer("", certainty=SHOWN) if is_defined else undefined.variable(value.cut_to(()))
    respelled = (
        types.not_text(v).via(*v.way_here)
        for v in upstream([value])
        if types.is_respelled(v) and not isinstance(v.raw, bool)
    )
    odd = suspects.broken_result([value]) or suspects.surprising([value]) or next(respelled, None)
    return odd or _as_defined(value)


def of_value(graph: Graph, expression: str, step: int, host: int, evaluate: Evaluate) -> Cause:
    expression = jinja.without_braces(expression.strip())
    if mistake := jinja.mistake(jinja.braced(expression)):
        raise UsageError(f"{expression!r} is not a Jinja expression: {mistake[-1]}")
    state, value = evaluate(step, host, expression)
    path = jinja.reference(jinja.braced(expression))
    if path is None or (path[0] == "hostvars" and len(path) < 3):
        here = Link(
            f"It is evaluated as {name(graph.steps[step])} starts.", graph.steps[step].where
        )
        answer = _of_an_expression(graph, expression, step, host).via(here)
    else:
        answer = _of_a_path(graph, path, step, host, state != "undefined")
    if state == "unknown":
        answer = dataclasses.replace(answer, certainty=UNKNOWN)
    lead = {
        "value": f"{expression} is {show(value)}"
        + (", which is masked." if TOKEN.fullmatch(str(value)) else "."),
        "undefined": f"{expression} is undefined" + ("." if path else f": {value}."),
        "error": f"{expression} fails: {brief(str(value)).rstrip('.')}.",
        "unknown": f"The value of {expression} is unknown: {value}.",
    }[state]
    cause = _cause("value", graph.steps[step], step, [graph.hosts[host]], answer.after(lead))
    return dataclasses.replace(cause, value=[value] if state == "value" else None)


def _as_defined(value: Value) -> Answer:
    source = value.source
    beaten = [Link(f"It beats {each.layer}.", each.where) for each in source.places[1:3]]
    links = (
        *source.way_here,
        source.link,
        *beaten,
        *(each.link for each in upstream(source.inputs)),
    )
    origin = source.link if source.link.place and not source.is_from_the_host else None
    said = (
        f"It comes from {source.setter}."
        if source.setter
        else "The recording does not tell where it is set."
    )
    return Answer(said, links, origin, None, SHOWN if source.places else UNKNOWN)


def of_value_at(
    graph: Graph, expression: str, spec: str, matches: Matches, only: str | None, evaluate: Evaluate
) -> list[Cause]:
    found = []
    for task in _tasks(graph, spec, matches):
        for host in _hosts(graph, task, only)[:_MOST_CAUSES]:
            number, steps = _own_steps(graph, task, host)
            found += [of_value(graph, expression, step, number, evaluate) for step in steps[-1:]]
    if not found:
        raise UsageError(f"No host came to {spec!r}, so it had no variables. `--ran` says why.")
    return _together(found)
