"""A task that --tags or --skip-tags has left out."""

from __future__ import annotations

from pbdebug.causes import misspelling
from pbdebug.causes.answers import SHOWN, Answer, blame, listed, name
from pbdebug.causes.documents import split
from pbdebug.causes.graph import Graph
from pbdebug.model import Step
from pbdebug.model.causes import Link


def _tagged_at(graph: Graph, task: Step, tag: str) -> str:
    """The line on the task, or on a block or import above it, that gives it the tag."""
    for where in (task.where, *(frame.where for frame in reversed(task.stack))):
        path, line = split(where)
        for fields in reversed(graph.document(path).around(line)):
            if "tags" in fields and any(tag in text for _, text in fields["tags"].texts()):
                return f"{path}:{fields['tags'].line}"
    return task.where


def _not_passed_on(graph: Graph, task: Step, wanted: set[str]) -> Answer | None:
    for frame in reversed(task.stack):
        include = next(
            (
                each
                for each in graph.tasks
                if each.where == frame.where and "include" in each.module
            ),
            None,
        )
        if include and (tags := wanted.intersection(include.tags)):
            static = include.module.replace("include", "import")
            reason = f"The tag {listed(sorted(tags))} is on the {include.module} at {include.where}, and the tasks inside do not inherit it."
            origin = Link(f"{include.module} does not pass its tags on.", graph.call_at(include))
            return blame(
                reason,
                origin,
                f"Use {static}, or give the include apply: {{tags: {min(tags)}}}.",
                SHOWN,
            )
    return None


def left_out(graph: Graph, task: Step) -> Answer | None:
    absence = next((each for each in graph.absences("tags") if each.where == task.where), None)
    if absence is None:
        return None
    option, _, given = absence.by.partition(" ")
    wanted, has = set(given.split(",")), f"the tags {listed(task.tags)}" if task.tags else "no tag"
    own = Link(f"{name(task)} has {has}.", task.where)
    if option == "the":
        origin = Link(f"{name(task)} has the tag never.", _tagged_at(graph, task, "never"))
        return blame(
            f"{name(task)} has the tag never, so it runs only if one of its tags is asked for.",
            origin,
            "Remove the tag, or name another of its tags with --tags.",
            SHOWN,
        )
    by = Link(f"{absence.by} leaves it out.", option=option)
    if option == "--skip-tags":
        inherited = Link(f"{name(task)} has the tag {given}.", _tagged_at(graph, task, min(wanted)))
        return blame(
            f"{absence.by} leaves out {name(task)}.",
            by,
            "Do not skip that tag, or take it off the task.",
            SHOWN,
        ).via(inherited)
    if answer := _not_passed_on(graph, task, wanted):
        return answer.via(
            own._replace(text=f"{name(task)} has {has}, so {absence.by} leaves it out.")
        )
    for tag in task.tags:
        if near := misspelling.nearest(tag, wanted):
            if any(near in each.tags for each in graph.tasks):
                origin = Link(f"Its tag is spelled {tag}.", _tagged_at(graph, task, tag))
                return blame(
                    f"{name(task)} has the tag {tag}, and the run asks for {near}.",
                    origin,
                    f"Write {near} at {origin.where}.",
                )
            return blame(
                f"{absence.by} names {near}, and the tag is spelled {tag}.",
                by,
                f"Give --tags {tag}.",
            ).via(own)
    reason = f"{absence.by} leaves out {name(task)}, which has {has}."
    if "include" in task.module:
        reason += " An include that is left out is not read, whatever tags its tasks have."
    return blame(
        reason, own, f"Give it the tag {min(wanted)} or always, or run without --tags.", SHOWN, [by]
    )
