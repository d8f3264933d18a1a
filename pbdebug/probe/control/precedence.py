"""`why`: every definition of a variable, taken from Ansible's own merge of the layers."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ansible import context
from ansible.inventory.helpers import sort_groups
from ansible.vars import manager as vars_manager
from ansible.vars.plugins import get_vars_from_inventory_sources, get_vars_from_path

from .. import compat
from ..describe import positions, sources, steps
from ..describe.variables import LEFT_OUT, learn_secrets, same
from ..patching import replaced
from ..protocol import Definition, Origin
from ..secrets import learning, values
from ..transport import link, no_side_effects
from . import overrides
from .state import Refusal, here, request

_RENAMED = {
    "set_fact": "set_fact or register",
    "magic vars": "set by Ansible",
    "extra vars": "extra vars (-e)",
}


class _Layer(NamedTuple):
    name: str
    data: Mapping[str, Any]
    #: Where to look for a value that does not know its own position.
    files: list[str]
    owner: str = ""
    after: int = 0


def _merged_layers(host: Any) -> list[tuple[str, Any]]:
    """Watch one `get_vars`: the frame that calls `combine_vars` holds each layer's name."""
    combine = vars_manager.combine_vars
    layers = []

    def watch(data: Any, new: Any, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1)
        if (
            caller.f_code.co_name == "_combine_and_track"
            and sys._getframe(2).f_code.co_name == "get_vars"
        ):
            layers.append((str(caller.f_locals["source"]), new))
        return combine(data, new, *args, **kwargs)

    with replaced(vars_manager, "combine_vars", watch):
        compat.variables_for(here.strategy, here.play, host, here.latest(here.task))
    return layers


def _files(*parts: str) -> list[str]:
    return [path for path in sources.loaded if all(part in path for part in parts)]


def _group_layers(entry: str, host: Any) -> Iterator[_Layer]:
    """Groups arrive merged, so take them apart as Ansible put them together."""
    groups = [
        group
        for group in sort_groups(host.get_groups())
        if (group.name == "all") == entry.startswith("all")
    ]
    loader, inventory = here.strategy._loader, here.strategy._inventory
    for group in groups:
        files = _files(f"group_vars/{group.name}")
        if entry.endswith("plugins_inventory"):
            data = get_vars_from_inventory_sources(loader, inventory._sources, [group], "task")
            yield _Layer(f"inventory group_vars/{group.name}", data, files, group.name)
        elif entry.endswith("plugins_play"):
            data = get_vars_from_path(loader, loader.get_basedir(), [group], "task")
            yield _Layer(f"playbook group_vars/{group.name}", data, files, group.name)
        else:
            yield _Layer(
                f"inventory group {group.name}",
                group.get_vars(),
                positions.inventory_files(),
                group.name,
            )


def _written_in(name: str, data: Any, node: Any) -> _Layer:
    path, line = steps.position(node)
    if not path:  # a block knows only its first key's place
        path, line = compat.position(getattr(node, "_ds", None)) or ("", 0)
    return _Layer(name, data, [path], after=line)


def _task_layers() -> Iterator[_Layer]:
    chain, node = [], here.task
    while node is not None:
        chain.append(node)
        node = node._parent
    for node in reversed(chain):
        kind = "task" if node is here.task else "include" if hasattr(node, "action") else "block"
        yield _written_in(f"{kind} vars", node.vars, node)


def _role_layers(kind: str, merged: Mapping[str, Any]) -> Iterator[_Layer]:
    """A role arrives merged with its dependencies, and without its name."""
    roles = [*here.play.roles, *filter(None, [here.task._role])]
    losing, winning = [], []
    for role in (each for top in roles for each in (*top.get_all_dependencies(), top)):
        own = role._default_vars if kind == "defaults" else role._role_vars
        if own and own.keys() <= merged.keys():
            layer = _Layer(
                f"role {role.get_name()} {kind}", own, _files(f"{role._role_path}/{kind}/")
            )
            losing.append(layer)
            winning.append(
                layer._replace(data={k: v for k, v in own.items() if same(v, merged[k])})
            )
    rest = merged.keys() - {name for layer in winning for name in layer.data}
    yield from (*losing, *winning)
    yield _Layer(
        f"role {kind}", {name: merged[name] for name in rest}, [steps.position(here.play)[0]]
    )


