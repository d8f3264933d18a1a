"""The cause of one task's failure on one host."""

from __future__ import annotations

import re

from pbdebug.causes import absent, early_end, misspelling, modules, suspects, types, undefined
from pbdebug.causes.answers import LIKELY, SHOWN, Answer, blame, brief, first, name
from pbdebug.causes.conditions import Condition
from pbdebug.causes.graph import Graph
from pbdebug.causes.values import ABSENT, Value, upstream
from pbdebug.model import Explanation, failures
from pbdebug.model.causes import Link
from pbdebug.probe.rows import Evidence

_COMMON_FILTERS = """basename bool combine default dict2items difference dirname first flatten from_json int items2dict
join last length list lower map regex_replace regex_search reject rejectattr replace select selectattr sort split string
ternary to_json to_nice_yaml to_yaml trim unique upper b64decode b64encode defined undefined changed failed succeeded""".split()
_DEEPEST = 3


def message_of(graph: Graph, step: int, host: int) -> tuple[int, str]:
    """The first loop item that failed, or -1; and what that or the task said, with the errors behind it."""
    cell = graph.cell(step, host)
    number, result = failures.first_failed(cell)
    said = "\n".join([failures.of_result(result), *failures.errors_behind(result)])
    return -1 if result is cell.result else number, said


def _reported(values: list[Value], depth: int) -> Answer | None:
    """A condition that only asks whether an earlier task has failed."""
    for value in (each for each in upstream(values) if each.writer and depth < _DEEPEST):
        assert value.writer
        graph, (step, host) = value.graph, value.writer
        rescued = _rescued_before(graph, step, host)
        has_failed = graph.status(step, host).startswith("failed") or any(
            r.get("rc") for r in graph.results(step, host)
        )
        if (at := step if has_failed else rescued) is not None:
            lead = f"{name(graph.steps[at])} had failed before."
            return (
                explain(graph, at, host, depth + 1)
                .guessed.via(*value.way_here, value.link)
                .after(lead)
            )
    return None


def _rescued_before(graph: Graph, step: int, host: int) -> int | None:
    """For a task in a rescue: the failure that has led there."""
    fingerprint = graph.steps[step].fingerprint
    if not (fingerprint and any(section == "rescue" for _, section in fingerprint.guards)):
        return None
    return next(
        (
            n
            for n in reversed(graph.steps_of(host, step))
            if graph.status(n, host).endswith(":rescued")
        ),
        None,
    )


def _by_a_condition(
    values: list[Value], evidence: Evidence, why: Explanation, depth: int
) -> Answer:
    unset = [
        each
        for each in values
        if each.whole is ABSENT and not each.places and each.name not in ("groups", "hostvars")
    ]
    is_asked_for = (
        "is defined" in why.expression
        or "undefined" in why.expression
        or "not defined" in why.expression
    )
    from_the_host = [each for each in upstream(values) if each.is_from_the_host]
    return (
        (undefined.variable(unset[0].cut_to(())) if unset and is_asked_for else None)
        or suspects.cured(values, evidence.cures, wants_a_type=False)
        or absent.behind(Condition(why.expression, why.where, "", values[::-1]))
        or _reported(values, depth)
        or (
            None
            if from_the_host
            else suspects.changed_from_a_default(values, evidence.cures)
            or suspects.written_out(values)
        )
        or Answer(
            "That depends on what the host has returned." if from_the_host else "",
            tuple(each.link for each in (from_the_host or values)[:3]),
        )
    )


