"""A fact that is not there."""

from __future__ import annotations

import re

from pbdebug.causes import absent, misspelling
from pbdebug.causes.answers import SHOWN, Answer, at_the_use, blame, name
from pbdebug.causes.documents import split
from pbdebug.causes.graph import Graph, play_of
from pbdebug.causes.values import Value
from pbdebug.model import Step
from pbdebug.model.causes import Link

#: Facts that `setup` does not gather, with the module that does.
_BY_ANOTHER_MODULE = {
    "packages": "package_facts",
    "services": "service_facts",
    "mount_points": "mount_facts",
}
_SUBSETS = {
    "network": r"default_ipv[46]|all_ipv[46]_addresses|interfaces|eth\d+|en\w+\d|lo",
    "hardware": r"mem\w+|swap\w+|processor\w*|mounts|devices|uptime_seconds|product_\w+|bios_\w+|lvm",
    "virtual": r"virtualization_\w+",
}
#: Those that every subset has.
_MINIMAL = (
    r"apparmor|architecture|(proc_)?cmdline|date_time|distribution\w*|dns|domain|env|fips|fqdn|hostname"
    r"|kernel\w*|local|lsb|machine\w*|nodename|os_family|pkg_mgr|python\w*|selinux\w*|service_mgr"
    r"|ssh_host_key_\w+|system\w*|user(space)?_\w+|(real|effective)_(user|group)_id"
)
_KNOWN = re.compile("|".join([_MINIMAL, *_SUBSETS.values()]))
_CONNECTION = re.compile(
    r"ansible_(?:host|port|user|connection|password|become\w*|ssh_\w+|python_interpreter|limit|loop\w*|failed_\w+)"
)


def fact_in(value: Value) -> str:
    """Its name without the prefix, or "" if it is none."""
    if value.name == "ansible_facts":
        return str(value.path[0]) if len(value.path) == 1 else ""
    is_fact = value.name.startswith("ansible_") and not (
        value.path or _CONNECTION.fullmatch(value.name)
    )
    return value.name.removeprefix("ansible_") if is_fact else ""


def _play_keyword(graph: Graph, play: str, keyword: str) -> str:
    path, line = split(play)
    field = graph.document(path).task(line).get(keyword)
    return f"{path}:{field.line}" if field else ""


def _not_gathered(value: Value) -> Answer:
    graph, host = value.graph, value.owner
    lead = f"No facts were gathered for {host}."
    for step in (
        each for each in graph.steps[: value.step] if each.module in ("gather_facts", "setup")
    ):
        answer = absent.not_run(graph, step, host) if value.whose else None
        if answer and answer.origin and not absent.is_outside_the_pattern(graph, step, host):
            return answer.after(lead).via(
                Link(f"{name(step)} would have gathered its facts.", step.where)
            )
    for each in graph.absences("limit"):
        if host in each.hosts:
            link = Link(
                f"{each.by} leaves {host} out of the play '{each.subject}'.", option="--limit"
            )
            return blame(
                f"{lead} {link.text}",
                link,
                "Run without --limit, or gather its facts with delegate_to and delegate_facts.",
                SHOWN,
            )
    for task in (
        each for each in graph.tasks if each.module in ("gather_facts", "setup") and each.path
    ):
        if (
            not value.whose
            and (answer := absent.not_run(graph, task, host))
            and answer.origin
            and not _is_later(value, task)
            and not absent.is_outside_the_pattern(graph, task, host)
        ):
            return answer.after(lead)
    plays = (
        [play_of(graph.steps[n]) for n in graph.steps_of(value.host, value.step + 1)]
        if value.host is not None
        else []
    )
    # A play that has neither facts nor tasks leaves no step.
    own, matched = split(play_of(value.task)), graph.absences("pattern")
    idle = [
        each.where
        for each in matched
        if host not in each.hosts and len(each.hosts) == each.host_count
    ]
    for play in reversed(
        plays or [each for each in idle if split(each)[0] == own[0] and split(each) < own]
    ):
        if off := _play_keyword(graph, play, "gather_facts"):
            origin = Link("This play has gather_facts off.", off)
            return blame(
                f"{lead} Its play has gather_facts off.",
                origin,
                f"Turn gather_facts on at {off}, or add a setup task.",
                SHOWN,
            )
    if plays:
        return Answer(
            f"{lead} The setting `gathering` may be explicit, or the play is not the first to name the host."
        )
    origin = Link(
        f"No play so far has run on {host}.",
        _play_keyword(graph, play_of(value.task), "hosts") or value.used_at,
    )
    return blame(
        f"{lead} hostvars has a host's facts only once a play has run on it.",
        origin,
        f"Add a play before this one that gathers the facts of {host}.",
    )


