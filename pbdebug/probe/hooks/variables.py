"""Hooks on how Ansible merges variables, and on the tasks that set them."""

from __future__ import annotations

import sys
import threading
from typing import Any, Callable

from .. import compat
from ..context import run
from ..dispatch import tell
from ..events import Layer, Merge, Write
from .patching import hook
from .strategy import Processing

_MANAGER = "ansible.vars.manager:VariableManager"
_INVENTORY = "ansible.inventory.manager:InventoryManager"
_WRITER = "Know which task has set a variable or group"


class _Merging(threading.local):
    merge: Merge | None = None
    #: The files that have been read since the last layer.
    files: list[tuple[str, Any]]


merging = _Merging()


@hook(_MANAGER + ".get_vars", "stepping", "Apply `set`; keep the layers of precedence")
def _get_vars(
    original: Any,
    manager: Any,
    play: Any = None,
    host: Any = None,
    task: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    outer = (merging.merge, getattr(merging, "files", []))
    merge = merging.merge = Merge(play, host, task)
    merging.files = []
    try:
        merge.variables = original(manager, play, host, task, *args, **kwargs)
    finally:
        merging.merge, merging.files = outer
    tell.variables_merged(merge)
    return merge.variables


@hook("ansible.vars.manager:combine_vars", "data flow", "See each layer of precedence", kind="bare")
def _combine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Bare, as it is called for every layer of every host. Its caller holds the layer's name."""

    def combine(data: Any, new: Any, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1)
        if (
            merging.merge
            and caller.f_code.co_name == "_combine_and_track"
            and sys._getframe(2).f_code.co_name == "get_vars"
        ):
            name = str(caller.f_locals.get("source"))
            merging.merge.layers.append(Layer(name, new, merging.files))
            merging.files = []
        return function(data, new, *args, **kwargs)

    return combine


def _wrote(kind: Any, host: Any, names: Any) -> None:
    if names and run.in_main:
        raw = run[Processing].raw
        result = None if raw is None else compat.Result(raw)
        tell.variables_written(Write(kind, str(host), list(map(str, names)), result))


@hook(_MANAGER + ".set_nonpersistent_facts", "stepping", _WRITER)
def _set_fact(original: Any, manager: Any, host: Any, facts: Any) -> Any:
    answer = original(manager, host, facts)
    _wrote("set_fact", host, facts)
    return answer


@hook(_MANAGER + ".set_host_facts", "data flow", _WRITER)
def _set_facts(original: Any, manager: Any, host: Any, facts: Any) -> Any:
    answer = original(manager, host, facts)
    _wrote("facts", host, facts)
    return answer


@hook(_MANAGER + ".set_host_variable", "data flow", _WRITER)
def _include_var(original: Any, manager: Any, host: Any, varname: Any, value: Any) -> Any:
    answer = original(manager, host, varname, value)
    _wrote("include_vars", host, [varname])
    return answer


@hook(_INVENTORY + ".add_dynamic_host", "data flow", _WRITER)
def _add_host(original: Any, inventory: Any, host_info: Any, *args: Any, **kwargs: Any) -> Any:
    answer = original(inventory, host_info, *args, **kwargs)
    name, variables, groups = compat.added_host(host_info)
    _wrote("add_host", name, variables)
    _wrote("groups", name, ["all", *groups])
    return answer


@hook(_INVENTORY + ".add_dynamic_group", "data flow", _WRITER)
def _group_by(original: Any, inventory: Any, *args: Any, **kwargs: Any) -> Any:
    answer = original(inventory, *args, **kwargs)
    _wrote("groups", *compat.added_groups(*args[:2]))
    return answer