def _layers(host: Any) -> Iterator[_Layer]:
    for name, data in _merged_layers(host):
        quoted = "".join(re.findall(r"'(.*)'", name)[:1])
        if name.startswith("group vars"):
            yield from _group_layers(quoted, host)
        elif name == "task vars":
            yield from _task_layers()
        elif name == "play vars":
            yield _written_in(name, data, here.play)
        elif name.startswith("host vars"):
            yield _Layer(f"inventory host {quoted}", data, positions.inventory_files(), quoted)
        elif "host_vars" in name:
            yield _Layer(
                f"{name.split()[0]} host_vars/{quoted}", data, _files(f"host_vars/{quoted}"), quoted
            )
        elif name.startswith("role '"):
            yield from _role_layers("defaults" if name.endswith("defaults") else "vars", data)
        elif "vars_files" in name:
            yield _Layer(f"vars_files {quoted}", data, _files(os.path.basename(quoted)))
        elif name == "extra vars":
            given = [text[1:] for text in context.CLIARGS["extra_vars"] if text.startswith("@")]
            yield _Layer(_RENAMED[name], data, [os.path.abspath(path) for path in given])
        else:
            searched = name not in ("facts", "magic vars", "set_fact")
            yield _Layer(_RENAMED.get(name, name), data, list(sources.loaded) if searched else [])
    yield _Layer("set in the debugger", overrides.overrides_for(host.name), [])


def _set_by_task(name: str, host: Any) -> tuple[str, int] | None:
    for task in reversed(here.setters.get(name, ())):
        if (host.name, task._uuid) in here.queued and task is not here.task:
            path, line = steps.position(task)
            span = range(line, sources.last_line(path, line) + 1)
            word = re.compile(rf"\b{re.escape(name)}\b")
            text = sources.lines(path)
            return path, next(
                (n for n in span[1:] if n <= len(text) and word.search(text[n - 1])), line
            )
    return None


def _definitions(name: str, host: Any, layers: list[_Layer]) -> list[Definition]:
    found: list[Definition] = []
    for layer in reversed(layers):
        if name not in layer.data:
            continue
        value = layer.data[name]
        if layer.name == _RENAMED["set_fact"]:
            position = _set_by_task(name, host)
        elif layer.files:
            position = positions.locate(name, value, layer.files, layer.owner, layer.after)
        else:
            position = None
        if position and not os.path.isfile(position[0]):
            position = None
        where, shown = sources.where(position), values.variable(name, value)
        # One file can come in twice: a role's for the play and the task, or a shared group_vars.
        if not any(
            (row.value, row.where) == (shown, where) and (where or row.layer == layer.name)
            for row in found
        ):
            source = sources.send(position[0]) if position else ""
            line = position[1] if position else 0
            found.append(Definition(values.text(layer.name), shown, where, source, line, not found))
    return found


@request
def why(host: str, name: str, key: str) -> list[Origin]:
    with here.at(key):
        return _origins(host, name)


def _origins(host: str, name: str) -> list[Origin]:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise Refusal("`why` takes the name of one variable.")
    variables, real = here.variables_of(host), here.host(host)
    learn_secrets(real.name, variables)
    with no_side_effects():
        layers = list(_layers(real))
    if link.queue is not None:
        loop = {
            key: variables[key] for key in (variables.get("ansible_loop_var"),) if key in variables
        }
        layers.append(_Layer("loop item", loop, []))
    origins: list[Origin] = []
    pending = [(name, 0)]
    while pending:
        current, depth = pending.pop()
        if all(origin.name != current for origin in origins):
            origins.append(Origin(current, _definitions(current, real, layers), depth))
            if current in variables and current not in LEFT_OUT:
                pending += [
                    (used, depth + 1) for used in sorted(_used_by(variables[current]), reverse=True)
                ]
    return origins


def _used_by(value: Any) -> set[str]:
    return learning.names_in(value) - LEFT_OUT