def _by_an_error(values: list[Value], evidence: Evidence, why: Explanation) -> Answer:
    here = Link(f"The error is in {brief(why.expression, 100) or 'this expression'}.", why.where)
    if evidence.kind == "syntax":
        return blame("", here, f"Correct the Jinja at {why.where}.", SHOWN)
    if evidence.kind == "plugin":
        wanted = next(iter(re.findall(r"""['"]([\w.]+)['"]""", why.problem)), "")
        near = misspelling.nearest(wanted, _COMMON_FILTERS)
        return blame(
            "",
            here,
            f"Write {near}."
            if near
            else "Correct its name, or install the collection that has it and give its full name.",
        )
    empty = [each for each in upstream(values) if each.is_from_the_host and each.raw in ("", [])]
    return (
        suspects.broken_result(values)
        or suspects.cured(values, evidence.cures, wants_a_type=True)
        or first(
            answer.via(*each.way_here) for each in upstream(values) if (answer := types.empty(each))
        )
        or suspects.changed_from_a_default(values, evidence.cures)
        or (
            Answer(f"{empty[0].label} is empty on this host.", (*empty[0].way_here, empty[0].link))
            if empty
            else None
        )
        or blame(
            "",
            here,
            f"Correct the expression at {why.where}, or the values that it reads.",
            LIKELY,
            [each.link for each in values[:2]],
        )
    )


def _trips_over_a_failure(graph: Graph, step: int, evidence: Evidence) -> bool:
    """As when `changed_when` reads a key that the result lacks because the module has failed."""
    is_own = evidence.missing and evidence.missing.name == graph.steps[step].register
    return bool(is_own) and {"failed", "msg"} <= set(evidence.keys)


def explain(graph: Graph, step: int, host: int, depth: int = 0) -> Answer:
    """Its reason starts with the symptom, and its links with the place of that."""
    task, cell, (item, message) = (
        graph.steps[step],
        graph.cell(step, host),
        message_of(graph, step, host),
    )
    evidence, why = graph.flow(step, host).evidence, cell.explanation
    said = brief(failures.headline(failures.first_failed(cell)[1]), 200).rstrip(".")
    here = Link(f"{name(task)} failed.", task.where)
    if graph.status(step, host).startswith("unreachable"):
        return (
            modules.unreachable(graph, step, host, message)
            .via(here)
            .after(f"The host could not be reached: {said}.")
        )
    lead = f"{task.module} said: {said}." if said else f"{task.module} failed."
    if not any("rc" in each for each in graph.results(step, host)):  # no command's own words
        answer = early_end.in_a_task(graph, task, message) or modules.on_the_controller(
            graph, step, host, item, message
        )
        if answer:
            return answer.via(here).after(lead)
    if evidence and why and not _trips_over_a_failure(graph, step, evidence):
        values = [Value.of(graph, step, host, each, evidence.item) for each in evidence.reads]
        if evidence.missing:
            missing = Value.of(graph, step, host, evidence.missing, evidence.item)
            symptom = (
                f"{missing.label} is undefined{f' for {missing.whose}' if missing.whose else ''}."
            )
            return (
                undefined.explain(missing, evidence)
                .via(Link(symptom, missing.used_at or why.where))
                .after(symptom)
            )
        if evidence.kind == "condition" and not any(
            each.layer == "its own result" for each in values
        ):
            symptom = (
                f"{brief(why.expression, 100)} is {'true' if 'true' in why.problem else 'false'}."
            )
            return (
                _by_a_condition(values, evidence, why, depth)
                .via(Link(symptom, why.where))
                .after(f"The task fails because {symptom}")
            )
        if evidence.kind != "condition":
            symptom = brief(why.problem, 200).rstrip(".") + "."
            return (
                _by_an_error(values, evidence, why)
                .via(Link(symptom, why.where))
                .after(symptom[0].upper() + symptom[1:])
            )
        said = said or brief(why.expression)
    if (
        task.module == "fail"
        and depth < _DEEPEST
        and (rescued := _rescued_before(graph, step, host)) is not None
    ):
        lead = f"This rescue reports the failure of {name(graph.steps[rescued])}."
        return explain(graph, rescued, host, depth + 1).via(here).after(lead)
    return modules.failed(graph, step, host, item, message).via(here).after(lead)
