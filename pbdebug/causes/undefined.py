"""A variable, or a key of one, that is not there."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from pbdebug.causes import (
    absent,
    elsewhere,
    facts,
    misspelling,
    precedence,
    results,
    suspects,
    types,
)
from pbdebug.causes.answers import (
    LIKELY,
    SHOWN,
    Answer,
    at_the_use,
    blame,
    first,
    listed,
    name,
    show,
)
from pbdebug.causes.documents import split
from pbdebug.causes.graph import Graph, play_of
from pbdebug.causes.values import ABSENT, Value
from pbdebug.model import Certainty, Step
from pbdebug.model.causes import Link
from pbdebug.probe.rows import Cure, Evidence


def _setters(graph: Graph, variable: str) -> Iterator[Step]:
    for task in graph.tasks:
        if task.register == variable or (
            task.module == "set_fact" and variable in graph.arguments(task)
        ):
            yield task
    for each in graph.absences("include"):
        if variable in dict(each.names):
            path, line = split(each.where)
            yield Step("", "", each.subject or "set_fact", "", path, line, line, "", ())


def _loaders(graph: Graph, variable: str) -> Iterator[Step]:
    """The include_vars that name a file which sets it."""
    files = [
        site.path.rpartition("/")[2] for site in elsewhere.sites(graph) if site.name == variable
    ]
    for task in (each for each in graph.tasks if each.module == "include_vars"):
        call = graph.call(task)
        if call and any(
            text.endswith(file) or "{{" in text for _, text in call.texts() for file in files
        ):
            yield task


def _comes_later(graph: Graph, setter: Step, value: Value) -> bool:
    """Both are in the order in which Ansible has loaded them, which a dynamic include is not."""
    if runs := graph.runs_of(setter):
        return runs[0] >= value.step
    order = [task.where for task in graph.tasks]
    here = next((f.where for f in value.task.stack[1:] if f.where in order), value.task.where)
    if setter.path == split(here)[0]:
        return setter.line >= split(here)[1]
    return setter.where in order and here in order and order.index(setter.where) > order.index(here)


def _not_set(value: Value, setter: Step) -> Answer | None:
    graph, host = value.graph, value.owner
    sets = Link(f"{name(setter)} sets {value.name}.", setter.where)
    why = absent.not_run(graph, setter, host)
    others = [
        n
        for step in graph.runs_of(setter)
        if step < value.step
        for g in graph.summary.groups(step)
        if g.status in ("ok", "changed")
        for n in graph.summary.names(g.hosts)
    ]
    if others and host not in others and play_of(setter) != play_of(value.task):
        reason = f"{name(setter)} set {value.name} on {listed(others)} only. What set_fact or register sets belongs to one host."
        use = Link(f"It is read on {host}.", value.used_at)
        return blame(
            reason,
            use,
            f"Read hostvars['{others[0]}'].{value.name} {at_the_use(value.used_at)}.",
            more=[sets],
        )
    if setter.handler or (
        _comes_later(graph, setter, value)
        and not (
            why and why.origin and why.origin.where != value.task.where and graph.absences("tags")
        )
    ):
        when = "is a handler, which runs only later" if setter.handler else "comes after it"
        return blame(
            f"{name(setter)} sets {value.name}, but that task {when}.",
            sets,
            "Move it before the task that reads the variable.",
        )
    return why and why.via(sets).after(f"{name(setter)} sets it, and did not run on {host}.")


def _of_a_loop(value: Value) -> Answer | None:
    task, keywords = value.task, value.graph.keywords(value.task)
    if value.name != "item":
        return None
    if task.loop_var not in (None, "item"):
        origin = Link(f"The loop calls its variable {task.loop_var}.", value.used_at)
        return blame(
            f"loop_control names the loop's variable {task.loop_var}, so there is no item.",
            origin,
            f"Write {task.loop_var} {at_the_use(value.used_at)}.",
        )
    for key, field in value.graph.arguments(task).items():
        if key == "loop" or str(key).startswith("with_"):
            origin = Link(
                f"{key} is indented as an argument of {task.module}.", f"{task.path}:{field.line}"
            )
            return blame(
                f"{key} stands among the module's arguments, so the task has no loop.",
                origin,
                "Indent it like the task's name.",
            )
    if not any(key == "loop" or str(key).startswith("with_") for key in keywords):
        return blame(
            "The task has no loop.",
            Link("item is read outside a loop.", value.used_at),
            "Add a loop to the task.",
        )
    return None


def _misspelt(value: Value, cures: Sequence[Cure]) -> Answer | None:
    graph = value.graph
    present = [
        *({} if value.host is None else graph.variables(value.step, value.host)),
        value.task.loop_var or "",
    ]
    loaded = [site.name for site in elsewhere.sites(graph) if site.key]
    if not (
        near := misspelling.nearest(value.name, present) or misspelling.nearest(value.name, loaded)
    ):
        return None
    other = dataclasses.replace(value, name=near, path=())
    mentions, uses = graph.mentions(near), graph.mentions(value.name)
    defined_at = other.where or next(
        (site.where for site in elsewhere.sites(graph) if site.name == near), ""
    )
    is_unread = bool(defined_at) and (
        bool(elsewhere.unread(graph, near)) or mentions == [defined_at]
    )
    if is_unread and (len(uses) > 1 or misspelling.reads_better(graph, value.name, near)):
        return misspelling.in_the_definition(value.name, near, defined_at)
    if other.option and not mentions:
        return blame(
            f"The command line spells it {near}.", other.link, f"Write {value.name} there."
        )
    is_sure = not is_unread and len(uses) == 1 and Cure(value.name, "renamed", near) in cures
    defined = Link(f"{near} is set here.", defined_at) if defined_at else None
    return misspelling.in_the_use(
        value.name, near, value.used_at, defined, SHOWN if is_sure else LIKELY
    )


def _reasons(value: Value, cures: Sequence[Cure]) -> Iterator[Answer | None]:
    graph = value.graph
    yield _of_a_loop(value)
    setters = [*_setters(graph, value.name), *_loaders(graph, value.name)]
    setters = [each for each in setters if each.where != value.task.where]
    setters.sort(key=lambda each: _comes_later(graph, each, value))
    yield first(answer.guessed for each in setters if (answer := _not_set(value, each)))
    if fact := facts.fact_in(value):
        yield facts.missing(value, fact)
    # A slip beside the task's own variables is nearer than a definition for some other host.
    misspelt = _misspelt(value, cures)
    if misspelt and misspelt.origin and misspelt.origin.where != value.used_at:
        yield misspelt
    yield elsewhere.unreached(value)
    yield misspelt


def variable(value: Value, cures: Sequence[Cure] = ()) -> Answer:
    origin = Link(f"No file or task that Ansible has loaded sets {value.name}.", value.used_at)
    return first(_reasons(value, cures)) or blame(
        origin.text,
        origin,
        f"Set {value.name} in the inventory or the role's defaults, or use default().",
    )


def _misspelt_key(
    holder: Value, key: str, keys: Sequence[str], used_at: str, cures: Sequence[Cure]
) -> Answer | None:
    graph = holder.graph
    if not (near := misspelling.nearest(key, keys)):
        return None
    source = holder if holder.written else holder.source  # of a loop's item, its entry in the list
    defined = source.cut_to((*source.path, near))
    if source.written and not source.is_from_the_host:
        is_alone = len(graph.mentions(near)) == 1
        if is_alone and (
            len(graph.mentions(key)) > 1 or misspelling.reads_better(graph, key, near)
        ):
            return misspelling.in_the_definition(key, near, defined.where)
        return misspelling.in_the_use(key, near, used_at, defined.link)
    tried = any(cure.change == "renamed" and cure.detail == near for cure in cures)
    return misspelling.in_the_use(
        key, near, used_at, None, SHOWN if tried and holder.is_from_the_host else LIKELY
    ).via(holder.link)


def _in_a_result(holder: Value, key: Any, keys: Sequence[str], used_at: str) -> Answer | None:
    whole, use = (
        holder.raw if isinstance(holder.raw, dict) else {},
        Link(f"{key} is read here.", used_at),
    )
    if holder.is_registered and "results" in keys and not holder.path:
        reason = f"{holder.setter.replace('the task', 'The task')} has a loop, so {holder.name} has a list, results, with one result for each item."
        return blame(
            reason,
            use,
            f"Read {holder.name}.results[0].{key}, or loop over {holder.name}.results.",
            more=[holder.link],
        )
    inner = next(
        (k for k, v in whole.items() if isinstance(v, dict) and key in v and k != "invocation"),
        None,
    )
    if inner:
        reason = f"{key} is one level down, in {holder.label}.{inner}."
        return blame(
            reason,
            use,
            f"Write {holder.label}.{inner}.{key} {at_the_use(used_at)}.",
            more=[holder.link],
        )
    return None


def _not_a_mapping(holder: Value, key: Any, kind: str, used_at: str) -> Answer | None:
    if answer := types.empty(holder):
        return answer
    if kind == "string" and str(holder.raw).lstrip()[:1] in ("{", "["):
        return types.as_text(dataclasses.replace(holder, used_at=used_at), "mapping")
    if answer := precedence.overridden(holder) or precedence.replaced(holder, key, LIKELY):
        return answer
    if holder.is_from_the_host or holder.inputs:
        return None
    what = (
        f"a list of {len(holder.raw)}"
        if isinstance(holder.raw, list)
        else f"the {kind} {show(holder.raw)}"
    )
    return blame(
        f"{holder.label} is {what}, which has no {key}.",
        holder.link,
        f"Give it {key} at {holder.where or holder.option}, or change what {used_at or 'the expression'} reads.",
    )


def _key_reasons(missing: Value, evidence: Evidence) -> Iterator[Answer | None]:
    key, used_at, graph = missing.path[-1], missing.used_at, missing.graph
    whole = missing.source
    holder = whole.cut_to(whole.path[:-1]) if whole.path else missing.cut_to(missing.path[:-1])
    changes = {cure.change for cure in evidence.cures}
    certainty: Certainty = SHOWN if changes & {"merged", "beaten"} else LIKELY
    ways = holder.way_here

    def led(answer: Answer | None) -> Answer | None:
        return answer and answer.via(*ways)

    yield led(results.of_a_skipped_task(whole, SHOWN))
    yield led(results.of_a_hidden_failure(whole))
    if missing.name == "groups" and graph.run.inventory:
        near = misspelling.nearest(str(key), graph.run.inventory.groups)
        reason = f"The inventory has no group {key}. It has {listed([near] if near else graph.run.inventory.groups)}."
        yield blame(
            reason,
            Link(f"groups.{key} is read here.", used_at),
            f"Write {near} {at_the_use(used_at)}." if near else "Add the group to the inventory.",
        )
    if evidence.holder == "mapping":
        # A slip in an override also hides the key of what that replaces.
        slip = _misspelt_key(holder, str(key), evidence.keys, used_at, evidence.cures)
        yield led(slip) if slip and slip.origin and slip.origin.where != used_at else None
        yield led(precedence.replaced(holder, key, certainty))
        yield led(_in_a_result(holder, key, evidence.keys, used_at))
        yield led(slip)
    yield suspects.broken_result([holder])
    if evidence.holder != "mapping":
        yield led(_not_a_mapping(holder, key, evidence.holder, used_at))
    elif holder.written and not (holder.is_from_the_host or holder.alias):
        reason = f"{holder.where} sets {holder.label} with {listed(evidence.keys) or 'no keys'}, and without {key}."
        yield led(
            blame(
                reason,
                holder.link,
                f"Add {key} at {holder.where}, or use default() {at_the_use(used_at)}.",
            )
        )
    yield suspects.surprising([holder])
    has = (
        f"It has {listed(evidence.keys)}."
        if evidence.keys
        else f"It is {show(holder.raw)}."
        if holder.raw is not ABSENT
        else ""
    )
    yield led(
        Answer(
            f"{holder.label} comes from {holder.setter or 'the host'}. {has}".strip(),
            (holder.link,),
        )
    )


def explain(missing: Value, evidence: Evidence) -> Answer:
    if not missing.path:
        return variable(missing, evidence.cures)
    if fact := facts.fact_in(missing):
        return facts.missing(missing, fact) or Answer("")
    return first(_key_reasons(missing, evidence)) or Answer("")
