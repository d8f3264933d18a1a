"""Every definition of a variable, taken from Ansible's own merge of the layers of precedence."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ansible import context
from ansible.inventory.helpers import sort_groups

from .. import compat
from ..context import run
from ..describe import positions, sources, steps
from ..describe.variables import same
from ..events import Layer, Merge
from . import writers
from .writers import Writer

LOOP, ANSIBLES = "loop item", "set by Ansible"
_RENAMED = {"magic vars": ANSIBLES, "extra vars": "extra vars (-e)"}
_BESIDE = re.compile(r"/((?:group|host)_vars/[^/]+?)(?:\.ya?ml|\.json)?(?:/|$)")
_is_file = functools.cache(os.path.isfile)


class Found(NamedTuple):
    layer: str
    value: Any
    position: tuple[str, int] | None
    #: The task that has set it, if one has.
    writer: Writer | None = None


class Merges:
    """A worker inherits them, so it knows the layers behind its task's variables."""

    latest: Merge

    def __init__(self) -> None:
        #: By host, and by whether it is for a task and not for `hostvars`.
        self.by_host: dict[tuple[str, bool], Merge] = {}


def _files(*parts: str) -> Iterator[str]:
    return (path for path in list(run[sources.Files].loaded) if all(p in path for p in parts))


def _written(
    layer: str, name: str, value: Any, files: Iterable[str], owner: str = "", after: int = 0
) -> Found:
    position = positions.locate(name, value, files, owner, after)
    return Found(layer, value, position if position and _is_file(position[0]) else None)


def _in_node(layer: str, name: str, value: Any, node: Any) -> Found:
    path, line = steps.position(node)
    if not path:  # a block knows only its first key's place
        path, line = compat.position(getattr(node, "_ds", None)) or ("", 0)
    return _written(layer, name, value, [path], after=line)


def _in_files(layer: Layer, name: str, side: str) -> Iterator[Found]:
    """group_vars and host_vars arrive merged, but each file was seen as it was read."""
    holders = [(p, data) for p, data in layer.files if isinstance(data, dict) and name in data]
    for path, data in reversed(holders):
        beside = _BESIDE.findall(path)
        yield _written(f"{side} {beside[-1] if beside else 'vars'}", name, data[name], [path])
    if not holders:
        yield _written(f"{side} vars plugin", name, layer.data[name], ())


def _in_groups(layer: Layer, name: str, host: Any) -> Iterator[Found]:
    for group in reversed(sort_groups(host.get_groups())):
        if (group.name == "all") == ("'all_" in layer.name) and name in group.vars:
            files = positions.inventory_files()
            yield _written(
                f"inventory group {group.name}", name, group.vars[name], files, group.name
            )


def _in_task(name: str, task: Any) -> Iterator[Found]:
    node = task
    while node is not None:
        if name in (node.vars or ()):
            kind = "task" if node is task else "include" if hasattr(node, "action") else "block"
            yield _in_node(f"{kind} vars", name, node.vars[name], node)
        node = node._parent


def _in_roles(layer: Layer, name: str, merge: Merge) -> Iterator[Found]:
    """A role arrives merged with its dependencies."""
    kind = "defaults" if layer.name.endswith("defaults") else "vars"
    tops = [*merge.play.roles, *filter(None, [merge.task and merge.task._role])]
    found = []
    for role in (each for top in tops for each in (*top.get_all_dependencies(), top)):
        own = role._default_vars if kind == "defaults" else role._role_vars
        if own and name in own and own.keys() <= layer.data.keys():
            files = _files(f"{role._role_path}/{kind}/")
            found.append(_written(f"role {role.get_name()} {kind}", name, own[name], files))
    merged = layer.data[name]
    winners = [each for each in found if each.value is merged or same(each.value, merged)]
    # Otherwise it stands on the role's entry in the play.
    yield from winners[::-1] or [_in_node(f"role {kind}", name, merged, merge.play)]
    yield from reversed(found)


def _by_task(layer: str, kind: str, name: str, value: Any, host: Any) -> Found:
    writer = writers.of(host.name, kind, name)
    if writer is None:
        return Found(layer, value, None)
    if kind == "include_vars" and (found := _written(layer, name, value, writer.files)).position:
        return found._replace(writer=writer)
    return Found(layer, value, writer.position(name), writer)


def _in_layer(layer: Layer, name: str, merge: Merge) -> Iterable[Found]:
    title, value, host = layer.name, layer.data[name], merge.host
    if title.startswith("group vars") and "plugins" in title:
        return _in_files(layer, name, "playbook" if title.endswith("play'") else "inventory")
    if title.startswith("group vars"):
        return _in_groups(layer, name, host)
    if "host_vars" in title:
        return _in_files(layer, name, title.split()[0])
    if title.startswith("host vars") and writers.of(host.name, "add_host", name):
        return [_by_task("add_host", "add_host", name, value, host)]
    if title.startswith("host vars"):
        files = positions.inventory_files()
        return [_written(f"inventory host {host.name}", name, value, files, host.name)]
    if title == "task vars":
        return _in_task(name, merge.task)
    if title == "play vars":
        return [_in_node(title, name, value, merge.play)]
    if title.startswith("role '"):
        return _in_roles(layer, name, merge)
    if "vars_files" in title:
        quoted = "".join(re.findall(r"'(.*)'", title)[:1])
        return [_written(f"vars_files {quoted}", name, value, [p for p, _ in layer.files[-1:]])]
    if title in ("facts", "include_vars", "set_fact"):
        shown = "set_fact or register" if title == "set_fact" else title
        return [_by_task(shown, title, name, value, host)]
    if title == "extra vars":
        given = [text[1:] for text in context.CLIARGS["extra_vars"] if text.startswith("@")]
        return [_written(_RENAMED[title], name, value, map(os.path.abspath, given))]
    if title in ("role params", "include params"):
        return [_written(title, name, value, _files())]
    return [Found(_RENAMED.get(title, title), value, None)]


def of(name: str, merge: Merge) -> list[Found]:
    """The strongest first."""
    found: list[Found] = []
    for layer in reversed(merge.layers):
        for each in _in_layer(layer, name, merge) if name in layer.data else ():
            # One file can come in twice: a role's for the play and the task, or a shared group_vars.
            if not any(
                each.position == other.position and (each.position or each.layer == other.layer)
                for other in found
            ):
                found.append(each)
    return found
