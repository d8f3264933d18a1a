"""Why a task reports a change, perhaps on every run."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pbdebug.causes.answers import SHOWN, Answer, blame, brief, first, name, show
from pbdebug.causes.documents import Field, split
from pbdebug.causes.graph import Graph
from pbdebug.causes.values import Value, read_by, upstream
from pbdebug.model.causes import Link
from pbdebug.probe import jinja

_COMMANDS = ("command", "shell", "raw", "script")
_WHOLE_FILE = ("copy", "template", "assemble", "get_url")
_MOVING_FACTS = re.compile(r"date_time|uptime_seconds|memfree_mb|memory_mb|loadavg")
_SETTINGS = ("state", "mode", "owner", "group", "groups", "shell", "value", "src", "enabled")


class Before(NamedTuple):
    """The latest earlier run that has the task on the host."""

    #: The places of the tasks that changed the host in it.
    changed: set[str]
    sent: list[dict[str, Any]]


def _before(graph: Graph, step: int, host: int) -> Before | None:
    for history in itertools.islice(graph.history.earlier_runs(), 3):
        earlier = Graph(history)
        number = earlier.summary.host_number(graph.hosts[host])
        own = earlier.steps_of(number) if number is not None else []
        same = [n for n in own if earlier.steps[n].identity == graph.steps[step].identity]
        if same and number is not None:
            changed = {
                earlier.steps[n].where for n in own if earlier.status(n, number) == "changed"
            }
            return Before(changed, earlier.sent(same[0], number))
    return None


def _by_its_nature(graph: Graph, step: int, host: int) -> Iterator[Answer]:
    task, keywords = graph.steps[step], graph.keywords(graph.steps[step])
    sent = next(iter(graph.sent(step, host)), {})

    def at(key: str, text: str) -> Link:
        return Link(text, graph.keyword_at(task, key))

    if "changed_when" in keywords:
        text = " and ".join(text for _, text in keywords["changed_when"].texts())
        origin = at("changed_when", f"changed_when: {brief(text, 80)} is true.")
        yield blame(
            f"Its {origin.text}",
            origin,
            "Make it true only when the task has changed something.",
            SHOWN,
        )
    if task.module in _COMMANDS and "creates" in sent:
        origin = at("creates", f"{sent['creates']} was not there before the task.")
        yield blame(
            f"The command runs while {sent['creates']} does not exist.",
            origin,
            "If it runs every time, name a file that it really makes.",
        )
    if task.module in _COMMANDS:
        origin = Link(f"{task.module} has no changed_when.", graph.call_at(task))
        yield blame(
            f"{task.module} cannot know what it has done, so it reports a change every time.",
            origin,
            "Add changed_when or creates, or use a module.",
            SHOWN,
        )
    if (
        sent.get("state") in ("touch", "restarted", "reloaded")
        and sent.get("modification_time") != "preserve"
    ):
        origin = at("state", f"state is {sent['state']}.")
        fix = (
            "Set modification_time and access_time to preserve."
            if sent["state"] == "touch"
            else "Use state: started, and restart in a handler."
        )
        yield blame(f"state: {sent['state']} acts every time.", origin, fix, SHOWN)
    pattern, line = sent.get("regexp") or sent.get("regex"), sent.get("line")
    with contextlib.suppress(re.error):
        if (
            task.module == "replace"
            and pattern
            and re.search(str(pattern), str(sent.get("replace", "")), re.MULTILINE)
        ):
            origin = at("regexp", "The regexp matches its own replacement.")
            yield blame(
                "The replacement matches the regexp again, so each run replaces once more.",
                origin,
                "Anchor the regexp so that it does not match the result.",
            )
        if task.module == "lineinfile" and line and "\n" in str(line).strip():
            yield blame(
                "line holds several lines, so lineinfile never finds it and adds it again.",
                at("line", "line has a line break."),
                "Use blockinfile.",
            )


def _line_of(graph: Graph, step: int, host: int, function: str) -> tuple[str, list[Link]]:
    """Where the task, its template or one of its variables calls it."""
    task = graph.steps[step]
    values = list(upstream(read_by(graph, step, host)))
    source = graph.arguments(task).get("src")
    files = [
        path
        for path in graph.paths
        if source and source.text and path.endswith(os.path.basename(source.text))
    ]
    for path in dict.fromkeys(
        [
            *files,
            *(
                split(each.used_at)[0]
                for each in values
                if each.used_at.endswith(".j2", 0, each.used_at.rfind(":"))
            ),
        ]
    ):
        for called, line, given in jinja.calls("\n".join(graph.document(path).lines)):
            if _moves(called, given, function):
                return f"{path}:{line}", []
    call = graph.call(task)
    written: list[tuple[str, Field | None, list[Link]]] = [(task.path, call, [])] + [
        (split(v.where)[0], v.written, v.way_here) for v in values
    ]
    for path, field, way in written:
        for line, text in field.texts() if field else ():
            if any(_moves(called, given, function) for called, _, given in jinja.calls(text)):
                return f"{path}:{line}", way
    return "", []


def _moves(called: str, given: int, function: str) -> bool:
    unseeded = {"password_hash": 1, "random": 0, "shuffle": 0, "strftime": 0}
    return called == function and given <= unseeded.get(function, given)


def _moving_value(graph: Graph, step: int, host: int, before: Before | None) -> Iterator[Answer]:
    fix = "Leave it out, or make the value stable."
    for value in upstream(read_by(graph, step, host)):
        if value.name.startswith("ansible_") and _MOVING_FACTS.search(value.label):
            origin = Link(f"{value.label} is read here.", value.used_at)
            yield blame(
                f"What it writes holds {value.label}, which is different in every run.", origin, fix
            ).via(*value.way_here)
    for function, what in (
        ("now", "the time, from now()"),
        ("strftime", "the time, from strftime"),
        ("random", "a random value with no seed"),
        ("shuffle", "a list that is shuffled with no seed"),
        ("password_hash", "a password hash with a random salt"),
    ):
        where, way = _line_of(graph, step, host, function)
        if where:
            cure = (
                "Give password_hash a fixed salt, or set update_password: on_create."
                if "hash" in function
                else fix
            )
            yield blame(
                f"What it writes holds {what}, which is different in every run.",
                Link(f"{function} is used here.", where),
                cure,
            ).via(*way)
    if before and before.sent and (now := graph.sent(step, host)) != before.sent:
        yield from _differs(graph, step, host, before.sent[0], now[0] if now else {})


def _differs(
    graph: Graph, step: int, host: int, then: dict[str, Any], now: dict[str, Any]
) -> Iterator[Answer]:
    for key in (each for each in now if then.get(each) != now[each] and each != "(diff)"):
        lines = [
            line
            for line in str(now[key]).splitlines()
            if line not in str(then.get(key)).splitlines()
        ]
        reason = f"Its {key.strip('()')} is not the same as in the run before."
        new, old = "\n".join(lines), str(then.get(key))
        moved = [
            v
            for v in upstream(read_by(graph, step, host))
            if isinstance(v.rendered, str | int | float)
            and str(v.rendered) in new
            and str(v.rendered) not in old
        ]
        if moved:
            value: Value = moved[-1]
            yield blame(
                f"{reason} {value.label} is now {show(value.rendered)}.",
                value.link,
                "If it changes with every run, leave it out or make it stable.",
            ).via(*value.way_here)
        for function in ("lookup", "query", "difference", "union", "intersect"):
            where, way = _line_of(graph, step, host, function)
            if where:
                why = (
                    "gives another value each time"
                    if function in ("lookup", "query")
                    else "gives its items in any order"
                )
                yield blame(
                    f"{reason} {function} {why}.",
                    Link(f"{function} is used here.", where),
                    "Make the value stable, as with | sort.",
                ).via(*way)
        yield Answer(reason, certainty=SHOWN)


def _fights(graph: Graph, step: int, host: int, before: Before | None) -> Iterator[Answer]:
    task, own = graph.steps[step], graph.sent(step, host)
    paths = {
        os.path.normpath(each.path) for each in graph.flow(step, host).paths if each.how == "write"
    }
    others = [n for n in graph.steps_of(host) if n != step and graph.status(n, host) == "changed"]
    for number in sorted(others, key=lambda each: (each < step, abs(each - step))):
        other, theirs = graph.steps[number], graph.sent(number, host)
        named = {
            os.path.normpath(each.path)
            for each in graph.flow(number, host).paths
            if each.how != "read"
        }
        reaches = any(
            each.get("recurse") or each.get("state") == "absent" for each in (*own, *theirs)
        )
        shared = paths & named or {
            p
            for p in paths
            for q in named
            if reaches and (p.startswith(q + "/") or q.startswith(p + "/"))
        }
        if not shared and other.module == task.module:
            shared = {
                str(a["name"])
                for a in own
                for b in theirs
                if "name" in a and a["name"] == b.get("name")
            }
        differs = any(
            a[k] != b[k]
            for a in own
            for b in theirs
            for k in _SETTINGS
            if k in a and k in b and (k != "state" or "absent" in (a[k], b[k]) or not paths)
        )
        earlier = task if step < number else other
        both_again = before is not None and {task.where, other.where} <= before.changed
        if shared and (
            both_again
            or differs
            or (earlier.module in _WHOLE_FILE and other.module not in _COMMANDS)
        ):
            subject = min(shared)
            again = " Both changed in the run before, too." if both_again else ""
            reason = f"{name(other)} changes {subject} too, so each undoes the other on every run.{again}"
            origin = Link(f"{name(other)} also changes {subject}.", other.where)
            yield blame(reason, origin, f"Let one task manage {os.path.basename(subject)}.")


def explain(graph: Graph, step: int, host: int) -> Answer:
    before = _before(graph, step, host)
    answer = first(
        itertools.chain(
            _by_its_nature(graph, step, host),
            _fights(graph, step, host, before),
            _moving_value(graph, step, host, before),
        )
    )
    if answer:
        return answer
    if before is None:
        return Answer(
            "The host was not yet as the task wants it. There is no earlier recording to tell whether it changes every time."
        )
    if graph.steps[step].where in before.changed:
        return Answer(
            "It changed in the run before too, with the same arguments. Something outside this playbook may undo the change between runs."
        )
    return Answer(
        "It did not change in the run before, and its arguments are the same. So the host has been changed since."
    )
