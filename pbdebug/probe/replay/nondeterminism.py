"""Cuts in at the lookups and filters that could have an effect, or give another value next time."""

from __future__ import annotations

import re
from typing import Any

from ansible.errors import AnsibleError

from ..context import READING, looking, run
from ..events import PluginCall
from ..faults import intended
from ..feature import Feature, Proceed
from ..protocol import RecordedItem
from ..secrets import values
from ..transport import link
from . import actions, sent, task_replay
from .item_replay import FILTER, Draw, ItemReplay, offline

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


def _draw(name: str, given: Any, kind: Draw, proceed: Proceed) -> Any:
    _skip_stackwalk = True
    if looking.active or run[_State].connecting or actions.is_inside():
        return proceed()
    try:
        terms = values.plain(
            [each for each in given if isinstance(each, (str, int, float, list, dict))], reveal=True
        )
    except Exception:  # one is undefined, and Ansible will say so
        return proceed()
    if run.in_main:
        return _in_main(name, terms, kind, proceed)
    replay = task_replay.current()
    return replay.item_replay.draw(name, terms, kind, proceed) if replay else proceed()


def _in_main(name: str, terms: Any, kind: Draw, proceed: Proceed) -> Any:
    """For host patterns, names and includes. These belong to no one task, so they come back in order."""
    item_replay, recorded = (
        ItemReplay(run[_State].drawn, None, lambda *_: "run"),
        run.settings["nondeterminism"],
    )
    run[_State].drawn += 1
    old = next((d for d in recorded if d[0] == name and sent.alike(d[1], terms)), None)
    if old and old[2]:
        recorded.remove(old)
        item_replay.follow(RecordedItem(0, None, "ok", None, None, [old], None, False, None))
    elif offline() and kind != "random" and not name.startswith(FILTER):
        raise intended(AnsibleError(f"--replay: the recording does not hold lookup('{name}')."))
    value = item_replay.draw(name, terms, kind, proceed)
    if take := item_replay.take("ok", None, False):
        link.send({"t": "take", "key": "", "host": "", "take": take})
    return value


def _never_twice(name: str, given: Any, kind: Draw, proceed: Proceed) -> Any:
    _skip_stackwalk = True
    try:
        return _draw(name, given, kind, proceed)
    except Exception as error:
        if run.replays:  # after a fault of ours, a recorded lookup must not run in its place
            intended(error)
        raise


def _connecting(proceed: Proceed) -> Any:
    before, run[_State].connecting = run[_State].connecting, True
    try:
        return proceed()
    finally:
        run[_State].connecting = before


class Nondeterminism(Feature):
    def around_lookup(self, call: PluginCall, proceed: Proceed) -> Any:
        _skip_stackwalk = True
        short = call.name.rpartition(".")[2]
        if short in _ALWAYS_RUN:
            return proceed()
        if _STORES.search(call.name):
            return _never_twice(short, call.args, "store", proceed)
        kind: Draw = "random" if short == "random_choice" else "lookup"
        return _never_twice(short, call.args, kind, proceed)

    def around_random_filter(self, call: PluginCall, proceed: Proceed) -> Any:
        _skip_stackwalk = True
        if call.kwargs.get("seed") is not None:
            return proceed()
        kind: Draw = "store" if call.name in ("password_hash", "vault") else "random"
        return _never_twice(FILTER + call.name, call.args, kind, proceed)

    def around_connection_settings(self, proceed: Proceed) -> Any:
        return _connecting(proceed)

    def around_connection_options(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        return _connecting(proceed)
