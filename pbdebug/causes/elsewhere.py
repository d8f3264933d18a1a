"""Definitions of a name that do not reach the task: in files that nothing loads, or for other hosts, plays and roles."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from pbdebug.causes import misspelling
from pbdebug.causes.answers import Answer, blame, first, listed
from pbdebug.causes.documents import Key, split
from pbdebug.causes.graph import Graph, play_of, role_of
from pbdebug.causes.values import Value
from pbdebug.model.causes import Link

_BESIDE = re.compile(r"(?:^|/)(group|host)_vars/([^/]+?)(?:\.(?:ya?ml|json))?(?:/|$)")
_IN_A_ROLE = re.compile(r"(?:^|/)([^/]+)/(defaults|vars)/([^/]+)")


class Site(NamedTuple):
    """A line that sets a variable."""

    name: str
    where: str
    #: None in a file that has not been loaded.
    key: Key | None

    @property
    def path(self) -> str:
        return split(self.where)[0]


def _sets_a_variable(key: Key, is_list: bool, is_inventory: bool) -> bool:
    if is_list:
        return key.parents[-1:] == ("vars",)
    if is_inventory:
        return key.parents[-1:] == ("vars",) or key.parents[-2:-1] == ("hosts",)
    return not key.parents


@functools.lru_cache(1)
def sites(graph: Graph) -> list[Site]:
    found = []
    for path in (each for each in graph.paths if not each.endswith(".j2")):
        document = graph.document(path)
        is_inventory = _is_inventory(graph, path)
        for key in document.keys if document.is_yaml or is_inventory else ():
            if not document.is_yaml or _sets_a_variable(key, document.is_list, is_inventory):
                found.append(Site(key.name, f"{path}:{key.field.line}", key))
    unloaded = (each for each in graph.absences("variables") if each.subject not in graph.paths)
    return found + [
        Site(name, f"{each.subject}:{line}", None) for each in unloaded for name, line in each.names
    ]


def _is_inventory(graph: Graph, path: str) -> bool:
    whole = os.path.normpath(os.path.join(graph.run.directory, path))
    given = graph.run.inventory.sources if graph.run.inventory else ()
    return any(os.path.normpath(each) in (whole, os.path.dirname(whole)) for each in given)


def _groups_of(value: Value) -> list[str]:
    known = {} if value.host is None else value.graph.variables(value.step, value.host)
    return list(map(str, known.get("group_names") or ()))


def _for_a_group_or_host(value: Value, site: Site, kind: str, name: str) -> Answer | None:
    own, inventory = _groups_of(value), value.graph.run.inventory
    origin = Link(f"{value.name} is set for the {kind} {name}.", site.where)
    every = (inventory.groups if kind == "group" else inventory.hosts) if inventory else ()
    mine = f"{value.owner} is in {listed(own)}" if own else f"{value.owner} is in no group"
    if name not in every and name not in ("all", value.owner):
        folder = f"{kind}_vars/{name}"
        like = misspelling.nearest(name, every) or (
            value.owner if kind == "host" else next(iter(own), "all")
        )
        reason = f"{value.name} is set in {site.path}, which is never loaded: the inventory has no {kind} {name}."
        reason += f" {mine}." if kind == "group" else f" The host's name there is {value.owner}."
        return blame(
            reason, origin, f"Rename {folder} to {kind}_vars/{like}, or the {kind} to {name}."
        )
    if name not in (*own, "all", value.owner):
        reason = f"{site.where} sets {value.name} only for the {kind} {name}" + (
            f", and {value.owner} is not in that group."
            if kind == "group"
            else f", not for {value.owner}."
        )
        return blame(
            reason,
            origin,
            f"Set it for {value.owner} too"
            + (f", or put {value.owner} in the group {name}." if kind == "group" else "."),
        )
    return None


def _not_loaded(value: Value, site: Site) -> Answer:
    why = next((each.by for each in value.graph.absences("file") if each.subject == site.path), "")
    fix = "Load it with vars_files or include_vars."
    if _BESIDE.search(site.path) and not why:
        why = "Ansible reads group_vars and host_vars only beside the inventory that is in use, and beside the playbook"
        fix = "Move the folder there, or give the inventory that it belongs to with -i."
    elif _BESIDE.search(site.path):
        fix = "Rename the file, or move its variables into the one that is read."
    elif folder := next(
        filter(
            None,
            (
                misspelling.nearest(p, ("group_vars", "host_vars", "defaults", "vars"))
                for p in site.path.split("/")[:-1]
                if p != "vars"
            ),
        ),
        None,
    ):
        why, fix = f"Ansible looks for a folder named {folder}", f"Rename the folder to {folder}."
    elif (role := _IN_A_ROLE.search(site.path)) and not role[3].startswith("main"):
        why = f"of a role's {role[2]}/, Ansible loads only main.yml by itself"
    elif role:
        why, fix = (
            f"the role {role[1]} is not in this run",
            "Add that role to the play, or set the variable in the inventory.",
        )
    reason = f"{value.name} is set in {site.path}, which is never loaded: {why or 'nothing in this run includes it'}."
    return blame(
        reason, Link(f"This sets {value.name}, and Ansible has not read it.", site.where), fix
    )


def _out_of_scope(value: Value, site: Site) -> Answer | None:
    graph, task, key = value.graph, value.task, site.key
    assert key
    origin, document = Link(f"{value.name} is set here.", site.where), graph.document(site.path)
    wider = "Set it in group_vars, or with set_fact."
    if value.whose and not _BESIDE.search(site.path) and not _is_inventory(graph, site.path):
        use = Link("It is read through hostvars.", value.used_at)
        return blame(
            f"{site.where} sets {value.name}, but hostvars holds no variables of plays or roles.",
            origin,
            wider,
            more=[use],
        )
    if document.is_list:
        holder = document.around(key.field.line)[-1]
        what = (
            "another play"
            if "hosts" in holder
            else "a block"
            if "block" in holder
            else "one task or role"
        )
        return blame(
            f"{site.where} sets {value.name} only for {what}. Its vars end with it.", origin, wider
        )
    if (role := _IN_A_ROLE.search(site.path)) and role[1] != role_of(task):
        mine = (
            each
            for each in graph.tasks
            if each.module == "include_role" and play_of(each) == play_of(task)
        )
        for include in mine:
            if role[1] in (
                text for field in graph.arguments(include).values() for _, text in field.texts()
            ):
                reason = f"{site.where} sets {value.name}, but include_role keeps the variables of {role[1]} private to that role."
                return blame(
                    reason,
                    Link("This includes the role without public: true.", graph.call_at(include)),
                    "Add public: true, or use import_role.",
                    more=[origin],
                )
        return blame(
            f"{site.where} sets {value.name} in the role {role[1]}, which is not in this play.",
            origin,
            wider,
        )
    if _is_inventory(graph, site.path):
        parents = key.parents
        kind, name = ("group", parents[-2]) if parents[-1] == "vars" else ("host", parents[-1])
        return _for_a_group_or_host(value, site, *((kind, name) if name else ("group", parents[0])))
    return blame(
        f"{site.path} sets {value.name}, but it is not loaded for this play and host by then.",
        origin,
        "Load the file here too, or move the variable to group_vars.",
    )


def _indented(value: Value) -> Iterator[Answer]:
    for path in value.graph.paths:
        document = value.graph.document(path)
        for key in (
            document.keys if document.is_yaml and not _is_inventory(value.graph, path) else ()
        ):
            is_nested = (
                len(key.parents) == 1 if not document.is_list else key.parents[-2:-1] == ("vars",)
            )
            if key.name == value.name and is_nested and key.parents[-1]:
                where, above = f"{path}:{key.field.line}", key.parents[-1]
                reason = f"{where} has {value.name} indented under {above}, so it is {above}.{value.name}."
                yield blame(
                    reason,
                    Link(f"This sets {above}.{value.name}.", where),
                    f"Remove the indentation, or read {above}.{value.name}.",
                )


def _explain(value: Value, site: Site) -> Answer | None:
    beside = _BESIDE.search(site.path)
    if beside and (answer := _for_a_group_or_host(value, site, beside[1], beside[2])):
        return answer
    return _not_loaded(value, site) if site.key is None else _out_of_scope(value, site)


def unreached(value: Value, only_mistakes: bool = False) -> Answer | None:
    """`only_mistakes` is for a variable that has a value: a file for another group or role is then no surprise."""
    graph, used = value.graph, {place.where for place in value.places}
    own = [site for site in sites(graph) if site.name == value.name and site.where not in used]
    strays = {each.subject for each in graph.absences("file") if _BESIDE.search(each.subject)}
    own.sort(key=lambda site: (site.path not in strays, site.key is None, len(site.path)))
    if only_mistakes:
        return first(_explain(value, site) for site in own if site.path in strays)
    return first(_explain(value, site) for site in own) or first(_indented(value))


def unread(graph: Graph, name: str) -> list[Site]:
    """Its definitions, if no recorded file does more with the name than set it."""
    own = [site for site in sites(graph) if site.name == name]
    return own if set(graph.mentions(name)) <= {site.where for site in own} else []


def misspelt_override(value: Value) -> Answer | None:
    """A default that stands, beside a definition of nearly its name that nothing reads."""
    graph = value.graph
    present = {} if value.host is None else graph.variables(value.step, value.host)
    near = misspelling.nearest(
        value.name, (name for name in present if not name.startswith("ansible_"))
    )
    found = [site for site in unread(graph, near) if site.key] if near else []
    if not near or (value.places and not value.layer.endswith((" defaults", "/all", " all"))):
        return None
    if found:
        return misspelling.in_the_definition(value.name, near, found[-1].where).via(value.link)
    if any(f"{near}=" in word for word in graph.run.arguments) and not graph.mentions(near):
        option = Link(
            f"This sets {near}, which nothing reads.", option=graph.option("--extra-vars", "-e")
        )
        return blame(
            f"The command line spells it {near}.", option, f"Write {value.name} there."
        ).via(value.link)
    return None