def _is_later(value: Value, task: Step) -> bool:
    return task.path == value.task.path and task.line > value.task.line


def missing(value: Value, fact: str) -> Answer | None:
    """A name may start with ansible_ and be no fact at all."""
    if _KNOWN.fullmatch(fact) or value.name == "ansible_facts":
        return _missing(value, fact)
    present = {} if value.host is None else value.graph.variables(value.step, value.host)
    if near := misspelling.nearest(value.name, present):
        return misspelling.in_the_use(value.name, near, value.used_at, None)
    answer = _missing(value, fact)
    return answer and answer.guessed


def _missing(value: Value, fact: str) -> Answer | None:
    graph = value.graph
    use = Link(f"{value.label} is read here.", value.used_at)
    if module := _BY_ANOTHER_MODULE.get(fact) or ("getent" if fact.startswith("getent_") else ""):
        for task in (
            each for each in graph.tasks if each.module == module and not _is_later(value, each)
        ):
            if answer := absent.not_run(graph, task, value.owner):
                return answer.after(f"That fact comes from {name(task)}, which did not run.")
        return blame(
            f"Gathering facts does not give {fact}. Only the module {module} does.",
            use,
            f"Run {module} before this task.",
        )
    own = [] if value.host is None else graph.steps_of(value.host, value.step)
    gathered = [
        n
        for n in own
        if graph.steps[n].module in ("gather_facts", "setup")
        and graph.status(n, value.host or 0) == "ok"
    ]
    known = (
        value.cut_to(()).whole
        if value.name == "ansible_facts"
        else graph.variables(value.step, value.host or 0)
    )
    if not gathered:
        return _not_gathered(value)
    facts = {
        key.removeprefix("ansible_")
        for r in graph.results(gathered[-1], value.host or 0)
        for key in r.get("ansible_facts") or ()
    }
    step = graph.steps[gathered[-1]]
    if "delegate_to" in graph.keywords(step) and "delegate_facts" in graph.keywords(step):
        return _not_gathered(value)
    if fact in facts and value.name not in known:
        reason = f"The fact is there as ansible_facts.{fact}, but inject_facts_as_vars is off."
        return blame(reason, use, f"Write ansible_facts.{fact} {at_the_use(value.used_at)}.")
    if fact.removeprefix("ansible_") in facts:
        reason = "Inside ansible_facts, a fact's name has no ansible_ in front."
        return blame(
            reason,
            use,
            f"Write ansible_facts.{fact.removeprefix('ansible_')} {at_the_use(value.used_at)}.",
        )
    if near := misspelling.nearest(fact, facts):
        prefix = "" if value.name == "ansible_facts" else "ansible_"
        return misspelling.in_the_use(prefix + fact, prefix + near, value.used_at, None)
    narrowed = graph.arguments(step).get("gather_subset") or graph.arguments(step).get("filter")
    where = (
        f"{step.path}:{narrowed.line}"
        if narrowed
        else _play_keyword(graph, play_of(step), "gather_subset")
    )
    subset = next((each for each, names in _SUBSETS.items() if re.fullmatch(names, fact)), "")
    if where and (subset or "filter" in graph.arguments(step)):
        origin = Link("Only some of the facts are gathered.", where)
        return blame(
            f"The gather_subset or filter at {where} leaves out the fact {fact}.",
            origin,
            f"Add {subset or fact} there.",
        )
    return Answer(f"{value.owner} did not report the fact {fact} when its facts were gathered.")
