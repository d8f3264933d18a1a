"""Hooks on lookups, and on the filters that give another value each time."""

from __future__ import annotations

from typing import Any

from ..context import looking
from ..dispatch import tell
from ..events import PluginCall
from ..faults import intended
from . import reading
from .patching import hook, instance_hook

_RANDOM_FILTERS = ("random", "shuffle", "random_mac", "password_hash", "vault")


class LookupRefused(Exception):
    pass


@hook(
    "ansible.plugins.loader:lookup_loader.get",
    "stepping",
    "Hook each lookup, and refuse it where pbdebug only looks",
)
def _get_lookup(original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    if looking.active and str(name).removeprefix("ansible.builtin.") not in looking.allowed:
        looking.lookup = str(name)
        raise intended(LookupRefused(name))
    plugin = original(name, *args, **kwargs)
    if plugin is not None and not isinstance(plugin, type):
        plugin._pbdebug_name = str(name)
        _lookup.attach(plugin)
    return plugin


@instance_hook(
    "ansible.plugins.lookup:LookupBase.run",
    "tape",
    "Record and replay a lookup; see the names that `vars` reads",
)
def _lookup(original: Any, plugin: Any, terms: Any, *args: Any, **kwargs: Any) -> Any:
    _skip_stackwalk = True
    if plugin._pbdebug_name in ("vars", "ansible.builtin.vars", "ansible.legacy.vars"):
        reading.note_computed_names(terms, args[0] if args else kwargs.get("variables") or {})
    call = PluginCall(plugin._pbdebug_name, (terms,), kwargs)
    return tell.around_lookup(call, lambda: original(terms, *args, **kwargs))


@hook("ansible.plugins.loader:filter_loader.get", "tape", "Hook the filters that are random")
def _get_filter(original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    plugin, short = original(name, *args, **kwargs), str(name).rpartition(".")[2]
    if short in _RANDOM_FILTERS and getattr(plugin, "_function", None):
        plugin._pbdebug_name = short
        _filter.attach(plugin)
    return plugin


@instance_hook(
    "ansible.plugins:AnsibleJinja2Plugin._function", "tape", "Record and replay a random value"
)
def _filter(original: Any, plugin: Any, *args: Any, **kwargs: Any) -> Any:
    _skip_stackwalk = True
    call = PluginCall(plugin._pbdebug_name, args, kwargs)
    return tell.around_random_filter(call, lambda: original(*args, **kwargs))
