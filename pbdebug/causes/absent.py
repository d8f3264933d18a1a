"""Why a host never came to a task, or skipped it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pbdebug.causes import conditions, elsewhere, misspelling, suspects, tags, types
from pbdebug.causes.answers import SHOWN, Answer, blame, brief, first, listed, name
from pbdebug.causes.conditions import Condition
from pbdebug.causes.documents import split
from pbdebug.causes.graph import Graph, play_of
from pbdebug.causes.values import ABSENT, Value, read_by, upstream
from pbdebug.model import Step, failures
from pbdebug.model.causes import Link


def _turned_false(graph: Graph, step: int, host: int, condition: Condition) -> Answer | None:
    """An inherited condition that a task under it has changed."""
    for value in (
        each for each in upstream(condition.values) if each.writer and each.writer[1] == host
    ):
        assert value.writer
        setter = graph.steps[value.writer[0]]
        if any(each.where == condition.where for each in conditions.of(graph, *value.writer)):
            how = "register" if value.is_registered else "set_fact"
            reason = f"The condition {brief(condition.text, 80)} stands on the {condition.holder}, and Ansible tries it again for each task inside. It was true until the {how} in {name(setter)} set {value.name}."
            fix = "Use include_tasks or include_role, whose condition is tried once, or keep the answer in a variable that the tasks do not change."
            return blame(reason, condition.link, fix, SHOWN, [value.link])
    return None


def _unset(values: list[Value]) -> Answer | None:
    """A name that the condition has found undefined, and that something was to set."""
    for value in (each for each in upstream(values) if each.whole is ABSENT and not each.places):
        if answer := elsewhere.unreached(value) or elsewhere.misspelt_override(value):
            return answer.via(*value.way_here)
    return None


def behind(condition: Condition) -> Answer | None:
    """What is wrong with the values of a condition, if anything is."""
    deciding = condition.values[::-1]
    mistyped = first(types.in_a_condition(each, condition.text) for each in deciding)
    return (
        mistyped
        or suspects.broken_result(deciding)
        or suspects.surprising(deciding)
        or _unset(deciding)
    )


def skipped(graph: Graph, step: int, host: int) -> Answer:
    task, condition = graph.steps[step], conditions.that_skipped(graph, step, host)
    if condition:
        because = f"Its condition {brief(condition.text, 80)} is false."
        if condition.holder and (answer := _turned_false(graph, step, host, condition)):
            return answer
        if answer := behind(condition):
            return answer.guessed.via(condition.link).after(because)
        if not any(each.is_from_the_host for each in condition.values[-1:]) and (
            answer := suspects.written_out(condition.values[::-1])
        ):
            return answer.via(condition.link).after(because)
        inherited = (
            f" It inherits that from the {condition.holder} at {condition.where}."
            if condition.holder
            else ""
        )
        more = [each.link for each in condition.values[-2:]]
        return blame(
            because + inherited,
            condition.link,
            "If the task should run here, change the condition.",
            SHOWN,
            more,
        )
    said = " ".join(
        str(r.get(k, ""))
        for r in graph.results(step, host)
        for k in ("skipped_reason", "skip_reason", "msg")
    )
    if "No items" in said:
        values = read_by(graph, step, host)
        link = Link("Its loop has no items.", graph.keyword_at(task, "loop"))
        answer = (
            suspects.broken_result(values)
            or suspects.surprising(values)
            or _unset(values)
            or suspects.written_out(values)
        )
        return (
            (answer or Answer("", tuple(each.link for each in values[:2])))
            .guessed.via(link)
            .after(link.text)
        )
    if graph.run.check:
        link = Link(f"{task.module} does not run in check mode.", option="--check")
        return blame(link.text, link, "Give the task check_mode: false, if it only reads.", SHOWN)
    return Answer(f"Its module skipped it: {brief(said) or 'it gave no reason'}")


def is_outside_the_pattern(graph: Graph, task: Step, host: str) -> bool:
    return any(
        each.where == play_of(task) and host in each.hosts for each in graph.absences("pattern")
    )


def _not_in_the_play(graph: Graph, task: Step, host: str) -> Answer | None:
    play = play_of(task)
    for each in graph.absences("limit"):
        if each.where == play and host in each.hosts:
            link = Link(
                f"{each.by} leaves {host} out of the play '{each.subject}'.", option="--limit"
            )
            return blame(link.text, link, f"Add {host} to --limit, or run without it.", SHOWN)
    for each in graph.absences("pattern"):
        if each.where == play and (host in each.hosts or not host):
            return unmatched(graph, play, each.by.removeprefix("hosts: "), host)
    return None


def unmatched(graph: Graph, play: str, pattern: str, host: str) -> Answer:
    """For a play whose pattern leaves out the host, or with no host, all of them."""
    path, line = split(play)
    field, inventory = graph.document(path).task(line).get("hosts"), graph.run.inventory
    origin = Link(f"The play runs on hosts: {pattern}.", f"{path}:{field.line}" if field else play)
    known = {*inventory.groups, *inventory.hosts} if inventory else set()
    for word in (each for each in re.split(r"[,:&!]+", pattern) if each and each not in known):
        if near := misspelling.nearest(word, known):
            return blame(
                f"The play names {word}, and the inventory has no such group or host. It has {near}.",
                origin,
                f"Write {near} at {origin.where}.",
            )
    groups = [
        each for each in (inventory.groups if inventory else ()) if each not in ("all", "ungrouped")
    ]
    reason = f"The pattern {pattern} of its play does not match {host or 'any host'}." + (
        f" The inventory has the groups {listed(groups)}."
        if groups and not known & {pattern}
        else ""
    )
    return blame(reason, origin, "Change the pattern, or put the host in that group.", SHOWN)


def _in_section(graph: Graph, task: Step, section: str) -> list[tuple[int, int]]:
    """The lines of each block that holds the task in that section."""
    found = []
    for fields in graph.document(task.path).around(task.line):
        part = fields.get(section) if "block" in fields else None
        if part and part.node.start_mark.line < task.line <= part.node.end_mark.line + 1:
            found.append((fields["block"].line, fields["block"].node.end_mark.line + 1))
    return found


def _ended(graph: Graph, task: Step, host: int) -> Iterator[Answer]:
    """What has ended the host, its block or its play before the task."""
    for number in reversed(graph.steps_of(host)):
        step, status = graph.steps[number], graph.status(number, host)
        places = [split(where) for where in (step.where, *(frame.where for frame in step.stack))]
        same_block = any(
            p == task.path and a <= n <= b
            for a, b in _in_section(graph, task, "block")
            for p, n in places
        )
        if status in ("failed", "unreachable") or (status.endswith(":rescued") and same_block):
            said = brief(failures.of_cell(graph.cell(number, host)), 120)
            then = (
                "so its block went on with the rescue"
                if ":" in status
                else "and a host that fails runs no further task"
            )
            link = Link(f"{name(step)} failed: {said}", step.where)
            yield blame(
                f"{name(step)} had failed before it, {then}.", link, "Mend that failure.", SHOWN
            )
        call = graph.call(step) if step.module == "meta" and status != "skipped" else None
        if call and str(call.text).startswith("end_") and play_of(step) == play_of(task):
            link = Link(f"meta: {call.text} ran before it.", step.where)
            yield blame(link.text, link, "Change the condition of that task, or move it.", SHOWN)
    for number, step in enumerate(graph.steps):
        call = (
            graph.call(step) if step.module == "meta" and play_of(step) == play_of(task) else None
        )
        if (
            call
            and call.text in ("end_play", "end_batch")
            and any(g.status == "ok" for g in graph.summary.groups(number))
        ):
            link = Link(
                f"meta: {call.text} ends the play for every host, whichever host comes to it.",
                step.where,
            )
            yield blame(link.text, link, "Use meta: end_host to end it for one host.", SHOWN)


def _stopped_by_another(graph: Graph) -> Answer | None:
    for number in graph.summary.steps_with("failed", "unreachable")[-1:]:
        step = graph.steps[number]
        hosts = [
            n
            for g in graph.summary.groups(number)
            if g.status in ("failed", "unreachable")
            for n in graph.summary.names(g.hosts)
        ]
        link = Link(f"{name(step)} failed on {listed(hosts)}.", step.where)
        why = (
            "With any_errors_fatal or run_once, that fails every host"
            if step.fingerprint and step.fingerprint.fatal
            else "Ansible stops once all the hosts of a batch have failed, or more than max_fail_percentage"
        )
        return blame(f"{link.text} {why}.", link, "Mend that failure.")
    return None


def _in_an_include(graph: Graph, task: Step, host: str) -> Answer | None:
    unread = [each.by for each in graph.absences("include") if each.where == task.where]
    for where in (*(frame.where for frame in task.stack), *unread):
        include = next(
            (each for each in graph.tasks if each.where == where and "include" in each.module), None
        )
        if include is None:
            continue
        link = Link(f"It is in a file that {name(include)} includes.", include.where)
        if answer := not_run(graph, include, host):
            return answer.via(link).after(f"Its {include.module} did not run.")
        if where in unread:
            number, step = graph.summary.host_number(host) or 0, graph.runs_of(include)[0]
            values = read_by(graph, step, number)
            other = f"{name(include)} ran, and included another file."
            answer = suspects.surprising(values) or suspects.written_out(values)
            return (
                (answer or Answer("", tuple(each.link for each in values[:2])))
                .via(link)
                .after(other)
            )
    return None


def _never_came_up(graph: Graph, task: Step, host: str) -> Iterator[Answer | None]:
    number = graph.summary.host_number(host)
    yield _not_in_the_play(graph, task, host)
    yield tags.left_out(graph, task)
    for each in graph.absences("run_once"):
        if each.where == task.where and host in each.hosts:
            link = Link(
                f"It has run_once, and ran on {each.by} alone.", graph.keyword_at(task, "run_once")
            )
            yield blame(link.text, link, "Remove run_once if every host needs it.", SHOWN)
    yield _in_an_include(graph, task, host)
    if (
        _in_section(graph, task, "rescue")
        and number is not None
        and not any(":rescued" in graph.status(n, number) for n in graph.steps_of(number))
    ):
        lost = any(graph.status(n, number) == "unreachable" for n in graph.steps_of(number))
        yield Answer(
            "It is in a rescue, and "
            + (
                "a rescue does not run for an unreachable host."
                if lost
                else "no task of its block failed."
            ),
            certainty=SHOWN,
        )
    if number is not None:
        yield from _ended(graph, task, number)
    if option := graph.option("--start-at-task"):
        link = Link("The run started at a later task.", option=option)
        yield blame(
            f"{option} leaves out every task before the one that it names.", link, "Run without it."
        )
    yield _stopped_by_another(graph)
    if graph.run.error or graph.run.state != "finished":
        yield Answer("The run has not come so far.", certainty=SHOWN)


def not_run(graph: Graph, task: Step, host: str) -> Answer | None:
    """None if it has run on the host."""
    number = graph.summary.host_number(host)
    own = [] if number is None else [n for n in graph.runs_of(task) if graph.status(n, number)]
    if number is not None and own:
        has_run = any(graph.status(n, number) != "skipped" for n in own)
        return None if has_run else skipped(graph, own[-1], number)
    return first(_never_came_up(graph, task, host)) or Answer("The recording does not tell why.")
