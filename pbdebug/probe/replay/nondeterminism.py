"""Cuts in at the lookups and filters that could have an effect, or give another value next time."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable

from ansible.errors import AnsibleError

from ..engines.observe import tracing
from ..patching import hook, intended
from ..protocol import RecordedItem
from ..secrets import values
from ..transport import READING, link, looking
from . import actions, sent, task_replay
from .item_replay import FILTER, Draw, ItemReplay, offline

_RANDOM = ("random", "shuffle", "random_mac", "password_hash", "vault")
#: These give more of a secret than the task uses, so what they give is never kept in clear.
_STORES = re.compile(
    r"vault|secret|pass|keyring|keepass|ssm|conjur|sops|bitwarden|cyberark|credstash|\b[dt]s[sv]$|infisical"
)
_ALWAYS_RUN = READING | {
    "inventory_hostnames",
    "ini",
    "csvfile",
    "unvault",
    "filetree",
    "flattened",
    "cartesian",
    "merge_variables",
}


class _State:
    #: While connection settings are rendered. Their lookups fetch passwords, and always run.
    connecting = False
    drawn = 0


_state = _State()


def _draw(name: str, given: Any, kind: Draw, run: Callable[[], Any]) -> Any:
    _skip_stackwalk = True
    trace = tracing.current
    connecting = _state.connecting or (trace and (trace.predicted or trace.within))
    if looking.active or connecting or actions.is_inside() or link.settings["tape"] == "off":
        return run()
    try:
        terms = values.plain(
            [each for each in given if isinstance(each, (str, int, float, list, dict))], reveal=True
        )
    except Exception:  # one is undefined, and Ansible will say so
        return run()
    if link.is_main:
        return _in_main(name, terms, kind, run)
    return (
        task_replay.current.item_replay.draw(name, terms, kind, run)
        if task_replay.current
        else run()
    )


def _in_main(name: str, terms: Any, kind: Draw, run: Callable[[], Any]) -> Any:
    """For host patterns, names and includes. These belong to no one task, so they come back in order."""
    item_replay, recorded = (
        ItemReplay(_state.drawn, None, lambda *_: "run"),
        link.settings["nondeterminism"],
    )
    _state.drawn += 1
    old = next((d for d in recorded if d[0] == name and sent.alike(d[1], terms)), None)
    if old and old[2]:
        recorded.remove(old)
        item_replay.follow(RecordedItem(0, None, "ok", None, None, [old], None, False, None))
    elif offline() and kind != "random" and not name.startswith(FILTER):
        raise intended(AnsibleError(f"--replay: the recording does not hold lookup('{name}')."))
    value = item_replay.draw(name, terms, kind, run)
    if take := item_replay.take("ok", None, False):
        link.send({"t": "take", "key": "", "host": "", "take": take})
    return value


@hook("ansible.plugins.loader:lookup_loader.get", "tape")
def _lookup(original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    plugin, short = original(name, *args, **kwargs), str(name).rpartition(".")[2]
    if plugin is None or isinstance(plugin, type) or short in _ALWAYS_RUN:
        return plugin
    run = plugin.run
    kind: Draw = (
        "store" if _STORES.search(str(name)) else "random" if short == "random_choice" else "lookup"
    )

    def drawing(terms: Any, *args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True
        return _draw(short, [terms], kind, lambda: run(terms, *args, **kwargs))

    plugin.run = drawing
    return plugin


@hook("ansible.plugins.loader:filter_loader.get", "tape")
def _filter(original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    plugin, short = original(name, *args, **kwargs), str(name).rpartition(".")[2]
    function = getattr(plugin, "_function", None)
    if short not in _RANDOM or function is None or hasattr(function, "_pbdebug"):
        return plugin

    @functools.wraps(function)
    def drawing(*args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True
        run = functools.partial(function, *args, **kwargs)
        if kwargs.get("seed") is not None:
            return run()
        return _draw(
            FILTER + short, args, "store" if short in ("password_hash", "vault") else "random", run
        )

    vars(drawing)["_pbdebug"] = True
    plugin._function = drawing
    return plugin


@hook("ansible.playbook.play_context:PlayContext.set_task_and_variable_override", "tape")
@hook("ansible.playbook.play_context:PlayContext.post_validate", "tape")
def _connection_settings(original: Any, *args: Any, **kwargs: Any) -> Any:
    before, _state.connecting = _state.connecting, True
    try:
        return original(*args, **kwargs)
    finally:
        _state.connecting = before
