"""Cuts in at the lookups and filters that could have an effect, or give another value next time."""

from __future__ import annotations

import re
from typing import Any

from ..context import READING, looking, run
from ..events import PluginCall
from ..faults import intended
from ..feature import Feature, Proceed
from ..rows import RecordedItem
from ..secrets import stores, values
from ..terms import Clear
from ..transport import link
from . import actions, keeping, recorded, task_replay
from .item_replay import FILTER, Draw, ItemReplay

#: These give more of a secret than the task uses, so what they give is never kept in clear.
_NEAR_SECRETS = re.compile(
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

#: Options of `lookup` itself, and what Ansible adds.
_NO_OPTIONS = ("variables", "wantlist", "errors", "allow_unsafe", "_subdir")


class _State:
    #: While connection settings are rendered. Their lookups fetch passwords, and always run.
    connecting = False
    #: How many items the main process has recorded.
    sent = 0


def _terms(call: PluginCall) -> list[Any]:
    given = [each for each in call.args if isinstance(each, (str, int, float, list, dict))]
    options = {k: v for k, v in call.kwargs.items() if k not in _NO_OPTIONS}
    return list(values.plain([*given, {recorded.OPTIONS: options}], reveal=True))


def _draw(name: str, call: PluginCall, kind: Draw, proceed: Proceed) -> Any:
    _skip_stackwalk = True
    if looking.active or run[_State].connecting or actions.is_inside():
        return proceed()
    try:
        terms = _terms(call)
    except Exception:  # one is undefined, and Ansible will say so
        return proceed()
    if run.in_main:
        return _in_main(name, terms, kind, proceed)
    replay = task_replay.current()
    return replay.item_replay.draw(name, terms, kind, proceed) if replay else proceed()


def _send_from_main(take: RecordedItem) -> None:
    link.send({"t": "take", "key": "", "host": "", "take": take._replace(item=run[_State].sent)})
    run[_State].sent += 1


def _in_main(name: str, terms: list[Any], kind: Draw, proceed: Proceed) -> Any:
    """For host patterns, names and includes. These belong to no one task, so they come back in order."""
    replay, left = ItemReplay(0, None, lambda _: "run"), run.settings["from_main"]
    for row in left:
        old = RecordedItem(*row)
        if any(d[0] == name and recorded.same_terms(d[1], terms) for d in old.nondeterminism):
            left.remove(row)
            replay.follow(old)
            break
    value = replay.draw(name, terms, kind, proceed)
    if take := replay.take("ok", None, False):
        _send_from_main(take)
    return value


def _never_twice(name: str, call: PluginCall, kind: Draw, proceed: Proceed) -> Any:
    _skip_stackwalk = True
    try:
        return _draw(name, call, kind, proceed)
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
        kind: Draw = "random" if short == "random_choice" else "lookup"
        if stores.only_fetches(call.name, call.args[0]):
            kind = "store"
        elif _NEAR_SECRETS.search(call.name):
            kind = "generated"
        return _never_twice(short, call, kind, proceed)

    def secrets_erased(self, tokens: dict[Clear, str]) -> None:
        if sealed := keeping.seal({token: text for text, token in tokens.items()}):
            late = RecordedItem(0, None, keeping.LATE, None, None, [], sealed, False, None)
            _send_from_main(late)

    def around_random_filter(self, call: PluginCall, proceed: Proceed) -> Any:
        _skip_stackwalk = True
        if call.kwargs.get("seed") is not None:
            return proceed()
        kind: Draw = "generated" if call.name in ("password_hash", "vault") else "random"
        return _never_twice(FILTER + call.name, call, kind, proceed)

    def around_connection_settings(self, proceed: Proceed) -> Any:
        return _connecting(proceed)

    def around_connection_options(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        return _connecting(proceed)
